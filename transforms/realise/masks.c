/* Takes the mask off a load of narrow elements that have all been read already, as a stencil's centre has.
 *
 *   s = A[ramp(i - 1)] + A[ramp(i + 1)]          s = A[ramp(i - 1)] + A[ramp(i + 1)]
 *   B[ramp(i)] = A[ramp(i)] when(mask)     =>    B[ramp(i)] = mask ? A[ramp(i)] : 0
 *
 * Most CPUs cannot mask lanes of one or two bytes, and would branch for each lane. */
#include "transforms/realise/passes.h"

static bool is_narrow_and_adjacent(const Expr *expr) {
  if (expr->kind != EXPR_LOAD || expr->operands.count == 0 || scalar_bytes(expr->type.scalar) > 2)
    return false;
  const Expr *last = LAST(expr->operands);
  FOR_EACH (subscript, expr->operands)
    if (!expr_is_pure(subscript) || (subscript_index + 1 < expr->operands.count && subscript->type.lanes > 1))
      return false;
  int64_t stride;
  return expr_is_op(last, OP_RAMP) && expr_is_integer(last->operands.items[1], &stride) && stride == 1;
}

/* How many elements further along its row `load` starts than `other`. */
static bool find_lead(Arena *arena, const Expr *load, const Expr *other, int64_t *lead) {
  if (load->symbol != other->symbol)
    return false;
  for (int i = 0; i + 1 < load->operands.count; i++)
    if (!exprs_equal(load->operands.items[i], other->operands.items[i]))
      return false;
  return linear_difference(arena, LAST(load->operands)->operands.items[0], LAST(other->operands)->operands.items[0],
                           lead);
}

static bool was_read(Arena *arena, ExprList earlier, const Expr *load) {
  bool read[MAX_LANES] = {0};
  int64_t lead;
  FOR_EACH (other, earlier)
    if (find_lead(arena, load, other, &lead))
      for (int lane = 0; lane < load->type.lanes; lane++)
        read[lane] |= lead >= -lane && lead < other->type.lanes - lane;
  for (int lane = 0; lane < load->type.lanes; lane++)
    if (!read[lane])
      return false;
  return true;
}

typedef struct {
  Arena *arena;
  ExprList loads; /* those without masks that have surely run */
} Reads;

static bool note_load(void *context, const Expr *expr) {
  Reads *reads = context;
  if (!expr->mask && is_narrow_and_adjacent(expr))
    PUSH(reads->arena, &reads->loads, expr);
  return !expr_is_lazy(expr);
}

static const Expr *unmask_load(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  const Reads *reads = rewriter->context;
  if (!expr->mask || !is_narrow_and_adjacent(expr) || !was_read(arena, reads->loads, expr))
    return NULL;
  Expr *load = CLONE(arena, Expr, expr);
  load->mask = NULL;
  return expr_ternary(arena, OP_SELECT, expr->mask, load, expr_number(arena, expr->type, 0));
}

static Block unmask_block(Reads reads, Block block) {
  Arena *arena = reads.arena;
  Block out = {0};
  reads.loads.capacity = 0;
  FOR_EACH (stmt, block) {
    Visitor visitor = {.expr = note_load, .context = &reads};
    visit_expr(&visitor, stmt->value);
    if (stmt->kind == STMT_IF)
      visit_expr(&visitor, stmt->condition);
    Stmt *copy = stmt_with_blocks(arena, stmt, unmask_block(reads, stmt->body), unmask_block(reads, stmt->otherwise));
    copy->value = rewrite_expr(&(Rewriter){.arena = arena, .expr = unmask_load, .context = &reads}, stmt->value);
    PUSH(arena, &out, copy);
  }
  return out;
}

Block unmask_loads(Arena *arena, Block block) {
  return unmask_block((Reads){.arena = arena}, block);
}
