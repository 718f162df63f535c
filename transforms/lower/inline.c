/* Replaces calls and `using` by the bodies that they name. A body that is one `return` becomes an expression. Any other
 * runs just before the statement that calls it, under an `if` where the call was lazy. An array parameter becomes a
 * view of its argument, so passing a section copies nothing. */
#include "transforms/lower/passes.h"

/* A larger argument gets a `let`, rather than being computed again or deepening the expression. */
enum { MAX_REPEATED_NODES = 16, MAX_SUBSTITUTED_NODES = 256 };

typedef struct {
  const Function *callee;
  const Expr *result;      /* the load that `return` stores to */
  LIST(Replacement) views; /* array parameters, and the sections that they stand for */
} Instance;

static const Expr *hoist_calls(Arena *arena, const Expr *expr, Block *out);

/* What a parameter's subscript is in the array behind the section `range`. */
static const Expr *view_subscript(Arena *arena, const Expr *range, const Expr *subscript) {
  const Expr *lo = range->operands.items[RANGE_LO], *step = range->operands.items[RANGE_STEP];
  const Expr *const *own = subscript->operands.items;
  if (subscript->kind == EXPR_RANGE)
    return expr_range_by(arena, index_advance(arena, lo, own[RANGE_LO], step),
                         index_advance(arena, lo, own[RANGE_HI], step),
                         index_advance(arena, expr_index(arena, 0), own[RANGE_STEP], step), subscript->inclusive);
  if (subscript->rank > 0)
    return expr_binary(arena, OP_ADD, lo, expr_binary(arena, OP_MULTIPLY, subscript, step));
  return index_advance(arena, lo, subscript, step);
}

static const Expr *instantiate_expr(Rewriter *rewriter, const Expr *expr) {
  const Instance *instance = rewriter->context;
  FOR_EACH (view, instance->views) {
    if (expr->kind != EXPR_LOAD || expr->symbol != view.symbol)
      continue;
    const Expr *const *own = rewrite_operands(rewriter, expr)->operands.items;
    ExprList subscripts = {0};
    FOR_EACH (outer, view.value->operands)
      PUSH(rewriter->arena, &subscripts, outer->rank > 0 ? view_subscript(rewriter->arena, outer, *own++) : outer);
    Expr *load = expr_load(rewriter->arena, view.value->symbol, subscripts);
    load->location = expr->location;
    return load;
  }
  return NULL;
}

static bool instantiate_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Instance *instance = rewriter->context;
  Arena *arena = rewriter->arena;
  /* A clause on a parameter would come to cover the whole array behind it, so it is dropped. */
  Stmt own = *stmt;
  own.loop.reductions = (ReductionList){0};
  FOR_EACH (reduction, stmt->loop.reductions)
    if (!symbols_contain(instance->callee->parameters, reduction.symbol))
      PUSH(arena, &own.loop.reductions, reduction);
  Stmt *copy = rewrite_children(rewriter, &own);
  if (stmt->kind == STMT_RETURN && stmt->value) {
    Stmt *store = stmt_assign(arena, instance->result, copy->value);
    store->location = stmt->location;
    PUSH(arena, out, store);
    copy->value = NULL;
  }
  PUSH(arena, out, copy);
  return true;
}

static bool prefix_handle(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Stmt *copy = rewrite_children(rewriter, stmt);
  if (stmt->kind == STMT_FOR)
    copy->loop.handle = arena_format(rewriter->arena, "%s.%s", (const char *)rewriter->context, loop_name(stmt));
  PUSH(rewriter->arena, out, copy);
  return true;
}

/* Whether the body reads all its operands before it stores anything. */
static bool is_one_expression(const Function *callee) {
  const Stmt *only = callee->body.count == 1 ? callee->body.items[0] : NULL;
  if (only && only->kind == STMT_RETURN && callee->result)
    return callee->result->extents.count == 0;
  return only && only->kind == STMT_ASSIGN && only->target->operands.count == 0 && !only->assign;
}

static bool takes_array(const Function *callee) {
  FOR_EACH (parameter, callee->parameters)
    if (parameter->extents.count > 0)
      return true;
  return false;
}

typedef struct {
  const Symbol *symbol;
  int count;
} Uses;

static bool count_use(void *context, const Expr *expr) {
  Uses *uses = context;
  uses->count += expr->symbol == uses->symbol;
  return true;
}

