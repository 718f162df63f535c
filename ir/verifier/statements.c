/* Statements, and which of them each stage and each place allows. */
#include "ir/build.h"
#include "ir/shape.h"
#include "ir/verifier/verifier.h"
#include "ir/walk.h"

static void check_writable(Verifier *verifier, const Symbol *symbol, Location location) {
  REQUIRE(verifier, symbol->kind != SYMBOL_VALUE, location,
          "cannot assign to `%s`: counters, `let` names and parameters without a direction never change; use a `var`",
          symbol->name);
  REQUIRE(verifier, symbol->kind != SYMBOL_CONSTANT, location, "cannot assign to the constant `%s`; copy it to a `var`",
          symbol->name);
  REQUIRE(verifier, symbol->direction != DIRECTION_IN, location, "cannot assign to `%s`, an `in` parameter; %s",
          symbol->name,
          verifier->function->kind == FUNCTION_KERNEL ? "declare it `inout` or `out`" : "copy it to a `var`");
}

static void check_target(Verifier *verifier, const Expr *target) {
  REQUIRE(verifier, target && target->symbol, NOWHERE, "a statement has no target");
  check_writable(verifier, target->symbol, target->location);
  check_access(verifier, target);
}

/* The clause that governs a store to the target. Passes reshape updates, so only the source's are matched. */
static const Reduction *reduction_of(Verifier *verifier, const Expr *target) {
  const Reduction *reduction = verifier_find(verifier, target->symbol, target->location)->reduction;
  bool inlined = reduction && reduction->combiner && verifier->in_block;
  return verifier->stage == STAGE_SOURCE && !inlined ? reduction : NULL;
}

/* Whether the value is the reduction's operation on this operand and something else. */
static bool combines(const Reduction *reduction, const Expr *value, int operand) {
  if (reduction->combiner)
    return value->kind == EXPR_CALL && value->callee == reduction->combiner && operand >= value->operands.count - 2;
  if (reduction->op == OP_ADD && (expr_is_op(value, OP_SUBTRACT) || expr_is_op(value, OP_FMA)))
    return operand == (value->op == OP_FMA ? 2 : 0);
  return expr_is_op(value, reduction->op);
}

/* The load of the target that the value updates, or NULL. */
static const Expr *find_update(const Reduction *reduction, const Expr *value, const Expr *target) {
  const Expr *found = exprs_equal(value, target) ? value : NULL;
  FOR_EACH (operand, value->operands)
    if (!found && combines(reduction, value, operand_index))
      found = find_update(reduction, operand, target);
  return found;
}

static void check_using(Verifier *verifier, const Stmt *stmt) {
  const Function *assign = stmt->assign;
  const Symbol *to = assign->parameters.items[assign->parameters.count - 2];
  bool elemental = to->extents.count == 0;
  ExprList operands = {.items = (const Expr *[]){stmt->target, stmt->value}, .count = 2}, arguments;
  REQUIRE(verifier, shape_add_sizes(verifier->arena, assign, operands, &arguments), stmt->location,
          "`%s` assigns whole arrays; give both sides the dimensions of its parameters", assign->name);
  check_arguments(verifier, assign, arguments, elemental, stmt->location);
  REQUIRE(verifier, elemental || !verifier->mask || verifier->mask->kind != STMT_WHERE, stmt->location,
          "`%s` assigns whole arrays, but `where` masks elements; use an assign with scalar parameters", assign->name);
  if (elemental && stmt->value->rank > 0)
    check_same_shape(verifier, stmt->target, stmt->value, stmt->location);
}

/* A temporary for it may need a dimension for each `forall` around. */
static void check_points(Verifier *verifier, const Expr *expr) {
  REQUIRE(verifier, verifier->foralls + expr->rank <= MAX_RANK, NOWHERE,
          "over %d dimensions and `forall` counters; merge some of them", MAX_RANK);
}

