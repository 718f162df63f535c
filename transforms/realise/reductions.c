/* Gives each thread, jam copy and vector lane of a reducing loop a partial result, and combines them afterwards.
 *
 *   for s in .. reduce(+: x) {             var lanes: f64[4] = identity
 *     for l in 0 .. 4 vector {       =>    for s in .. { for l in 0 .. 4 vector { lanes[l] += A[4 * s + l] } }
 *       x += A[4 * s + l] }}               x += lanes[0] + .. + lanes[3]
 *
 * A partial result has only those dimensions of the symbol in which the loop's subscripts vary. One that stands for
 * no update is not combined, so no element is touched that the source leaves alone. For a built-in operation that is
 * one that still holds the identity. A declared reduction may change a first value even with its identity, as
 * max(|-5|, |0|) does, so its partial results have flags that say whether an update ran. */
#include "transforms/realise/reductions.h"

#include "transforms/lower/lower.h"
#include "transforms/realise/passes.h"

/* The part of a symbol that a loop updates. */
typedef struct {
  Arena *arena;
  FpMode fp;
  Reduction reduction;
  bool whole;          /* the combiner takes whole arrays */
  SymbolList changing; /* what the loop declares or writes */
  const Expr **fixed;  /* by dimension: the subscript of every access, or NULL if there is no such thing */
  int accesses;
} Footprint;

static bool note_access(void *context, const Expr *expr) {
  Footprint *footprint = context;
  if (expr->kind != EXPR_LOAD || expr->symbol != footprint->reduction.symbol)
    return true;
  FOR_EACH (subscript, expr->operands) {
    const Expr **fixed = &footprint->fixed[subscript_index];
    bool agrees = footprint->accesses == 0 || exprs_equal(*fixed, subscript);
    *fixed = agrees && !footprint->whole && !expr_uses_any(subscript, footprint->changing) ? subscript : NULL;
  }
  footprint->accesses++;
  return true;
}

static Footprint find_footprint(Arena *arena, FpMode fp, Reduction reduction, Block block) {
  Effects effects = block_effects(arena, block);
  Footprint footprint = {.arena = arena, .fp = fp, .reduction = reduction, .changing = effects.declared};
  FOR_EACH (symbol, effects.written)
    PUSH(arena, &footprint.changing, symbol);
  footprint.whole = reduction.combiner && reduction.combiner->parameters.items[0]->extents.count > 0;
  footprint.fixed = NEW_ARRAY(arena, const Expr *, reduction.symbol->extents.count);
  visit_block(&(Visitor){.expr = note_access, .context = &footprint}, block);
  return footprint;
}

const Expr *reduction_element(Arena *arena, Reduction reduction, Block block) {
  Footprint footprint = find_footprint(arena, FP_STRICT, reduction, block);
  ExprList subscripts = {footprint.fixed, reduction.symbol->extents.count, 0};
  FOR_EACH (subscript, subscripts)
    if (!subscript)
      return NULL;
  return expr_load(arena, reduction.symbol, subscripts);
}

/* Of a list with an item for each of the symbol's dimensions, those that vary, between two optional others. */
static ExprList varying_part(const Footprint *footprint, const Expr *first, ExprList items, const Expr *last) {
  ExprList part = {0};
  if (first)
    PUSH(footprint->arena, &part, first);
  FOR_EACH (item, items)
    if (!footprint->fixed[item_index])
      PUSH(footprint->arena, &part, item);
  if (last)
    PUSH(footprint->arena, &part, last);
  return part;
}

/* Partial results and, for a declared reduction, a flag for each element or whole array of them. */
typedef struct {
  const Symbol *values, *updated;
} Partials;

/* The loads of one partial result and of its flag, if it has one. */
typedef struct {
  const Expr *value, *updated;
} Partial;

static const Symbol *declare_array(const Footprint *footprint, const char *suffix, Type type, ExprList extents,
                                   Block *out) {
  Arena *arena = footprint->arena;
  const Symbol *reduced = footprint->reduction.symbol;
  Symbol *symbol = symbol_new(arena, SYMBOL_VARIABLE, arena_format(arena, "%s_%s", reduced->name, suffix), type);
  symbol->location = reduced->location;
  symbol->extents = extents;
  PUSH(arena, out, stmt_var(arena, symbol, NULL));
  return symbol;
}

static ExprList flag_part(const Footprint *footprint, const Expr *first, ExprList items, const Expr *last) {
  return varying_part(footprint, first, footprint->whole ? (ExprList){0} : items, last);
}

