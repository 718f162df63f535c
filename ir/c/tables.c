/* The function's own arrays of pointers, each of which must point into one object.
 *
 * Rows that loops allocate for such a table are cut from one block. Where each pointer follows from its subscript, the
 * kernel has no table at all; otherwise its table holds offsets.
 *
 *   t = malloc(8 * n)                               var t[n][m]
 *   for i in 0 .. n { t[i] = malloc(8 * m) }   =>   S(t[k][j])
 *   S(t[k][j])
 */
#include "ir/c/raiser.h"

const Expr *refuse_table(Raiser *raiser, const Expr *raw, const char *problem) {
  note_defect(raiser, raw->location, "%s; use one block of memory with subscripts", problem);
  return lost_pointer(raiser, raw->location);
}

const Expr *table_subscript(Raiser *raiser, const Expr *address) {
  return divide_bytes(&raiser->solver, offset_part(raiser, address), sizeof(void *));
}

const Expr *cut_from_block(Raiser *raiser, Object *row, const Expr *bytes) {
  Arena *arena = raiser->arena;
  if (!row->keeper || raiser->probes > 0 || !is_invariant(&raiser->solver, bytes))
    return bytes;
  const Expr *stride = bytes;
  for (const Nest *nest = raiser->nest; row->depth > row->keeper->depth && nest->count; nest = nest->outer) {
    row->part = index_sum(arena, index_product(arena, nest->iteration, stride), 1, row->part, 0);
    row->home = nest->home;
    row->depth--;
    stride = index_product(arena, nest->count, stride);
    bytes = index_product(arena, count_or_zero(arena, nest->count), bytes);
  }
  return bytes;
}

/* The offset in terms of invariants and of the table's `subscript`, or NULL. */
static const Expr *formula_for(Raiser *raiser, const Object *table, const Expr *subscript, const Expr *offset) {
  Arena *arena = raiser->arena;
  Solver *solver = &raiser->solver;
  int64_t coefficient;
  const Expr *rest;
  if (!raiser->nest || !subscript || !expr_is_pure(subscript) || !expr_is_pure(offset) ||
      !linear_split(arena, subscript, raiser->nest->counter, &coefficient, &rest) || coefficient != 1)
    return NULL;
  const Expr *counter = index_sum(arena, expr_read(arena, &table->subscript), -1, rest, 0);
  offset =
      polynomial_expr(solver, polynomial_of(solver, expr_substitute(arena, offset, raiser->nest->counter, counter)));
  PUSH(arena, &solver->invariants, &table->subscript);
  bool closed = is_invariant(solver, offset);
  solver->invariants.count--;
  return closed ? offset : NULL;
}

static void note_target(Raiser *raiser, Object *table, Object *target, const Expr *address, const Expr *value) {
  Object *whole = outermost_object(table);
  if (target->kind == OBJECT_ROOT && target->origin->role == ROLE_HEAP && target->depth > whole->depth &&
      !target->keeper) {
    target->keeper = whole;
    target->base.name = table->base.name;
    raiser->learnt = true;
  }
  table->last_subscript = table_subscript(raiser, address);
  table->last_nest = raiser->nest;
  const Expr *formula = formula_for(raiser, table, table->last_subscript, offset_part(raiser, value));
  if (!formula && !table->target && target->part && target->keeper == whole) /* the block would outgrow the source's */
    note_defect(raiser, target->origin->symbol.location,
                "each row that this allocates must have its own place in `%s`, in order; allocate the rows once, "
                "outside other loops",
                table->base.name);
  if (!formula || (table->target && !exprs_equal(formula, table->formula)))
    learn(raiser, &table->irregular);
  table->formula = table->irregular ? NULL : formula;
  mark_indexed(raiser, table->target = target);
}

void store_own_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address, const Expr *value) {
  value = widen(&raiser->solver, raiser->scope, value);
  Object *target = object_at(raiser, value);
  const Expr *offset =
      divide_bytes(&raiser->solver, offset_part(raiser, value), pointer_unit(raw_symbol(raw->symbol)->type));
  if (!target || !offset || (table->target && table->target != target))
    offset = refuse_table(raiser, raw, "the pointers in a local array must all point into the same array");
  else if (raiser->probes == 0)
    note_target(raiser, table, target, address, value);
  if (table->irregular)
    emit_raised(raiser, stmt_assign(raiser->arena, element_at(raiser, table, raw, address), offset));
}

const Expr *load_own_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address) {
  Arena *arena = raiser->arena;
  Object *target = table->target, *whole = target ? outermost_object(target) : NULL;
  if (!target || (is_allocated(target) && (!whole->home || whole->depth > outermost_object(table)->depth)))
    return refuse_table(raiser, raw,
                        "the rows that this array points to must be allocated at one size, by every iteration of "
                        "counted loops that come first");
  const Expr *subscript = table_subscript(raiser, address);
  bool just_stored = raiser->nest && table->last_nest == raiser->nest && subscript && expr_is_pure(subscript) &&
                     exprs_equal(table->last_subscript, subscript);
  target->may_be_null |= outermost_object(table)->zeroed && !just_stored;
  if (!subscript && raiser->probes == 0)
    learn(raiser, &table->irregular);
  if (table->formula && subscript)
    return index_sum(arena, base_of(raiser, target), 1,
                     expr_substitute(arena, table->formula, &table->subscript, subscript), 0);
  return index_sum(arena, base_of(raiser, target), pointer_unit(raw_symbol(raw->symbol)->type),
                   element_at(raiser, table, raw, address), 0);
}
