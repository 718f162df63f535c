#include "transforms/gpu/layout.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"

enum { BANKS = 32, BANK_BYTES = 4, MAX_DIMENSIONS = MAX_RANK + 1 };

/* An access, and the subscripts of its first lane in each thread of a warp. */
typedef struct {
  const Expr *load;
  bool write;
  int64_t subscripts[GPU_WARP][MAX_DIMENSIONS];
} Access;

typedef struct {
  Arena *arena;
  const Launch *launch;
  const Symbol *symbol, *flat;
  Block lets;
  const Expr *target; /* of the statement being visited */
  LIST(Access *) accesses;
  int rank, width;                 /* `width` elements are always adjacent */
  int grouped;                     /* the dimension that gave its lowest digit to a new last one, or -1 */
  int64_t extents[MAX_DIMENSIONS]; /* after that */
  int64_t strides[MAX_DIMENSIONS];
} Layout;

/* What an index is in one thread, with 0 for all that is not known before the launch. */
static int64_t evaluate(const Layout *layout, const Expr *expr, int thread) {
  if (expr->kind == EXPR_NAME) {
    FOR_EACH (let, layout->lets)
      if (let->symbol == expr->symbol)
        return evaluate(layout, let->value, thread);
    return expr->symbol == layout->launch->thread ? thread : 0;
  }
  if (expr_is_op(expr, OP_RAMP) || expr_is_op(expr, OP_SPLAT))
    return evaluate(layout, expr->operands.items[0], thread);
  if (!scalar_is_integer(expr->type.scalar) || expr->kind != EXPR_OP || expr->op >= OP_RANDOM)
    return expr->kind == EXPR_LITERAL ? expr->value.integer : 0;
  Value operands[3] = {{0}}, value = {0};
  FOR_EACH (operand, expr->operands)
    operands[operand_index].integer = evaluate(layout, operand, thread);
  return op_evaluate(expr->op, expr->type.scalar, LAST(expr->operands)->type.scalar, operands, &value) ? value.integer
                                                                                                       : 0;
}

static bool note_statement(void *context, const Stmt *stmt) {
  Layout *layout = context;
  layout->target = stmt->target;
  if (stmt->kind == STMT_LET && types_equal(stmt->symbol->type, TYPE_INDEX))
    PUSH(layout->arena, &layout->lets, stmt);
  return true;
}

static bool note_access(void *context, const Expr *expr) {
  Layout *layout = context;
  if (expr->kind != EXPR_LOAD || expr->symbol != layout->symbol)
    return true;
  FOR_EACH (known, layout->accesses)
    if (known->write == (expr == layout->target) && exprs_equal(known->load, expr))
      return true;
  Access *access = NEW(layout->arena, Access);
  access->load = expr;
  access->write = expr == layout->target;
  for (int thread = 0; thread < GPU_WARP; thread++)
    FOR_EACH (subscript, expr->operands)
      access->subscripts[thread][subscript_index] =
          evaluate(layout, subscript, thread % layout->launch->threads) % INT16_MAX;
  PUSH(layout->arena, &layout->accesses, access);
  return true;
}

/* Whether every read has a literal there: the dimension counts a thread's own lanes, or an unrolled loop. */
static bool read_by_literals(const Layout *layout, int dimension) {
  FOR_EACH (access, layout->accesses)
    if (!access->write && !expr_is_integer(access->load->operands.items[dimension], NULL))
      return false;
  return true;
}

static void group_lanes(Layout *layout) {
  int widest = WIDEST_ACCESS_BYTES / scalar_bytes(layout->symbol->type.scalar);
  FOR_EACH (access, layout->accesses)
    if (access->load->type.lanes > 1) {
      layout->width = widest;
      return;
    }
  for (int dimension = layout->rank - 1; dimension >= 0; dimension--) {
    int width = widest;
    while (width > 1 && layout->extents[dimension] % width != 0)
      width /= 2;
    if (width <= 1 || !read_by_literals(layout, dimension))
      continue;
    layout->grouped = dimension;
    layout->width = width;
    layout->extents[dimension] /= width;
    layout->extents[layout->rank] = width;
    FOR_EACH (access, layout->accesses)
      for (int thread = 0; thread < GPU_WARP; thread++) {
        access->subscripts[thread][layout->rank] = access->subscripts[thread][dimension] % width;
        access->subscripts[thread][dimension] /= width;
      }
    layout->rank++;
    return;
  }
}

/* The longest queue at one bank. Threads that want the same word are served together. */
static int longest_queue(const uint64_t *offsets, int threads, int bytes) {
  int queued[BANKS] = {0}, longest = 0;
  for (int thread = 0; thread < threads; thread++) {
    uint64_t word = offsets[thread] * (uint64_t)bytes / BANK_BYTES;
    int earlier = 0;
    while (offsets[earlier] * (uint64_t)bytes / BANK_BYTES != word)
      earlier++;
    if (earlier == thread && ++queued[word % BANKS] > longest)
      longest++;
  }
  return longest;
}

/* How many turns the banks need for all the accesses of one warp. A wide access is served for a few threads at a time.
 */
static int bank_turns(const Layout *layout) {
  int turns = 0, bytes = scalar_bytes(layout->symbol->type.scalar);
  FOR_EACH (access, layout->accesses) {
    uint64_t offsets[GPU_WARP] = {0};
    bool wide = true;
    for (int thread = 0; thread < GPU_WARP; thread++) {
      for (int dimension = 0; dimension < layout->rank; dimension++)
        offsets[thread] += (uint64_t)(access->subscripts[thread][dimension] * layout->strides[dimension]);
      wide &= (offsets[thread] - offsets[0]) % (uint64_t)layout->width == 0;
    }
    int width = (wide ? layout->width : 1) * bytes,
        together = width > BANK_BYTES ? BANKS * BANK_BYTES / width : GPU_WARP;
    for (int first = 0; first < GPU_WARP; first += together)
      turns += longest_queue(offsets + first, together, bytes);
  }
  return turns;
}