/* Declares partial results, with an optional extent before and after the footprint's own. */
static Partials declare(const Footprint *footprint, const Expr *first, const Expr *last, Block *out) {
  const Symbol *reduced = footprint->reduction.symbol;
  ExprList extents = varying_part(footprint, first, reduced->extents, last);
  Partials partials = {.values = declare_array(footprint, "partial", reduced->type, extents, out)};
  if (footprint->reduction.combiner)
    partials.updated =
        declare_array(footprint, "updated", TYPE_BOOL, flag_part(footprint, first, reduced->extents, last), out);
  return partials;
}

static Partial element(const Footprint *footprint, Partials partials, const Expr *first, ExprList subscripts,
                       const Expr *last) {
  Arena *arena = footprint->arena;
  Partial partial = {.value = expr_load(arena, partials.values, varying_part(footprint, first, subscripts, last))};
  if (partials.updated)
    partial.updated = expr_load(arena, partials.updated, flag_part(footprint, first, subscripts, last));
  return partial;
}

static const Expr *new_counter(Arena *arena, const char *name) {
  return expr_read(arena, symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX));
}

/* Subscripts that cover the footprint: new counters, or full ranges if `whole`. */
static ExprList sweep(const Footprint *footprint, bool whole) {
  Arena *arena = footprint->arena;
  ExprList subscripts = {0};
  FOR_EACH (extent, footprint->reduction.symbol->extents) {
    const Expr *all = whole ? expr_range(arena, expr_index(arena, 0), extent) : new_counter(arena, "element");
    PUSH(arena, &subscripts, footprint->fixed[extent_index] ? footprint->fixed[extent_index] : all);
  }
  return subscripts;
}

/* The body inside the loops over a sweep's counters. */
static Block sweep_loops(const Footprint *footprint, ExprList subscripts, Block body) {
  Arena *arena = footprint->arena;
  for (int i = subscripts.count - 1; i >= 0; i--)
    if (!footprint->fixed[i] && subscripts.items[i]->kind == EXPR_NAME)
      body = block_of(arena, stmt_for(arena, subscripts.items[i]->symbol, expr_index(arena, 0),
                                      footprint->reduction.symbol->extents.items[i], body));
  return body;
}

static Block reset(const Footprint *footprint, Partial target) {
  Arena *arena = footprint->arena;
  Block block = {0};
  lower_identity(arena, &footprint->reduction, target.value, &block);
  if (target.updated)
    PUSH(arena, &block, stmt_assign(arena, target.updated, expr_bool(arena, false)));
  return block;
}

static Block combine(const Footprint *footprint, Partial target, Partial partial) {
  Arena *arena = footprint->arena;
  Block block = {0};
  lower_combine(arena, &footprint->reduction, footprint->fp, target.value, partial.value, &block);
  if (target.updated)
    PUSH(arena, &block, stmt_assign(arena, target.updated, expr_binary(arena, OP_OR, target.updated, partial.updated)));
  return block;
}

/* Tells the zeros apart too. */
static const Expr *differs(Arena *arena, const Expr *a, const Expr *b) {
  const Expr *unequal = expr_binary(arena, OP_NOT_EQUAL, a, b);
  if (!scalar_is_float(a->type.scalar))
    return unequal;
  const Expr *one = expr_number(arena, a->type, 1);
  return expr_binary(arena, OP_OR, unequal,
                     expr_binary(arena, OP_NOT_EQUAL, expr_binary(arena, OP_COPYSIGN, one, a),
                                 expr_binary(arena, OP_COPYSIGN, one, b)));
}

Block combine_unless_identity(Arena *arena, FpMode fp, const Reduction *reduction, const Expr *target,
                              const Expr *partial) {
  const Symbol *identity = symbol_new(arena, SYMBOL_VARIABLE, "identity", reduction->symbol->type);
  Block block = block_of(arena, stmt_var(arena, identity, NULL)), update = {0};
  lower_identity(arena, reduction, expr_read(arena, identity), &block);
  lower_combine(arena, reduction, fp, target, partial, &update);
  block_append(arena, &block, guarded(arena, differs(arena, partial, expr_read(arena, identity)), update));
  return block;
}

