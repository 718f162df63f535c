#include "transforms/describe.h"

#include "ir/build.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/polyhedral/bounds.h"
#include "transforms/polyhedral/dependence.h"
#include "transforms/polyhedral/expression.h"
#include "transforms/polyhedral/sizes.h"

enum { GUESSED_TRIPS = 16, LARGEST_SKEW = 8 };

static Arena *begin(const Nest *nest) {
  model_begin(nest->model);
  return arena_create();
}

Carries loop_carries_at(const Nest *nest, const Node *loop, int depth) {
  if (loop->pinned && loop->pinned->condition)
    return CARRIES_DEPENDENCE;
  Arena *arena = begin(nest);
  Carries carries = CARRIES_NOTHING;
  DistanceList distances = distances_under(arena, nest, loop);
  FOR_EACH (distance, distances)
    if (carries != CARRIES_DEPENDENCE && distance_is_carried(&distance, loop, depth))
      carries = distance.dependence->freed ? CARRIES_REDUCTION : CARRIES_DEPENDENCE;
  arena_destroy(arena);
  return carries;
}

Carries loop_carries(const Nest *nest, const Node *loop) {
  return loop_carries_at(nest, loop, node_depth(loop));
}

/* Raises `most` to how far the vectors within one iteration of `depth` loops go backwards along the function, which it
 * takes. False if there is no end to that. */
static bool find_backwards(Arena *arena, const Distance *distance, int depth, isl_pw_aff *along, int64_t *most) {
  isl_set *vectors = KEEP(arena, vectors_within(COPY(distance->vectors), depth));
  along = KEEP(arena, isl_pw_aff_neg(along));
  int64_t backwards = 0;
  if (!distance->dependence->freed && set_has_points(COPY(vectors)) && !function_maximum(along, vectors, &backwards))
    return false;
  *most = backwards > *most ? backwards : *most;
  return true;
}

bool loop_skew_factor(const Nest *nest, const Node *loop, const Node *by, int64_t *factor) {
  Arena *arena = begin(nest);
  DistanceList distances = distances_under(arena, nest, loop);
  bool found = false;
  for (int64_t tried = 0; tried <= LARGEST_SKEW && !found; tried++) {
    int64_t backwards = 0;
    found = true;
    FOR_EACH (distance, distances) {
      isl_pw_aff *own = function_scale(function_dimension(distance.vectors, node_depth(loop)), loop->stride);
      isl_pw_aff *added = function_scale(function_dimension(distance.vectors, node_depth(by)), tried * by->stride);
      found = find_backwards(arena, &distance, node_depth(by), isl_pw_aff_add(own, added), &backwards) && !backwards;
      if (!found)
        break;
    }
    *factor = tried;
  }
  arena_destroy(arena);
  return found;
}

bool loops_fusion_shifts(const Nest *nest, NodeList loops, int64_t *shifts) {
  Arena *arena = begin(nest);
  int depth = node_depth(loops.items[0]);
  bool found = true;
  for (int later = 0; later < loops.count; later++) {
    NodeList targets = node_collect(arena, loops.items[later], NODE_STATEMENT);
    shifts[later] = 0;
    for (int earlier = 0; earlier < later; earlier++) {
      NodeList sources = node_collect(arena, loops.items[earlier], NODE_STATEMENT);
      DistanceList distances = {0};
      FOR_EACH (source, sources)
        FOR_EACH (target, targets)
          distances_between(arena, nest, source, target, depth + 1, &distances);
      FOR_EACH (distance, distances)
        found = found && find_backwards(arena, &distance, depth,
                                        function_offset(function_dimension(distance.vectors, depth), -shifts[earlier]),
                                        &shifts[later]);
    }
  }
  arena_destroy(arena);
  return found;
}

/* Takes the points. */
static isl_set *at_sizes(Arena *arena, const Nest *nest, const Argument *arguments, isl_set *points) {
  points = isl_set_intersect_params(points, COPY(sizes_of(arena, nest, arguments).guessed));
  return KEEP(arena, isl_set_project_out_all_params(points));
}

