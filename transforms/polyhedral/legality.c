#include "transforms/polyhedral/legality.h"

#include "ir/walk.h"
#include "transforms/polyhedral/dependence.h"

typedef struct {
  Arena *arena;
  const Nest *nest;
  const Step *step;
  Diagnostic *diagnostic;
} Judge;

static const char *loop_name(const Node *loop) {
  const char *handle = loop_head(loop)->handle;
  return handle ? handle : "(unrolled)";
}

/* `how` says what the loop, if there is one, would do. */
static bool refuse(const Judge *judge, const Distance *distance, const Node *loop, const char *how) {
  const Dependence *dependence = distance->dependence;
  const char *culprit = loop ? arena_format(judge->arena, "loop '%s' %s", loop_name(loop), how) : how;
  return step_refuse(judge->step, judge->diagnostic, "on '%s', %s must come before %s, but %s",
                     dependence->source->load->symbol->name, access_text(judge->arena, dependence->source),
                     access_text(judge->arena, dependence->target), culprit);
}

/* Takes the vectors. The outermost of the loops in which one of them is not 0, or NULL. */
static const Node *loop_crossed(isl_set *vectors, NodeList loops, int count) {
  const Node *crossed = NULL;
  for (int i = 0; i < count && !crossed; i++)
    if (marks_lanes(loops.items[i]->marks) > 1 && set_has_points(vectors_crossing(COPY(vectors), i)))
      crossed = loops.items[i];
  isl_set_free(vectors);
  return crossed;
}

/* Whether the statement touches the symbol as a lone assignment does, as `if c { last = x }` also does. A rough
 * distance names only one of the symbols that it stands for. */
static bool acts_as_assignment(const Distance *distance) {
  const Statement *statement = distance->source->statement;
  int accesses = 0;
  FOR_EACH (access, statement->accesses)
    accesses += access->load->symbol == distance->dependence->source->load->symbol;
  return statement->code->kind == STMT_ASSIGN ||
         (!distance->rough && accesses == 1 &&
          !block_contains((Block){.items = (const Stmt *[]){statement->code}, .count = 1}, STMT_FOR));
}

/* Copies of an assignment run in order, and a vector reads all its lanes before it writes them in order. */
static const Node *loop_mixing_statement(const Distance *distance, isl_set *vectors, NodeList loops) {
  if (!acts_as_assignment(distance))
    return loop_crossed(COPY(vectors), loops, loops.count);
  if (!distance->dependence->source->write || distance->dependence->target->write)
    return NULL;
  const Node *vector_loop = NULL;
  vectors = COPY(vectors);
  for (int i = 0; i < loops.count; i++) {
    int width = loops.items[i]->marks.vector;
    vectors = isl_set_upper_bound_si(vectors, isl_dim_set, i, width ? width - 1 : 0);
    vector_loop = width ? loops.items[i] : vector_loop;
  }
  return set_has_points(vectors) ? vector_loop : NULL;
}

/* `vectors` are those that no loop puts in order: what is left is the order of the statements. */
static bool check_statements(const Judge *judge, const Distance *distance, isl_set *vectors, NodeList loops) {
  const Node *loop = NULL;
  if (distance->source == distance->target)
    loop = loop_mixing_statement(distance, vectors, loops);
  else if (distance->backwards && !(loop = loop_crossed(COPY(vectors), loops, loops.count)))
    return refuse(judge, distance, NULL, "their statements would run in the other order");
  return !loop || refuse(judge, distance, loop, "would interleave the iterations that make them");
}

/* Lanes over such a loop do not keep the order of its positions, so nothing may cross it. */
static bool needs_independence(const Node *loop) {
  const Node *head = loop_head(loop);
  return head->marks.kind != LOOP_SERIAL || (marks_lanes(head->marks) > 1 && (loop_is_collapsed(loop) || loop->pinned));
}

/* Goes inward with the vectors that are not yet in order. A loop with lanes orders only those that are a strip apart,
 * since strips may start anywhere. */
static bool check_distance(const Judge *judge, const Distance *distance) {
  Arena *arena = judge->arena;
  NodeList loops = node_loops(arena, distance->source);
  loops.count = node_inner_depth(node_common_ancestor(distance->source, distance->target));
  isl_set *open = distance->vectors;
  for (int i = 0; i < loops.count; i++) {
    const Node *loop = loops.items[i], *outer = loop->pinned ? loop_crossed(COPY(open), loops, i) : NULL;
    if (outer)
      return refuse(judge, distance, outer, "would interleave the iterations that make them");
    if (set_has_points(isl_set_upper_bound_si(COPY(open), isl_dim_set, i, -1)))
      return refuse(judge, distance, loop, "would run them in the other order");
    if (needs_independence(loop) && set_has_points(isl_set_lower_bound_si(COPY(open), isl_dim_set, i, 1)))
      return refuse(judge, distance, loop, "would run the iterations that make them at the same time");
    int lanes = marks_lanes(loop->marks);
    open = KEEP(arena, lanes > 1 ? isl_set_upper_bound_si(COPY(open), isl_dim_set, i, lanes - 1)
                                 : isl_set_fix_si(COPY(open), isl_dim_set, i, 0));
    if (isl_set_is_empty(open) == isl_bool_true)
      return true;
  }
  return check_statements(judge, distance, open, loops);
}

