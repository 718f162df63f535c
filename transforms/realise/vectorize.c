/* Replaces each vector loop by its body on vectors.
 *
 *   for l in 0 .. 4 vector {             let mask = ramp(j, 1) < splat(n)
 *     if j + l < n {               =>    if any(mask) {
 *       Y[j + l] = X[i] * 2.0 }}           Y[ramp(j, 1)] under mask = splat(X[i] * 2.0) }
 *
 * What is the same in every lane stays scalar, and what is linear in the lane stays a ramp, so that a back end sees
 * which accesses are contiguous. A condition that differs between lanes becomes a mask. Scalar work that must not
 * happen for no lane at all goes under `any` of that mask. */
#include "transforms/realise/passes.h"
#include "transforms/realise/varying.h"

/* What stands for a symbol that the loop declares. */
typedef struct {
  const Symbol *symbol;
  const Expr *value; /* of a value */
  const Symbol
      *variable; /* of a variable. If it is `wide`, it is a vector, or an array with lanes as its last extent */
  bool wide;
  const Expr *mask; /* under which it was declared: other lanes of it do not matter */
} Binding;

/* Statements under one mask. */
typedef struct {
  Block block;
  const Expr *mask; /* a name, or NULL for all lanes */
  bool needs_lane;  /* they may run only if some lane is on */
} Region;

typedef struct {
  Arena *arena;
  int lanes;
  SymbolList varying;
  SymbolList contended; /* what the threads around write: reading it for no lane would be a race */
  Facts facts;          /* only to tell indices from data, and so never taken back at the end of a scope */
  LIST(Binding) bindings;
  Region region;
  Location refused_at;
  const char *refusal;
} Vectorizer;

static const Expr *widen(Vectorizer *vectorizer, const Expr *expr);
static void widen_block(Vectorizer *vectorizer, Block block);

static bool is_vector(const Expr *expr) {
  return expr->type.lanes > 1;
}

static const Expr *as_vector(const Vectorizer *vectorizer, const Expr *expr) {
  return is_vector(expr) ? expr : expr_splat(vectorizer->arena, expr, vectorizer->lanes);
}

static void emit(Vectorizer *vectorizer, const Stmt *stmt) {
  PUSH(vectorizer->arena, &vectorizer->region.block, stmt);
}

static const Expr *emit_let(Vectorizer *vectorizer, const char *name, const Expr *value) {
  return value->kind == EXPR_NAME ? value : block_bind(vectorizer->arena, &vectorizer->region.block, name, value);
}

static void refuse(Vectorizer *vectorizer, const Stmt *stmt, const char *refusal) {
  vectorizer->refused_at = stmt->location;
  vectorizer->refusal = refusal;
}

static Binding binding_of(const Vectorizer *vectorizer, const Symbol *symbol) {
  for (int i = vectorizer->bindings.count - 1; i >= 0; i--)
    if (vectorizer->bindings.items[i].symbol == symbol)
      return vectorizer->bindings.items[i];
  return (Binding){.variable = symbol};
}

static void bind_value(Vectorizer *vectorizer, const Symbol *symbol, const Expr *value) {
  PUSH(vectorizer->arena, &vectorizer->bindings, (Binding){.symbol = symbol, .value = value});
}

/* Starts a region, and returns the one to go back to. */
static Region open_region(Vectorizer *vectorizer, const Expr *mask) {
  Region outside = vectorizer->region;
  vectorizer->region = (Region){.mask = mask};
  return outside;
}

/* A region under the mask of the one around it passes its need on; any other must meet the need itself. */
static Region close_region(Vectorizer *vectorizer, Region outside) {
  Region inside = vectorizer->region;
  vectorizer->region = outside;
  vectorizer->region.needs_lane |= inside.needs_lane && inside.mask == outside.mask;
  return inside;
}

static const Expr *narrow_mask(Vectorizer *vectorizer, const Expr *condition) {
  const Expr *mask = expr_join(vectorizer->arena, OP_AND, vectorizer->region.mask, condition);
  return block_bind(vectorizer->arena, &vectorizer->region.block, "mask", mask);
}

static const Expr *lane_numbers(const Vectorizer *vectorizer) {
  Arena *arena = vectorizer->arena;
  return expr_ramp(arena, expr_index(arena, 0), expr_index(arena, 1), vectorizer->lanes);
}

static bool has_vector(ExprList operands) {
  FOR_EACH (operand, operands)
    if (is_vector(operand))
      return true;
  return false;
}