static void check_assignment(Verifier *verifier, const Stmt *stmt) {
  const Expr *target = stmt->target;
  check_target(verifier, target);
  check_reachable(verifier, target);
  REQUIRE(verifier, verifier->stage == STAGE_SOURCE || (target->rank == 0 && !stmt->assign), NOWHERE,
          "the assignment to `%s` was not lowered", target->symbol->name);
  check_points(verifier, target);
  const Reduction *reduction = reduction_of(verifier, target);
  verifier->update = reduction && !stmt->assign ? find_update(reduction, stmt->value, target) : NULL;
  if (reduction && !verifier->update)
    refuse_reduced(verifier, reduction, stmt->location);
  check_expr(verifier, stmt->value);
  check_points(verifier, stmt->value);
  if (verifier->mask && verifier->mask->kind == STMT_WHERE)
    check_same_shape(verifier, verifier->mask->condition, target, stmt->location);
  if (stmt->assign) {
    check_using(verifier, stmt);
    return;
  }
  check_type(verifier, stmt->value, target->type, "the right side");
  if (stmt->value->rank > 0)
    check_same_shape(verifier, target, stmt->value, stmt->location);
}

static void check_copy(Verifier *verifier, const Stmt *stmt) {
  check_target(verifier, stmt->target);
  check_access(verifier, stmt->value);
  check_type(verifier, stmt->value, stmt->target->type, "the right side");
  check_same_shape(verifier, stmt->target, stmt->value, stmt->location);
  REQUIRE(verifier, stmt->target->symbol->space == SPACE_DEVICE || stmt->value->symbol->space == SPACE_DEVICE, NOWHERE,
          "a copy needs a `device` array on one side; write an assignment");
}

static void check_prefetch(Verifier *verifier, const Expr *element) {
  check_access(verifier, element);
  check_reachable(verifier, element);
  bool plain = element->operands.count > 0 && element->rank == 0 && element->type.lanes == 1;
  FOR_EACH (subscript, element->operands)
    plain &= expr_is_total(subscript);
  REQUIRE(verifier, plain, NOWHERE, "`prefetch` takes one element of an array, with subscripts that read no memory");
}

static void check_reduction(Verifier *verifier, const Reduction *reduction) {
  const Symbol *symbol = reduction->symbol;
  const Function *combiner = reduction->combiner;
  check_writable(verifier, symbol, NOWHERE);
  if (!combiner) {
    REQUIRE(verifier, !scalar_is_float(symbol->type.scalar) || op_info(reduction->op)->operands != OPERANDS_INTEGER,
            NOWHERE, "`%s` reduces integers, but `%s` is a float", op_info(reduction->op)->spelling, symbol->name);
    REQUIRE(verifier, symbol->type.scalar != SCALAR_BOOL || op_info(reduction->op)->operands == OPERANDS_BOOL, NOWHERE,
            "`%s` is a bool; count with an integer, or declare a reduction", symbol->name);
    return;
  }
  REQUIRE(verifier, types_equal(symbol->type, combiner->result->type), NOWHERE, "`%s` is %s, but `%s` combines %s",
          symbol->name, scalar_name(symbol->type.scalar), combiner->name, scalar_name(combiner->result->type.scalar));
  if (combiner->result->extents.count == 0)
    return;
  ExprList ranges = {0}, arguments;
  FOR_EACH (extent, symbol->extents)
    PUSH(verifier->arena, &ranges, expr_range(verifier->arena, expr_index(verifier->arena, 0), extent));
  const Expr *whole = expr_load(verifier->arena, symbol, ranges);
  ExprList operands = {.items = (const Expr *[]){whole, whole}, .count = 2};
  REQUIRE(verifier, shape_add_sizes(verifier->arena, combiner, operands, &arguments), NOWHERE,
          "`%s` combines arrays of %d dimensions, but `%s` has %d", combiner->name, combiner->result->extents.count,
          symbol->name, symbol->extents.count);
  check_arguments(verifier, combiner, arguments, false, NOWHERE);
}

