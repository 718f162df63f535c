#include "transforms/gpu/fill.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "ir/simplify.h"
#include "ir/walk.h"

static bool is_fill(const Stmt *stmt) {
  if (stmt->kind == STMT_ASSIGN)
    return stmt->target->symbol->space == SPACE_SHARED;
  return is_loop(stmt, LOOP_COOPERATIVE) ||
         (stmt->kind == STMT_IF && stmt->otherwise.count == 0 && stmt->body.count == 1 && is_fill(stmt->body.items[0]));
}

static bool cooperate(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  bool inside = rewriter->context;
  if (!inside && !is_fill(stmt))
    return false;
  rewriter->context = rewriter;
  Stmt *copy = rewrite_children(rewriter, stmt);
  rewriter->context = inside ? rewriter : NULL;
  if (stmt->kind == STMT_FOR)
    copy->loop.kind = LOOP_COOPERATIVE;
  if (!inside && stmt->kind != STMT_FOR) {
    Stmt *once = loop_new(rewriter->arena, LOOP_COOPERATIVE, "once", expr_index(rewriter->arena, 1));
    once->body = block_of(rewriter->arena, copy);
    copy = once;
  }
  PUSH(rewriter->arena, out, copy);
  return true;
}

Block fills_make_cooperative(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = cooperate}, block);
}

/* Goes down through operations that are cheap to do later, and safe on any operand, to the one that reads memory. */
static const Expr *fetched_part(const Expr *value) {
  if (value->kind != EXPR_OP || expr_is_conditional(value) ||
      (op_divides(value->op) && !scalar_is_float(value->type.scalar)))
    return value;
  const Expr *impure = NULL;
  FOR_EACH (operand, value->operands) {
    if (expr_is_pure(operand) ? expr_may_trap(operand) : impure != NULL)
      return value;
    impure = expr_is_pure(operand) ? impure : operand;
  }
  return impure ? fetched_part(impure) : value;
}

/* A condition on no counter, under which the guard holds at every point. NULL if there is none to be had. */
static const Expr *find_whole(Arena *arena, const Fill *fill) {
  IntervalList box = {0};
  FOR_EACH (counter, fill->counters)
    PUSH(arena, &box,
         (Interval){counter, expr_index(arena, 0), expr_index(arena, fill->extents.items[counter_index] - 1)});
  ExprList tests = {0};
  if (fill->guard)
    expr_flatten(arena, fill->guard, OP_AND, &tests);
  const Expr *whole = NULL;
  FOR_EACH (test, tests) {
    const Expr *least = expr_bound(arena, margin_of(arena, test), box, BOUND_LOWER);
    if (!least && expr_uses_any(test, fill->counters))
      return NULL;
    whole = expr_join(arena, OP_AND, whole, least ? index_op(arena, OP_GREATER_EQUAL, least, 0) : test);
  }
  return whole ? whole : expr_bool(arena, true);
}

static int choose_width(Arena *arena, const Fill *fill, int64_t extent) {
  const Expr *load = fill->fetched;
  const Symbol *counter = LAST(fill->counters);
  if (load->kind != EXPR_LOAD || load->operands.count == 0 || !fill->whole)
    return 1;
  FOR_EACH (subscript, load->operands) {
    int64_t coefficient;
    if (!linear_split(arena, subscript, counter, &coefficient, NULL) ||
        coefficient != (subscript_index + 1 == load->operands.count))
      return 1;
  }
  int width = WIDEST_ACCESS_BYTES / (scalar_bytes(load->type.scalar) < 4 ? 4 : scalar_bytes(load->type.scalar));
  while (extent % width != 0)
    width /= 2;
  return width;
}

bool fill_describe(Arena *arena, const Stmt *loop, Block lets, Fill *fill) {
  *fill = (Fill){.items = 1};
  Rewriter names = {.arena = arena};
  FOR_EACH (let, lets)
    rewriter_bind(&names, let->symbol, rewrite_expr(&names, let->value));
  const Stmt *stmt = loop;
  for (int64_t extent; stmt->kind != STMT_ASSIGN; stmt = LAST(stmt->body)) {
    if (stmt->kind == STMT_IF && stmt->otherwise.count == 0) {
      fill->guard = expr_join(arena, OP_AND, fill->guard, rewrite_expr(&names, stmt->condition));
    } else if (is_loop(stmt, LOOP_COOPERATIVE) && loop_literal_count(stmt, &extent) && extent <= INT32_MAX &&
               fill->items <= INT32_MAX) {
      PUSH(arena, &fill->counters, stmt->symbol);
      PUSH(arena, &fill->extents, extent);
      fill->items *= extent;
    } else {
      return false;
    }
    for (int i = 0; i + 1 < stmt->body.count; i++) {
      if (stmt->body.items[i]->kind != STMT_LET)
        return false;
      rewriter_bind(&names, stmt->body.items[i]->symbol, rewrite_expr(&names, stmt->body.items[i]->value));
    }
    if (stmt->body.count == 0)
      return false;
  }
  if (fill->extents.count == 0)
    return false;
  fill->target = rewrite_expr(&names, stmt->target);
  fill->value = rewrite_expr(&names, stmt->value);
  fill->fetched = fetched_part(fill->value);
  fill->whole = find_whole(arena, fill);
  fill->width = choose_width(arena, fill, LAST(fill->extents));
  LAST(fill->extents) /= fill->width;
  fill->items /= fill->width;
  return fill->target->symbol->space == SPACE_SHARED && fill->target->type.lanes == 1;
}

