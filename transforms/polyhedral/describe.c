#include "transforms/describe.h"

#include "ir/build.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/polyhedral/bounds.h"
#include "transforms/polyhedral/dependence.h"
#include "transforms/polyhedral/expression.h"
#include "transforms/polyhedral/sizes.h"

enum { GUESSED_TRIPS = 16, LARGEST_SKEW = 8, LARGEST_SHIFT = 16 };

static Arena *begin(const Nest *nest) {
  model_begin(nest->model);
  return arena_create();
}

/* What is asked of the distances under a loop, within one iteration of the `depth` outermost loops. */
typedef struct {
  Arena *arena;
  const Node *loop;
  int depth;
  const Node *by;
  int64_t amount; /* a factor or a shift on trial */
} Question;

static bool is_carried(const Distance *distance, void *context) {
  const Question *question = context;
  return distance_is_carried(distance, question->loop, question->depth);
}

static bool is_carried_in_order(const Distance *distance, void *question) {
  return !distance->dependence->divisible && is_carried(distance, question);
}

Carries loop_carries_at(const Nest *nest, const Node *loop, int depth) {
  if (loop->pinned && loop->pinned->condition)
    return CARRIES_DEPENDENCE;
  Question question = {.arena = begin(nest), .loop = loop, .depth = depth};
  NodeList statements = node_collect(question.arena, loop, NODE_STATEMENT);
  Carries carries = CARRIES_NOTHING;
  if (distance_exists_among(nest, statements, is_carried, &question))
    carries = distance_exists_among(nest, statements, is_carried_in_order, &question) ? CARRIES_DEPENDENCE
                                                                                      : CARRIES_REDUCTION;
  arena_destroy(question.arena);
  return carries;
}

Carries loop_carries(const Nest *nest, const Node *loop) {
  return loop_carries_at(nest, loop, node_depth(loop));
}

static bool stays_within(const Distance *distance, void *depth) {
  return !distance->dependence->freed && set_has_points(vectors_within(COPY(distance->vectors), *(int *)depth));
}

bool node_awaits(const Nest *nest, const Node *later, const Node *earlier, int depth) {
  Arena *arena = begin(nest);
  NodeList sources = node_collect(arena, earlier, NODE_STATEMENT), targets = node_collect(arena, later, NODE_STATEMENT);
  bool awaits = false;
  FOR_EACH (source, sources)
    FOR_EACH (target, targets)
      awaits = awaits || distance_exists(nest, source, target, node_inner_depth(node_common_ancestor(source, target)),
                                         stays_within, &depth);
  arena_destroy(arena);
  return awaits;
}

/* How hard a dependence is to remove: a sum may be reordered and a value copied, but a result must be waited for. */
typedef enum { HARD_NONE, HARD_ROUNDING, HARD_REUSE, HARD_FLOW } Hardness;

typedef struct {
  Arena *arena;
  const Node *loop;
  const Symbol *symbol;
  Hardness found, possible;
  Obstacle obstacle;
} ObstacleFinder;

/* Ends the inquiry once nothing harder can turn up. */
static bool note_obstacle(const Distance *distance, void *context) {
  ObstacleFinder *finder = context;
  const Dependence *dependence = distance->dependence;
  const Access *source = dependence->source, *target = dependence->target;
  Hardness hardness = dependence->accumulates ? HARD_ROUNDING : target->write ? HARD_REUSE : HARD_FLOW;
  bool is_news = distance->rough || (source->load->symbol == finder->symbol && hardness > finder->found);
  if (!is_news || dependence->divisible || !distance_is_carried(distance, finder->loop, node_depth(finder->loop)))
    return false;
  if (distance->rough)
    return true;
  finder->found = hardness;
  finder->obstacle = (Obstacle){finder->symbol->name, access_text(finder->arena, source),
                                access_text(finder->arena, target), .is_float_reduction = dependence->accumulates,
                                .in_source = source->load->location.line && target->load->location.line};
  return hardness >= finder->possible;
}

static void find_obstacle(const Nest *nest, NodeList statements, ObstacleFinder *finder) {
  NodeList users = {0};
  bool is_read = false, only_combined = true;
  FOR_EACH (node, statements)
    FOR_EACH (access, node->statement->accesses) {
      if (access->load->symbol != finder->symbol)
        continue;
      if (users.count == 0 || LAST(users) != node)
        PUSH(finder->arena, &users, node);
      Op op = statement_combining_op(node->statement, finder->symbol);
      only_combined &= op != OP_COUNT && op == statement_combining_op(users.items[0]->statement, finder->symbol);
      is_read |= !access->write;
    }
  finder->possible = only_combined ? HARD_ROUNDING : is_read ? HARD_FLOW : HARD_REUSE;
  distance_exists_among(nest, users, note_obstacle, finder);
}

ObstacleList loop_obstacles(Arena *arena, const Nest *nest, const Node *loop) {
  model_begin(nest->model);
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  SymbolList written = {0};
  FOR_EACH (node, statements)
    FOR_EACH (access, node->statement->accesses)
      if (access->write && !symbols_contain(written, access->load->symbol))
        PUSH(arena, &written, access->load->symbol);
  ObstacleList obstacles = {0};
  FOR_EACH (symbol, written) {
    ObstacleFinder finder = {arena, loop, .symbol = symbol};
    find_obstacle(nest, statements, &finder);
    if (finder.found != HARD_NONE)
      PUSH(arena, &obstacles, finder.obstacle);
  }
  return obstacles;
}

