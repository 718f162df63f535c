#include "transforms/gpu/launch.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"

#include <stdio.h>

const Stmt *find_loop(const Stmt *stmt, LoopKind kind) {
  if (is_loop(stmt, kind))
    return stmt;
  const Stmt *found = find_loop_in(stmt->body, kind);
  return found ? found : find_loop_in(stmt->otherwise, kind);
}

const Stmt *find_loop_in(Block block, LoopKind kind) {
  const Stmt *found = NULL;
  for (int i = 0; !found && i < block.count; i++)
    found = find_loop(block.items[i], kind);
  return found;
}

static bool declares_on_device(const Stmt *stmt) {
  return stmt->symbol && stmt->symbol->space == SPACE_DEVICE;
}

bool is_placed(const Function *function) {
  FOR_EACH (parameter, function->parameters)
    if (parameter->space == SPACE_DEVICE)
      return true;
  return block_has(function->body, declares_on_device);
}

Stmt *loop_new(Arena *arena, LoopKind kind, const char *name, const Expr *count) {
  Stmt *loop =
      stmt_for(arena, symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX), expr_index(arena, 0), count, (Block){0});
  loop->loop.kind = kind;
  return loop;
}

bool loop_literal_count(const Stmt *loop, int64_t *count) {
  const Expr *const *range = loop->value->operands.items;
  int64_t lo, step;
  return expr_is_integer(range[RANGE_LO], &lo) && lo == 0 && expr_is_integer(range[RANGE_STEP], &step) && step == 1 &&
         expr_is_integer(range[RANGE_HI], count) && *count > 0 && !loop->value->inclusive && !loop->condition;
}

int64_t literal_bytes(const Symbol *symbol) {
  int64_t bytes = (int64_t)scalar_bytes(symbol->type.scalar) * symbol->type.lanes, count;
  FOR_EACH (extent, symbol->extents) {
    if (!expr_is_integer(extent, &count))
      return -1;
    if (__builtin_mul_overflow(bytes, count > 0 ? count : 0, &bytes) || bytes > INT32_MAX)
      bytes = INT32_MAX;
  }
  return bytes;
}

bool fits_in_launch(const Symbol *variable) {
  int64_t bytes = literal_bytes(variable);
  return bytes >= 0 && (variable->space == SPACE_SHARED || bytes <= GPU_MAX_PRIVATE_BYTES);
}

Block first_assignments(Arena *arena, const Stmt *declaration) {
  const Symbol *symbol = declaration->symbol;
  Block start = {0}, *innermost = &start;
  if (declaration->undefined)
    return start;
  ExprList subscripts = {0};
  FOR_EACH (extent, symbol->extents) {
    Stmt *loop = loop_new(arena, LOOP_SERIAL, "element", extent);
    PUSH(arena, &subscripts, expr_read(arena, loop->symbol));
    PUSH(arena, innermost, loop);
    innermost = &loop->body;
  }
  const Expr *value = declaration->value ? declaration->value : expr_number(arena, symbol->type, 0);
  PUSH(arena, innermost, stmt_assign(arena, expr_load(arena, symbol, subscripts), value));
  return start;
}

const Expr *grid_place(Arena *arena, Block loops, const Expr **count) {
  const Expr *place = *count = NULL;
  FOR_EACH (loop, loops) {
    const Expr *extent = index_op(arena, OP_MAX, loop->value->operands.items[RANGE_HI], 0);
    *count = expr_join(arena, OP_MULTIPLY, *count, extent);
    place = expr_join(arena, OP_ADD, place ? expr_binary(arena, OP_MULTIPLY, place, extent) : NULL,
                      expr_read(arena, loop->symbol));
  }
  return place;
}

Launch launch_of(Arena *arena, const Stmt *stmt) {
  Launch launch = {.threads = 1};
  for (; is_launch(stmt); stmt = LAST(stmt->body)) {
    PUSH(arena, &launch.grid, stmt);
    FOR_EACH (inner, stmt->body)
      if (inner->kind == STMT_VAR)
        PUSH(arena, &launch.shared, inner->symbol);
  }
  launch.thread = stmt->symbol;
  launch.threads = (int)stmt->value->operands.items[RANGE_HI]->value.integer;
  launch.body = stmt->body;
  return launch;
}

const Stmt *launch_stmt(Arena *arena, const Launch *launch) {
  Stmt *threads =
      stmt_for(arena, launch->thread, expr_index(arena, 0), expr_index(arena, launch->threads), launch->body);
  threads->loop.kind = LOOP_THREAD;
  Block body = {0};
  FOR_EACH (symbol, launch->shared)
    PUSH(arena, &body, stmt_var(arena, symbol, NULL));
  PUSH(arena, &body, threads);
  for (int i = launch->grid.count - 1; i >= 0; i--)
    body = block_of(arena, stmt_with_body(arena, launch->grid.items[i], body));
  return body.items[0];
}