static int64_t count_rounds(const Fill *fill, const Launch *launch) {
  return (fill->items + launch->threads - 1) / launch->threads;
}

int64_t fill_words(const Fill *fill, const Launch *launch) {
  return count_rounds(fill, launch) * fill->width * (scalar_bytes(fill->fetched->type.scalar) > 4 ? 2 : 1);
}

/* One turn of a thread: the item `first + thread`. */
typedef struct {
  Arena *arena;
  const Fill *fill;
  ExprList digits;    /* of the item, one for each counter */
  const Expr *exists; /* NULL if every thread has an item */
  const Expr *const *registers;
} Round;

/* Where the thread's part and the round's part do not carry into each other, they stay apart: the rounds' addresses
 * then differ by constants. */
static const Expr *item_digit(Arena *arena, const Launch *launch, const Expr *first, int64_t items, int64_t weight,
                              int64_t radix) {
  const Expr *thread = expr_read(arena, launch->thread);
  int64_t threads = launch->threads, span = weight * radix, literal;
  bool separate = threads % span == 0 || weight % threads == 0 || (threads % weight == 0 && span % threads == 0);
  if (!expr_is_integer(first, &literal) || !separate)
    return index_digit(arena, expr_binary(arena, OP_ADD, thread, first), items, weight, radix);
  return index_op(arena, OP_ADD, index_digit(arena, thread, threads, weight, radix), literal / weight % radix);
}

static Round round_of(Arena *arena, const Fill *fill, const Launch *launch, const Expr *first, int64_t register_round) {
  Round round = {.arena = arena, .fill = fill, .registers = fill->registers.items + register_round * fill->width};
  int64_t weight = fill->items, literal;
  FOR_EACH (extent, fill->extents) {
    weight /= extent;
    PUSH(arena, &round.digits, item_digit(arena, launch, first, fill->items, weight, extent));
  }
  bool full =
      expr_is_integer(first, &literal) ? literal + launch->threads <= fill->items : fill->items % launch->threads == 0;
  if (!full)
    round.exists =
        index_op(arena, OP_LESS, expr_binary(arena, OP_ADD, expr_read(arena, launch->thread), first), fill->items);
  return round;
}

static bool is_digit(const Fill *fill, const Expr *expr) {
  int64_t divisor;
  if (expr_is_op(expr, OP_DIVIDE) || expr_is_op(expr, OP_REMAINDER))
    return expr_is_integer(LAST(expr->operands), &divisor) && divisor > 0 && is_digit(fill, expr->operands.items[0]);
  return expr->kind == EXPR_NAME && symbols_contain(fill->counters, expr->symbol);
}

typedef struct {
  const Fill *fill;
  const Expr *loaded; /* the register that stands for the fetched part, or NULL */
} Lane;

/* A buffer's subscripts are digits of the counters. Dividing those now shows which lanes' stores are adjacent. */
static const Expr *in_lane(Rewriter *rewriter, const Expr *expr) {
  const Lane *lane = rewriter->context;
  if (expr == lane->fill->fetched && lane->loaded)
    return lane->loaded;
  int64_t divisor;
  if (!is_digit(lane->fill, expr) || expr->kind != EXPR_OP || !expr_is_integer(LAST(expr->operands), &divisor))
    return NULL;
  return index_divide(rewriter->arena, expr->op, rewrite_expr(rewriter, expr->operands.items[0]), divisor);
}

/* The expression in one of the item's iterations. `fetched` is read from its register if `loaded`. */
static const Expr *at_lane(const Round *round, const Expr *expr, int lane, bool loaded) {
  Arena *arena = round->arena;
  const Fill *fill = round->fill;
  Rewriter rewriter = {
      .arena = arena, .expr = in_lane, .context = &(Lane){fill, loaded ? round->registers[lane] : NULL}};
  FOR_EACH (digit, round->digits) {
    if (digit_index + 1 == round->digits.count)
      digit = index_op(arena, OP_ADD, index_op(arena, OP_MULTIPLY, digit, fill->width), lane);
    rewriter_bind(&rewriter, fill->counters.items[digit_index], digit);
  }
  return expr ? simplify_expr(arena, rewrite_expr(&rewriter, expr)) : NULL;
}