static void enter_reductions(Verifier *verifier, ReductionList reductions) {
  FOR_EACH (reduction, reductions) {
    check_reduction(verifier, &reduction);
    Declared *declared = verifier_find(verifier, reduction.symbol, NOWHERE);
    const Reduction *outer = declared->reduction;
    REQUIRE(verifier,
            !outer || (outer->combiner == reduction.combiner && (outer->combiner || outer->op == reduction.op)),
            NOWHERE, "`%s` is reduced by two different operations; keep one", reduction.symbol->name);
    for (int i = 0; i < reduction_index; i++)
      REQUIRE(verifier, reductions.items[i].symbol != reduction.symbol, NOWHERE, "`%s` is reduced twice; name it once",
              reduction.symbol->name);
    if (!outer)
      declared->reduction = &reductions.items[reduction_index];
  }
}

static void leave_reductions(Verifier *verifier, ReductionList reductions) {
  FOR_EACH (reduction, reductions) {
    Declared *declared = verifier_find(verifier, reduction.symbol, NOWHERE);
    if (declared->reduction == &reductions.items[reduction_index])
      declared->reduction = NULL;
  }
}

static void check_loop_kind(Verifier *verifier, const Stmt *stmt) {
  LoopKind kind = stmt->loop.kind;
  const int *around = verifier->loops;
  const Expr *const *parts = stmt->value->operands.items;
  int64_t lo, step;
  if (kind == LOOP_UNROLL || kind == LOOP_JAM || kind == LOOP_VECTOR) {
    REQUIRE(verifier, verifier->stage == STAGE_SOURCE || verifier->stage == STAGE_SCHEDULED, NOWHERE,
            "a lane loop is out of its stage");
    REQUIRE(verifier,
            expr_is_integer(parts[RANGE_LO], &lo) && lo == 0 && expr_is_integer(parts[RANGE_HI], NULL) &&
                expr_is_integer(parts[RANGE_STEP], &step) && step == 1 && !stmt->value->inclusive && !stmt->condition,
            NOWHERE, "an unroll, jam or vector loop runs from 0 to a literal; to transform a loop, use a schedule");
  }
  REQUIRE(verifier, kind != LOOP_VECTOR || !around[LOOP_VECTOR], NOWHERE, "vector loops do not nest");
}

static void check_canonical_loop(Verifier *verifier, const Stmt *stmt) {
  int64_t step;
  REQUIRE(verifier, expr_is_integer(stmt->value->operands.items[RANGE_STEP], &step) && step != 0, NOWHERE,
          "the step of `%s` is not a nonzero literal", stmt->symbol->name);
  REQUIRE(verifier, !stmt->loop.at_least_once && !stmt->target, NOWHERE, "the clauses of `%s` were not lowered",
          stmt->symbol->name);
  if (verifier->stage != STAGE_CANONICAL)
    return;
  const char *handle = stmt->loop.handle;
  REQUIRE(verifier, handle && !map_get(&verifier->handles, handle), NOWHERE,
          "the loop over `%s` has no handle of its own", stmt->symbol->name);
  map_put(&verifier->handles, handle, stmt);
  REQUIRE(verifier, stmt->loop.runs != RUNS_NEVER, NOWHERE, "the loop `%s` never runs", handle);
}

static void declare_counter(Verifier *verifier, const Symbol *counter) {
  REQUIRE(verifier, counter->kind == SYMBOL_VALUE && types_equal(counter->type, TYPE_INDEX), NOWHERE,
          "the counter `%s` is not an i64 value", counter->name);
  verifier_declare(verifier, counter);
}

static void check_side(Verifier *verifier, const Expr *condition, bool holds, Block block) {
  Reached reached = verifier_assume(verifier, condition, holds);
  check_block(verifier, block);
  verifier->reached = reached;
}

static bool never_runs(Verifier *verifier, const Stmt *loop) {
  const Expr *trips = verifier->sizes && !loop->loop.at_least_once
                          ? verifier_evaluate(verifier, expr_trip_count(verifier->arena, loop->value))
                          : NULL;
  return trips && trips->value.integer == 0;
}

