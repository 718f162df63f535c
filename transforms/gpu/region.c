#include "transforms/gpu/region.h"

#include "ir/build.h"
#include "ir/facts.h"
#include "ir/rows/solver.h"
#include "ir/simplify.h"
#include "ir/walk.h"

enum { MAX_BOUND_NODES = 60 };

/* Inclusive bounds for each subscript. NULL stands for the array's own end. */
typedef struct {
  bool any;
  const Expr *ends[2][MAX_RANK]; /* by BoundSide */
} Box;

typedef struct {
  Arena *arena;
  const Function *kernel;
  const Symbol *symbol;
  Box accessed, written;
} Finder;

bool known_on_entry(Arena *arena, const Function *kernel, const Expr *expr) {
  SymbolList named = block_effects(arena, block_of(arena, &(Stmt){.kind = STMT_RETURN, .value = expr})).read;
  FOR_EACH (symbol, named)
    if (!symbols_contain(kernel->parameters, symbol))
      return false;
  return expr_is_total(expr);
}

static const Expr *looser(Arena *arena, const Expr *a, const Expr *b, BoundSide side) {
  int64_t difference;
  if (!a || !b)
    return NULL;
  if (linear_difference(arena, a, b, &difference))
    return (difference < 0) == (side == BOUND_LOWER) ? a : b;
  const Expr *both = expr_binary(arena, side == BOUND_LOWER ? OP_MIN : OP_MAX, a, b);
  return expr_size(both) <= MAX_BOUND_NODES ? both : NULL;
}

/* The range of a `while` loop is often only a huge cap, from which bounds would wrap. */
static const Scope *without_caps(Arena *arena, const Scope *scope) {
  if (!scope)
    return NULL;
  Scope *copy = CLONE(arena, Scope, scope);
  copy->outer = without_caps(arena, scope->outer);
  return scope->implied || (scope->loop && scope->loop->condition) ? copy->outer : copy;
}

static void include(const Finder *finder, Box *box, const Scope *scope, const Expr *access) {
  scope = without_caps(finder->arena, scope);
  FOR_EACH (subscript, access->operands)
    for (BoundSide side = BOUND_LOWER; side <= BOUND_UPPER; side++) {
      Solver solver = {.arena = finder->arena, .invariants = finder->kernel->parameters, .wraps = true, .blind = true};
      const Expr *bound = bound_of(&solver, scope, subscript, side, false), **end = &box->ends[side][subscript_index];
      bound = bound && solver.margins.count == 0 && known_on_entry(finder->arena, finder->kernel, bound) ? bound : NULL;
      *end = box->any ? looser(finder->arena, *end, bound, side) : bound;
    }
  box->any = true;
}

static void note_access(void *context, const Scope *scope, const Expr *expr) {
  Finder *finder = context;
  if (expr->kind == EXPR_LOAD && expr->symbol == finder->symbol)
    include(finder, &finder->accessed, scope, expr);
}

static void note_write(void *context, const Scope *scope, const Stmt *stmt) {
  Finder *finder = context;
  if (stmt->target && stmt->target->symbol == finder->symbol)
    include(finder, &finder->written, scope, stmt->target);
}

static ExprList box_ranges(Arena *arena, const Symbol *symbol, const Box *box) {
  ExprList ranges = {0};
  FOR_EACH (extent, symbol->extents) {
    const Expr *least = box->ends[BOUND_LOWER][extent_index], *greatest = box->ends[BOUND_UPPER][extent_index];
    const Expr *lo = expr_index(arena, 0), *hi = extent;
    if (least)
      lo = expr_binary(arena, OP_MAX, least, lo);
    if (greatest)
      hi = expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, greatest, expr_index(arena, 1)), hi);
    PUSH(arena, &ranges, expr_range(arena, simplify_index(arena, lo), simplify_index(arena, hi)));
  }
  return ranges;
}

