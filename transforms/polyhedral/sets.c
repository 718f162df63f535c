#include "transforms/polyhedral/sets.h"

static void release_set(void *set) {
  isl_set_free(set);
}

static void release_map(void *map) {
  isl_map_free(map);
}

static void release_function(void *function) {
  isl_pw_aff_free(function);
}

static void release_basic_set(void *set) {
  isl_basic_set_free(set);
}

isl_set *keep_set(Arena *arena, isl_set *set) {
  arena_defer(arena, release_set, set);
  return set;
}

isl_map *keep_map(Arena *arena, isl_map *map) {
  arena_defer(arena, release_map, map);
  return map;
}

isl_pw_aff *keep_function(Arena *arena, isl_pw_aff *function) {
  arena_defer(arena, release_function, function);
  return function;
}

isl_basic_set *keep_basic_set(Arena *arena, isl_basic_set *set) {
  arena_defer(arena, release_basic_set, set);
  return set;
}

bool set_has_points(isl_set *set) {
  bool has_points = isl_set_is_empty(set) != isl_bool_true;
  isl_set_free(set);
  return has_points;
}

bool map_has_points(isl_map *map) {
  bool has_points = isl_map_is_empty(map) != isl_bool_true;
  isl_map_free(map);
  return has_points;
}

/* isl 0.25 trips over its own state on some maps with strides. The map is as good uncoalesced. */
isl_map *map_coalesce(isl_map *map) {
  isl_ctx *context = map ? isl_map_get_ctx(map) : NULL;
  if (!map || isl_map_n_basic_map(map) < 2 || isl_ctx_last_error(context) != isl_error_none)
    return map;
  /* Coalescing works in place even on a shared map, so it gets an unshared one. */
  isl_map *merged = isl_map_coalesce(isl_map_reverse(isl_map_reverse(COPY(map))));
  if (merged || isl_ctx_last_error(context) == isl_error_quota) {
    isl_map_free(map);
    return merged;
  }
  isl_ctx_reset_error(context);
  return map;
}

isl_set *set_coalesce(isl_set *set) {
  return isl_map_range(map_coalesce(isl_map_from_range(set)));
}

int set_rank(isl_set *set) {
  return set ? isl_set_dim(set, isl_dim_set) : 0;
}

bool set_is_convex(isl_set *set) {
  return set && isl_set_n_basic_set(set) <= 1 && isl_set_involves_locals(set) == isl_bool_false;
}

PieceList set_pieces(Arena *arena, isl_set *set) {
  PieceList pieces = {0};
  isl_basic_set_list *list = isl_set_get_basic_set_list(set);
  for (int i = 0; i < isl_basic_set_list_size(list); i++)
    PUSH(arena, &pieces, KEEP(arena, isl_basic_set_list_get_at(list, i)));
  isl_basic_set_list_free(list);
  return pieces;
}

isl_set *set_prefix(isl_set *set, int rank) {
  return isl_set_project_out(set, isl_dim_set, rank, set_rank(set) - rank);
}

isl_set *set_shadow(isl_set *set, int rank) {
  int dropped = set_rank(set) - rank;
  return isl_set_remove_dims(isl_set_remove_divs(set), isl_dim_set, rank, dropped);
}

isl_set *set_join(isl_set *so_far, isl_set *more) {
  return so_far ? isl_set_union(so_far, more) : more;
}

isl_pw_aff *function_constant(isl_set *set, int64_t value) {
  if (!set)
    return NULL;
  isl_local_space *space = isl_local_space_from_space(isl_set_get_space(set));
  return isl_pw_aff_from_aff(isl_aff_val_on_domain(space, isl_val_int_from_si(isl_set_get_ctx(set), value)));
}

isl_pw_aff *function_dimension(isl_set *set, int dimension) {
  return isl_pw_aff_var_on_domain(isl_local_space_from_space(isl_set_get_space(set)), isl_dim_set, dimension);
}

static isl_val *number(isl_pw_aff *function, int64_t value) {
  return function ? isl_val_int_from_si(isl_pw_aff_get_ctx(function), value) : NULL;
}