/* An access under the loop that stops a reduction from having partial results, or NULL. */
static const Access *access_outside_reduction(Arena *arena, const Node *loop, const Reduction *reduction) {
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  FOR_EACH (node, statements) {
    const Update *update = statement_update(node->statement, reduction->symbol);
    if (update && !update->element && update->reduction.combiner == reduction->combiner &&
        (reduction->combiner || update->reduction.op == reduction->op))
      continue;
    FOR_EACH (access, node->statement->accesses)
      if (access->load->symbol == reduction->symbol)
        return access;
  }
  return NULL;
}

static bool must_split_reductions(const Node *loop) {
  return loop->marks.kind != LOOP_SERIAL || loop->marks.vector;
}

static bool check_reduction(const Judge *judge, const Distance *distance) {
  const Reduction *reduction = distance->dependence->freed;
  for (const Node *loop = node_common_ancestor(distance->source, distance->target); loop; loop = loop->parent) {
    if (loop->kind != NODE_LOOP || !must_split_reductions(loop) ||
        !distance_is_carried(distance, loop, node_depth(loop)))
      continue;
    const Access *access = access_outside_reduction(judge->arena, loop, reduction);
    if (access)
      return step_refuse(
          judge->step, judge->diagnostic,
          "loop '%s' would need partial results for '%s', since its iterations share %s, but it also has "
          "%s; fission that away first",
          loop_name(loop), reduction->symbol->name, access_text(judge->arena, distance->dependence->source),
          access_text(judge->arena, access));
  }
  return true;
}

static bool is_broken(const Distance *distance, void *judge) {
  return !(distance->dependence->freed ? check_reduction : check_distance)(judge, distance);
}

static bool check_marks(const Judge *judge, const Node *loop) {
  bool threaded = marks_threaded(loop->marks);
  for (const Node *outer = loop->parent; outer; outer = outer->parent) {
    bool on_device = outer->marks.kind == LOOP_BLOCK || outer->marks.kind == LOOP_THREAD;
    const char *problem = NULL;
    if (loop->marks.vector && outer->marks.vector)
      problem = "vector loops cannot nest; use unroll_and_jam for one of them";
    else if ((threaded || (loop->marks.kind == LOOP_BLOCK && !on_device)) && marks_lanes(outer->marks) > 1)
      problem = "threads cannot start inside a vectorized or jammed loop; interchange the two first";
    else if ((threaded && on_device) || (loop->marks.kind == LOOP_BLOCK && marks_threaded(outer->marks)))
      problem = "a nest runs on the host's threads or on the GPU, not both";
    else if (loop->marks.kind == LOOP_BLOCK && outer->marks.kind == LOOP_THREAD)
      problem = "a loop over blocks must stand outside those over threads";
    if (problem)
      return step_refuse(judge->step, judge->diagnostic, "loop '%s' would be inside loop '%s', and %s", loop_name(loop),
                         loop_name(outer), problem);
  }
  return true;
}

static bool check_changes(const Judge *judge) {
  Arena *arena = judge->arena;
  NodeList statements = {0};
  FOR_EACH (child, judge->nest->root->children) {
    if (!child->unchecked)
      continue;
    child->unchecked = false;
    NodeList loops = node_collect(arena, child, NODE_LOOP), inside = node_collect(arena, child, NODE_STATEMENT);
    FOR_EACH (loop, loops)
      if (!check_marks(judge, loop))
        return false;
    FOR_EACH (statement, inside)
      PUSH(arena, &statements, statement);
  }
  return !distance_exists_among(judge->nest, statements, is_broken, (void *)judge);
}

bool nest_check(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Diagnostic objection;
  Judge judge = {arena_create(), nest, step, &objection};
  bool legal = check_changes(&judge);
  arena_destroy(judge.arena);
  if (!model_check(nest->model, diagnostic))
    return false;
  if (model_failed(nest->model))
    return step_refuse(step, diagnostic, "the loops have become too intricate to prove it legal; use fewer steps");
  if (!legal)
    *diagnostic = objection;
  return legal;
}

typedef struct {
  Arena *arena;
  const Node *loop;
  const Symbol *symbol;
  ReductionList reductions;
} ReductionFinder;

static bool note_reduction(const Distance *distance, void *context) {
  ReductionFinder *finder = context;
  const Reduction *reduction = distance->dependence->freed;
  if (!reduction || reduction->symbol != finder->symbol ||
      !distance_is_carried(distance, finder->loop, node_depth(finder->loop)) ||
      access_outside_reduction(finder->arena, finder->loop, reduction))
    return false;
  if (!distance->rough)
    PUSH(finder->arena, &finder->reductions, *reduction);
  return true;
}

static void find_reduction(const Nest *nest, NodeList statements, ReductionFinder *finder) {
  NodeList updating = {0};
  FOR_EACH (node, statements)
    if (statement_update(node->statement, finder->symbol))
      PUSH(finder->arena, &updating, node);
  distance_exists_among(nest, updating, note_reduction, finder);
}

ReductionList loop_reductions(Arena *arena, const Nest *nest, const Node *loop) {
  ReductionFinder finder = {.arena = arena, .loop = loop};
  if (!must_split_reductions(loop) && !loop->marks.jam)
    return finder.reductions;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  SymbolList asked = {0};
  FOR_EACH (node, statements)
    FOR_EACH (update, node->statement->updates) {
      finder.symbol = update.reduction.symbol;
      if (symbols_contain(asked, finder.symbol))
        continue;
      PUSH(arena, &asked, finder.symbol);
      find_reduction(nest, statements, &finder);
    }
  return finder.reductions;
}