static ExprList widen_list(Vectorizer *vectorizer, ExprList list) {
  ExprList wide = {0};
  FOR_EACH (item, list)
    PUSH(vectorizer->arena, &wide, widen(vectorizer, item));
  return wide;
}

static const Expr *widen_load(Vectorizer *vectorizer, const Expr *expr) {
  Binding binding = binding_of(vectorizer, expr->symbol);
  ExprList subscripts = widen_list(vectorizer, expr->operands);
  bool scattered = has_vector(subscripts);
  if (binding.wide && subscripts.count > 0)
    PUSH(vectorizer->arena, &subscripts, lane_numbers(vectorizer));
  Expr *load = expr_load(vectorizer->arena, binding.variable, subscripts);
  load->location = expr->location;
  if (scattered)
    load->mask = vectorizer->region.mask;
  else
    vectorizer->region.needs_lane |= expr_may_trap(load) || symbols_contain(vectorizer->contended, expr->symbol);
  return load;
}

/* A value, with the statements that must run before it. */
typedef struct {
  Block before;
  const Expr *value;
} Side;

/* condition ? first : second, for a scalar condition. Only the chosen side's statements run. */
static const Expr *choose_lazily(Vectorizer *vectorizer, const Expr *condition, Side first, Side second) {
  Arena *arena = vectorizer->arena;
  if (is_vector(first.value) || is_vector(second.value)) {
    first.value = as_vector(vectorizer, first.value);
    second.value = as_vector(vectorizer, second.value);
  }
  if (first.before.count == 0 && second.before.count == 0)
    return expr_ternary(arena, OP_SELECT, condition, first.value, second.value);
  const Symbol *variable = symbol_new(arena, SYMBOL_VARIABLE, "chosen", first.value->type);
  const Expr *result = expr_read(arena, variable);
  PUSH(arena, &first.before, stmt_assign(arena, result, first.value));
  PUSH(arena, &second.before, stmt_assign(arena, result, second.value));
  emit(vectorizer, stmt_var(arena, variable, NULL));
  emit(vectorizer, stmt_if(arena, condition, first.before, second.before));
  return result;
}

static Side widen_side(Vectorizer *vectorizer, const Expr *expr) {
  Region outside = open_region(vectorizer, vectorizer->region.mask);
  const Expr *value = widen(vectorizer, expr);
  return (Side){close_region(vectorizer, outside).block, value};
}

/* The expression in the lanes where the condition holds, and anything in the others. NULL stands for all lanes. */
static const Expr *widen_where(Vectorizer *vectorizer, const Expr *condition, const Expr *expr) {
  Arena *arena = vectorizer->arena;
  if (!condition)
    return as_vector(vectorizer, widen(vectorizer, expr));
  Region outside = open_region(vectorizer, narrow_mask(vectorizer, condition));
  const Expr *value = widen(vectorizer, expr);
  Region inside = close_region(vectorizer, outside);
  if (inside.needs_lane)
    value = choose_lazily(vectorizer, expr_unary(arena, OP_ANY, inside.mask), (Side){inside.block, value},
                          (Side){.value = expr_number(arena, value->type, 0)});
  else
    block_append(arena, &vectorizer->region.block, inside.block);
  return as_vector(vectorizer, value);
}

/* &&, || and ?: */
static const Expr *widen_conditional(Vectorizer *vectorizer, const Expr *expr) {
  Arena *arena = vectorizer->arena;
  const Expr *condition = widen(vectorizer, expr->operands.items[0]);
  const Expr *first = expr->op == OP_OR ? expr_bool(arena, true) : expr->operands.items[1];
  const Expr *second = expr->op == OP_AND ? expr_bool(arena, false) : LAST(expr->operands);
  if (!is_vector(condition)) {
    Side taken = widen_side(vectorizer, first), other = widen_side(vectorizer, second);
    if (expr->op == OP_SELECT || taken.before.count + other.before.count > 0 || is_vector(taken.value) ||
        is_vector(other.value))
      return choose_lazily(vectorizer, condition, taken, other);
    return expr_binary(arena, expr->op, condition, expr->op == OP_AND ? taken.value : other.value);
  }
  bool mask_first = needs_mask(arena, first, expr->operands.items[0]);
  bool mask_second = needs_mask(arena, second, expr->operands.items[0]);
  if (mask_first || mask_second)
    condition = emit_let(vectorizer, "condition", condition);
  first = widen_where(vectorizer, mask_first ? condition : NULL, first);
  second = widen_where(vectorizer, mask_second ? expr_unary(arena, OP_NOT, condition) : NULL, second);
  if (expr->op == OP_SELECT)
    return expr_ternary(arena, OP_SELECT, condition, first, second);
  return expr_binary(arena, expr->op, condition, expr->op == OP_AND ? first : second);
}