isl_pw_aff *function_scale(isl_pw_aff *function, int64_t factor) {
  return isl_pw_aff_scale_val(function, number(function, factor));
}

isl_pw_aff *function_floor_divide(isl_pw_aff *function, int64_t divisor) {
  return divisor == 1 ? function : isl_pw_aff_floor(isl_pw_aff_scale_down_val(function, number(function, divisor)));
}

isl_pw_aff *function_offset(isl_pw_aff *function, int64_t amount) {
  return isl_pw_aff_add_constant_val(function, number(function, amount));
}

bool function_maximum(isl_pw_aff *function, isl_set *set, int64_t *maximum) {
  isl_set *values = isl_map_range(map_of_functions(set, (AffineList){.items = &function, .count = 1}));
  isl_val *value = isl_set_dim_max_val(values, 0);
  bool fits = isl_val_is_int(value) == isl_bool_true && isl_val_cmp_si(value, INT64_MAX / 2) < 0 &&
              isl_val_cmp_si(value, INT64_MIN / 2) > 0;
  if (fits)
    *maximum = isl_val_get_num_si(value);
  isl_val_free(value);
  return fits;
}

static isl_pw_multi_aff *join(isl_set *set, AffineList functions) {
  isl_pw_multi_aff *all = isl_pw_multi_aff_from_domain(isl_set_universe(isl_set_get_space(set)));
  FOR_EACH (function, functions)
    if (function)
      all = isl_pw_multi_aff_flat_range_product(all, isl_pw_multi_aff_from_pw_aff(COPY(function)));
  return all;
}

isl_pw_aff *function_compose(isl_pw_aff *function, isl_set *set, AffineList arguments) {
  int unused = function ? isl_pw_aff_dim(function, isl_dim_in) - arguments.count : 0;
  function = isl_pw_aff_drop_dims(function, isl_dim_in, arguments.count, unused);
  return isl_pw_aff_pullback_pw_multi_aff(function, join(set, arguments));
}

/* Joining the functions first is several times faster than joining their maps. */
isl_map *map_of_functions(isl_set *set, AffineList functions) {
  isl_map *map = isl_map_from_pw_multi_aff(join(set, functions));
  for (int i = 0; i < functions.count; i++)
    if (!functions.items[i])
      map = isl_map_insert_dims(map, isl_dim_out, i, 1);
  return isl_map_intersect_domain(map, COPY(set));
}

isl_map *map_equate(isl_map *map, int count) {
  for (int i = 0; i < count; i++)
    map = isl_map_equate(map, isl_dim_in, i, isl_dim_out, i);
  return map;
}

isl_map *map_ordered(isl_map *map, int count, bool ties) {
  isl_map *ordered = isl_map_empty(isl_map_get_space(map));
  for (int i = 0; i < count; i++) {
    ordered = isl_map_union(ordered, isl_map_order_lt(COPY(map), isl_dim_in, i, isl_dim_out, i));
    map = isl_map_equate(map, isl_dim_in, i, isl_dim_out, i);
  }
  if (ties)
    return isl_map_union(ordered, map);
  isl_map_free(map);
  return ordered;
}

isl_map *map_range_prefix(isl_map *map, int count) {
  return map ? isl_map_project_out(map, isl_dim_out, count, isl_map_dim(map, isl_dim_out) - count) : NULL;
}

isl_map *map_less_offsets(isl_map *map, const int64_t *offsets) {
  isl_multi_aff *shift = isl_multi_aff_identity_on_domain_space(isl_space_range(isl_map_get_space(map)));
  for (int i = 0; i < isl_map_dim(map, isl_dim_out); i++) {
    isl_val *offset = isl_val_int_from_si(isl_map_get_ctx(map), offsets[i]);
    shift = isl_multi_aff_set_at(shift, i, isl_aff_add_constant_val(isl_multi_aff_get_at(shift, i), offset));
  }
  return isl_map_preimage_range_multi_aff(map, shift);
}