/* Combines one partial result into the symbol itself. */
static Block deliver(const Footprint *footprint, ExprList subscripts, Partial partial) {
  Arena *arena = footprint->arena;
  const Symbol *reduced = footprint->reduction.symbol;
  const Expr *target = expr_load(arena, reduced, subscripts);
  if (!partial.updated)
    return combine_unless_identity(arena, footprint->fp, &footprint->reduction, target, partial.value);
  /* One statement, like the source's updates, so that the copies of a jammed loop around it take turns. */
  Stmt *whole = stmt_new(arena, STMT_BLOCK, reduced->location);
  whole->body = combine(footprint, (Partial){.value = target}, partial);
  return guarded(arena, partial.updated, block_of(arena, whole));
}

/* Sends a loop's updates to partial results. */
typedef struct {
  const Footprint *footprint;
  Partials partials;
  const Expr *copy, *lane; /* where the statement being rewritten stands; NULL if the partial has no such dimension */
  bool own_lanes;          /* no other loop lies between here and the reducing loop */
} Redirection;

static Partial destination(Rewriter *rewriter, const Expr *access) {
  const Redirection *to = rewriter->context;
  return element(to->footprint, to->partials, to->copy, rewrite_operands(rewriter, access)->operands, to->lane);
}

static const Expr *redirect_access(Rewriter *rewriter, const Expr *expr) {
  const Redirection *to = rewriter->context;
  if (expr->kind != EXPR_LOAD || expr->symbol != to->footprint->reduction.symbol)
    return NULL;
  return destination(rewriter, expr).value;
}

static bool redirect_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  Redirection *to = rewriter->context, outside = *to;
  if (to->partials.updated && stmt->kind == STMT_ASSIGN && stmt->target->symbol == to->footprint->reduction.symbol)
    PUSH(arena, out, stmt_assign(arena, destination(rewriter, stmt->target).updated, expr_bool(arena, true)));
  if (stmt->kind != STMT_FOR || !to->own_lanes)
    return false;
  to->own_lanes = is_lane_loop(stmt);
  if (is_loop(stmt, LOOP_VECTOR) && to->lane)
    to->lane = expr_read(arena, stmt->symbol);
  if (is_loop(stmt, LOOP_JAM))
    to->copy = expr_binary(arena, OP_ADD, expr_read(arena, stmt->symbol),
                           expr_binary(arena, OP_MULTIPLY, to->copy, expr_index(arena, lane_count(stmt))));
  PUSH(arena, out, rewrite_children(rewriter, stmt));
  *to = outside;
  return true;
}

static Block redirect(Redirection to, Block block) {
  Rewriter rewriter = {.arena = to.footprint->arena, .expr = redirect_access, .stmt = redirect_stmt, .context = &to};
  return rewrite_block(&rewriter, block);
}

/* How many jam copies or vector lanes a block has, short of any other loop. Saturates. */
static int count_lanes(Block block, LoopKind kind) {
  int64_t most = 1;
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_FOR && !is_lane_loop(stmt))
      continue;
    int64_t inside = (int64_t)count_lanes(stmt->body, kind) * (is_loop(stmt, kind) ? lane_count(stmt) : 1);
    int64_t otherwise = count_lanes(stmt->otherwise, kind);
    most = inside > most ? inside : most;
    most = otherwise > most ? otherwise : most;
  }
  return most < INT32_MAX ? (int)most : INT32_MAX;
}

/* Partial results in an array [copies][footprint][lanes], where the last is absent if it would be 1. */
typedef struct {
  const Footprint *footprint;
  Partials partials;
  int copies, lanes;
} LaneArray;

static Block across_lanes(const LaneArray *array, const Expr *lane, Block body) {
  return lane_loop(array->footprint->arena, LOOP_VECTOR, lane ? lane->symbol : NULL, array->lanes, body);
}

static Block reset_lanes(const LaneArray *array) {
  const Footprint *footprint = array->footprint;
  Arena *arena = footprint->arena;
  ExprList at = sweep(footprint, footprint->whole);
  const Expr *copy = new_counter(arena, "copy"), *lane = array->lanes > 1 ? new_counter(arena, "lane") : NULL;
  Block body = across_lanes(array, lane, reset(footprint, element(footprint, array->partials, copy, at, lane)));
  return sweep_loops(footprint, at, lane_loop(arena, LOOP_UNROLL, copy->symbol, array->copies, body));
}