/* The operation as a ramp, if it is linear in ramps; else NULL. */
static const Expr *fold_ramps(const Vectorizer *vectorizer, Op op, ExprList operands) {
  Arena *arena = vectorizer->arena;
  ExprList bases = {0}, strides = {0};
  int ramps = 0;
  if (op != OP_ADD && op != OP_SUBTRACT && op != OP_NEGATE && op != OP_MULTIPLY)
    return NULL;
  FOR_EACH (operand, operands) {
    if (is_vector(operand) && !expr_is_op(operand, OP_RAMP))
      return NULL;
    const Expr *stride = op == OP_MULTIPLY ? operand : expr_number(arena, SCALAR_TYPE(operand->type.scalar), 0);
    ramps += is_vector(operand);
    PUSH(arena, &bases, is_vector(operand) ? operand->operands.items[0] : operand);
    PUSH(arena, &strides, is_vector(operand) ? operand->operands.items[1] : stride);
  }
  if (op == OP_MULTIPLY && ramps > 1)
    return NULL;
  return expr_ramp(arena, expr_op(arena, op, bases), expr_op(arena, op, strides), vectorizer->lanes);
}

/* A back end takes it that the ramps in a comparison do not wrap, so one that might is written as a sum. */
static void expose_wrapping(const Vectorizer *vectorizer, const Expr *comparison, ExprList operands) {
  Arena *arena = vectorizer->arena;
  FOR_EACH (operand, operands) {
    if (!expr_is_op(operand, OP_RAMP) || facts_is_index(vectorizer->facts, comparison->operands.items[operand_index]))
      continue;
    const Expr *zero = expr_number(arena, SCALAR_TYPE(operand->type.scalar), 0);
    operands.items[operand_index] = expr_binary(arena, OP_ADD, as_vector(vectorizer, operand->operands.items[0]),
                                                expr_ramp(arena, zero, operand->operands.items[1], vectorizer->lanes));
  }
}

static const Expr *widen_operation(Vectorizer *vectorizer, const Expr *expr) {
  Arena *arena = vectorizer->arena;
  Expr *wide = CLONE(arena, Expr, expr);
  ExprList operands = wide->operands = widen_list(vectorizer, expr->operands);
  bool divides = operands.count == 2 && op_divides(expr->op);
  if (divides && scalar_is_integer(expr->type.scalar) && !expr_is_integer(operands.items[1], NULL)) {
    if (!is_vector(operands.items[1]))
      vectorizer->region.needs_lane = true;
    else if (vectorizer->region.mask)
      operands.items[1] = expr_ternary(arena, OP_SELECT, vectorizer->region.mask, operands.items[1],
                                       expr_number(arena, operands.items[1]->type, 1));
  } else if (divides && expr_is_integer(operands.items[1], NULL)) {
    vectorizer->region.needs_lane |= operands.items[1]->value.integer == 0;
  }
  if (!has_vector(operands))
    return wide;
  if (op_info(expr->op)->compares)
    expose_wrapping(vectorizer, expr, operands);
  const Expr *ramp = fold_ramps(vectorizer, expr->op, operands);
  if (ramp)
    return ramp;
  FOR_EACH (operand, operands)
    operands.items[operand_index] = as_vector(vectorizer, operand);
  wide->type.lanes = vectorizer->lanes;
  return wide;
}

/* A vector, or a scalar if all lanes agree. May emit statements that must run first. */
static const Expr *widen(Vectorizer *vectorizer, const Expr *expr) {
  const Expr *value = expr->kind == EXPR_NAME ? binding_of(vectorizer, expr->symbol).value : NULL;
  if (expr->kind == EXPR_LOAD)
    return widen_load(vectorizer, expr);
  if (expr->kind != EXPR_OP)
    return value ? value : expr;
  if (expr_is_conditional(expr))
    return widen_conditional(vectorizer, expr);
  return widen_operation(vectorizer, expr);
}

