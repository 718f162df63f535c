/* Gives each iteration of some loops its own copy of a work array that the caller passes in.
 *
 *   for i in 0 .. m                    for i in 0 .. m
 *     for j { W[j] = f(i, j) }    =>     var T
 *     S(i, W)                            for j { T[j] = f(i, j) }
 *                                        S(i, T)
 *                                        if i == m - 1 { for j { W[j] = T[j] } }
 *
 * A local array needs no such step. Keeps the handles; the loops that copy back gain `.back`. Refused unless every
 * iteration writes the same elements, and reads only those that it has written. The model is built anew. */
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/describe.h"
#include "transforms/steps/rewriting.h"

typedef struct {
  Nest *nest;
  const Step *step;
  StringList handles;
  const Symbol *array, *copy;
  SymbolList varying; /* what the outermost loop declares */
  const Expr *last;   /* whether the loops so far are in their last iterations */
  bool seen;          /* a store to the array */
  const char *problem;
} Work;

/* The block's stores to the array, each made a copy from the private one, and the control around them. */
static Block stores_of(Work *work, Block block) {
  Arena *arena = work->nest->arena;
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (!work->seen && expr_uses(stmt->value, work->array))
      work->problem = "an iteration may read what it has not written";
    bool stores = stmt->kind == STMT_ASSIGN && stmt->target->symbol == work->array;
    work->seen |= stores;
    Stmt *kept = CLONE(arena, Stmt, stmt);
    kept->body = stores_of(work, stmt->body);
    kept->otherwise = stores_of(work, stmt->otherwise);
    if (stores)
      kept->value = expr_load(arena, work->copy, stmt->target->operands);
    if (stmt->kind == STMT_FOR) {
      Node loop = {0};
      step_name_loop(work->nest, work->step, "loops", work->handles.count, &loop, stmt->loop.handle, "back", NULL);
      kept->loop = (Loop){.handle = loop.handle};
    }
    bool is_index = stmt->kind == STMT_LET && expr_is_total(stmt->value);
    if (stores || is_index || kept->body.count + kept->otherwise.count > 0)
      PUSH(arena, &out, kept);
  }
  return out;
}

static bool note_control(void *context, const Expr *expr) {
  Work *work = context;
  if (expr->kind == EXPR_CALL || (expr->kind == EXPR_LOAD && expr->symbol != work->array && expr->symbol != work->copy))
    work->problem = "which elements an iteration writes depends on data";
  return true;
}

static bool note_address(void *context, const Expr *expr) {
  Work *work = context;
  if (expr->kind == EXPR_ADDRESS && expr->symbol == work->array)
    work->problem = "a call in the loops may reach it";
  return true;
}

static Block privatize_body(Work *work, Block body) {
  Arena *arena = work->nest->arena;
  Block back = simplify_block(arena, stores_of(work, body)), out = {0};
  visit_block(&(Visitor){.expr = note_control, .context = work}, back);
  SymbolList read = block_effects(arena, back).read;
  FOR_EACH (symbol, read)
    if (symbols_contain(work->varying, symbol) || symbol == work->array)
      work->problem = "the iterations do not all write the same elements";
  visit_block(&(Visitor){.expr = note_address, .context = work}, body);
  Stmt *declaration = stmt_var(arena, work->copy, NULL);
  declaration->undefined = false; /* the model drops the zeros if it can prove that none is read */
  PUSH(arena, &out, declaration);
  Rewriter renamer = {.arena = arena};
  rewriter_rename(&renamer, work->array, work->copy);
  block_append(arena, &out, rewrite_block(&renamer, body));
  PUSH(arena, &out,
       stmt_if(arena, work->last, rewrite_block(&(Rewriter){.arena = arena, .fresh = true}, back), (Block){0}));
  return out;
}

/* Goes down through the listed loops from `level` on, of which that one stands directly in the block. */
static Block privatize_in(Work *work, Block block, int level) {
  Arena *arena = work->nest->arena;
  if (level == work->handles.count)
    return privatize_body(work, block);
  Block out = {0};
  FOR_EACH (stmt, block) {
    Stmt *copy = CLONE(arena, Stmt, stmt);
    if (stmt->kind == STMT_FOR && strings_equal(stmt->loop.handle, work->handles.items[level])) {
      int step = unit_step(stmt);
      if (!step || expr_uses_any(stmt->value, work->varying))
        work->problem = "the loops must count by one, over ranges that do not depend on each other or on data";
      Interval range = loop_interval(arena, stmt);
      const Expr *at_end =
          expr_binary(arena, OP_EQUAL, expr_read(arena, stmt->symbol), step > 0 ? range.greatest : range.least);
      work->last = expr_join(arena, OP_AND, work->last, at_end);
      copy->body = privatize_in(work, stmt->body, level + 1);
    } else if (level > 0 && stmt_uses(stmt, work->array)) {
      work->problem = "it is used outside the innermost of the loops, or those do not stand directly in each other";
    }
    PUSH(arena, &out, copy);
  }
  return out;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  NodeList loops;
  if (!rewrite_may_start(nest, step, diagnostic) || !step_loops(nest, step, "loops", &loops, diagnostic))
    return false;
  Work work = {nest, step, .handles = step_list(step, "loops")};
  const char *name = step_text(step, "array", NULL);
  FOR_EACH (parameter, nest->kernel->parameters)
    if (parameter->extents.count > 0 && !parameter->optional && strings_equal(parameter->name, name))
      work.array = parameter;
  if (!work.array)
    return step_refuse(step, diagnostic, "the kernel has no array parameter '%.100s' that is always passed", name);
  Symbol *copy = symbol_new(nest->arena, SYMBOL_VARIABLE, arena_format(nest->arena, "%s_own", name), work.array->type);
  copy->extents = work.array->extents;
  work.copy = copy;
  int at;
  Block scope = scope_of(nest->kernel->body, work.handles.items[0], NULL, &at);
  work.varying = block_effects(nest->arena, block_of(nest->arena, scope.items[at])).declared;
  Block result = privatize_in(&work, scope, 0);
  if (!work.problem && !work.seen)
    work.problem = "the loops do not write it";
  if (!work.problem && !rewrite_scope(nest, scope, result, diagnostic))
    return false;
  if (!work.problem && !nest_writes_before_reading(nest, copy))
    work.problem = "an iteration may read what it has not written";
  return !work.problem || step_refuse(step, diagnostic, "'%.100s' cannot be privatized: %s", name, work.problem);
}

const StepType privatize_step = {
    .name = "privatize",
    .summary = "give each iteration its own copy of a work array that is a parameter",
    .fields = {{.key = "array", .kind = FIELD_NAME, .required = true}, LOOPS_FIELD("loops")},
    .apply = apply,
};