/* Folds the copies into the first one a vector at a time, then its lanes into a total, and delivers that. */
static Block deliver_lanes(const LaneArray *array) {
  const Footprint *footprint = array->footprint;
  Arena *arena = footprint->arena;
  ExprList at = sweep(footprint, footprint->whole);
  const Expr *zero = expr_index(arena, 0), *one = expr_index(arena, 1);
  const Expr *copy = new_counter(arena, "copy"), *lane = array->lanes > 1 ? new_counter(arena, "lane") : NULL;
  Block fold = combine(footprint, element(footprint, array->partials, zero, at, lane),
                       element(footprint, array->partials, expr_binary(arena, OP_ADD, copy, one), at, lane));
  Block body = lane_loop(arena, LOOP_UNROLL, copy->symbol, array->copies - 1, across_lanes(array, lane, fold));
  Partial total = element(footprint, array->partials, zero, at, lane ? zero : NULL);
  if (lane && !footprint->whole) {
    const Symbol *scalar = symbol_new(arena, SYMBOL_VARIABLE, "total", total.value->type);
    PUSH(arena, &body, stmt_var(arena, scalar, total.value));
    total.value = expr_read(arena, scalar);
  }
  if (lane) {
    fold =
        combine(footprint, total, element(footprint, array->partials, zero, at, expr_binary(arena, OP_ADD, lane, one)));
    block_append(arena, &body, lane_loop(arena, LOOP_UNROLL, lane->symbol, array->lanes - 1, fold));
  }
  block_append(arena, &body, deliver(footprint, at, total));
  return sweep_loops(footprint, at, body);
}

static Block reduce_on_lanes(Arena *arena, FpMode fp, const Stmt *stmt) {
  Stmt *loop = CLONE(arena, Stmt, stmt);
  Block before = {0}, after = {0};
  int copies = count_lanes(loop->body, LOOP_JAM), lanes = count_lanes(loop->body, LOOP_VECTOR);
  loop->loop.reductions = (ReductionList){0};
  FOR_EACH (reduction, stmt->loop.reductions) {
    Footprint footprint = find_footprint(arena, fp, reduction, block_of(arena, loop));
    if (footprint.accesses == 0 || (copies == 1 && lanes == 1))
      continue;
    const Expr *zero = expr_index(arena, 0), *width = lanes > 1 ? expr_index(arena, lanes) : NULL;
    LaneArray array = {&footprint, declare(&footprint, expr_index(arena, copies), width, &before), copies, lanes};
    block_append(arena, &before, reset_lanes(&array));
    loop->body = redirect((Redirection){&footprint, array.partials, zero, width ? zero : NULL, true}, loop->body);
    block_append(arena, &after, deliver_lanes(&array));
  }
  PUSH(arena, &before, loop);
  block_append(arena, &before, after);
  return before;
}

/* The source loop's iterations, for dividing among threads. */
typedef struct {
  const Expr *lo, *hi, *step;
  const Expr *each, *extra; /* every share has `each` iterations, and the first `extra` have one more */
} Division;

static Division divide(Arena *arena, const Expr *range, Block *out) {
  const Expr *const *bounds = range->operands.items, *shares = expr_nullary(arena, OP_THREADS, TYPE_INDEX);
  Division division = {.lo = block_bind(arena, out, "lo", bounds[RANGE_LO]), .step = bounds[RANGE_STEP]};
  division.hi = block_bind(arena, out, "hi", bounds[RANGE_HI]);
  Expr *bound = expr_range_by(arena, division.lo, division.hi, division.step, range->inclusive);
  const Expr *trips = block_bind(arena, out, "trips", expr_trip_count(arena, bound));
  division.each = block_bind(arena, out, "each", expr_binary(arena, OP_DIVIDE, trips, shares));
  division.extra = block_bind(arena, out, "extra", expr_binary(arena, OP_REMAINDER, trips, shares));
  return division;
}

static const Expr *multiply_add(Arena *arena, const Expr *a, const Expr *b, const Expr *addend) {
  return expr_binary(arena, OP_ADD, expr_binary(arena, OP_MULTIPLY, a, b), addend);
}