static void widen_let(Vectorizer *vectorizer, const Symbol *symbol, const Expr *expr) {
  const Expr *value = widen(vectorizer, expr);
  if (expr_is_op(value, OP_RAMP)) {
    const Expr *base = emit_let(vectorizer, symbol->name, value->operands.items[0]);
    value =
        expr_ramp(vectorizer->arena, base, emit_let(vectorizer, "stride", value->operands.items[1]), vectorizer->lanes);
  } else {
    value = emit_let(vectorizer, symbol->name, value);
  }
  bind_value(vectorizer, symbol, value);
  vectorizer->facts = facts_after_let(vectorizer->facts, symbol, expr);
}

static void widen_variable(Vectorizer *vectorizer, const Stmt *stmt) {
  Arena *arena = vectorizer->arena;
  Stmt *declaration = CLONE(arena, Stmt, stmt);
  Symbol *variable = CLONE(arena, Symbol, stmt->symbol);
  bool wide = symbols_contain(vectorizer->varying, stmt->symbol);
  declaration->symbol = variable;
  declaration->value = stmt->value ? widen(vectorizer, stmt->value) : NULL;
  variable->extents = widen_list(vectorizer, variable->extents);
  if (has_vector(variable->extents))
    refuse(vectorizer, stmt, "the size of this array differs between iterations");
  if (wide && variable->extents.count == MAX_RANK)
    refuse(vectorizer, stmt, "this array has no dimension to spare for the lanes");
  if (wide && variable->extents.count > 0) {
    PUSH(arena, &variable->extents, expr_index(arena, vectorizer->lanes));
  } else if (wide) {
    variable->type.lanes = vectorizer->lanes;
    declaration->value = stmt->value ? as_vector(vectorizer, declaration->value) : NULL;
  }
  PUSH(arena, &vectorizer->bindings, (Binding){stmt->symbol, NULL, variable, wide, vectorizer->region.mask});
  emit(vectorizer, declaration);
}

static void store_last_lane(Vectorizer *vectorizer, const Expr *target, const Expr *value) {
  Arena *arena = vectorizer->arena;
  const Expr *mask = vectorizer->region.mask;
  value = emit_let(vectorizer, "value", value);
  vectorizer->region.needs_lane = true; /* one test then spares most vectors a test for each lane */
  for (int lane = mask ? 0 : vectorizer->lanes - 1; lane < vectorizer->lanes; lane++) {
    const Expr *number = expr_index(arena, lane), *on = mask ? expr_binary(arena, OP_EXTRACT, mask, number) : NULL;
    const Stmt *store = stmt_assign(arena, target, expr_binary(arena, OP_EXTRACT, value, number));
    block_append(arena, &vectorizer->region.block, guarded(arena, on, block_of(arena, store)));
  }
}

static void widen_assignment(Vectorizer *vectorizer, const Stmt *stmt) {
  Binding binding = binding_of(vectorizer, stmt->target->symbol);
  const Expr *mask = vectorizer->region.mask;
  Stmt *store = CLONE(vectorizer->arena, Stmt, stmt);
  store->value = widen(vectorizer, stmt->value);
  store->target = widen(vectorizer, stmt->target);
  if (is_vector(store->target)) {
    store->value = as_vector(vectorizer, store->value);
    if (mask != binding.mask && !store->target->mask)
      store->value = expr_ternary(vectorizer->arena, OP_SELECT, mask, store->value, store->target);
  } else if (is_vector(store->value)) {
    store_last_lane(vectorizer, store->target, store->value);
    return;
  } else {
    vectorizer->region.needs_lane = true;
  }
  emit(vectorizer, store);
}

static Block widen_scope(Vectorizer *vectorizer, Block block) {
  Region outside = open_region(vectorizer, vectorizer->region.mask);
  widen_block(vectorizer, block);
  return close_region(vectorizer, outside).block;
}

static void widen_masked(Vectorizer *vectorizer, const Expr *condition, Block block) {
  Arena *arena = vectorizer->arena;
  if (block.count == 0)
    return;
  Region outside = open_region(vectorizer, narrow_mask(vectorizer, condition));
  widen_block(vectorizer, block);
  Region inside = close_region(vectorizer, outside);
  const Expr *any = inside.needs_lane ? expr_unary(arena, OP_ANY, inside.mask) : NULL;
  block_append(arena, &vectorizer->region.block, guarded(arena, any, inside.block));
}

