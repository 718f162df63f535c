/* Choices between vectors that LLVM's code generator makes cheaper or drops, and that gcc would make as written. */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

static bool is_splat_of_zero_bits(const Expr *expr) {
  const Expr *scalar = expr_is_op(expr, OP_SPLAT) ? expr->operands.items[0] : expr;
  return scalar->kind == EXPR_LITERAL && scalar->value.integer == 0;
}

static bool is_integer_division(const Expr *expr) {
  return expr->kind == EXPR_OP && op_divides(expr->op) && scalar_is_integer(expr->type.scalar);
}

/* Whether each lane follows from the same lane of the operands, whatever they hold. */
static bool is_lane_wise(const Expr *expr) {
  return expr->kind == EXPR_OP && expr->type.lanes > 1 && !op_shuffles(expr->op) && !op_divides(expr->op);
}

typedef struct {
  Writer *writer;
  const Expr *mask;
  bool holds;
} Lanes;

/* Drops the choices that the mask has made already in the lanes that matter. */
static const Expr *drop_choice(Rewriter *rewriter, const Expr *expr) {
  const Lanes *lanes = rewriter->context;
  if (!is_lane_wise(expr))
    return expr;
  if (expr->op != OP_SELECT)
    return NULL;
  const Expr *mask = expr->operands.items[0], *definition = writer_definition(lanes->writer, mask);
  bool opposite = expr_is_op(definition, OP_NOT) && exprs_equal(LAST(definition->operands), lanes->mask);
  if (!opposite && !exprs_equal(mask, lanes->mask))
    return NULL;
  int kept = lanes->holds != opposite ? 1 : 2;
  bool may_trap = expr_has_part(expr->operands.items[3 - kept], is_integer_division);
  return may_trap ? NULL : rewrite_expr(rewriter, expr->operands.items[kept]);
}

static const Expr *without_repeated_choices(Writer *writer, const Expr *select) {
  const Expr *mask = select->operands.items[0], *sides[2];
  if (mask->kind != EXPR_NAME)
    return NULL;
  for (int i = 0; i < 2; i++)
    sides[i] = rewrite_expr(
        &(Rewriter){.arena = writer->arena, .expr = drop_choice, .context = &(Lanes){writer, mask, i == 0}},
        select->operands.items[i + 1]);
  bool same = sides[0] == select->operands.items[1] && sides[1] == select->operands.items[2];
  return same ? NULL : expr_ternary(writer->arena, OP_SELECT, mask, sides[0], sides[1]);
}

static bool is_splat_of_integer(const Expr *expr, int64_t *value) {
  return expr_is_op(expr, OP_SPLAT) && expr_is_integer(LAST(expr->operands), value);
}

/* `v < 0 ? 0 : min(v, 255)` is `max(min(v, 255), 0)`, and so with the ends swapped. */
static const Expr *as_clamp(Arena *arena, const Expr *select) {
  const Expr *test = select->operands.items[0], *limit = select->operands.items[1], *rest = select->operands.items[2];
  bool raises = expr_is_op(test, OP_LESS);
  int64_t outer, inner;
  if (!(raises || expr_is_op(test, OP_GREATER)) || !expr_is_op(rest, raises ? OP_MIN : OP_MAX) ||
      select->type.scalar == SCALAR_U64 || !exprs_equal(LAST(test->operands), limit) ||
      !is_splat_of_integer(limit, &outer) || !expr_is_pure(rest))
    return NULL;
  FOR_EACH (value, rest->operands)
    if (exprs_equal(value, test->operands.items[0]) &&
        is_splat_of_integer(rest->operands.items[1 - value_index], &inner) &&
        (raises ? outer <= inner : outer >= inner))
      return expr_binary(arena, raises ? OP_MAX : OP_MIN, rest, limit);
  return NULL;
}

const Expr *c_simpler_choice(Writer *writer, const Expr *select) {
  const Expr *const *operands = select->operands.items;
  if (exprs_equal(operands[0], operands[1]->mask) && is_splat_of_zero_bits(operands[2]))
    return operands[1];
  const Expr *clamp = as_clamp(writer->arena, select);
  return clamp ? clamp : without_repeated_choices(writer, select);
}

typedef struct {
  Map governors;      /* from a value to the mask outside which it is idle, or to itself if all its lanes matter */
  const Symbol *mask; /* of the statement at hand, or NULL */
} Uses;

static void note_use(Uses *uses, const Symbol *value, const Symbol *mask) {
  const Symbol *known = map_get(&uses->governors, value);
  map_put(&uses->governors, value, mask && (!known || known == mask) ? mask : value);
}

static bool note_whole_use(void *uses, const Expr *expr) {
  if (expr->kind == EXPR_NAME)
    note_use(uses, expr->symbol, NULL);
  return true;
}

/* Reals keep all their lanes, as arithmetic may be slow on what the idle lanes would then hold. */
static const Expr *drop_idle_choice(Rewriter *rewriter, const Expr *expr) {
  Uses *uses = rewriter->context;
  const Expr *const *operands = expr->operands.items;
  if (expr->kind == EXPR_NAME)
    note_use(uses, expr->symbol, uses->mask);
  else if (!is_lane_wise(expr) || scalar_is_float(expr->type.scalar))
    visit_expr(&(Visitor){.expr = note_whole_use, .context = uses}, expr);
  else if (expr->op == OP_SELECT && operands[0]->kind == EXPR_NAME && operands[0]->symbol == uses->mask &&
           expr_is_total(operands[2]))
    return rewrite_expr(rewriter, operands[1]);
  else
    return NULL;
  return expr;
}

static const Symbol *governor_of(const Uses *uses, const Stmt *stmt) {
  if (stmt->kind == STMT_ASSIGN)
    return stmt->target->mask && stmt->target->mask->kind == EXPR_NAME ? stmt->target->mask->symbol : NULL;
  const Symbol *mask = map_get(&uses->governors, stmt->symbol);
  return mask == stmt->symbol ? NULL : mask;
}

Block c_drop_idle_choices(Arena *arena, Block block) {
  Uses uses = {.governors = {.arena = arena}};
  Visitor whole = {.expr = note_whole_use, .context = &uses};
  Block out = {0};
  block_append(arena, &out, block);
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = block.items[i];
    Stmt *copy = stmt_with_blocks(arena, stmt, c_drop_idle_choices(arena, stmt->body),
                                  c_drop_idle_choices(arena, stmt->otherwise));
    if (stmt->kind == STMT_ASSIGN || (stmt->kind == STMT_LET && stmt->symbol->type.lanes > 1)) {
      uses.mask = governor_of(&uses, stmt);
      visit_expr(&whole, stmt->target);
      copy->value = rewrite_expr(&(Rewriter){.arena = arena, .expr = drop_idle_choice, .context = &uses}, stmt->value);
    } else {
      visit_stmt(&whole, copy);
    }
    out.items[i] = copy;
  }
  return out;
}
