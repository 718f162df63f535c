#include "transforms/polyhedral/expression.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "transforms/polyhedral/affine.h"

/* With parameters at their limit, a few terms this large still fit in an i64. */
enum { COEFFICIENT_LIMIT = 1 << 24 };

/* Takes the value. */
static int64_t integer(const Translator *translator, isl_val *value, int64_t limit) {
  bool fits = isl_val_cmp_si(value, limit) <= 0 && isl_val_cmp_si(value, -limit) >= 0;
  int64_t number = fits ? isl_val_get_num_si(value) : 0;
  *translator->overflowed |= !fits;
  isl_val_free(value);
  return number;
}

static const Expr *translate_floor(const Translator *translator, isl_aff *aff);

static const Expr *translate_variable(const Translator *translator, isl_aff *aff, enum isl_dim_type type, int index) {
  if (type == isl_dim_in)
    return index < translator->dimensions.count ? translator->dimensions.items[index]
                                                : expr_index(translator->arena, 0);
  if (type == isl_dim_div)
    return translate_floor(translator, isl_aff_get_div(aff, index));
  isl_space *space = isl_aff_get_domain_space(aff);
  isl_id *id = isl_space_get_dim_id(space, isl_dim_param, index);
  const Expr *value = id ? isl_id_get_user(id) : expr_index(translator->arena, 0);
  isl_id_free(id);
  isl_space_free(space);
  return value;
}

/* Of a function with whole coefficients. */
static Linear translate_linear(const Translator *translator, isl_aff *aff) {
  Arena *arena = translator->arena;
  Linear sum = {.constant = integer(translator, isl_aff_get_constant_val(aff), 16 * INDEX_LIMIT)};
  const enum isl_dim_type types[] = {isl_dim_in, isl_dim_div, isl_dim_param};
  for (int t = 0; t < COUNT_OF(types); t++)
    for (int i = 0; i < isl_aff_dim(aff, types[t]); i++) {
      int64_t coefficient = integer(translator, isl_aff_get_coefficient_val(aff, types[t], i), COEFFICIENT_LIMIT);
      if (coefficient)
        sum = linear_add(arena, sum, coefficient, linear_of(arena, translate_variable(translator, aff, types[t], i)));
    }
  return sum;
}

/* Takes the function, and rounds it down. */
static const Expr *translate_floor(const Translator *translator, isl_aff *aff) {
  Arena *arena = translator->arena;
  isl_val *denominator = isl_aff_get_denominator_val(aff);
  aff = isl_aff_scale_val(aff, isl_val_copy(denominator));
  const Expr *numerator = linear_expr(arena, translate_linear(translator, aff));
  isl_aff_free(aff);
  int64_t divisor = integer(translator, denominator, INDEX_LIMIT);
  return divisor > 1 ? expr_binary(arena, OP_FLOOR_DIVIDE, numerator, expr_index(arena, divisor)) : numerator;
}

typedef struct {
  const Translator *translator;
  const Expr *result;
} Fold;

static isl_stat add_constraint(isl_constraint *constraint, void *context) {
  Fold *fold = context;
  Arena *arena = fold->translator->arena;
  if (isl_constraint_is_div_constraint(constraint) != isl_bool_true) {
    isl_aff *aff = isl_constraint_get_aff(constraint);
    Linear sum = translate_linear(fold->translator, aff), sides[2] = {{0}, {.constant = -sum.constant}};
    isl_aff_free(aff);
    FOR_EACH (term, sum.terms)
      PUSH(arena, &sides[term.coefficient < 0].terms,
           (Term){term.coefficient < 0 ? -term.coefficient : term.coefficient, term.atom});
    Op op = isl_constraint_is_equality(constraint) == isl_bool_true ? OP_EQUAL : OP_GREATER_EQUAL;
    fold->result = expr_join(arena, OP_AND, fold->result,
                             expr_binary(arena, op, linear_expr(arena, sides[0]), linear_expr(arena, sides[1])));
  }
  isl_constraint_free(constraint);
  return isl_stat_ok;
}

const Expr *translate_piece(const Translator *translator, isl_basic_set *piece) {
  Fold fold = {translator, NULL};
  isl_basic_set_foreach_constraint(piece, add_constraint, &fold);
  return fold.result ? fold.result : expr_bool(translator->arena, true);
}

const Expr *translate_set(const Translator *translator, isl_set *set) {
  Arena *arena = translator->arena;
  PieceList pieces = set_pieces(arena, KEEP(arena, isl_set_compute_divs(COPY(set))));
  const Expr *any = NULL;
  FOR_EACH (piece, pieces)
    any = expr_join(arena, OP_OR, any, translate_piece(translator, piece));
  return any ? any : expr_bool(arena, false);
}

static isl_stat add_case(isl_set *where, isl_aff *aff, void *context) {
  Fold *fold = context;
  const Expr *value = translate_floor(fold->translator, aff);
  fold->result = fold->result ? expr_ternary(fold->translator->arena, OP_SELECT, translate_set(fold->translator, where),
                                             value, fold->result)
                              : value;
  isl_set_free(where);
  return isl_stat_ok;
}

const Expr *translate_function(const Translator *translator, isl_pw_aff *function) {
  Fold fold = {translator, NULL};
  isl_pw_aff_foreach_piece(function, add_case, &fold);
  return fold.result ? fold.result : expr_index(translator->arena, 0);
}

ExprList translate_counters(const Translator *translator, isl_map *schedule) {
  isl_pw_multi_aff *inverse = isl_pw_multi_aff_from_map(isl_map_reverse(COPY(schedule)));
  ExprList counters = {0};
  for (int i = 0; i < isl_map_dim(schedule, isl_dim_in); i++) {
    isl_pw_aff *counter = KEEP(translator->arena, isl_pw_aff_coalesce(isl_pw_multi_aff_get_at(inverse, i)));
    PUSH(translator->arena, &counters, translate_function(translator, counter));
  }
  isl_pw_multi_aff_free(inverse);
  return counters;
}