static void widen_if(Vectorizer *vectorizer, const Stmt *stmt) {
  Arena *arena = vectorizer->arena;
  const Stmt *simpler = reshape_branch(arena, vectorizer->varying, stmt);
  if (simpler) {
    widen_block(vectorizer, block_of(arena, simpler));
    return;
  }
  const Expr *condition = widen(vectorizer, stmt->condition);
  if (!is_vector(condition)) {
    Block body = widen_scope(vectorizer, stmt->body), otherwise = widen_scope(vectorizer, stmt->otherwise);
    emit(vectorizer, stmt_if(arena, condition, body, otherwise));
    return;
  }
  if (stmt->otherwise.count > 0)
    condition = emit_let(vectorizer, "condition", condition);
  widen_masked(vectorizer, condition, stmt->body);
  widen_masked(vectorizer, expr_unary(arena, OP_NOT, condition), stmt->otherwise);
}

/* The name of a scalar that stands for `value`, for building expressions that are still to be widened. */
static const Expr *stand_in(Vectorizer *vectorizer, const char *name, const Expr *value) {
  const Symbol *symbol = symbol_new(vectorizer->arena, SYMBOL_VALUE, name, SCALAR_TYPE(value->type.scalar));
  widen_let(vectorizer, symbol, value);
  return expr_read(vectorizer->arena, symbol);
}

/* A loop that lanes leave at different times runs until the last has left:
 *
 *   var running = mask
 *   for turn in 0 .. MAX while any(running) { running = running && turn < trips && condition; under running { S } } */
static void widen_divergent_loop(Vectorizer *vectorizer, const Stmt *stmt) {
  Arena *arena = vectorizer->arena;
  const Expr *lo = stand_in(vectorizer, "lo", stmt->value->operands.items[RANGE_LO]);
  const Expr *hi = stand_in(vectorizer, "hi", stmt->value->operands.items[RANGE_HI]);
  const Expr *step = stmt->value->operands.items[RANGE_STEP];
  const Expr *range = expr_range_by(arena, lo, hi, step, stmt->value->inclusive);
  const Expr *trips = stand_in(vectorizer, "trips", expr_trip_count(arena, range));

  Type mask_type = {SCALAR_BOOL, vectorizer->lanes};
  const Expr *running = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "running", mask_type));
  const Expr *turn = expr_read(arena, symbol_new(arena, SYMBOL_VALUE, "turn", TYPE_INDEX));
  const Expr *mask = vectorizer->region.mask;
  emit(vectorizer, stmt_var(arena, running->symbol, mask ? mask : expr_number(arena, mask_type, true)));

  Region outside = open_region(vectorizer, NULL);
  vectorizer->region.mask = emit_let(vectorizer, "mask", running);
  widen_let(vectorizer, stmt->symbol, expr_binary(arena, OP_ADD, lo, expr_binary(arena, OP_MULTIPLY, turn, step)));
  const Expr *goes_on = expr_join(arena, OP_AND, expr_binary(arena, OP_LESS, turn, trips), stmt->condition);
  goes_on = emit_let(vectorizer, "condition", as_vector(vectorizer, widen(vectorizer, goes_on)));
  emit(vectorizer, stmt_assign(arena, running, expr_binary(arena, OP_AND, vectorizer->region.mask, goes_on)));
  widen_masked(vectorizer, goes_on, stmt->body);
  Block body = close_region(vectorizer, outside).block;

  Stmt *loop = stmt_for(arena, turn->symbol, expr_index(arena, 0), expr_index(arena, INT64_MAX), body);
  loop->location = stmt->location;
  loop->condition = expr_unary(arena, OP_ANY, running);
  loop->loop.scheduled = true;
  emit(vectorizer, loop);
}

static void widen_loop(Vectorizer *vectorizer, const Stmt *stmt) {
  Arena *arena = vectorizer->arena;
  if (is_loop(stmt, LOOP_VECTOR))
    refuse(vectorizer, stmt, "this loop inside it is vectorized too");
  else if (!is_loop(stmt, LOOP_SERIAL) && !is_lane_loop(stmt) && !is_collective(stmt))
    refuse(vectorizer, stmt, "this loop inside it runs on threads");
  if (expr_uses_any(stmt->value, vectorizer->varying) || expr_uses_any(stmt->condition, vectorizer->varying)) {
    widen_divergent_loop(vectorizer, stmt);
    return;
  }
  Stmt *loop = CLONE(arena, Stmt, stmt);
  Expr *range = CLONE(arena, Expr, stmt->value);
  range->operands = widen_list(vectorizer, range->operands);
  loop->value = range;
  loop->symbol = CLONE(arena, Symbol, stmt->symbol);
  bind_value(vectorizer, stmt->symbol, expr_read(arena, loop->symbol));
  vectorizer->facts = facts_in_loop(vectorizer->facts, stmt);
  loop->condition = stmt->condition ? widen(vectorizer, stmt->condition) : NULL;
  loop->body = widen_scope(vectorizer, stmt->body);
  vectorizer->region.needs_lane |= !is_lane_loop(stmt);
  emit(vectorizer, loop);
}