static const Expr *pass_scalar(Arena *arena, const Function *callee, const Symbol *parameter, const Expr *argument,
                               Block *out) {
  argument = hoist_calls(arena, argument, out);
  bool small = expr_size(argument) <= MAX_REPEATED_NODES, index = types_equal(parameter->type, TYPE_INDEX);
  if (expr_is_pure(argument) && small && (index || argument->operands.count == 0))
    return argument;
  /* An index may come to stand in the extent of an array argument's copy, and extents read no memory. */
  if (!is_one_expression(callee) || expr_has_effect(argument) || (index && takes_array(callee)))
    return block_bind(arena, out, parameter->name, argument);
  Uses uses = {parameter, 0};
  visit_block(&(Visitor){.expr = count_use, .context = &uses}, callee->body);
  bool fits = small || (uses.count <= 1 && expr_size(argument) <= MAX_SUBSTITUTED_NODES);
  return fits ? argument : block_bind(arena, out, parameter->name, argument);
}

/* The same elements, through subscripts that mean the same wherever they stand. */
static const Expr *pass_place(Arena *arena, const Expr *load, Block *out) {
  Expr *place = CLONE(arena, Expr, load);
  place->operands = (ExprList){0};
  load = hoist_calls(arena, load, out);
  FOR_EACH (subscript, load->operands)
    PUSH(arena, &place->operands, expr_settle(arena, subscript, "at", out));
  return place;
}

static const Expr *pass_array(Rewriter *rewriter, const Symbol *parameter, const Expr *argument, Block *out) {
  Arena *arena = rewriter->arena;
  if (expr_is_section(argument))
    return pass_place(arena, argument, out);
  Symbol *copy = symbol_new(arena, SYMBOL_VARIABLE, parameter->name, parameter->type);
  FOR_EACH (extent, parameter->extents)
    PUSH(arena, &copy->extents, rewrite_expr(rewriter, extent));
  block_append(arena, out, expand_block(arena, block_of(arena, stmt_var(arena, copy, argument))));
  return expr_whole(arena, copy);
}

static Rewriter *instantiate(Arena *arena, const Function *callee, ExprList arguments, Block *out) {
  Instance *instance = NEW(arena, Instance);
  Rewriter *rewriter = NEW(arena, Rewriter);
  instance->callee = callee;
  *rewriter = (Rewriter){.arena = arena, .expr = instantiate_expr, .stmt = instantiate_stmt, .context = instance};
  rewriter->fresh = true;
  FOR_EACH (parameter, callee->parameters) {
    const Expr *argument = arguments.items[parameter_index];
    bool written = parameter->direction == DIRECTION_OUT || parameter->direction == DIRECTION_INOUT;
    if (parameter->extents.count == 0)
      rewriter_bind(rewriter, parameter,
                    written ? pass_place(arena, argument, out) : pass_scalar(arena, callee, parameter, argument, out));
  }
  FOR_EACH (parameter, callee->parameters)
    if (parameter->extents.count > 0)
      PUSH(arena, &instance->views,
           (Replacement){parameter, .value = pass_array(rewriter, parameter, arguments.items[parameter_index], out)});
  return rewriter;
}

static void append_body(Rewriter *rewriter, const Expr *result, Block *out) {
  Instance *instance = rewriter->context;
  Arena *arena = rewriter->arena;
  instance->result = result;
  Block body = expand_block(arena, rewrite_block(rewriter, instance->callee->body));
  Rewriter prefixer = {.arena = arena, .stmt = prefix_handle, .context = (void *)instance->callee->name};
  block_append(arena, out, rewrite_block(&prefixer, body));
}

/* Operands past the arguments are subscripts into an array result: see construct.h. */
static const Expr *inline_call(Arena *arena, const Expr *call, Block *out) {
  const Function *callee = call->callee;
  Rewriter *rewriter = instantiate(arena, callee, call->operands, out);
  if (is_one_expression(callee))
    return hoist_calls(arena, rewrite_expr(rewriter, callee->body.items[0]->value), out);
  Symbol *result = symbol_new(arena, SYMBOL_VARIABLE, arena_format(arena, "%s_result", callee->name), call->type);
  ExprList subscripts = {0};
  FOR_EACH (extent, callee->result->extents) {
    PUSH(arena, &result->extents, rewrite_expr(rewriter, extent));
    PUSH(arena, &subscripts, hoist_calls(arena, call->operands.items[callee->parameters.count + extent_index], out));
  }
  result->location = call->location;
  PUSH(arena, out, stmt_var(arena, result, NULL));
  append_body(rewriter, expr_whole(arena, result), out);
  return expr_load(arena, result, subscripts);
}

