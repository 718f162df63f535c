/* Lanes that store along a diagonal, as those of a dynamic program do, are fast only without masks: see carry.h.
 *
 *   if c { A[i][j] = A[i - 1][j] }    =>    var above = 0; if i - 1 >= 0 { above = A[i - 1][j] }
 *   else { A[i][j] = 1 }                    A[i][j] = c ? above : 1
 *
 * An element that lies between an array's start and one that is stored exists, so it can be read in any case. The new
 * guard is on indices, and partition_loops takes it out of the steady state. */
#include "transforms/realise/passes.h"

static bool stores_diagonal(const Stmt *stmt, const Symbol *lane) {
  int moved = 0;
  if (stmt->kind == STMT_ASSIGN)
    FOR_EACH (subscript, stmt->target->operands)
      moved += expr_uses(subscript, lane);
  bool inside = false;
  FOR_EACH (inner, stmt->body)
    inside = inside || stores_diagonal(inner, lane);
  return moved > 1 || inside;
}

static bool is_diagonal_loop(const Stmt *stmt) {
  return is_loop(stmt, LOOP_VECTOR) && stores_diagonal(stmt, stmt->symbol);
}

typedef struct {
  const Expr *target;
  bool doubtful; /* data decides whether the expression at hand is evaluated */
  Block before;
} Speculation;

/* False unless no subscript of the load is past the target's. `inside` may stay NULL. */
static bool lies_before(Arena *arena, const Expr *load, const Expr *target, const Expr **inside) {
  FOR_EACH (subscript, load->operands) {
    int64_t distance;
    if (!expr_is_total(subscript) ||
        !linear_difference(arena, subscript, target->operands.items[subscript_index], &distance) || distance > 0)
      return false;
    if (distance < 0)
      *inside =
          expr_join(arena, OP_AND, *inside, expr_binary(arena, OP_GREATER_EQUAL, subscript, expr_index(arena, 0)));
  }
  return true;
}

/* A condition on indices alone may be what keeps two threads apart, so nothing leaves it. A read that leaves any other
 * is used only where that holds. */
static const Expr *read_early(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  Speculation *speculation = rewriter->context;
  if (expr_is_conditional(expr)) {
    if (expr_is_pure(expr->operands.items[0]))
      return expr;
    bool doubtful = speculation->doubtful;
    ExprList operands = {0};
    FOR_EACH (operand, expr->operands) {
      speculation->doubtful = doubtful || operand_index > 0;
      PUSH(arena, &operands, rewrite_expr(rewriter, operand));
    }
    speculation->doubtful = doubtful;
    return expr_op(arena, expr->op, operands);
  }
  const Expr *inside = NULL;
  if (!speculation->doubtful || expr->kind != EXPR_LOAD || expr->symbol != speculation->target->symbol ||
      !lies_before(arena, expr, speculation->target, &inside))
    return NULL;
  const Expr *early = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "early", expr->type));
  PUSH(arena, &speculation->before, stmt_var(arena, early->symbol, expr_number(arena, expr->type, 0)));
  block_append(arena, &speculation->before, guarded(arena, inside, block_of(arena, stmt_assign(arena, early, expr))));
  return early;
}

static bool speculate_store(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  bool on_data = stmt->kind == STMT_IF && !expr_is_pure(stmt->condition);
  const Stmt *store = on_data ? merge_stores(arena, stmt) : stmt;
  if (!store || store->kind != STMT_ASSIGN || store->target->operands.count == 0 || expr_has_effect(store->value))
    return false;
  Speculation speculation = {.target = store->target};
  const Expr *value =
      rewrite_expr(&(Rewriter){.arena = arena, .expr = read_early, .context = &speculation}, store->value);
  if (speculation.before.count == 0)
    return false;
  /* In a block, the parts stay together among jam copies. */
  Stmt *late = CLONE(arena, Stmt, store);
  late->value = value;
  PUSH(arena, &speculation.before, late);
  PUSH(arena, out, stmt_with_body(arena, stmt_new(arena, STMT_BLOCK, stmt->location), speculation.before));
  return true;
}

static bool speculate_in_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (is_launch(stmt))
    PUSH(rewriter->arena, out, stmt);
  else if (is_diagonal_loop(stmt))
    rewrite_stmt(&(Rewriter){.arena = rewriter->arena, .stmt = speculate_store}, stmt, out);
  return is_launch(stmt) || is_diagonal_loop(stmt);
}

Block speculate_diagonals(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = speculate_in_loop}, block);
}

static bool serialise_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (!is_lockstep_loop(stmt))
    return false;
  Stmt *loop = rewrite_children(rewriter, stmt);
  loop->loop.kind = LOOP_SERIAL;
  PUSH(rewriter->arena, out, loop);
  return true;
}

Block serialise_diagonals(Arena *arena, Block block) {
  return block_has(block, is_diagonal_loop) ? rewrite_block(&(Rewriter){.arena = arena, .stmt = serialise_stmt}, block)
                                            : block;
}
