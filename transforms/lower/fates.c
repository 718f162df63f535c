/* Follows the value in one location through statements, to its first read or to the store that replaces it. */
#include "transforms/lower/passes.h"

static bool same_index(Arena *arena, const Expr *a, const Expr *b) {
  int64_t difference;
  return exprs_equal(a, b) || (linear_difference(arena, a, b, &difference) && difference == 0);
}

static bool overwrites(Arena *arena, const Expr *target, const Expr *location) {
  if (target->symbol != location->symbol || target->mask || target->rank > 0)
    return false;
  FOR_EACH (subscript, target->operands)
    if (!same_index(arena, subscript, location->operands.items[subscript_index]))
      return false;
  return true;
}

/* What the accesses to an array have as one of their subscripts. */
typedef struct {
  Arena *arena;
  const Symbol *array;
  int dimension;
  const Expr *subscript;
  bool varies;
} Survey;

static bool note_subscript(void *context, const Expr *expr) {
  Survey *survey = context;
  if (expr->symbol != survey->array)
    return true;
  const Expr *subscript = expr->kind == EXPR_LOAD ? expr->operands.items[survey->dimension] : NULL;
  survey->varies |= !subscript || (survey->subscript && !same_index(survey->arena, subscript, survey->subscript));
  survey->subscript = subscript;
  return true;
}

/* The one value of the counter with which the loop's body can touch the element, or NULL. */
static const Expr *only_iteration(Arena *arena, const Stmt *loop, const Expr *element) {
  FOR_EACH (wanted, element->operands) {
    Survey survey = {.arena = arena, .array = element->symbol, .dimension = wanted_index};
    visit_block(&(Visitor){.expr = note_subscript, .context = &survey}, loop->body);
    int64_t slope;
    const Expr *offset;
    if (survey.subscript && !survey.varies && expr_is_pure(survey.subscript) && element->type.lanes == 1 &&
        linear_split(arena, survey.subscript, loop->symbol, &slope, &offset) && (slope == 1 || slope == -1) &&
        !expr_uses_any(offset, block_effects(arena, loop->body).declared))
      return index_advance(arena, expr_index(arena, 0), expr_binary(arena, OP_SUBTRACT, wanted, offset),
                           expr_index(arena, slope));
  }
  return NULL;
}

static Fate loop_fate(Prover *prover, const Stmt *loop, const Expr *location) {
  const Expr *counter = loop->condition ? NULL : only_iteration(prover->arena, loop, location);
  if (counter && prover_proves_in_range(prover, counter, loop->value))
    return block_fate(prover, block_substitute(prover->arena, loop->body, loop->symbol, counter), location);
  Fate fate = block_fate(prover, loop->body, location);
  return fate == FATE_OVERWRITTEN && loop->loop.runs == RUNS_MAYBE ? FATE_KEPT : fate;
}

Fate stmt_fate(Prover *prover, const Stmt *stmt, const Expr *location) {
  const Symbol *symbol = location->symbol;
  if (expr_uses(stmt->value, symbol) || expr_uses(stmt->condition, symbol) || loop_reduces(stmt, symbol))
    return FATE_READ;
  if (stmt->target) {
    FOR_EACH (subscript, stmt->target->operands)
      if (expr_uses(subscript, symbol))
        return FATE_READ;
    if (expr_uses(stmt->target->mask, symbol))
      return FATE_READ;
    return overwrites(prover->arena, stmt->target, location) ? FATE_OVERWRITTEN : FATE_KEPT;
  }
  if (stmt->kind == STMT_FOR)
    return loop_fate(prover, stmt, location);
  Fate body = block_fate(prover, stmt->body, location);
  Fate otherwise = stmt->kind == STMT_IF ? block_fate(prover, stmt->otherwise, location) : body;
  return body == otherwise ? body : body == FATE_READ || otherwise == FATE_READ ? FATE_READ : FATE_KEPT;
}

Fate block_fate(Prover *prover, Block block, const Expr *location) {
  FOR_EACH (stmt, block) {
    Fate fate = stmt_fate(prover, stmt, location);
    if (fate != FATE_KEPT)
      return fate;
  }
  return FATE_KEPT;
}