/* For `?:`, `&&` and `||`, whose later operands may run only if they are needed. */
static const Expr *hoist_lazily(Arena *arena, const Expr *expr, Block *out) {
  const Expr *condition = hoist_calls(arena, expr->operands.items[0], out);
  Block arms[2] = {0};
  const Expr *values[2] = {expr->operands.items[1], LAST(expr->operands)};
  if (expr->op != OP_SELECT)
    values[expr->op == OP_AND] = expr_bool(arena, expr->op == OP_OR);
  for (int arm = 0; arm < 2; arm++)
    values[arm] = hoist_calls(arena, values[arm], &arms[arm]);
  if (arms[0].count + arms[1].count == 0)
    return expr->op == OP_SELECT ? expr_ternary(arena, OP_SELECT, condition, values[0], values[1])
                                 : expr_binary(arena, expr->op, condition, values[expr->op == OP_OR]);
  const Symbol *chosen = symbol_new(arena, SYMBOL_VARIABLE, "chosen", expr->type);
  for (int arm = 0; arm < 2; arm++)
    PUSH(arena, &arms[arm], stmt_assign(arena, expr_read(arena, chosen), values[arm]));
  PUSH(arena, out, stmt_var(arena, chosen, NULL));
  PUSH(arena, out, stmt_if(arena, condition, arms[0], arms[1]));
  return expr_read(arena, chosen);
}

static const Expr *hoist_expr(Rewriter *rewriter, const Expr *expr) {
  if (expr->kind == EXPR_CALL && !expr->callee->external)
    return inline_call(rewriter->arena, expr, rewriter->context);
  return expr_is_lazy(expr) && expr_has_call(expr) ? hoist_lazily(rewriter->arena, expr, rewriter->context) : NULL;
}

/* The expression without calls; `out` receives the statements that must run first. */
static const Expr *hoist_calls(Arena *arena, const Expr *expr, Block *out) {
  return rewrite_expr(&(Rewriter){.arena = arena, .expr = hoist_expr, .context = out}, expr);
}

/* A `while` has no room for statements, so they start the body, and a flag takes its place. */
static void inline_condition(Arena *arena, Stmt *loop, Block *out) {
  Block test = {0};
  loop->condition = hoist_calls(arena, loop->condition, &test);
  if (test.count == 0)
    return;
  const Symbol *going = symbol_new(arena, SYMBOL_VARIABLE, "going", TYPE_BOOL);
  PUSH(arena, out, stmt_var(arena, going, expr_bool(arena, true)));
  PUSH(arena, &test, stmt_assign(arena, expr_read(arena, going), loop->condition));
  PUSH(arena, &test, stmt_if(arena, expr_read(arena, going), loop->body, (Block){0}));
  loop->condition = expr_read(arena, going);
  loop->body = test;
}

static void inline_stmt(Arena *arena, const Stmt *stmt, Block *out) {
  if (stmt->assign) {
    ExprList arguments = operand_arguments(arena, stmt->assign, stmt->target, stmt->value);
    append_body(instantiate(arena, stmt->assign, arguments, out), NULL, out);
    return;
  }
  if (stmt->kind == STMT_ASSIGN && stmt->value->rank > 0) {
    Rewriter *rewriter = instantiate(arena, stmt->value->callee, stmt->value->operands, out);
    append_body(rewriter, pass_place(arena, stmt->target, out), out);
    return;
  }
  Stmt *copy = CLONE(arena, Stmt, stmt);
  copy->value = hoist_calls(arena, stmt->value, out);
  copy->target = hoist_calls(arena, stmt->target, out);
  copy->body = inline_calls(arena, stmt->body);
  copy->otherwise = inline_calls(arena, stmt->otherwise);
  if (stmt->kind == STMT_FOR)
    inline_condition(arena, copy, out);
  else
    copy->condition = hoist_calls(arena, stmt->condition, out);
  bool needless = stmt->kind == STMT_BLOCK && copy->body.count == 1 && copy->body.items[0]->kind == STMT_ASSIGN;
  PUSH(arena, out, needless ? copy->body.items[0] : copy);
}

Block inline_calls(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block)
    inline_stmt(arena, stmt, &out);
  return out;
}
