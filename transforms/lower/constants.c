/* Gives constants their contents, in the kernel and in every function that it uses, and turns the elements that have
 * literal subscripts into literals. The same walk measures what inlining will make, so that no later pass can fail. */
#include "ir/interpret.h"
#include "ir/linear.h"
#include "ir/map.h"
#include "transforms/lower/passes.h"

enum { MAX_INLINED_NODES = 1 << 18, MAX_INLINED_DEPTH = 3000 };

typedef struct {
  int64_t own_nodes, inlined_nodes;
  int depth, greatest_depth;
} Size;

typedef struct {
  const Function *function;
  Size size;
} Resolution;

typedef struct {
  Diagnostic *diagnostic;
  bool failed;
  Map resolved; /* a constant's new symbol, or a function's Resolution */
  Size size;    /* of the function being walked */
} Resolver;

static void reach_depth(Size *size, int below) {
  if (size->depth + below > size->greatest_depth)
    size->greatest_depth = size->depth + below;
}

static const Symbol *resolve_constant(Arena *arena, Resolver *resolver, const Symbol *constant) {
  Symbol *resolved = map_get(&resolver->resolved, constant);
  if (resolved)
    return resolved;
  resolved = CLONE(arena, Symbol, constant);
  if (!resolved->contents && !resolver->failed) {
    resolved->contents = interpret_constant(arena, constant, resolver->diagnostic);
    resolver->failed = !resolved->contents;
  }
  map_put(&resolver->resolved, constant, resolved);
  return resolved;
}

/* The position of the element that a load reads, or -1 unless that is known and in bounds. */
static int64_t literal_position(Arena *arena, const Expr *load) {
  int64_t position = 0;
  if (load->rank > 0 || load->type.lanes > 1)
    return -1;
  FOR_EACH (subscript, load->operands) {
    Linear at = linear_of(arena, subscript), extent = linear_of(arena, load->symbol->extents.items[subscript_index]);
    if (at.terms.count > 0 || extent.terms.count > 0 || at.constant < 0 || at.constant >= extent.constant)
      return -1;
    position = position * extent.constant + at.constant;
  }
  return position;
}

static const Function *resolve_callee(Arena *arena, Resolver *resolver, const Function *callee);

static const Expr *resolve_expr(Rewriter *rewriter, const Expr *expr) {
  Resolver *resolver = rewriter->context;
  Arena *arena = rewriter->arena;
  resolver->size.own_nodes++;
  resolver->size.depth++;
  reach_depth(&resolver->size, 0);
  expr = rewrite_operands(rewriter, expr);
  resolver->size.depth--;
  if (expr->kind != EXPR_CALL && (expr->kind != EXPR_LOAD || expr->symbol->kind != SYMBOL_CONSTANT))
    return expr;
  Expr *copy = CLONE(arena, Expr, expr);
  if (expr->kind == EXPR_CALL) {
    copy->callee = resolve_callee(arena, resolver, expr->callee);
    return copy;
  }
  copy->symbol = resolve_constant(arena, resolver, expr->symbol);
  int64_t position = resolver->failed ? -1 : literal_position(arena, copy);
  if (position < 0)
    return copy;
  Scalar scalar = expr->type.scalar;
  Expr *literal = expr_literal(arena, scalar, value_load(scalar, copy->symbol->contents, position));
  literal->location = expr->location;
  return literal;
}

static bool resolve_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Resolver *resolver = rewriter->context;
  resolver->size.depth++;
  Stmt *copy = rewrite_children(rewriter, stmt);
  resolver->size.depth -= stmt->kind != STMT_RETURN; /* what follows a return comes to be nested */
  copy->assign = resolve_callee(rewriter->arena, resolver, stmt->assign);
  FOR_EACH (reduction, copy->loop.reductions)
    copy->loop.reductions.items[reduction_index].combiner =
        resolve_callee(rewriter->arena, resolver, reduction.combiner);
  PUSH(rewriter->arena, out, copy);
  return true;
}

static const Function *resolve_function(Arena *arena, Resolver *resolver, const Function *function) {
  Rewriter rewriter = {.arena = arena, .expr = resolve_expr, .stmt = resolve_stmt, .context = resolver};
  Function *resolved = function_with_body(arena, function, rewrite_block(&rewriter, function->body));
  resolved->assumptions = (ExprList){0};
  FOR_EACH (assumption, function->assumptions)
    PUSH(arena, &resolved->assumptions, rewrite_expr(&rewriter, assumption));
  resolved->identity = rewrite_expr(&rewriter, function->identity);
  return resolved;
}

static const Function *resolve_callee(Arena *arena, Resolver *resolver, const Function *callee) {
  if (!callee || callee->external)
    return callee;
  Resolution *resolution = map_get(&resolver->resolved, callee);
  if (!resolution) {
    Size caller = resolver->size;
    resolver->size = (Size){0};
    resolution = NEW(arena, Resolution);
    resolution->function = resolve_function(arena, resolver, callee);
    resolution->size = resolver->size;
    resolver->size = caller;
    map_put(&resolver->resolved, callee, resolution);
  }
  if (resolver->size.inlined_nodes <= MAX_INLINED_NODES)
    resolver->size.inlined_nodes += resolution->size.own_nodes + resolution->size.inlined_nodes;
  reach_depth(&resolver->size, resolution->size.greatest_depth);
  return resolution->function;
}

const Function *resolve_constants(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  Resolver resolver = {.diagnostic = diagnostic, .resolved = {.arena = arena}};
  const Function *resolved = resolve_function(arena, &resolver, function);
  if (resolver.failed)
    return NULL;
  if (resolver.size.inlined_nodes > MAX_INLINED_NODES)
    fail(diagnostic, FAILURE_INPUT, function->location,
         "`%s` grows past %d operations once its calls are inlined; make the repeated calls in a loop", function->name,
         MAX_INLINED_NODES);
  else if (resolver.size.greatest_depth > MAX_INLINED_DEPTH)
    fail(diagnostic, FAILURE_INPUT, function->location,
         "`%s` nests over %d deep once its calls and returns are inlined; name the inner parts with variables",
         function->name, MAX_INLINED_DEPTH);
  else
    return resolved;
  return NULL;
}