static void check_for(Verifier *verifier, const Stmt *stmt) {
  check_range(verifier, stmt->value);
  check_loop_kind(verifier, stmt);
  if (verifier->stage != STAGE_SOURCE)
    check_canonical_loop(verifier, stmt);
  bool in_block = verifier->in_block;
  verifier->in_block &= stmt->loop.reductions.count == 0;
  FOR_EACH (reduction, stmt->loop.reductions) /* but for a launch's atomic sums */
    REQUIRE(verifier,
            verifier->stage != STAGE_REALISED ||
                (stmt->loop.kind == LOOP_BLOCK && !reduction.combiner && reduction.op == OP_ADD),
            NOWHERE, "the reduction of `%s` was not realised", reduction.symbol->name);
  enter_reductions(verifier, stmt->loop.reductions);
  if (stmt->target) {
    check_target(verifier, stmt->target);
    REQUIRE(verifier, stmt->target->operands.count == 0 && types_equal(stmt->target->type, TYPE_INDEX),
            stmt->target->location, "`final` needs a scalar i64 variable; declare one with `var last: i64`");
    if (reduction_of(verifier, stmt->target))
      refuse_reduced(verifier, reduction_of(verifier, stmt->target), stmt->target->location);
  }
  declare_counter(verifier, stmt->symbol);
  if (stmt->condition)
    check_scalar(verifier, stmt->condition, TYPE_BOOL, "a condition");
  Reached reached = verifier->reached;
  verifier->reached = never_runs(verifier, stmt) ? REACHED_NEVER : reached;
  verifier->loops[stmt->loop.kind]++;
  check_block(verifier, stmt->body);
  verifier->reached = reached;
  verifier->loops[stmt->loop.kind]--;
  map_put(&verifier->scope, stmt->symbol, NULL);
  leave_reductions(verifier, stmt->loop.reductions);
  verifier->in_block = in_block;
}

static void check_masked(Verifier *verifier, const Stmt *stmt) {
  const Stmt *outer = verifier->mask;
  if (stmt->kind == STMT_FORALL) {
    check_range(verifier, stmt->value);
    declare_counter(verifier, stmt->symbol);
    if (stmt->condition)
      check_scalar(verifier, stmt->condition, TYPE_BOOL, "the mask of a `forall`");
  } else {
    check_expr(verifier, stmt->condition);
    check_type(verifier, stmt->condition, TYPE_BOOL, "a mask");
    REQUIRE(verifier, stmt->condition->rank > 0, stmt->condition->location,
            "the mask of a `where` is an array, but `%s` is a single value; use `if`",
            verifier_show(verifier, stmt->condition));
    if (outer && outer->kind == STMT_WHERE)
      check_same_shape(verifier, outer->condition, stmt->condition, stmt->location);
  }
  verifier->foralls += stmt->kind == STMT_FORALL;
  check_points(verifier, stmt->condition ? stmt->condition : stmt->value->operands.items[RANGE_LO]);
  verifier->mask = stmt;
  check_block(verifier, stmt->body);
  check_block(verifier, stmt->otherwise);
  verifier->mask = outer;
  verifier->foralls -= stmt->kind == STMT_FORALL;
  if (stmt->kind == STMT_FORALL)
    map_put(&verifier->scope, stmt->symbol, NULL);
}

static void check_return(Verifier *verifier, const Stmt *stmt) {
  const Symbol *result = verifier->function->result;
  REQUIRE(verifier, result || !stmt->value, NOWHERE,
          "only a func or a reduction returns a value; assign it to an `out` parameter");
  REQUIRE(verifier, !result || stmt->value, NOWHERE,
          "`%s` must return a value; write it after `return`, on the same line", verifier->function->name);
  if (result)
    check_fills(verifier, stmt->value, result);
  verifier->returned |= verifier->reached != REACHED_NEVER;
}

static void check_local(Verifier *verifier, const Stmt *stmt) {
  const Symbol *symbol = stmt->symbol;
  bool let = stmt->kind == STMT_LET;
  REQUIRE(verifier, symbol->kind == (let ? SYMBOL_VALUE : SYMBOL_VARIABLE), NOWHERE, "`%s` is of the wrong kind",
          symbol->name);
  check_declaration(verifier, symbol);
  if (let)
    check_scalar(verifier, stmt->value, symbol->type, "the value");
  else if (stmt->value)
    check_fills(verifier, stmt->value, symbol);
  verifier_declare(verifier, symbol)->value = let ? verifier_evaluate(verifier, stmt->value) : NULL;
}

