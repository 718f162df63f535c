#include "transforms/realise/realise.h"

#include "transforms/realise/passes.h"

/* In nodes. LLVM takes seconds over more. */
static const double MAX_COPIED_SIZE = 200000;

typedef struct {
  double size, most_copies;
  const Stmt *largest; /* the loop that completes the most copies */
} Growth;

static int optional_size(const Expr *expr) {
  return expr ? expr_size(expr) : 0;
}

static void measure_growth(Growth *growth, Block block, double copies) {
  FOR_EACH (stmt, block) {
    double inside = is_loop(stmt, LOOP_UNROLL) || is_loop(stmt, LOOP_JAM) ? copies * lane_count(stmt) : copies;
    if (inside > growth->most_copies) {
      growth->most_copies = inside;
      growth->largest = stmt;
    }
    growth->size +=
        (copies - 1) * (1 + optional_size(stmt->target) + optional_size(stmt->value) + optional_size(stmt->condition));
    measure_growth(growth, stmt->body, inside);
    measure_growth(growth, stmt->otherwise, inside);
  }
}

static bool check_growth(Block block, Diagnostic *diagnostic) {
  Growth growth = {.most_copies = 1};
  measure_growth(&growth, block, 1);
  if (!growth.largest || growth.size <= MAX_COPIED_SIZE)
    return true;
  return fail(diagnostic, FAILURE_REFUSED, growth.largest->location,
              "unrolling would make %.0f copies of this loop's body, and %.0f operations in all where the limit is "
              "%.0f; use smaller unroll factors",
              growth.most_copies, growth.size, MAX_COPIED_SIZE);
}

const Function *realise_function(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  Block body = simplify_block(arena, name_origins(arena, realise_reductions(arena, function->body, function->fp)));
  body = speculate_diagonals(arena, sink_lanes(arena, guard_wraps(arena, body)));
  body = simplify_block(arena, partition_loops(arena, body));
  if (!block_has(body, is_lane_loop))
    return function_with_body(arena, function, body);
  if (!check_growth(body, diagnostic) || !vectorize_lanes(arena, &body, diagnostic))
    return NULL;
  body = simplify_block(arena, unroll_lanes(arena, jam_lanes(arena, body)));
  body = unmask_loads(arena, forward_constants(arena, promote_small_arrays(arena, body)));
  body = transpose_stores(arena, transpose_loads(arena, slide_neighbours(arena, body)));
  return function_with_body(arena, function, gather_readers(arena, body));
}
