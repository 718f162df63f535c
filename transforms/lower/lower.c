/* The order of the passes. */
#include "transforms/lower/lower.h"

#include "ir/fma.h"
#include "ir/shape.h"
#include "transforms/lower/passes.h"

#include <math.h>

/* What suits the caches depends on the schedule. */
static bool drop_advice(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->streamed) {
    Stmt *plain = CLONE(rewriter->arena, Stmt, stmt);
    plain->streamed = false;
    PUSH(rewriter->arena, out, plain);
  }
  return stmt->streamed || stmt->kind == STMT_PREFETCH;
}

Block expand_block(Arena *arena, Block block) {
  block = rewrite_block(&(Rewriter){.arena = arena, .stmt = drop_advice}, block);
  block = unguard_extrema(arena, block);
  block = isolate_updates(arena, block);
  block = lower_arrays(arena, block);
  block = lower_loops(arena, block);
  block = lower_returns(arena, block);
  return inline_calls(arena, block);
}

static Block canonicalise(Arena *arena, Block block, FpMode fp, LocationList *unfused) {
  block = expand_block(arena, block);
  block = decide_runs(arena, block);
  block = narrow_scopes(arena, block);
  block = remove_dead_stores(arena, block);
  *unfused = fp == FP_FMA ? find_lone_sums(arena, block) : (LocationList){0};
  return fp == FP_STRICT ? block : fuse_multiply_adds(arena, block, *unfused);
}

/* Messages cite lines, so a statement that lowering made takes the place of the next one, else of the one around it. */
static Block locate_block(Arena *arena, Block block, Location around) {
  Block located = {NEW_ARRAY(arena, const Stmt *, block.count), block.count, 0};
  for (int i = block.count - 1; i >= 0; i--) {
    Stmt *stmt = CLONE(arena, Stmt, block.items[i]);
    around = stmt->location = stmt->location.line > 0 ? stmt->location : around;
    stmt->body = locate_block(arena, stmt->body, around);
    stmt->otherwise = locate_block(arena, stmt->otherwise, around);
    located.items[i] = stmt;
  }
  return located;
}

const Function *lower_function(Arena *arena, const Function *function, FpMode fp, Diagnostic *diagnostic) {
  function = resolve_constants(arena, function, diagnostic);
  if (!function)
    return NULL;
  StringList handles;
  LocationList unfused;
  Block body = canonicalise(arena, name_own_loops(arena, function->body, &handles), fp, &unfused);
  body = locate_block(arena, name_other_loops(arena, body, handles), function->location);
  Function *canonical = function_with_body(arena, function, body);
  canonical->fp = fp;
  canonical->unfused = unfused;
  return canonical;
}

static bool drop_handle(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Stmt *copy = rewrite_children(rewriter, stmt);
  copy->loop.handle = NULL;
  PUSH(rewriter->arena, out, copy);
  return true;
}

static void append_assignment(Arena *arena, const Expr *target, const Expr *value, FpMode fp, Block *out) {
  Block block = canonicalise(arena, block_of(arena, stmt_assign(arena, target, value)), fp, &(LocationList){0});
  block_append(arena, out, rewrite_block(&(Rewriter){.arena = arena, .stmt = drop_handle}, block));
}

void lower_combine(Arena *arena, const Reduction *reduction, FpMode fp, const Expr *target, const Expr *partial,
                   Block *out) {
  if (!reduction->combiner) {
    append_assignment(arena, target, expr_binary(arena, reduction->op, target, partial), fp, out);
    return;
  }
  Expr call = {.kind = EXPR_CALL, .type = target->type, .rank = target->rank, .location = target->location};
  call.callee = reduction->combiner;
  call.operands = operand_arguments(arena, call.callee, target, partial);
  append_assignment(arena, target, CLONE(arena, Expr, &call), fp, out);
}

/* Negative zero is the identity of a float sum: adding positive zero would turn -0 into 0. */
static Value identity_of(Op op, Scalar scalar) {
  if (scalar_is_float(scalar))
    return (Value){.real = op == OP_ADD                    ? -0.0
                           : op == OP_MULTIPLY             ? 1
                           : op == OP_MIN || op == OP_FMIN ? INFINITY
                                                           : -INFINITY};
  uint64_t least = scalar_is_signed(scalar) ? UINT64_C(1) << (8 * scalar_bytes(scalar) - 1) : 0;
  uint64_t bits = 0;
  if (op == OP_MULTIPLY || op == OP_AND)
    bits = 1;
  else if (op == OP_BIT_AND)
    bits = UINT64_MAX;
  else if (op == OP_MIN || op == OP_MAX)
    bits = op == OP_MAX ? least : least - 1;
  return value_normalise(scalar, (Value){.integer = (int64_t)bits});
}

void lower_identity(Arena *arena, const Reduction *reduction, const Expr *target, Block *out) {
  const Function *combiner = reduction->combiner;
  Scalar scalar = target->type.scalar;
  if (!combiner) {
    const Expr *identity = expr_literal(arena, scalar, identity_of(reduction->op, scalar));
    int lanes = target->type.lanes;
    append_assignment(arena, target, lanes > 1 ? expr_splat(arena, identity, lanes) : identity, FP_STRICT, out);
    return;
  }
  ExprList arguments = operand_arguments(arena, combiner, target, target);
  append_assignment(arena, target, shape_substitute(arena, combiner, arguments, combiner->identity), FP_STRICT, out);
}
