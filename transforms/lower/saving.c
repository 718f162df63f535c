/* Evaluates a part of a construct ahead of it: at every point into a temporary, or once if it is the same at all. */
#include "transforms/lower/construct.h"

static Interval counter_interval(Arena *arena, const Stmt *level) {
  const Expr *lo = level->value->operands.items[RANGE_LO], *hi = level->value->operands.items[RANGE_HI];
  int64_t step;
  if (!range_step(arena, level->value, &step))
    return (Interval){level->symbol, expr_binary(arena, OP_MIN, lo, hi), expr_binary(arena, OP_MAX, lo, hi)};
  return step > 0 ? (Interval){level->symbol, lo, hi} : (Interval){level->symbol, hi, lo};
}

/* A bound on `length` under the spine's first `depth` nodes, fit to be an extent. Loops find one if algebra cannot. */
static const Expr *greatest_length(Arena *arena, Block spine, int depth, const Expr *length, Block *out) {
  IntervalList intervals = {0};
  for (int i = 0; i < depth; i++)
    if (spine.items[i]->kind == STMT_FORALL)
      PUSH(arena, &intervals, counter_interval(arena, spine.items[i]));
  const Expr *bound = expr_bound(arena, length, intervals, BOUND_UPPER);
  if (bound && expr_is_pure(bound) && (depth == 0 || !expr_may_trap(bound)) &&
      !expr_uses_any(bound, spine_symbols(arena, spine, depth)))
    return bound;
  const Symbol *longest = symbol_new(arena, SYMBOL_VARIABLE, "longest", TYPE_INDEX);
  const Expr *read = expr_read(arena, longest);
  PUSH(arena, out, stmt_var(arena, longest, expr_index(arena, 0)));
  spine_to_loops(arena, spine, depth, stmt_assign(arena, read, expr_binary(arena, OP_MAX, read, length)), out);
  return block_bind(arena, out, "extent", read);
}

static const char *temporary_name(Arena *arena, Part part) {
  if (part.owner->kind != STMT_ASSIGN)
    return part.owner->kind == STMT_IF ? "mask" : "bound";
  return arena_format(arena, "%s_%s", part.owner->target->symbol->name, part.expr == part.owner->value ? "new" : "at");
}

const Stmt *save_part(Arena *arena, Block spine, Part part, Block *out) {
  Symbol *saved = symbol_new(arena, SYMBOL_VARIABLE, temporary_name(arena, part), part.expr->type);
  saved->location = part.owner->location;
  ExprList subscripts = {0};
  for (int depth = 0; depth < part.depth; depth++) {
    const Stmt *level = spine.items[depth];
    if (level->kind != STMT_FORALL)
      continue;
    PUSH(arena, &saved->extents, greatest_length(arena, spine, depth, range_length(arena, level->value), out));
    PUSH(arena, &subscripts, level->target);
  }
  for (int dimension = 0; dimension < part.expr->rank; dimension++) {
    const Expr *length = shape_extent(arena, part.expr, dimension);
    PUSH(arena, &saved->extents, greatest_length(arena, spine, part.depth, length, out));
    PUSH(arena, &subscripts, expr_range(arena, expr_index(arena, 0), length));
  }
  Expr *element = expr_load(arena, saved, subscripts);
  element->location = part.owner->location;
  PUSH(arena, out, stmt_var(arena, saved, NULL));
  PUSH(arena, out,
       spine_wrap(arena, spine, part.depth, construct_inner(arena, stmt_assign(arena, element, part.expr))));
  return spine_replace(arena, spine, part, element);
}

static bool is_for_or_forall(const Stmt *stmt) {
  return stmt->kind == STMT_FOR || stmt->kind == STMT_FORALL;
}

static bool is_costly_call(const Expr *expr);

static bool is_costly(const Expr *expr) {
  return expr->rank > 0 || is_costly_call(expr);
}

static bool is_costly_call(const Expr *expr) {
  const Function *callee = expr->callee;
  return expr->kind == EXPR_CALL && (callee->result->extents.count > 0 || block_has(callee->body, is_for_or_forall) ||
                                     block_has_part(callee->body, is_costly));
}

/* Of an element of an array-valued call, the call; otherwise the expression. */
static const Expr *whole_call(Arena *arena, const Expr *expr) {
  if (expr->kind != EXPR_CALL || expr->operands.count == expr->callee->parameters.count)
    return expr;
  Expr *call = CLONE(arena, Expr, expr);
  call->operands = (ExprList){expr->operands.items, expr->callee->parameters.count, 0};
  call->rank = expr->callee->result->extents.count;
  return call;
}

static bool is_invariant(Arena *arena, const Expr *expr, SymbolList counters) {
  const Expr *whole = whole_call(arena, expr);
  return expr->rank == 0 && !expr_uses_any(whole, counters) && !expr_has_effect(whole);
}

typedef struct {
  Arena *arena;
  SymbolList counters;
  bool found;
} CallFinder;

static bool find_counters(void *context, const Stmt *stmt) {
  CallFinder *finder = context;
  if (stmt->kind == STMT_FORALL) {
    PUSH(finder->arena, &finder->counters, stmt->symbol);
    PUSH(finder->arena, &finder->counters, stmt->target->symbol);
  }
  return true;
}