const Stmt *launch_single(Arena *arena, Block body) {
  Launch launch = {.grid = block_of(arena, loop_new(arena, LOOP_BLOCK, "block", expr_index(arena, 1))),
                   .thread = symbol_new(arena, SYMBOL_VALUE, "thread", TYPE_INDEX),
                   .threads = 1,
                   .body = body};
  return launch_stmt(arena, &launch);
}

typedef struct {
  LaunchPass *replace;
  Diagnostic *diagnostic;
  bool found, failed;
} LaunchRewrite;

static bool rewrite_launch(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  LaunchRewrite *pass = rewriter->context;
  if (!find_loop(stmt, LOOP_BLOCK) || pass->failed) {
    PUSH(rewriter->arena, out, stmt);
    return true;
  }
  if (!is_launch(stmt))
    return false;
  pass->found = true;
  pass->failed = !pass->replace(rewriter->arena, stmt, out, pass->diagnostic);
  return true;
}

const Function *rewrite_launches(Arena *arena, const Function *function, LaunchPass *replace, Diagnostic *diagnostic) {
  LaunchRewrite pass = {.replace = replace, .diagnostic = diagnostic};
  Block body = rewrite_block(&(Rewriter){.arena = arena, .stmt = rewrite_launch, .context = &pass}, function->body);
  if (pass.failed)
    return NULL;
  return pass.found ? function_with_body(arena, function, body) : function;
}

const Expr *index_op(Arena *arena, Op op, const Expr *left, int64_t right) {
  bool neutral =
      op == OP_ADD ? right == 0 : right == 1 && (op == OP_MULTIPLY || op == OP_DIVIDE || op == OP_FLOOR_DIVIDE);
  return neutral ? left : expr_binary(arena, op, left, expr_index(arena, right));
}

const Expr *index_digit(Arena *arena, const Expr *index, int64_t limit, int64_t weight, int64_t radix) {
  if (radix == 1 || weight >= limit)
    return expr_index(arena, 0);
  const Expr *quotient = index_op(arena, OP_DIVIDE, index, weight);
  return weight * radix >= limit ? quotient : index_op(arena, OP_REMAINDER, quotient, radix);
}

const Expr *index_divide(Arena *arena, Op op, const Expr *sum, int64_t divisor) {
  Linear whole = linear_of(arena, sum), high = {.constant = whole.constant / divisor};
  int64_t factor = divisor & -divisor; /* of the divisor and all the other terms */
  FOR_EACH (term, whole.terms)
    while (term.coefficient % factor != 0)
      factor /= 2;
  Linear low = {.constant = whole.constant % divisor / factor};
  FOR_EACH (term, whole.terms)
    if (term.coefficient % divisor == 0)
      PUSH(arena, &high.terms, (Term){term.coefficient / divisor, term.atom});
    else
      PUSH(arena, &low.terms, (Term){term.coefficient / factor, term.atom});
  if (low.terms.count > 0)
    low = linear_of(arena, index_op(arena, op, linear_expr(arena, low), divisor / factor));
  else if (op == OP_DIVIDE)
    low.constant = 0;
  return linear_expr(arena, op == OP_DIVIDE
                                ? linear_add(arena, high, 1, low)
                                : linear_add(arena, (Linear){.constant = whole.constant % factor}, factor, low));
}

const Expr *margin_of(Arena *arena, const Expr *test) {
  if (test->kind != EXPR_OP || test->op < OP_LESS || test->op > OP_GREATER_EQUAL ||
      !types_equal(LAST(test->operands)->type, TYPE_INDEX))
    return NULL;
  bool less = test->op == OP_LESS || test->op == OP_LESS_EQUAL;
  const Expr *difference = expr_binary(arena, OP_SUBTRACT, test->operands.items[less], test->operands.items[!less]);
  return index_op(arena, OP_ADD, difference, test->op == OP_LESS || test->op == OP_GREATER ? -1 : 0);
}

const Stmt *stmt_barrier(Arena *arena) {
  return stmt_new(arena, STMT_BARRIER, NOWHERE);
}

void append_guarded(Arena *arena, Block *out, const Expr *condition, Block body) {
  block_append(arena, out, guarded(arena, condition, body));
}

bool refuse_launch(Diagnostic *diagnostic, Location location, const char *format, ...) {
  char reason[sizeof diagnostic->message];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  return fail(diagnostic, FAILURE_REFUSED, location, "offload is refused: %s", reason);
}
