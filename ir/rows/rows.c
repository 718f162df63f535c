#include "ir/rows/rows.h"

/* A smaller literal stride, as in x[2 * i + k], is more likely a step than a row, unless that can be proved. */
enum { MIN_ASSUMED_ROW = 16, MAX_LITERAL_HALO = 16 };

typedef struct {
  Polynomial outer;
  const Expr *inner, *least, *greatest;
  bool fits;
  const Symbol *renestable; /* the counter of a loop whose splitting would make it fit */
} Part;

/* One way to split off a dimension. */
typedef struct {
  const Expr *extent, *limit, *shift;
  bool declared;
  Part *parts;
  int fitting, renestable;
  bool proven, has_rows, has_columns;
} Split;

static bool is_negative(Solver *solver, const Expr *bound) {
  Solver unset = *solver; /* negative whatever the settings */
  unset.settings = (SettingList){0};
  unset.atoms = (ExprList){0};
  return bound && verdict_of(&unset, bound) == VERDICT_DOUBTFUL;
}

static void bound_part(Solver *solver, const Scope *scope, Part *part) {
  part->least = bound_of(solver, scope, part->inner, BOUND_LOWER, false);
  part->greatest = bound_of(solver, scope, part->inner, BOUND_UPPER, false);
}

static Part divide_access(Solver *solver, const FlatAccess *access, const Expr *extent) {
  Arena *arena = solver->arena;
  Polynomial remainder;
  Part part = {.outer = polynomial_divide(solver, access->rest, polynomial_of(solver, extent), &remainder)};
  part.inner = polynomial_expr(solver, remainder);
  bound_part(solver, access->scope, &part);
  int64_t least = 0;
  if (part.least && extent->kind == EXPR_LITERAL)
    expr_is_integer(part.least, &least);
  if (is_negative(solver, part.greatest) || least < -MAX_LITERAL_HALO) { /* as in a[i * n + n - 1 - j] */
    part.outer = polynomial_add(solver, part.outer, -1, polynomial_of(solver, expr_index(arena, 1)));
    part.inner = index_sum(arena, part.inner, 1, extent, 0);
    bound_part(solver, access->scope, &part);
  }
  return part;
}

static const Symbol *renestable_counter(Solver *solver, const FlatAccess *access, const Part *part,
                                        const Expr *extent) {
  for (const Scope *scope = access->scope; scope; scope = scope->outer) {
    const Stmt *loop = scope->loop;
    if (!loop || loop->condition || part->inner->kind != EXPR_NAME || part->inner->symbol != loop->symbol)
      continue;
    const Expr *const *range = loop->value->operands.items;
    bool plain = exprs_equal(range[RANGE_LO], expr_index(solver->arena, 0)) &&
                 exprs_equal(range[RANGE_STEP], expr_index(solver->arena, 1));
    if (!plain || !is_invariant(solver, range[RANGE_HI]))
      return NULL;
    /* Splitting a loop over one row would give that loop again. */
    const Expr *row_count = divide_exactly(solver, range[RANGE_HI], extent);
    return row_count && !exprs_equal(row_count, expr_index(solver->arena, 1)) ? loop->symbol : NULL;
  }
  return NULL;
}

static const Expr *margin_below(Arena *arena, const Split *split, const Part *part) {
  return part->least ? index_sum(arena, part->least, 1, split->shift, 0) : NULL;
}

static const Expr *margin_above(Arena *arena, const Split *split, const Part *part) {
  return part->greatest ? index_sum(arena, split->limit, -1, index_sum(arena, part->greatest, 1, split->shift, 0), -1)
                        : NULL;
}

static void judge_part(Rows *rows, Split *split, int position) {
  Solver *solver = rows->solver;
  Part *part = &split->parts[position];
  /* C itself keeps a subscript within a declared row, but a flat pointer to the array has no rows. */
  bool trusted = split->declared && (part->outer.count > 0 || !exprs_equal(split->limit, split->extent));
  const Expr *margins[] = {margin_below(solver->arena, split, part), margin_above(solver->arena, split, part)};
  Verdict worst = VERDICT_PROVEN;
  for (int i = 0; i < COUNT_OF(margins); i++) {
    Verdict verdict = !margins[i] && trusted ? VERDICT_OPEN : verdict_of(solver, margins[i]);
    worst = verdict < worst ? verdict : worst;
  }
  if (worst != VERDICT_PROVEN)
    part->renestable = renestable_counter(solver, &rows->accesses.items[position], part, split->extent);
  part->fits = worst != VERDICT_DOUBTFUL && !part->renestable;
  split->fitting += part->fits;
  split->renestable += part->renestable != NULL;
  split->proven &= worst == VERDICT_PROVEN || part->renestable;
  bool has_row = !is_invariant(solver, polynomial_expr(solver, part->outer));
  split->has_rows |= part->fits && has_row;
  split->has_columns |= part->fits && has_row && !is_invariant(solver, part->inner);
}

static Split try_split(Rows *rows, const Expr *extent, const Expr *limit, bool declared) {
  Solver *solver = rows->solver;
  Arena *arena = solver->arena;
  int assumed = solver->margins.count;
  solver->blind = declared; /* data is trusted to stay within a declared row, whatever its type */
  Split split = {extent,        limit, expr_index(arena, 0), declared, NEW_ARRAY(arena, Part, rows->accesses.count),
                 .proven = true};
  for (int i = 0; i < rows->accesses.count; i++) {
    const Part *part = &split.parts[i];
    split.parts[i] = divide_access(solver, &rows->accesses.items[i], extent);
    if (rows->may_shift && !declared && is_negative(solver, part->least)) /* a pointer to the inside of a halo */
      split.shift =
          index_extreme(arena, OP_MAX, split.shift, index_sum(arena, expr_index(arena, 0), -1, part->least, 0));
  }
  for (int i = 0; i < rows->accesses.count; i++)
    judge_part(rows, &split, i);
  solver->margins.count = assumed;
  solver->blind = false;
  return split;
}

