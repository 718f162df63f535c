#include "transforms/polyhedral/bounds.h"

typedef struct {
  Arena *arena;
  int dimension;
  Bounds *bounds;
} Reader;

/* Takes the function. The points where it is not negative. */
static isl_basic_set *half_space(isl_aff *aff) {
  return isl_basic_set_from_constraint(isl_inequality_from_aff(aff));
}

/* From a * x + rest >= 0. Takes the function. */
static void add_bound(const Reader *reader, isl_aff *aff) {
  Arena *arena = reader->arena;
  isl_val *coefficient = isl_aff_get_coefficient_val(aff, isl_dim_in, reader->dimension);
  bool lower = isl_val_is_pos(coefficient) == isl_bool_true;
  isl_aff *rest = isl_aff_set_coefficient_si(COPY(aff), isl_dim_in, reader->dimension, 0);
  isl_aff *quotient = isl_aff_floor(isl_aff_scale_down_val(rest, isl_val_abs(coefficient)));
  isl_pw_aff *value = isl_pw_aff_from_aff(lower ? isl_aff_neg(quotient) : quotient);
  PUSH(arena, &reader->bounds->bounds,
       (Bound){lower ? BOUND_LOWER : BOUND_UPPER, KEEP(arena, value), KEEP(arena, half_space(aff))});
}

static isl_stat read_constraint(isl_constraint *constraint, void *context) {
  Reader *reader = context;
  if (isl_constraint_involves_dims(constraint, isl_dim_set, reader->dimension, 1) != isl_bool_true) {
    PUSH(reader->arena, &reader->bounds->conditions, KEEP(reader->arena, isl_basic_set_from_constraint(constraint)));
    return isl_stat_ok;
  }
  add_bound(reader, isl_constraint_get_aff(constraint));
  if (isl_constraint_is_equality(constraint) == isl_bool_true)
    add_bound(reader, isl_aff_neg(isl_constraint_get_aff(constraint)));
  isl_constraint_free(constraint);
  return isl_stat_ok;
}

/* Takes the piece. */
static Bounds read_bounds(Arena *arena, isl_basic_set *piece, int dimension) {
  Bounds bounds = {0};
  piece = isl_basic_set_remove_divs(piece);
  isl_basic_set_foreach_constraint(piece, read_constraint, &(Reader){arena, dimension, &bounds});
  isl_basic_set_free(piece);
  return bounds;
}

static bool has_side(Bounds bounds, BoundSide side) {
  FOR_EACH (bound, bounds.bounds)
    if (bound.side == side)
      return true;
  return false;
}

/* Takes both, of which the first may be NULL for nothing yet. */
static isl_pw_aff *extreme(isl_pw_aff *so_far, isl_pw_aff *more, bool greatest) {
  return so_far ? isl_pw_aff_coalesce((greatest ? isl_pw_aff_max : isl_pw_aff_min)(so_far, more)) : more;
}

isl_pw_aff *bounds_tightest(Bounds bounds, BoundSide side) {
  isl_pw_aff *tightest = NULL;
  FOR_EACH (bound, bounds.bounds)
    if (bound.side == side)
      tightest = extreme(tightest, COPY(bound.value), side == BOUND_LOWER);
  return tightest;
}

/* Where each piece has a bound of its own that the hull lacks, such as n and m, the loosest of those bounds them all.
 */
static void add_piecewise_bounds(Arena *arena, PieceList pieces, isl_basic_set *hull, int dimension, Bounds *bounds) {
  LIST(Bounds) own = {0};
  FOR_EACH (piece, pieces)
    if (isl_basic_set_is_empty(KEEP(arena, isl_basic_set_intersect(COPY(piece), COPY(hull)))) != isl_bool_true)
      PUSH(arena, &own, read_bounds(arena, isl_basic_set_gist(COPY(piece), COPY(hull)), dimension));
  for (BoundSide side = BOUND_LOWER; side <= BOUND_UPPER; side++) {
    bool all = own.count > 0;
    FOR_EACH (piece, own)
      all &= has_side(piece, side);
    if (!all)
      continue;
    isl_pw_aff *loosest = NULL;
    FOR_EACH (piece, own)
      loosest = extreme(loosest, bounds_tightest(piece, side), side == BOUND_UPPER);
    PUSH(arena, &bounds->bounds, (Bound){side, KEEP(arena, loosest), NULL});
  }
}

bool bounds_find(Arena *arena, isl_set *points, isl_basic_set *known, Bounds *bounds) {
  int dimension = set_rank(points) - 1;
  if (isl_set_n_basic_set(points) > 1)
    points = KEEP(arena, isl_set_remove_divs(set_coalesce(COPY(points))));
  PieceList pieces = set_pieces(arena, points);
  if (pieces.count == 0)
    return false;
  isl_basic_set *hull = pieces.count == 1 ? pieces.items[0] : KEEP(arena, isl_set_simple_hull(COPY(points)));
  isl_basic_set *essential =
      known ? isl_basic_set_gist(COPY(hull), COPY(known)) : isl_basic_set_remove_redundancies(COPY(hull));
  *bounds = read_bounds(arena, essential, dimension);
  if (pieces.count > 1)
    add_piecewise_bounds(arena, pieces, known ? KEEP(arena, isl_basic_set_intersect(COPY(hull), COPY(known))) : hull,
                         dimension, bounds);
  return has_side(*bounds, BOUND_LOWER) && has_side(*bounds, BOUND_UPPER);
}

bool window_find(Arena *arena, isl_set *points, Window *window) {
  Bounds bounds;
  *window = (Window){0};
  if (!bounds_find(arena, points, NULL, &bounds))
    return false;
  FOR_EACH (bound, bounds.bounds) {
    if (bound.side != BOUND_LOWER)
      continue;
    isl_pw_aff *offset =
        KEEP(arena, isl_pw_aff_sub(function_dimension(points, set_rank(points) - 1), COPY(bound.value)));
    int64_t last;
    if (function_maximum(offset, points, &last) && (!window->first || last < window->size - 1))
      *window = (Window){bound.value, last + 1};
  }
  return window->first != NULL;
}
