#include "tuner/lab/guard.h"

#include "ir/build.h"
#include "ir/syntax.h"
#include "ir/walk.h"

#include <string.h>

/* Linux maps nothing this low. Past the first page, so that a null pointer's fault is told apart. */
enum { TRAP_ADDRESS = 4096, MAX_SITES = 3584 };
/* A test holds its operand twice, which would compound where subscripts nest. */
enum { MAX_TESTED_SIZE = 500 };

typedef struct {
  const Symbol *trap;
  ExprList sites;
} Guarding;

static bool may_divide_by_zero(const Expr *expr) {
  int64_t divisor = 0;
  return expr->kind == EXPR_OP && op_divides(expr->op) && scalar_is_integer(expr->type.scalar) &&
         !(expr_is_integer(LAST(expr->operands), &divisor) && divisor != 0);
}

/* Past MAX_SITES, tests share a site that names no expression. */
static const Expr *tested(Rewriter *rewriter, const Expr *site, const Expr *fails, const Expr *value) {
  Guarding *guarding = rewriter->context;
  Arena *arena = rewriter->arena;
  if (expr_size(value) > MAX_TESTED_SIZE)
    return value;
  ExprList subscripts = {0};
  PUSH(arena, &subscripts, expr_index(arena, guarding->sites.count));
  if (guarding->sites.count < MAX_SITES)
    PUSH(arena, &guarding->sites, site);
  const Expr *fault = expr_cast(arena, value->type.scalar, expr_load(arena, guarding->trap, subscripts));
  return expr_ternary(arena, OP_SELECT, fails,
                      value->type.lanes > 1 ? expr_splat(arena, fault, value->type.lanes) : fault, value);
}

/* Whether a lane that is not masked off fails. Transformed code, read back as a kernel, has vectors and masks. */
static const Expr *in_any_lane(Arena *arena, const Expr *fails, const Expr *mask) {
  if (mask)
    fails =
        expr_binary(arena, OP_AND, mask, fails->type.lanes > 1 ? fails : expr_splat(arena, fails, mask->type.lanes));
  return fails->type.lanes > 1 ? expr_unary(arena, OP_ANY, fails) : fails;
}

static const Expr *guard_expr(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  bool divides = may_divide_by_zero(expr);
  if (!divides && (expr->kind != EXPR_LOAD || expr->operands.count == 0))
    return NULL;
  Expr *guarded = CLONE(arena, Expr, rewrite_operands(rewriter, expr));
  ExprList operands = guarded->operands;
  guarded->operands = (ExprList){0};
  FOR_EACH (operand, operands) {
    const Expr *fails = NULL;
    if (!divides) {
      const Expr *extent = expr_binary(arena, OP_MAX, expr->symbol->extents.items[operand_index], expr_index(arena, 0));
      extent = operand->type.lanes > 1 ? expr_splat(arena, extent, operand->type.lanes) : extent;
      fails = expr_binary(arena, OP_GREATER_EQUAL, expr_cast(arena, SCALAR_U64, operand),
                          expr_cast(arena, SCALAR_U64, extent));
    } else if (operand_index == 1) {
      fails = expr_binary(arena, OP_EQUAL, operand, expr_number(arena, operand->type, 0));
    }
    PUSH(arena, &guarded->operands,
         fails ? tested(rewriter, expr, in_any_lane(arena, fails, guarded->mask), operand) : operand);
  }
  return guarded;
}

/* Extents may read no memory, so they stay as they are. The copy runs in order, on one thread. */
static bool guard_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->kind == STMT_VAR && stmt->symbol->extents.count > 0) {
    PUSH(rewriter->arena, out, stmt);
    return true;
  }
  Stmt *guarded = rewrite_children(rewriter, stmt);
  guarded->loop.kind = LOOP_SERIAL;
  guarded->loop.reductions = (ReductionList){0};
  PUSH(rewriter->arena, out, guarded);
  return true;
}

Guarded guard_function(Arena *arena, const Function *function) {
  /* With a known extent the compiler could read the array ahead of the test. */
  const Symbol *extent = symbol_new(arena, SYMBOL_VALUE, "traps", TYPE_INDEX);
  Symbol *trap = symbol_new(arena, SYMBOL_REFERENCE, "trap", TYPE_INDEX);
  trap->direction = DIRECTION_IN;
  PUSH(arena, &trap->extents, expr_read(arena, extent));
  Guarding guarding = {.trap = trap};
  Rewriter rewriter = {.arena = arena, .expr = guard_expr, .stmt = guard_stmt, .context = &guarding};
  Function *guarded = function_with_body(arena, function, rewrite_block(&rewriter, function->body));
  guarded->parameters = (SymbolList){0};
  guarded->setup = NULL;
  FOR_EACH (parameter, function->parameters)
    PUSH(arena, &guarded->parameters, parameter);
  PUSH(arena, &guarded->parameters, extent);
  PUSH(arena, &guarded->parameters, trap);
  return (Guarded){guarded, guarding.sites};
}

const Argument *guard_arguments(Arena *arena, const Guarded *guarded, const Argument *arguments) {
  int count = guarded->function->parameters.count - 2;
  Argument *extended = NEW_ARRAY(arena, Argument, count + 2);
  memcpy(extended, arguments, sizeof(Argument) * (size_t)count);
  extended[count].value.integer = MAX_SITES + 1;
  extended[count + 1].data = (void *)TRAP_ADDRESS; // NOLINT(performance-no-int-to-ptr)
  return extended;
}

bool guard_explain(Arena *arena, const Guarded *guarded, uintptr_t address, Diagnostic *diagnostic) {
  uintptr_t index = (address - TRAP_ADDRESS) / sizeof(int64_t);
  if (index >= (uintptr_t)guarded->sites.count)
    return fail(diagnostic, FAILURE_INPUT, guarded->function->location,
                "'%s' crashes on these inputs; 'tune run --interpret' shows where", guarded->function->name);
  const Expr *site = guarded->sites.items[index];
  return fail(diagnostic, FAILURE_INPUT, site->location,
              "%s %s on these inputs; correct it, or give valid data with --input or a setup block",
              print_expr(arena, site), site->kind == EXPR_LOAD ? "is out of bounds" : "divides by zero");
}

static bool is_hazard(const Expr *expr) {
  return may_divide_by_zero(expr) || (expr->kind == EXPR_LOAD && expr->symbol->optional);
}

bool guard_finds_hazard(const Function *function) {
  return block_has_part(function->body, is_hazard);
}