static bool find_repeated_call(void *context, const Expr *expr) {
  CallFinder *finder = context;
  finder->found |= is_costly_call(expr) && is_invariant(finder->arena, expr, finder->counters);
  return expr->rank == 0;
}

bool repeats_costly_call(Arena *arena, const Stmt *construct) {
  CallFinder finder = {.arena = arena};
  visit_stmt(&(Visitor){.expr = find_repeated_call, .stmt = find_counters, .context = &finder}, construct);
  return finder.found;
}

/* Whether some point under the spine's first `depth` nodes meets the condition, which may be NULL. */
static const Expr *is_reached(Arena *arena, Block spine, int depth, const Expr *condition, Block *out) {
  SymbolList counters = spine_symbols(arena, spine, depth);
  const Expr *reached = NULL;
  bool direct = !expr_uses_any(condition, counters);
  for (int i = 0; i < depth && direct; i++) {
    const Stmt *level = spine.items[i];
    direct = level->kind == STMT_FORALL && !expr_uses_any(level->value, counters);
    if (direct)
      reached = expr_join(arena, OP_AND, reached,
                          expr_binary(arena, OP_GREATER, range_length(arena, level->value), expr_index(arena, 0)));
  }
  if (direct)
    return expr_join(arena, OP_AND, reached, condition);
  const Symbol *flag = symbol_new(arena, SYMBOL_VARIABLE, "needed", TYPE_BOOL);
  const Stmt *mark = stmt_assign(arena, expr_read(arena, flag), expr_bool(arena, true));
  PUSH(arena, out, stmt_var(arena, flag, expr_bool(arena, false)));
  spine_to_loops(arena, spine, depth, condition ? stmt_if(arena, condition, block_of(arena, mark), (Block){0}) : mark,
                 out);
  return expr_read(arena, flag);
}

static const Expr *or_zero(Arena *arena, const Expr *needed, const Expr *value) {
  if (!expr_may_trap(value))
    return value;
  return expr_ternary(arena, OP_SELECT, needed, value, expr_number(arena, value->type, 0));
}

static const Expr *evaluate_once(Arena *arena, const Expr *expr, const Expr *needed, Block *out) {
  const Expr *whole = whole_call(arena, expr);
  const char *name = expr->kind == EXPR_CALL ? arena_format(arena, "%s_result", expr->callee->name)
                                             : arena_format(arena, "%s_old", expr->symbol->name);
  if (whole == expr)
    return block_bind(arena, out, name, or_zero(arena, needed, expr));
  Symbol *result = symbol_new(arena, SYMBOL_VARIABLE, name, expr->type);
  ExprList subscripts = {0};
  result->location = expr->location;
  for (int dimension = 0; dimension < whole->rank; dimension++) {
    const Expr *extent = or_zero(arena, needed, shape_extent(arena, whole, dimension));
    PUSH(arena, &result->extents, expr_settle(arena, extent, "extent", out));
    PUSH(arena, &subscripts, expr->operands.items[whole->operands.count + dimension]);
  }
  PUSH(arena, out, stmt_var(arena, result, NULL));
  PUSH(arena, out,
       stmt_if(arena, needed, block_of(arena, stmt_assign(arena, expr_whole(arena, result), whole)), (Block){0}));
  return expr_load(arena, result, subscripts);
}

typedef struct {
  Prover *prover;
  Block spine;
  Part part;
  SymbolList counters;
  Block *out;
} InvariantSearch;

/* `expr` with its first invariant replaced, or NULL. It is evaluated where `condition`, which may be NULL, holds. */
static const Expr *replace_invariant(const InvariantSearch *search, const Expr *expr, const Expr *condition) {
  Arena *arena = search->prover->arena;
  if (expr->rank > 0 || expr_has_effect(condition))
    return NULL;
  if ((expr->kind == EXPR_LOAD || is_costly_call(expr)) && is_invariant(arena, expr, search->counters) &&
      (expr->kind == EXPR_CALL || construct_overwrites(search->prover, search->spine.items[0], search->part, expr)))
    return evaluate_once(arena, expr, is_reached(arena, search->spine, search->part.depth, condition, search->out),
                         search->out);
  FOR_EACH (operand, expr->operands) {
    const Expr *gate = operand_index > 0 && expr_is_lazy(expr) ? expr->operands.items[0] : NULL;
    if (gate && (expr->op == OP_OR || operand_index == 2))
      gate = expr_unary(arena, OP_NOT, gate);
    const Expr *replaced = replace_invariant(search, operand, expr_join(arena, OP_AND, condition, gate));
    if (!replaced)
      continue;
    Expr *copy = CLONE(arena, Expr, expr);
    copy->operands = (ExprList){0};
    FOR_EACH (other, expr->operands)
      PUSH(arena, &copy->operands, other_index == operand_index ? replaced : other);
    return copy;
  }
  return NULL;
}

const Stmt *save_invariant(Prover *prover, Block spine, Block *out) {
  Arena *arena = prover->arena;
  InvariantSearch search = {prover, spine, .counters = spine_symbols(arena, spine, spine.count), .out = out};
  PartList parts = spine_parts(arena, spine);
  FOR_EACH (part, parts) {
    search.part = part;
    const Expr *replaced = replace_invariant(&search, part.expr, NULL);
    if (replaced)
      return spine_replace(arena, spine, part, replaced);
  }
  return NULL;
}