/* A statement with no loop in it may depend on itself across jam copies, so its parts must stay together. */
static void widen_as_one(Vectorizer *vectorizer, const Stmt *stmt) {
  Region outside = open_region(vectorizer, vectorizer->region.mask);
  if (stmt->kind == STMT_IF)
    widen_if(vectorizer, stmt);
  else
    widen_assignment(vectorizer, stmt);
  Block parts = close_region(vectorizer, outside).block;
  if (parts.count == 1 || stmt_has(stmt, is_any_loop))
    block_append(vectorizer->arena, &vectorizer->region.block, parts);
  else
    emit(vectorizer, stmt_with_body(vectorizer->arena, stmt_new(vectorizer->arena, STMT_BLOCK, stmt->location), parts));
}

static void widen_block(Vectorizer *vectorizer, Block block) {
  int bindings = vectorizer->bindings.count;
  FOR_EACH (stmt, block) {
    switch (stmt->kind) {
    case STMT_LET: widen_let(vectorizer, stmt->symbol, stmt->value); break;
    case STMT_VAR: widen_variable(vectorizer, stmt); break;
    case STMT_ASSIGN:
    case STMT_IF: widen_as_one(vectorizer, stmt); break;
    case STMT_FOR: widen_loop(vectorizer, stmt); break;
    case STMT_BLOCK:
    case STMT_OFFLOAD:
      emit(vectorizer, stmt_with_body(vectorizer->arena, stmt, widen_scope(vectorizer, stmt->body)));
      break;
    case STMT_BARRIER: emit(vectorizer, stmt); break;
    default: refuse(vectorizer, stmt, "this statement has no vector form");
    }
  }
  vectorizer->bindings.count = bindings;
}

static bool vectorize_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Vectorizer *vectorizer = rewriter->context;
  if (stmt->kind == STMT_LET)
    vectorizer->facts = facts_after_let(vectorizer->facts, stmt->symbol, stmt->value);
  if (stmt->kind == STMT_FOR)
    vectorizer->facts = facts_in_loop(vectorizer->facts, stmt);
  if (is_parallel_loop(stmt)) {
    SymbolList outside = vectorizer->contended;
    vectorizer->contended = block_effects(rewriter->arena, stmt->body).written;
    PUSH(rewriter->arena, out, rewrite_children(rewriter, stmt));
    vectorizer->contended = outside;
    return true;
  }
  if (!is_loop(stmt, LOOP_VECTOR))
    return false;
  if (lane_count(stmt) < 2) {
    Stmt *copy = rewrite_children(rewriter, stmt);
    copy->loop.kind = LOOP_UNROLL;
    PUSH(rewriter->arena, out, copy);
    return true;
  }
  vectorizer->lanes = lane_count(stmt);
  vectorizer->varying = varying_symbols(rewriter->arena, stmt);
  vectorizer->bindings.count = 0;
  Arena *arena = rewriter->arena;
  bind_value(vectorizer, stmt->symbol,
             lanes_run_backwards(arena, stmt, vectorizer->varying)
                 ? expr_ramp(arena, expr_index(arena, vectorizer->lanes - 1), expr_index(arena, -1), vectorizer->lanes)
                 : lane_numbers(vectorizer));
  block_append(rewriter->arena, out, widen_scope(vectorizer, stmt->body));
  return true;
}

bool vectorize_lanes(Arena *arena, Block *block, Diagnostic *diagnostic) {
  Vectorizer vectorizer = {.arena = arena, .facts = {.arena = arena}};
  *block = rewrite_block(&(Rewriter){.arena = arena, .stmt = vectorize_stmt, .context = &vectorizer}, *block);
  return !vectorizer.refusal ||
         fail(diagnostic, FAILURE_REFUSED, vectorizer.refused_at,
              "cannot vectorize the loop around this: %s; vectorize another loop", vectorizer.refusal);
}