static void fetch_whole(const Round *round, Block *out) {
  Arena *arena = round->arena;
  int width = round->fill->width;
  const Expr *first = at_lane(round, round->fill->fetched, 0, false);
  if (width == 1) {
    append_guarded(arena, out, round->exists, block_of(arena, stmt_assign(arena, round->registers[0], first)));
    return;
  }
  ExprList subscripts = {0};
  FOR_EACH (subscript, first->operands)
    PUSH(arena, &subscripts,
         subscript_index + 1 < first->operands.count ? subscript
                                                     : expr_ramp(arena, subscript, expr_index(arena, 1), width));
  Block body = {0};
  const Expr *wide = block_bind(arena, &body, "wide", expr_load(arena, first->symbol, subscripts));
  for (int lane = 0; lane < width; lane++)
    PUSH(arena, &body,
         stmt_assign(arena, round->registers[lane], expr_binary(arena, OP_EXTRACT, wide, expr_index(arena, lane))));
  append_guarded(arena, out, round->exists, body);
}

static void fetch_guarded(const Round *round, Block *out) {
  Arena *arena = round->arena;
  for (int lane = 0; lane < round->fill->width; lane++)
    append_guarded(
        arena, out, expr_join(arena, OP_AND, round->exists, at_lane(round, round->fill->guard, lane, false)),
        block_of(arena, stmt_assign(arena, round->registers[lane], at_lane(round, round->fill->fetched, lane, false))));
}

/* One test, the same for all threads, spares a whole tile the guards of its loads. */
static void choose_fetch(Arena *arena, const Fill *fill, Block whole, Block checked, Block *out) {
  if (fill->whole && fill->guard)
    PUSH(arena, out, stmt_if(arena, fill->whole, whole, checked));
  else
    block_append(arena, out, fill->whole ? whole : checked);
}

/* Where the guard failed this stores a leftover, which nothing uses. */
static void commit_round(const Round *round, Block *out) {
  Arena *arena = round->arena;
  Block body = {0};
  for (int lane = 0; lane < round->fill->width; lane++)
    PUSH(arena, &body,
         stmt_assign(arena, at_lane(round, round->fill->target, lane, false),
                     at_lane(round, round->fill->value, lane, true)));
  append_guarded(arena, out, round->exists, body);
}

static void declare_registers(Arena *arena, Fill *fill, int64_t count, Block *out) {
  for (int64_t i = 0; i < count; i++) {
    const Symbol *symbol = symbol_new(arena, SYMBOL_VARIABLE, "fetched", fill->fetched->type);
    PUSH(arena, out, stmt_var(arena, symbol, expr_number(arena, symbol->type, 0)));
    PUSH(arena, &fill->registers, expr_read(arena, symbol));
  }
}

void fill_declare(Arena *arena, Fill *fill, const Launch *launch, Block *out) {
  declare_registers(arena, fill, count_rounds(fill, launch) * fill->width, out);
}

static void each_round(Arena *arena, const Fill *fill, const Launch *launch, void (*emit)(const Round *, Block *),
                       Block *out) {
  for (int64_t i = 0; i < count_rounds(fill, launch); i++) {
    Round round = round_of(arena, fill, launch, expr_index(arena, i * launch->threads), i);
    emit(&round, out);
  }
}

void fill_fetch(Arena *arena, const Fill *fill, const Launch *launch, Block *out) {
  Block whole = {0}, checked = {0};
  each_round(arena, fill, launch, fetch_whole, &whole);
  each_round(arena, fill, launch, fetch_guarded, &checked);
  choose_fetch(arena, fill, whole, checked, out);
}

void fill_commit(Arena *arena, const Fill *fill, const Launch *launch, Block *out) {
  each_round(arena, fill, launch, commit_round, out);
}

void fill_in_loop(Arena *arena, Fill fill, const Launch *launch, Block *out) {
  Stmt *loop = loop_new(arena, LOOP_SERIAL, "round", expr_index(arena, count_rounds(&fill, launch)));
  declare_registers(arena, &fill, fill.width, &loop->body);
  Round round =
      round_of(arena, &fill, launch, index_op(arena, OP_MULTIPLY, expr_read(arena, loop->symbol), launch->threads), 0);
  Block whole = {0}, checked = {0};
  fetch_whole(&round, &whole);
  fetch_guarded(&round, &checked);
  choose_fetch(arena, &fill, whole, checked, &loop->body);
  commit_round(&round, &loop->body);
  PUSH(arena, out, loop);
}
