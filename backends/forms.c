#include "backends/forms.h"

#include "backends/cpu.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <math.h>

enum { MAX_COMPARED_STRIDE = 64 };

static const double moderate_size = 0x1p40, moderate_factor = 0x1p20;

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
  return is_parallel_loop(stmt) && !stmt->condition;
}

static bool is_streamed(const Stmt *stmt) {
  return stmt->streamed;
}

bool needs_store_fence(const Cpu *cpu, Block block) {
  return cpu_is_x86(cpu) && block_has(block, is_streamed);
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

double assumed_magnitude(const Function *function, const Symbol *parameter) {
  FOR_EACH (assumption, function->assumptions) {
    if (!expr_is_op(assumption, OP_AND) || !scalar_is_signed(parameter->type.scalar))
      continue;
    const Expr *low = assumption->operands.items[0], *high = assumption->operands.items[1];
    int64_t least, most;
    if (expr_is_op(low, OP_GREATER_EQUAL) && low->operands.items[0]->symbol == parameter &&
        expr_is_op(high, OP_LESS_EQUAL) && high->operands.items[0]->symbol == parameter &&
        expr_is_integer(LAST(low->operands), &least) && expr_is_integer(LAST(high->operands), &most))
      return fmax(fabs((double)least), fabs((double)most));
  }
  return INFINITY;
}

static bool is_literal_within(const Expr *expr, double limit) {
  int64_t value;
  return expr_is_integer(expr, &value) && fabs((double)value) <= limit;
}

static bool is_moderate(const Map *moderate, const Expr *expr) {
  if (expr->type.scalar != SCALAR_I64)
    return expr->type.scalar != SCALAR_U64 && !scalar_is_float(expr->type.scalar);
  if (expr->kind != EXPR_OP)
    return expr->kind == EXPR_NAME ? map_get(moderate, expr->symbol) != NULL : is_literal_within(expr, moderate_size);
  bool scales = expr->op == OP_MULTIPLY && (is_literal_within(expr->operands.items[0], moderate_factor) ||
                                            is_literal_within(expr->operands.items[1], moderate_factor));
  bool keeps = scales || op_divides(expr->op) || expr->op == OP_ADD || expr->op == OP_SUBTRACT ||
               expr->op == OP_NEGATE || (expr->op >= OP_SELECT && expr->op <= OP_ABS) || expr->op == OP_THREADS;
  FOR_EACH (operand, expr->operands)
    keeps = keeps && is_moderate(moderate, operand);
  return keeps;
}

typedef struct {
  Map moderate, declared;
} ModerateSearch;

/* A counter that starts moderate cannot run far in any lifetime. A symbol must be moderate wherever it is declared. */
static bool find_moderate(void *context, const Stmt *stmt) {
  ModerateSearch *search = context;
  if (stmt->kind != STMT_LET && stmt->kind != STMT_FOR)
    return true;
  const Expr *const *range = stmt->value->operands.items;
  bool holds = stmt->kind == STMT_LET ? is_moderate(&search->moderate, stmt->value)
                                      : is_moderate(&search->moderate, range[RANGE_LO]) &&
                                            is_literal_within(range[RANGE_STEP], moderate_factor);
  if (!holds || !map_get(&search->declared, stmt->symbol))
    map_put(&search->moderate, stmt->symbol, holds ? stmt : NULL);
  map_put(&search->declared, stmt->symbol, stmt);
  return true;
}

const Map *moderate_values(Arena *arena, const Function *function) {
  ModerateSearch search = {{.arena = arena}, {.arena = arena}};
  FOR_EACH (parameter, function->parameters)
    if (assumed_magnitude(function, parameter) <= moderate_size)
      map_put(&search.moderate, parameter, parameter);
  visit_block(&(Visitor){.stmt = find_moderate, .context = &search}, function->body);
  return CLONE(arena, Map, &search.moderate);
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
  if (!finder.moderate || expr->kind != EXPR_OP || !op_info(expr->op)->compares)
    return false;
  Ramp sides[2];
  int64_t strides[2];
  for (int i = 0; i < 2; i++)
    if (!find_ramp(finder, expr->operands.items[i], &sides[i]) || !expr_is_integer(sides[i].stride, &strides[i]) ||
        strides[i] < -MAX_COMPARED_STRIDE || strides[i] > MAX_COMPARED_STRIDE ||
        (strides[i] && !is_moderate(finder.moderate, sides[i].base)))
      return false;
  *comparison = (RampComparison){sides[0].base, sides[1].base, strides[0] - strides[1]};
  return true;
}
