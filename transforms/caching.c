#include "transforms/caching.h"

#include "ir/access.h"
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "ir/walk.h"

enum { LINE_BYTES = 64 };

/* Masks stand at edges, which are not worth advice. */
static bool is_plain_access(const Expr *expr, const Step *step) {
  return expr->kind == EXPR_LOAD && expr->operands.count > 0 && !expr->mask &&
         strings_equal(expr->symbol->name, step_text(step, "array", NULL));
}

typedef struct {
  const Step *step;
  SymbolList read;     /* by the whole function */
  const Symbol *array; /* once a store to it is marked */
} Streaming;

static bool is_vector_store(const Stmt *stmt, const Step *step) {
  return stmt->kind == STMT_ASSIGN && stmt->target->type.lanes > 1 && stmt->target->operands.count > 0 &&
         stmt->target->symbol->kind == SYMBOL_REFERENCE &&
         strings_equal(stmt->target->symbol->name, step_text(step, "array", NULL));
}

/* As zeros are by the sums that start from them. The loop must not read the array. */
static bool is_overwritten(Block block, int index) {
  const Expr *target = block.items[index]->target;
  bool fixed = !target->mask || expr_is_pure(target->mask);
  FOR_EACH (subscript, target->operands)
    fixed = fixed && expr_is_pure(subscript);
  for (int later = index + 1; fixed && later < block.count; later++) {
    const Stmt *stmt = block.items[later];
    if (stmt->kind == STMT_ASSIGN && exprs_equal(stmt->target, target))
      return true;
  }
  return false;
}

/* A line that is streamed in part is written slowly, so a block with a masked store keeps the caches. So do zeros that
 * will be read. */
static Block mark_stores(Arena *arena, Streaming *streaming, Block block) {
  bool masked = false;
  FOR_EACH (stmt, block)
    masked |= is_vector_store(stmt, streaming->step) && !streamable_lanes(stmt->target);
  Block out = {0};
  FOR_EACH (stmt, block) {
    Stmt *copy = stmt_with_blocks(arena, stmt, mark_stores(arena, streaming, stmt->body),
                                  mark_stores(arena, streaming, stmt->otherwise));
    if (!masked && !stmt->streamed && is_vector_store(stmt, streaming->step)) {
      bool constant = expr_is_op(stmt->value, OP_SPLAT) && LAST(stmt->value->operands)->kind == EXPR_LITERAL;
      if (constant && is_overwritten(block, stmt_index))
        continue;
      copy->streamed = !constant || !symbols_contain(streaming->read, stmt->target->symbol);
      streaming->array = copy->streamed ? stmt->target->symbol : streaming->array;
    }
    PUSH(arena, &out, copy);
  }
  return out;
}

static bool stores_in_inner_loop(Block block, const Step *step, bool inside) {
  FOR_EACH (stmt, block)
    if ((inside && is_vector_store(stmt, step)) ||
        stores_in_inner_loop(stmt->body, step, inside || stmt->kind == STMT_FOR) ||
        stores_in_inner_loop(stmt->otherwise, step, inside))
      return true;
  return false;
}

static const Expr *is_larger(Arena *arena, const Symbol *array, int64_t bytes) {
  const Expr *elements = NULL;
  FOR_EACH (extent, array->extents)
    elements = expr_join(arena, OP_MULTIPLY, elements, extent);
  return expr_binary(arena, OP_GREATER, elements, expr_index(arena, bytes / scalar_bytes(array->type.scalar)));
}

static bool stream_in_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Streaming streaming = *(const Streaming *)rewriter->context;
  if (stmt->kind != STMT_FOR || stores_in_inner_loop(stmt->body, streaming.step, false))
    return false;
  Arena *arena = rewriter->arena;
  const Stmt *loop = stmt_with_blocks(arena, stmt, mark_stores(arena, &streaming, stmt->body), (Block){0});
  int64_t above = step_number(streaming.step, "above", 0);
  if (!streaming.array || symbols_contain(block_effects(arena, stmt->body).read, streaming.array))
    loop = stmt; /* its lines are in the cache already */
  else if (above > 0)
    loop = stmt_if(arena, is_larger(arena, streaming.array, above), block_of(arena, loop), block_of(arena, stmt));
  PUSH(arena, out, loop);
  return true;
}