/* Takes the function. */
static bool runs_backwards(const Distance *distance, int depth, isl_pw_aff *along) {
  isl_set *backwards = isl_pw_aff_pos_set(isl_pw_aff_neg(along));
  return set_has_points(isl_set_intersect(vectors_within(COPY(distance->vectors), depth), backwards)) &&
         !distance->dependence->freed;
}

static bool defies_skew(const Distance *distance, void *context) {
  const Question *question = context;
  isl_pw_aff *own =
      function_scale(function_dimension(distance->vectors, node_depth(question->loop)), question->loop->stride);
  isl_pw_aff *added =
      function_scale(function_dimension(distance->vectors, question->depth), question->amount * question->by->stride);
  return runs_backwards(distance, question->depth, isl_pw_aff_add(own, added));
}

bool loop_skew_factor(const Nest *nest, const Node *loop, const Node *by, int64_t *factor) {
  Question question = {.arena = begin(nest), .loop = loop, .depth = node_depth(by), .by = by};
  NodeList statements = node_collect(question.arena, loop, NODE_STATEMENT);
  while (question.amount <= LARGEST_SKEW && distance_exists_among(nest, statements, defies_skew, &question))
    question.amount++;
  arena_destroy(question.arena);
  *factor = question.amount;
  return question.amount <= LARGEST_SKEW;
}

static bool defies_shift(const Distance *distance, void *context) {
  const Question *question = context;
  return runs_backwards(distance, question->depth,
                        function_offset(function_dimension(distance->vectors, question->depth), question->amount));
}

/* Raises the later loop's shift until nothing from the earlier loop runs backwards. */
static bool delay_behind(const Nest *nest, Arena *arena, const Node *earlier, int64_t earlier_shift, const Node *later,
                         int64_t *shift) {
  Question question = {.depth = node_depth(earlier), .amount = *shift - earlier_shift};
  NodeList sources = node_collect(arena, earlier, NODE_STATEMENT), targets = node_collect(arena, later, NODE_STATEMENT);
  FOR_EACH (source, sources)
    FOR_EACH (target, targets)
      while (distance_exists(nest, source, target, question.depth + 1, defies_shift, &question))
        if (++question.amount > LARGEST_SHIFT)
          return false;
  *shift = earlier_shift + question.amount;
  return true;
}

bool loops_fusion_shifts(const Nest *nest, NodeList loops, int64_t *shifts) {
  Arena *arena = begin(nest);
  bool found = true;
  for (int later = 0; later < loops.count; later++) {
    shifts[later] = 0;
    for (int earlier = 0; earlier < later && found; earlier++)
      found = delay_behind(nest, arena, loops.items[earlier], shifts[earlier], loops.items[later], &shifts[later]);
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
    int64_t size = window_find(arena, points, &window) ? window.size : set_has_points(COPY(points)) ? GUESSED_TRIPS : 0;
    if (__builtin_mul_overflow(extent, size, &extent))
      extent = INT64_MAX;
  }
  arena_destroy(arena);
  return extent;
}

bool loop_is_rectangular(const Nest *nest, const Node *loop, const Node *statement, int depth) {
  Arena *arena = begin(nest);
  int own = node_depth(loop), rank = node_depth(statement);
  isl_set *points = KEEP(arena, isl_map_range(node_schedule(arena, statement, rank)));
  isl_set *range = isl_set_eliminate(isl_set_eliminate(COPY(points), isl_dim_set, depth, own - depth), isl_dim_set,
                                     own + 1, rank - own - 1);
  isl_set *product = isl_set_intersect(range, isl_set_eliminate(COPY(points), isl_dim_set, own, 1));
  bool rectangular = !set_has_points(isl_set_subtract(product, COPY(points)));
  arena_destroy(arena);
  return rectangular;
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

bool nest_writes_before_reading(const Nest *nest, const Symbol *array) {
  return symbols_contain(nest->model->covered, array);
}

ExprList nest_assumptions(const Nest *nest) {
  return nest->model->assumptions;
}

const Stmt *statement_code(const Node *statement) {
  return statement->statement->code;
}

static bool node_accesses(const Node *node, const char *array, bool write) {
  FOR_EACH (child, node->children)
    if (node_accesses(child, array, write))
      return true;
  if (node->statement)
    FOR_EACH (access, node->statement->accesses)
      if (access->write == write && strings_equal(access->load->symbol->name, array))
        return true;
  return false;
}

bool node_reads(const Node *node, const char *array) {
  return node_accesses(node, array, false);
}

bool node_writes(const Node *node, const char *array) {
  return node_accesses(node, array, true);
}

static int64_t stride_of(Arena *arena, const Expr *subscript, const Symbol *position) {
  int64_t stride;
  const Expr *usual = linear_unwrap(arena, subscript);
  return linear_split(arena, usual ? usual : subscript, position, &stride, NULL) ? stride : STRIDE_IRREGULAR;
}

static bool loads_variable(const Expr *expr) {
  return expr->kind == EXPR_LOAD && expr->symbol->kind == SYMBOL_VARIABLE;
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
      bool from_variable = expr_has_part(subscript, loads_variable);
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