/* Sets the strides from the padding after each dimension's items, and returns the size in elements. */
static int64_t set_strides(Layout *layout, const int *padding) {
  int64_t size = 1;
  for (int dimension = layout->rank - 1; dimension >= 0; dimension--) {
    layout->strides[dimension] = size + padding[dimension];
    size = layout->strides[dimension] * layout->extents[dimension];
  }
  return size;
}

static int64_t choose_strides(Layout *layout, int64_t spare_bytes) {
  int padding[MAX_DIMENSIONS] = {0};
  int64_t dense = set_strides(layout, padding), spare = spare_bytes / scalar_bytes(layout->symbol->type.scalar);
  int64_t most = dense + (spare < dense / 4 ? spare : dense / 4); /* the dense layout always stands */
  int fewest = bank_turns(layout);
  for (int dimension = layout->rank - 2; dimension >= 0; dimension--) {
    int best = 0;
    for (int pad = layout->width; pad < BANKS; pad *= 2) {
      padding[dimension] = pad;
      if (set_strides(layout, padding) <= most && bank_turns(layout) < fewest) {
        fewest = bank_turns(layout);
        best = pad;
      }
    }
    padding[dimension] = best;
  }
  return set_strides(layout, padding);
}

/* stride * (subscript / width) + subscript % width */
static Linear grouped_offset(Arena *arena, const Expr *subscript, int width, int64_t stride) {
  Linear linear = linear_of(arena, subscript);
  bool digits = linear.constant >= 0;
  FOR_EACH (term, linear.terms)
    digits &= term.coefficient > 0 && (expr_is_op(term.atom, OP_DIVIDE) || expr_is_op(term.atom, OP_REMAINDER));
  const Expr *low =
      digits ? index_divide(arena, OP_REMAINDER, subscript, width) : index_op(arena, OP_REMAINDER, subscript, width);
  const Expr *high =
      digits ? index_divide(arena, OP_DIVIDE, subscript, width) : index_op(arena, OP_DIVIDE, subscript, width);
  return linear_add(arena, linear_of(arena, low), stride, linear_of(arena, high));
}

static const Expr *flatten_access(Rewriter *rewriter, const Expr *expr) {
  const Layout *layout = rewriter->context;
  Arena *arena = rewriter->arena;
  if (expr->kind != EXPR_LOAD || expr->symbol != layout->symbol)
    return NULL;
  Expr *flat = CLONE(arena, Expr, rewrite_operands(rewriter, expr));
  Linear base = {0}, step = {0};
  const Expr *scattered = NULL;
  int lanes = expr->type.lanes;
  FOR_EACH (subscript, flat->operands) {
    int64_t stride = layout->strides[subscript_index];
    if (subscript_index == layout->grouped) {
      base = linear_add(arena, base, 1, grouped_offset(arena, subscript, layout->width, stride));
    } else if (subscript->type.lanes == 1) {
      base = linear_add(arena, base, stride, linear_of(arena, subscript));
    } else if (expr_is_op(subscript, OP_RAMP)) {
      base = linear_add(arena, base, stride, linear_of(arena, subscript->operands.items[0]));
      step = linear_add(arena, step, stride, linear_of(arena, subscript->operands.items[1]));
    } else {
      const Expr *scaled = expr_binary(arena, OP_MULTIPLY, subscript, expr_number(arena, subscript->type, stride));
      scattered = expr_join(arena, OP_ADD, scattered, scaled);
    }
  }
  const Expr *offset = linear_expr(arena, base);
  if (lanes > 1)
    offset = expr_join(arena, OP_ADD, expr_ramp(arena, offset, linear_expr(arena, step), lanes), scattered);
  flat->symbol = layout->flat;
  flat->operands = (ExprList){0};
  PUSH(arena, &flat->operands, offset);
  return flat;
}

int64_t shared_bytes(SymbolList shared) {
  int64_t bytes = 0;
  FOR_EACH (symbol, shared)
    bytes += (literal_bytes(symbol) + WIDEST_ACCESS_BYTES - 1) / WIDEST_ACCESS_BYTES * WIDEST_ACCESS_BYTES;
  return bytes;
}

void lay_out_shared(Arena *arena, Launch *launch) {
  FOR_EACH (symbol, launch->shared) {
    if (symbol->extents.count < 2 || literal_bytes(symbol) == 0)
      continue;
    Layout layout = {
        .arena = arena, .launch = launch, .symbol = symbol, .rank = symbol->extents.count, .width = 1, .grouped = -1};
    FOR_EACH (extent, symbol->extents)
      layout.extents[extent_index] = extent->value.integer;
    visit_block(&(Visitor){.expr = note_access, .stmt = note_statement, .context = &layout}, launch->body);
    group_lanes(&layout);
    int64_t size = choose_strides(&layout, GPU_MAX_SHARED_BYTES - WIDEST_ACCESS_BYTES - shared_bytes(launch->shared));
    Symbol *flat = CLONE(arena, Symbol, symbol);
    flat->extents = (ExprList){0};
    PUSH(arena, &flat->extents, expr_index(arena, size));
    launch->shared.items[symbol_index] = layout.flat = flat;
    launch->body = rewrite_block(&(Rewriter){.arena = arena, .expr = flatten_access, .context = &layout}, launch->body);
  }
}