static void commit(Rows *rows, const Split *split) {
  Solver *solver = rows->solver;
  Arena *arena = solver->arena;
  const Expr *first = NULL, *last = NULL, *widest = index_sum(arena, split->limit, 0, NULL, -1);
  for (int i = 0; i < rows->accesses.count; i++) {
    FlatAccess *access = &rows->accesses.items[i];
    Part part = split->parts[i];
    const Expr *inner = index_sum(arena, part.inner, 1, split->shift, 0);
    if (part.fits) {
      solver->blind = split->declared;
      bound_part(solver, access->scope, &part); /* for what that assumes */
      solver->blind = false;
      assume(solver, margin_below(arena, split, &part));
      assume(solver, margin_above(arena, split, &part));
    } else {
      PUSH(arena, &solver->margins, index_sum(arena, split->extent, 0, NULL, -1));
      const Expr *divisor = index_extreme(arena, OP_MAX, split->extent, expr_index(arena, 1));
      const Expr *rows_past = expr_binary(arena, OP_FLOOR_DIVIDE, inner, divisor);
      part.outer = polynomial_add(solver, part.outer, 1, polynomial_of(solver, rows_past));
      inner = index_sum(arena, inner, -1, index_product(arena, rows_past, split->extent), 0);
    }
    if (part.renestable)
      PUSH(arena, rows->renestings, (Renesting){part.renestable, split->extent});
    first = index_extreme(arena, OP_MIN, first,
                          part.fits && part.least ? margin_below(arena, split, &part) : expr_index(arena, 0));
    last = index_extreme(arena, OP_MAX, last,
                         part.fits && part.greatest ? index_sum(arena, part.greatest, 1, split->shift, 0) : widest);
    access->rest = part.outer;
    PUSH(arena, &access->subscripts, inner);
  }
  PUSH(arena, &rows->dimensions, (Dimension){split->extent, split->shift, first, last});
}

bool rows_split_exactly(Rows *rows, const Expr *extent, const Expr *limit, bool declared) {
  Split split = try_split(rows, extent, limit, declared);
  commit(rows, &split);
  return split.fitting == rows->accesses.count;
}

static bool is_convincing(const Rows *rows, const Split *split) {
  int64_t literal;
  if (!split->has_rows || 2 * (split->fitting + split->renestable) < rows->accesses.count)
    return false;
  return !expr_is_integer(split->extent, &literal) ||
         (split->has_columns && (split->proven || literal >= MIN_ASSUMED_ROW));
}

/* Without a literal factor, or with it, and so that it is positive. */
static void add_candidate(Solver *solver, ExprList *candidates, const Expr *stride, bool whole) {
  Arena *arena = solver->arena;
  Linear linear = linear_of(arena, stride);
  int64_t factor = linear.terms.count > 0 ? linear.terms.items[0].coefficient : linear.constant;
  stride = divide_exactly(solver, stride, expr_index(arena, whole ? (factor < 0 ? -1 : 1) : factor));
  FOR_EACH (other, *candidates)
    if (exprs_equal(other, stride))
      return;
  if (stride && !exprs_equal(stride, expr_index(arena, 1)))
    PUSH(arena, candidates, stride);
}

static bool split_by_subscripts(Rows *rows) {
  Solver *solver = rows->solver;
  ExprList candidates = {0};
  FOR_EACH (access, rows->accesses) {
    ExprList strides = polynomial_strides(solver, access.rest);
    FOR_EACH (stride, strides) {
      add_candidate(solver, &candidates, stride, false);
      add_candidate(solver, &candidates, stride, true);
    }
  }
  Split best = {0};
  int best_degree = 0;
  FOR_EACH (candidate, candidates) {
    Split split = try_split(rows, candidate, candidate, false);
    int degree = polynomial_degree(polynomial_of(solver, candidate));
    int64_t difference = 0;
    bool smaller = best.extent && degree == 0 &&
                   linear_difference(solver->arena, candidate, best.extent, &difference) && difference < 0;
    bool better = !best.extent || degree < best_degree ||
                  (degree == best_degree &&
                   (split.fitting > best.fitting ||
                    (split.fitting == best.fitting && (smaller || split.has_columns > best.has_columns))));
    if (better && is_convincing(rows, &split))
      best = split, best_degree = degree;
  }
  if (best.extent)
    commit(rows, &best);
  return best.extent;
}

void rows_find(Rows *rows, ExprList declared, bool only_declared) {
  Arena *arena = rows->solver->arena;
  const Expr *unit = expr_index(arena, 1);
  FOR_EACH (dimension, rows->dimensions)
    unit = index_product(arena, unit, dimension.extent);
  for (int i = declared.count - 1; i >= 0 && rows->dimensions.count < MAX_RANK - 1; i--) {
    const Expr *extent = divide_exactly(rows->solver, declared.items[i], unit);
    if (!extent || exprs_equal(extent, expr_index(arena, 1)))
      continue;
    Split split = try_split(rows, extent, extent, true);
    if (split.fitting + split.renestable == 0)
      continue;
    commit(rows, &split);
    unit = declared.items[i];
  }
  while (!only_declared && rows->dimensions.count < MAX_RANK - 1 && split_by_subscripts(rows))
    continue;
}
