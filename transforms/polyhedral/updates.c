/* Recognises the statements of reductions whose order is free. */
#include "ir/walk.h"
#include "transforms/polyhedral/model.h"

static bool holds(const Expr *expr, const Expr *target) {
  FOR_EACH (operand, expr->operands)
    if (holds(operand, target))
      return true;
  return exprs_equal(expr, target);
}

/* The operation by which `value` combines the target's old value with others, or OP_COUNT if it does not. If `alone`,
 * those may not come from the same array. */
static Op combining_op(const Expr *value, const Expr *target, bool alone) {
  if (value->kind != EXPR_OP)
    return OP_COUNT;
  int holder = -1;
  for (int i = 0; i < value->operands.count; i++) {
    if (!(alone ? expr_uses(value->operands.items[i], target->symbol) : holds(value->operands.items[i], target)))
      continue;
    if (holder >= 0)
      return OP_COUNT;
    holder = i;
  }
  Op op = value->op;
  if ((op == OP_SUBTRACT && holder == 0) || (op == OP_FMA && holder == 2))
    op = OP_ADD;
  bool commutes = op == OP_ADD || op == OP_MULTIPLY || op == OP_MIN || op == OP_MAX || op == OP_BIT_AND ||
                  op == OP_BIT_OR || op == OP_BIT_XOR;
  if (holder < 0 || !commutes)
    return OP_COUNT;
  const Expr *old = value->operands.items[holder];
  return exprs_equal(old, target) || combining_op(old, target, alone) == op ? op : OP_COUNT;
}

/* Whether every use of the symbol in the block is an update by one operation. That is `*op`, unless it is OP_COUNT. */
static bool only_updates(Block block, const Symbol *symbol, Op *op) {
  FOR_EACH (stmt, block) {
    if (stmt->target && stmt->target->symbol == symbol) {
      Op found = combining_op(stmt->value, stmt->target, true);
      FOR_EACH (subscript, stmt->target->operands)
        if (expr_uses(subscript, symbol))
          return false;
      if (found == OP_COUNT || (*op != OP_COUNT && *op != found))
        return false;
      *op = found;
    } else if (expr_uses(stmt->target, symbol) || expr_uses(stmt->value, symbol) ||
               expr_uses(stmt->condition, symbol) || !only_updates(stmt->body, symbol, op) ||
               !only_updates(stmt->otherwise, symbol, op)) {
      return false;
    }
  }
  return true;
}

Op statement_combining_op(const Statement *statement, const Symbol *symbol) {
  Op op = OP_COUNT;
  const Stmt *code = statement->code;
  return only_updates((Block){.items = &code, .count = 1}, symbol, &op) ? op : OP_COUNT;
}

const Update *statement_update(const Statement *statement, const Symbol *symbol) {
  for (int i = 0; i < statement->updates.count; i++)
    if (statement->updates.items[i].reduction.symbol == symbol)
      return &statement->updates.items[i];
  return NULL;
}

void model_find_updates(Model *model, Statement *statement, Block loops, FpMode fp) {
  FOR_EACH (access, statement->accesses) {
    const Symbol *symbol = access->load->symbol;
    if (!access->write || statement_update(statement, symbol))
      continue;
    Op op = statement_combining_op(statement, symbol);
    if (op != OP_COUNT && (fp == FP_FAST || !scalar_is_float(symbol->type.scalar)))
      PUSH(model->arena, &statement->updates, (Update){.reduction = {symbol, op, NULL}});
    for (int depth = 0; depth < loops.count; depth++)
      FOR_EACH (clause, loops.items[depth]->loop.reductions)
        if (clause.symbol == symbol && !statement_update(statement, symbol))
          PUSH(model->arena, &statement->updates, (Update){clause, loops.items[depth], depth, NULL});
    const Stmt *code = statement->code;
    if (code->kind == STMT_ASSIGN && code->target->symbol == symbol && access->affine &&
        scalar_is_integer(symbol->type.scalar) && !statement_update(statement, symbol) &&
        (op = combining_op(code->value, code->target, false)) != OP_COUNT)
      PUSH(model->arena, &statement->updates, (Update){.reduction = {symbol, op, NULL}, .element = code->target});
  }
}
