#include "backends/forms.h"

#include "ir/build.h"
#include "ir/walk.h"

enum { MAX_COMPARED_STRIDE = 64 };

void condition_fixes(Arena *arena, const Expr *condition, KnownValueList *known) {
  ExprList terms = {0};
  expr_flatten(arena, condition, OP_AND, &terms);
  FOR_EACH (term, terms)
    for (int side = 0; side < 2 && expr_is_op(term, OP_EQUAL); side++) {
      const Expr *name = term->operands.items[side], *value = term->operands.items[1 - side];
      if (name->kind == EXPR_NAME && expr_is_integer(value, NULL))
        PUSH(arena, known, (KnownValue){name->symbol, value});
    }
}

bool loop_is_threaded(const Stmt *stmt) {
  return stmt->kind == STMT_FOR && (stmt->loop.kind == LOOP_PARALLEL || stmt->loop.kind == LOOP_DYNAMIC) &&
         !stmt->condition;
}

typedef struct {
  bool scheduled, left_innermost;
} Survey;

static bool survey_stmt(void *context, const Stmt *stmt) {
  Survey *survey = context;
  if (stmt->kind == STMT_FOR) {
    survey->scheduled |= stmt->loop.scheduled;
    survey->left_innermost |=
        !stmt->loop.scheduled && stmt->loop.runs != RUNS_ONCE && !block_contains(stmt->body, STMT_FOR);
  }
  return true;
}

Scheduling scheduling_of(const Function *function) {
  Survey survey = {0};
  visit_block(&(Visitor){.stmt = survey_stmt, .context = &survey}, function->body);
  if (!survey.scheduled)
    return SCHEDULED_NOWHERE;
  return survey.left_innermost ? SCHEDULED_PARTLY : SCHEDULED_FULLY;
}

bool find_ramp(RampFinder finder, const Expr *expr, Ramp *ramp) {
  bool vector = expr->type.lanes > 1, rises = vector && expr_is_op(expr, OP_RAMP);
  if (expr->type.scalar != SCALAR_I64)
    return false;
  if (vector && expr->kind == EXPR_NAME) {
    const Expr *definition = finder.definition(finder.context, expr->symbol);
    return definition && expr_is_pure(definition) && find_ramp(finder, definition, ramp);
  }
  if (vector && !rises && !expr_is_op(expr, OP_SPLAT))
    return false;
  *ramp =
      (Ramp){vector ? expr->operands.items[0] : expr, rises ? expr->operands.items[1] : expr_index(finder.arena, 0)};
  return true;
}

bool find_ramp_comparison(RampFinder finder, const Expr *expr, RampComparison *comparison) {
  if (expr->kind != EXPR_OP || !op_info(expr->op)->compares)
    return false;
  Ramp sides[2];
  int64_t strides[2];
  for (int i = 0; i < 2; i++)
    if (!find_ramp(finder, expr->operands.items[i], &sides[i]) || !expr_is_integer(sides[i].stride, &strides[i]) ||
        strides[i] < -MAX_COMPARED_STRIDE || strides[i] > MAX_COMPARED_STRIDE)
      return false;
  *comparison = (RampComparison){sides[0].base, sides[1].base, strides[0] - strides[1]};
  return true;
}
