/* The guard reads ahead of the source, which may never get that far: its tables may be shorter than its sizes say, and
 * its pointers may dangle. Unless the source is certain to read the same memory, the guard first asks the system. */
#include "ir/c/kernel.h"

enum { PAGE_BYTES = 4096 }; /* the least of any system */
enum { LINUX_EINVAL = 22, MAX_TEST_SIZE = 1000 };

static bool is_control(const Stmt *stmt) {
  return stmt->condition || (stmt->kind == STMT_FOR && !expr_is_pure(stmt->value));
}

bool may_skip_reads(const Import *import) {
  return import->raiser.function->calls.count > 0 || block_has(import->body, is_control) ||
         block_has_part(import->body, expr_is_conditional);
}

typedef struct {
  Arena *arena;
  const Symbol *array;
  SymbolList sizes;     /* the kernel's values that the guard has before it reads a table */
  Block loops;          /* so far */
  const Expr *possible; /* that an access is skipped; NULL if none can be */
} Skips;

static bool follows_from(Arena *arena, const Expr *expr, SymbolList symbols) {
  Effects effects = block_effects(arena, block_of(arena, stmt_if(arena, expr, (Block){0}, (Block){0})));
  FOR_EACH (symbol, effects.read)
    if (!symbols_contain(symbols, symbol))
      return false;
  return expr_is_pure(expr);
}

static void skipped_if(Skips *skips, const Expr *condition) {
  Arena *arena = skips->arena;
  bool known = condition && follows_from(arena, condition, skips->sizes);
  skips->possible =
      expr_join(arena, OP_OR, skips->possible, known ? expr_guard_divisors(arena, condition) : expr_bool(arena, true));
}

static void note_choice(Skips *skips, const Expr *condition, bool used_if_true, bool used_if_false) {
  if (used_if_true)
    skipped_if(skips, expr_unary(skips->arena, OP_NOT, condition));
  if (used_if_false)
    skipped_if(skips, condition);
}

static bool note_skipping_expr(void *context, const Expr *expr) {
  Skips *skips = context;
  if (!expr_is_conditional(expr))
    return true;
  const Expr *const *operands = expr->operands.items;
  note_choice(skips, operands[0], expr->op != OP_OR && expr_uses(operands[1], skips->array),
              expr->op != OP_AND && expr_uses(LAST(expr->operands), skips->array));
  return true;
}

/* A triangular range is shortest at an end of the loops around it. NULL if that test grows too large. */
static const Expr *is_ever_empty(const Skips *skips, const Expr *range) {
  Arena *arena = skips->arena;
  const Expr *empty = expr_binary(arena, OP_LESS_EQUAL, expr_trip_count(arena, range), expr_index(arena, 0));
  for (int i = skips->loops.count - 1; i >= 0; i--) {
    const Stmt *loop = skips->loops.items[i];
    if (!expr_uses(empty, loop->symbol))
      continue;
    if (expr_size(empty) > MAX_TEST_SIZE)
      return NULL;
    const Expr *const *ends = loop->value->operands.items;
    const Expr *last = index_sum(arena, ends[1], 0, NULL, loop->value->inclusive ? 0 : -1);
    empty = expr_binary(arena, OP_OR, expr_substitute(arena, empty, loop->symbol, ends[0]),
                        expr_substitute(arena, empty, loop->symbol, last));
  }
  return empty;
}

static bool note_skipping_stmt(void *context, const Stmt *stmt) {
  Skips *skips = context;
  if (stmt->kind == STMT_IF)
    note_choice(skips, stmt->condition, block_uses(stmt->body, skips->array),
                block_uses(stmt->otherwise, skips->array));
  if (stmt->kind != STMT_FOR || !stmt_uses(stmt, skips->array))
    return true;
  skipped_if(skips, stmt->condition ? NULL : is_ever_empty(skips, stmt->value));
  PUSH(skips->arena, &skips->loops, stmt);
  return true;
}

const Expr *may_skip_rows(const Import *import, const Function *kernel, const Symbol *array) {
  Skips skips = {.arena = import->arena, .array = array};
  if (import->raiser.function->calls.count > 0)
    return expr_bool(import->arena, true);
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE && !parameter->inferred)
      PUSH(import->arena, &skips.sizes, parameter);
  visit_block(&(Visitor){note_skipping_expr, note_skipping_stmt, &skips}, kernel->body);
  return skips.possible;
}

const Expr *page_of(Arena *arena, const Expr *address) {
  return expr_binary(arena, OP_BIT_AND, address, expr_index(arena, -PAGE_BYTES));
}

static Block probe_page(Arena *arena, const Prober *prober, const Expr *page) {
  Block out = {0};
  const Expr *error =
      raw_load(arena, ctype_number(SCALAR_I32), block_bind(arena, &out, "error", raw_errno_address(arena)), NOWHERE);
  const Expr *saved = block_bind(arena, &out, "saved", error);
  const Expr *failed =
      expr_binary(arena, OP_LESS, block_bind(arena, &out, "probed", raw_probe(arena, page)), expr_index(arena, 0));
  const Expr *invalid = expr_binary(arena, OP_EQUAL, error, expr_number(arena, error->type, LINUX_EINVAL));
  PUSH(arena, &out, stmt_assign(arena, prober->readable, expr_binary(arena, OP_AND, failed, invalid)));
  PUSH(arena, &out, stmt_assign(arena, error, saved));
  PUSH(arena, &out, stmt_assign(arena, prober->page, page));
  return out;
}

const Stmt *probe_bytes(Arena *arena, const Prober *prober, const Expr *start, const Expr *bytes) {
  const Symbol *counter = symbol_new(arena, SYMBOL_VALUE, "part", TYPE_INDEX);
  const Expr *offset = expr_binary(arena, OP_MIN, expr_read(arena, counter), index_sum(arena, bytes, 0, NULL, -1));
  Block body = {0};
  const Expr *page = block_bind(arena, &body, "next", page_of(arena, expr_binary(arena, OP_ADD, start, offset)));
  PUSH(arena, &body,
       stmt_if(arena, expr_binary(arena, OP_NOT_EQUAL, page, prober->page), probe_page(arena, prober, page),
               (Block){0}));
  const Expr *zero = expr_index(arena, 0);
  Stmt *loop = stmt_for(arena, counter, zero, zero, body);
  loop->value = expr_range_by(arena, zero, index_sum(arena, bytes, 0, NULL, PAGE_BYTES - 1),
                              expr_index(arena, PAGE_BYTES), false);
  loop->condition = prober->readable;
  return loop;
}
