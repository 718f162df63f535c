/* Gives constants their contents, in the kernel and in every function that it uses, and turns the elements that have
 * literal subscripts into literals. The same walk measures what inlining will make, so that no later pass can fail. */
#include "ir/interpret.h"
#include "ir/linear.h"
#include "transforms/lower/passes.h"

enum { MAX_INLINED_NODES = 1 << 18 };

typedef struct {
  const Function *function, *resolved;
  int64_t inlined_nodes;
} Resolution;

typedef struct {
  Diagnostic *diagnostic;
  bool failed;
  LIST(Replacement) constants;
  LIST(Resolution) functions;
  int64_t own_nodes, inlined_nodes; /* of the function being walked */
} Resolver;

static const Symbol *resolve_constant(Arena *arena, Resolver *resolver, const Symbol *constant) {
  FOR_EACH (known, resolver->constants)
    if (known.symbol == constant)
      return known.renamed;
  Symbol *resolved = CLONE(arena, Symbol, constant);
  if (!resolved->contents && !resolver->failed) {
    resolved->contents = interpret_constant(arena, constant, resolver->diagnostic);
    resolver->failed = !resolved->contents;
  }
  PUSH(arena, &resolver->constants, (Replacement){.symbol = constant, .renamed = resolved});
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
  resolver->own_nodes++;
  if (expr->kind != EXPR_CALL && (expr->kind != EXPR_LOAD || expr->symbol->kind != SYMBOL_CONSTANT))
    return NULL;
  Expr *copy = CLONE(arena, Expr, rewrite_operands(rewriter, expr));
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
  Stmt *copy = rewrite_children(rewriter, stmt);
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
  resolved->identity = rewrite_expr(&rewriter, function->identity);
  return resolved;
}

static const Function *resolve_callee(Arena *arena, Resolver *resolver, const Function *callee) {
  if (!callee)
    return NULL;
  Resolution resolution = {0};
  FOR_EACH (known, resolver->functions)
    if (known.function == callee)
      resolution = known;
  if (!resolution.function) {
    int64_t own = resolver->own_nodes, inlined = resolver->inlined_nodes;
    resolver->own_nodes = resolver->inlined_nodes = 0;
    resolution = (Resolution){callee, resolve_function(arena, resolver, callee), 0};
    resolution.inlined_nodes = resolver->own_nodes + resolver->inlined_nodes;
    resolver->own_nodes = own;
    resolver->inlined_nodes = inlined;
    PUSH(arena, &resolver->functions, resolution);
  }
  if (resolver->inlined_nodes <= MAX_INLINED_NODES)
    resolver->inlined_nodes += resolution.inlined_nodes;
  return resolution.resolved;
}

const Function *resolve_constants(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  Resolver resolver = {.diagnostic = diagnostic};
  const Function *resolved = resolve_function(arena, &resolver, function);
  if (resolver.failed)
    return NULL;
  if (resolver.inlined_nodes <= MAX_INLINED_NODES)
    return resolved;
  fail(diagnostic, FAILURE_INPUT, function->location,
       "'%s' grows past %d operations once its calls are inlined; make the repeated calls in a loop", function->name,
       MAX_INLINED_NODES);
  return NULL;
}