int64_t loop_extent(const Nest *nest, const Node *loop, const Argument *arguments) {
  Arena *arena = begin(nest);
  int64_t extent = 1;
  NodeList members = loop_members(arena, loop);
  FOR_EACH (member, members) {
    isl_set *points =
        KEEP(arena, isl_set_remove_divs(COPY(at_sizes(arena, nest, arguments, loop_points(arena, member)))));
    Window window;
    int64_t size = window_find(arena, points, &window) ? window.size : set_has_points(COPY(points)) * GUESSED_TRIPS;
    if (__builtin_mul_overflow(extent, size, &extent))
      extent = INT64_MAX;
  }
  arena_destroy(arena);
  return extent;
}

/* Follows the middle iteration of each loop inward, which is exact for boxes and triangles. */
double statement_instances(const Nest *nest, const Node *statement, const Argument *arguments) {
  Arena *arena = begin(nest);
  isl_set *points = at_sizes(arena, nest, arguments, COPY(statement->placement->domain));
  points = KEEP(arena, isl_set_remove_divs(COPY(points)));
  NodeList loops = node_loops(arena, statement->statement->node);
  double instances = set_has_points(COPY(points));
  for (int i = 0; i < loops.count && instances > 0; i++) {
    isl_pw_aff *counter = KEEP(arena, function_dimension(points, i));
    int64_t greatest, negated_least;
    if (!function_maximum(counter, points, &greatest) ||
        !function_maximum(KEEP(arena, isl_pw_aff_neg(COPY(counter))), points, &negated_least)) {
      instances *= GUESSED_TRIPS;
      continue;
    }
    int64_t trips = (greatest + negated_least) / loops.items[i]->stride + 1;
    instances *= (double)trips;
    isl_val *middle = isl_val_int_from_si(nest->model->context, (greatest - negated_least) / 2);
    points = KEEP(arena, isl_set_fix_val(COPY(points), isl_dim_set, i, middle));
  }
  arena_destroy(arena);
  return instances;
}

const Stmt *statement_code(const Node *statement) {
  return statement->statement->code;
}

bool statement_reads(const Node *statement, const char *array) {
  FOR_EACH (access, statement->statement->accesses)
    if (!access->write && strings_equal(access->load->symbol->name, array))
      return true;
  return false;
}

static int64_t stride_of(Arena *arena, const Expr *subscript, const Symbol *position) {
  int64_t stride;
  return linear_split(arena, subscript, position, &stride, NULL) ? stride : STRIDE_IRREGULAR;
}

static bool note_variable(void *found, const Expr *expr) {
  *(bool *)found |= expr->kind == EXPR_LOAD && expr->symbol->kind == SYMBOL_VARIABLE;
  return true;
}

AccessPatternList statement_accesses(Arena *arena, const Node *statement) {
  Arena *scratch = arena_create();
  const Statement *source = statement->statement;
  int depth = node_depth(statement);
  bool overflowed = false;
  Translator translator = {.arena = scratch, .overflowed = &overflowed};
  for (int i = 0; i < depth; i++)
    PUSH(scratch, &translator.dimensions,
         expr_read(scratch, symbol_new(scratch, SYMBOL_VALUE, "position", TYPE_INDEX)));
  ExprList counters = translate_counters(&translator, KEEP(scratch, node_schedule(scratch, statement, depth)));
  Rewriter positions = {.arena = scratch};
  for (int i = 0; i < counters.count; i++)
    rewriter_bind(&positions, source->counters.items[i], counters.items[i]);

  AccessPatternList patterns = {0};
  FOR_EACH (access, source->accesses) {
    int copy_rank = access->local ? access->local->depth : 0, rank = copy_rank + access->load->operands.count;
    int64_t *strides = NEW_ARRAY(arena, int64_t, depth *rank);
    for (int s = 0; s < rank; s++) {
      const Expr *subscript =
          s < copy_rank ? expr_read(scratch, source->counters.items[s]) : access->load->operands.items[s - copy_rank];
      bool from_variable = false;
      visit_expr(&(Visitor){.expr = note_variable, .context = &from_variable}, subscript);
      subscript = rewrite_expr(&positions, subscript);
      for (int loop = 0; loop < depth; loop++)
        strides[loop * rank + s] =
            from_variable ? STRIDE_IRREGULAR : stride_of(scratch, subscript, translator.dimensions.items[loop]->symbol);
    }
    PUSH(arena, &patterns, (AccessPattern){access->load->symbol, access->load, access->write, rank, strides});
  }
  arena_destroy(scratch);
  return patterns;
}