static void check_place(Verifier *verifier, StmtKind kind) {
  bool source_only = kind == STMT_FORALL || kind == STMT_WHERE || kind == STMT_RETURN;
  REQUIRE(verifier, !source_only || verifier->stage == STAGE_SOURCE, NOWHERE, "a statement was not lowered");
  if (!verifier->mask || kind == STMT_ASSIGN || kind == STMT_WHERE)
    return;
  REQUIRE(verifier, verifier->mask->kind != STMT_WHERE, NOWHERE,
          "a `where` holds only array assignments and `where`; move this out, or write a `for` loop with an `if`");
  REQUIRE(verifier, kind == STMT_FORALL, NOWHERE,
          "a `forall` holds only assignments, `forall` and `where`; use its mask, or write a `for` loop");
}

/* For text that a user hands in. Between the passes that form launches, they have other shapes. */
static void check_launch(Verifier *verifier, const Stmt *stmt) {
  const int *around = verifier->loops;
  bool launched = around[LOOP_BLOCK] > 0;
  LoopKind kind = stmt->kind == STMT_FOR ? stmt->loop.kind : LOOP_SERIAL;
  Space space = stmt->symbol ? stmt->symbol->space : SPACE_DEFAULT;
  REQUIRE(verifier, launched || (kind < LOOP_THREAD && stmt->kind != STMT_BARRIER && space != SPACE_SHARED), NOWHERE,
          "this belongs inside a `block` loop; to run on a GPU, use an `offload` step");
  REQUIRE(verifier, !launched || (stmt->kind != STMT_COPY && stmt->kind != STMT_PREFETCH && space != SPACE_DEVICE),
          NOWHERE, "this belongs outside `block` loops");
  REQUIRE(verifier, (kind != LOOP_BLOCK && kind != LOOP_THREAD) || around[kind] < 3, NOWHERE,
          "a launch has at most three `block` and three `thread` loops");
  REQUIRE(verifier, kind != LOOP_BLOCK || !around[LOOP_THREAD], NOWHERE, "`block` loops stand outside `thread` loops");
  REQUIRE(verifier, space == SPACE_DEFAULT || stmt->kind == STMT_VAR, NOWHERE,
          "only a `var` can be `device` or `shared`");
}

static void check_stmt(Verifier *verifier, const Stmt *stmt) {
  check_place(verifier, stmt->kind);
  if (verifier->stage == STAGE_SOURCE)
    check_launch(verifier, stmt);
  bool in_block = verifier->in_block;
  switch (stmt->kind) {
  case STMT_LET:
  case STMT_VAR: check_local(verifier, stmt); break;
  case STMT_ASSIGN: check_assignment(verifier, stmt); break;
  case STMT_FOR: check_for(verifier, stmt); break;
  case STMT_FORALL:
  case STMT_WHERE: check_masked(verifier, stmt); break;
  case STMT_RETURN: check_return(verifier, stmt); break;
  case STMT_COPY: check_copy(verifier, stmt); break;
  case STMT_PREFETCH: check_prefetch(verifier, stmt->value); break;
  case STMT_IF:
    check_scalar(verifier, stmt->condition, TYPE_BOOL, "the condition of an `if` (unlike a `where`)");
    check_side(verifier, stmt->condition, true, stmt->body);
    check_side(verifier, stmt->condition, false, stmt->otherwise);
    break;
  case STMT_BLOCK:
  case STMT_OFFLOAD:
    verifier->in_block |= stmt->kind == STMT_BLOCK;
    check_block(verifier, stmt->body);
    verifier->in_block = in_block;
    break;
  case STMT_BARRIER: break;
  }
}

void check_block(Verifier *verifier, Block block) {
  Location outer = verifier->location;
  verifier_descend(verifier);
  FOR_EACH (stmt, block) {
    verifier->location = stmt->location.source ? stmt->location : outer;
    check_stmt(verifier, stmt);
  }
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR)
      map_put(&verifier->scope, stmt->symbol, NULL);
  verifier->depth--;
  verifier->location = outer;
}