/* The loop, run serially over `count` iterations from iteration number `start`. */
static Block run_of(Arena *arena, FpMode fp, const Stmt *stmt, Division division, const Expr *start,
                    const Expr *count) {
  Block out = {0};
  const Expr *first = block_bind(arena, &out, "first", multiply_add(arena, start, division.step, division.lo));
  Stmt *loop = CLONE(arena, Stmt, stmt);
  loop->loop.kind = LOOP_SERIAL;
  loop->loop.runs = RUNS_MAYBE;
  if (division.step->value.integer == 1 && !stmt->value->inclusive) {
    const Expr *end = expr_binary(arena, OP_MIN, expr_binary(arena, OP_ADD, first, count), division.hi);
    loop->value = expr_range(arena, first, block_bind(arena, &out, "end", end));
  } else {
    const Expr *turn = new_counter(arena, "turn");
    loop->symbol = turn->symbol;
    loop->value = expr_range(arena, expr_index(arena, 0), count);
    loop->body = block_of(arena, stmt_let(arena, stmt->symbol, multiply_add(arena, turn, division.step, first)));
    block_append(arena, &loop->body, stmt->body);
  }
  block_append(arena, &out, reduce_on_lanes(arena, fp, loop));
  return out;
}

/* One thread's iterations: a contiguous run of them or, where their cost varies, every nth. */
static Block share_of(Arena *arena, FpMode fp, const Stmt *stmt, Division division, const Expr *share) {
  const Expr *longer = expr_cast(arena, SCALAR_I64, expr_binary(arena, OP_LESS, share, division.extra));
  const Expr *count = expr_binary(arena, OP_ADD, division.each, longer);
  if (stmt->loop.kind == LOOP_PARALLEL) {
    const Expr *start = multiply_add(arena, share, division.each, expr_binary(arena, OP_MIN, share, division.extra));
    return run_of(arena, fp, stmt, division, start, count);
  }
  const Expr *round = new_counter(arena, "round");
  const Expr *start = multiply_add(arena, round, expr_nullary(arena, OP_THREADS, TYPE_INDEX), share);
  Block body = run_of(arena, fp, stmt, division, start, expr_index(arena, 1));
  return block_of(arena, stmt_for(arena, round->symbol, expr_index(arena, 0), count, body));
}

/* Each thread works on a result of its own, and so shares no cache line, until it hands that in at the end. */
static Block reduce_on_threads(Arena *arena, FpMode fp, const Stmt *stmt) {
  const Expr *share = new_counter(arena, "share"), *shares = expr_nullary(arena, OP_THREADS, TYPE_INDEX);
  const Expr *zero = expr_index(arena, 0);
  Block before = {0}, after = {0};
  Block work = share_of(arena, fp, stmt, divide(arena, stmt->value, &before), share);
  FOR_EACH (reduction, stmt->loop.reductions) {
    Footprint footprint = find_footprint(arena, fp, reduction, work);
    if (footprint.accesses == 0)
      continue;
    Block body = {0};
    Partials results = declare(&footprint, shares, NULL, &before), own = declare(&footprint, NULL, NULL, &body);
    ExprList at = sweep(&footprint, footprint.whole), each = sweep(&footprint, false);
    block_append(arena, &body,
                 sweep_loops(&footprint, at, reset(&footprint, element(&footprint, own, NULL, at, NULL))));
    block_append(arena, &body, redirect((Redirection){.footprint = &footprint, .partials = own}, work));
    Partial to = element(&footprint, results, share, each, NULL), from = element(&footprint, own, NULL, each, NULL);
    block_append(arena, &body,
                 sweep_loops(&footprint, each, block_of(arena, stmt_assign(arena, to.value, from.value))));
    if (to.updated) {
      Block flag = block_of(arena, stmt_assign(arena, to.updated, from.updated));
      block_append(arena, &body, footprint.whole ? flag : sweep_loops(&footprint, each, flag));
    }
    work = body;
    Block update = sweep_loops(&footprint, at, deliver(&footprint, at, element(&footprint, results, share, at, NULL)));
    PUSH(arena, &after, stmt_for(arena, share->symbol, zero, shares, update));
  }
  Stmt *team = stmt_for(arena, share->symbol, zero, shares, work);
  team->location = stmt->location;
  team->loop.kind = LOOP_PARALLEL;
  PUSH(arena, &before, team);
  block_append(arena, &before, after);
  return before;
}

/* Inner loops first: what they deliver is then one more update of the loop around them. */
static bool reduce_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  const FpMode *fp = rewriter->context;
  if (stmt->kind != STMT_FOR || stmt->loop.reductions.count == 0 || is_launch(stmt))
    return false;
  const Stmt *loop = rewrite_children(rewriter, stmt);
  bool threaded = is_parallel_loop(loop);
  block_append(arena, out, threaded ? reduce_on_threads(arena, *fp, loop) : reduce_on_lanes(arena, *fp, loop));
  return true;
}

Block realise_reductions(Arena *arena, Block block, FpMode fp) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = reduce_stmt, .context = &fp}, block);
}