typedef struct {
  Arena *arena;
  const Step *step;
  const Stmt *loop; /* the step's, while inside it */
  bool innermost;
  ExprList asked; /* the elements, in this innermost loop */
  Block *out;
} Prefetching;

static bool share_line(Arena *arena, const Expr *a, const Expr *b) {
  int64_t reach = LINE_BYTES / scalar_bytes(a->type.scalar), apart;
  FOR_EACH (subscript, a->operands) {
    int64_t limit = subscript_index == a->operands.count - 1 ? reach : 1;
    if (!linear_difference(arena, subscript, b->operands.items[subscript_index], &apart) || apart <= -limit ||
        apart >= limit)
      return false;
  }
  return true;
}

/* The first element that the load will read so many iterations later. NULL if that is the same one, or is not known. */
static const Expr *element_ahead(const Prefetching *prefetching, const Expr *load) {
  Arena *arena = prefetching->arena;
  const Symbol *counter = prefetching->loop->symbol;
  const Expr *distance = expr_binary(arena, OP_MULTIPLY, prefetching->loop->value->operands.items[RANGE_STEP],
                                     expr_index(arena, step_number(prefetching->step, "distance", 1)));
  const Expr *later = expr_binary(arena, OP_ADD, expr_read(arena, counter), distance);
  ExprList subscripts = {0};
  FOR_EACH (subscript, load->operands) {
    const Expr *first = expr_ramp_start(subscript);
    if (first->type.lanes > 1 || !expr_is_total(first))
      return NULL;
    PUSH(arena, &subscripts, simplify_expr(arena, expr_substitute(arena, first, counter, later)));
  }
  return expr_uses(load, counter) ? expr_load(arena, load->symbol, subscripts) : NULL;
}

static bool ask_ahead(void *context, const Expr *expr) {
  Prefetching *prefetching = context;
  const Expr *element = is_plain_access(expr, prefetching->step) ? element_ahead(prefetching, expr) : NULL;
  if (!element)
    return true;
  FOR_EACH (asked, prefetching->asked)
    if (asked->symbol == element->symbol && share_line(prefetching->arena, asked, element))
      return true;
  Stmt *prefetch = stmt_new(prefetching->arena, STMT_PREFETCH, expr->location);
  prefetch->value = element;
  PUSH(prefetching->arena, prefetching->out, prefetch);
  PUSH(prefetching->arena, &prefetching->asked, element);
  return true;
}

static bool prefetch_before(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Prefetching *prefetching = rewriter->context;
  if (stmt->kind == STMT_FOR) {
    Prefetching inside = {rewriter->arena, prefetching->step, prefetching->loop, .innermost = is_innermost_loop(stmt)};
    if (strings_equal(stmt->loop.handle, step_text(inside.step, "loop", NULL)))
      inside.loop = stmt;
    PUSH(inside.arena, out,
         rewrite_children(&(Rewriter){.arena = inside.arena, .stmt = prefetch_before, .context = &inside}, stmt));
    return true;
  }
  prefetching->out = out;
  if (prefetching->loop && prefetching->innermost && stmt->kind != STMT_PREFETCH)
    visit_expr(&(Visitor){.expr = ask_ahead, .context = prefetching}, stmt->value);
  return false;
}

const Function *advise_caches(Arena *arena, const Function *function, const Nest *nest) {
  Block body = function->body;
  if (nest->prefetches.count + nest->streams.count == 0 || block_has(body, is_launch))
    return function;
  FOR_EACH (step, nest->prefetches) {
    Prefetching prefetching = {.arena = arena, .step = step};
    body = rewrite_block(&(Rewriter){.arena = arena, .stmt = prefetch_before, .context = &prefetching}, body);
  }
  FOR_EACH (step, nest->streams) {
    Streaming streaming = {step, .read = block_effects(arena, body).read};
    body = rewrite_block(&(Rewriter){.arena = arena, .stmt = stream_in_loop, .context = &streaming}, body);
  }
  return function_with_body(arena, function, body);
}