/* Whether the target visits a whole box as the loops run: each has a subscript to itself, and moves it by one. */
static bool fills_box(const Finder *finder, const Expr *target, Block loops) {
  SymbolList unused = {0};
  FOR_EACH (loop, loops) {
    int64_t step = loop->value->operands.items[RANGE_STEP]->value.integer;
    if (loop->condition || (step != 1 && step != -1) || !known_on_entry(finder->arena, finder->kernel, loop->value))
      return false;
    PUSH(finder->arena, &unused, loop->symbol);
  }
  int moved = 0;
  FOR_EACH (subscript, target->operands) {
    const Expr *rest = subscript;
    int64_t coefficient = 0;
    for (int i = 0; i < unused.count && coefficient == 0; i++) {
      if (!unused.items[i] || !linear_split(finder->arena, subscript, unused.items[i], &coefficient, &rest))
        coefficient = 0;
      else if (coefficient != 0)
        unused.items[i] = NULL;
    }
    if (coefficient < -1 || coefficient > 1 || !known_on_entry(finder->arena, finder->kernel, rest))
      return false;
    moved += coefficient != 0;
  }
  return moved == loops.count;
}

typedef struct {
  const Expr *access;
  bool differs;
} Comparison;

static bool compare_access(void *context, const Expr *expr) {
  Comparison *comparison = context;
  if (expr->kind == EXPR_LOAD && expr->symbol == comparison->access->symbol)
    comparison->differs |= !exprs_equal(expr, comparison->access);
  return true;
}

static bool covers_accesses(Finder *finder, const Expr *target, Block loops) {
  Box box = {0};
  const Scope *scope = NULL;
  FOR_EACH (loop, loops)
    scope = scope_in_loop(finder->arena, scope, loop);
  include(finder, &box, scope, target);
  for (int i = 0; i < target->operands.count; i++)
    for (BoundSide side = BOUND_LOWER; side <= BOUND_UPPER; side++) {
      const Expr *end = finder->accessed.ends[side][i];
      int64_t difference;
      if (!end || !box.ends[side][i] || !linear_difference(finder->arena, end, box.ends[side][i], &difference) ||
          difference != 0)
        return false;
    }
  return true;
}

/* The first access is a write that fills the box of all accesses, and its nest accesses no other element. */
static bool is_overwritten(Finder *finder) {
  Block loops = {0}, block = finder->kernel->body;
  const Stmt *first = NULL;
  for (int i = 0; i < block.count; i++) {
    const Stmt *stmt = block.items[i];
    if (!stmt_uses(stmt, finder->symbol))
      continue;
    first = stmt;
    if (stmt->kind == STMT_FOR)
      PUSH(finder->arena, &loops, stmt);
    else if (stmt->kind != STMT_OFFLOAD && stmt->kind != STMT_BLOCK)
      break;
    block = stmt->body;
    i = -1;
  }
  if (!first || first->kind != STMT_ASSIGN || first->target->symbol != finder->symbol ||
      expr_uses(first->value, finder->symbol) || !fills_box(finder, first->target, loops))
    return false;
  Comparison comparison = {.access = first->target};
  if (loops.count > 0)
    visit_stmt(&(Visitor){.expr = compare_access, .context = &comparison}, loops.items[0]);
  return !comparison.differs && covers_accesses(finder, first->target, loops);
}

Region region_of(Arena *arena, const Function *canonical, const Symbol *symbol) {
  Finder finder = {.arena = arena, .kernel = canonical, .symbol = symbol};
  visit_scoped(&(ScopedVisitor){arena, note_access, note_write, &finder}, NULL, canonical->body);
  Region region = {.accessed = box_ranges(arena, symbol, &finder.accessed), .overwritten = is_overwritten(&finder)};
  region.written = finder.written.any ? box_ranges(arena, symbol, &finder.written) : region.accessed;
  for (int i = 1; i < symbol->extents.count && symbol->inferred; i++)
    region.overreaches |= !finder.accessed.ends[BOUND_UPPER][i];
  return region;
}

Region region_whole(Arena *arena, const Symbol *symbol) {
  ExprList ranges = box_ranges(arena, symbol, &(Box){0});
  return (Region){.accessed = ranges, .written = ranges};
}
