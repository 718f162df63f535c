/* Strip-mines each loop of a nest and moves the grid loops outward.
 *
 *   for i in 0 .. n        for io in 0 .. n step 32
 *     S(i)           =>      for ii in io .. min(io + 32, n)
 *                              S(ii)
 *
 * Consumes `loops`; produces `grid` and `intra`. Refused unless the loops are permutable. Tiles start at multiples of
 * their size. The nest keeps its shape inside a tile, and a statement beside an inner loop runs in that loop's first or
 * last tile. Threads move to the grid loop; other marks stay inside. */
#include "ir/facts.h"
#include "ir/walk.h"
#include "transforms/describe.h"
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static Node *add_grid_loop(Nest *nest, Node *around, Node *tiled, int64_t size) {
  Arena *arena = nest->arena;
  Node *grid = node_new(arena, NODE_LOOP, tiled->location);
  grid->stride = size;
  grid->descending = tiled->descending;
  grid->origin = tiled->origin;
  grid->pinned = tiled->pinned;
  if (marks_threaded(tiled->marks)) {
    grid->marks.kind = tiled->marks.kind;
    tiled->marks.kind = LOOP_SERIAL;
  }
  node_splice(arena, around->parent, node_position(around), 1, (NodeList){.items = &grid, .count = 1});
  node_insert(arena, grid, 0, around);
  node_touch(grid);
  if (grid->pinned)
    coordinates_copy_header(nest, grid);
  return grid;
}

/* Returns the grid loop, and leaves the one inside the tile in `*loop`. Of collapsed loops the last is cut, and the
 * grid is collapsed in their place; the others, which then run once, join `spent`. `sizes` has one for each. */
static Node *add_grid(Nest *nest, Node *around, Node **loop, const int64_t *sizes, NodeList *spent) {
  NodeList members = loop_members(nest->arena, *loop);
  Node *grid = add_grid_loop(nest, around, *loop, sizes[0]);
  Marks marks = (*loop)->marks;
  (*loop)->handle = NULL;
  for (int i = 1; i < members.count; i++) {
    add_grid_loop(nest, around, members.items[i], sizes[i])->marks.collapsed = true;
    PUSH(nest->arena, spent, *loop);
    *loop = members.items[i];
  }
  (*loop)->marks = marks;
  return grid;
}

static bool find_subscript(void *counter, const Expr *expr) {
  const Symbol **missing = counter;
  if (expr->kind == EXPR_LOAD && *missing && expr_uses(expr, *missing))
    *missing = NULL;
  return *missing != NULL;
}

/* Near the ends of i64, the ends of a tile would wrap. A counter that serves as an index is no larger than an array. */
static bool counter_stays_small(Nest *nest, const Node *loop) {
  const Expr *const *range = statement_code(loop->children.items[0])->value->operands.items;
  const Symbol *missing = loop->pinned->symbol;
  visit_block(&(Visitor){.expr = find_subscript, .context = &missing}, loop->pinned->body);
  return !missing || facts_is_index((Facts){.arena = nest->arena}, range[RANGE_LO]);
}

/* In units of coordinates, for each member. */
static bool find_sizes(Nest *nest, const Step *step, NodeList loops, int64_t *sizes, Diagnostic *diagnostic) {
  NumberList given = step_numbers(nest->arena, step, "sizes");
  FOR_EACH (loop, loops) {
    if (!step_may_divide(nest, step, loop, diagnostic))
      return false;
    if (loop->pinned && !counter_stays_small(nest, loop))
      return step_refuse(step, diagnostic, "the counter of loop '%s' could be near the ends of i64; count from 0",
                         loop->handle);
    NodeList members = loop_members(nest->arena, loop);
    FOR_EACH (member, members) {
      int64_t size = member == LAST(members) ? given.items[loop_index] : 1;
      if (__builtin_mul_overflow(size, member->stride * loop_pace(member), sizes++))
        return step_refuse(step, diagnostic, "the tiles are too large");
    }
  }
  return true;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  Nesting nesting;
  if (!step_nesting(nest, step, 1, &nesting, diagnostic))
    return false;
  NodeList loops = nesting.loops, spent = {0};
  int64_t *sizes = NEW_ARRAY(arena, int64_t, nesting.members.count);
  if (!step_expect_count(step, "sizes", loops.count, diagnostic) ||
      !step_expect_count(step, "grid", loops.count, diagnostic) ||
      !step_expect_count(step, "intra", loops.count, diagnostic) || !find_sizes(nest, step, loops, sizes, diagnostic))
    return false;
  if (!coordinates_tile(nest, nesting.members, nesting.outermost, nesting.innermost, sizes))
    return step_refuse_unplaced(step, diagnostic);

  Node **grids = NEW_ARRAY(arena, Node *, loops.count);
  for (int i = 0; i < loops.count; i++)
    grids[i] = add_grid(nest, nesting.outermost, &loops.items[i], sizes + i + spent.count, &spent);
  FOR_EACH (loop, spent)
    coordinates_drop(nest, loop);
  StringList handles = step_list(step, "loops");
  for (int i = 0; i < loops.count; i++)
    if (!step_name_loop(nest, step, "grid", i, grids[i], handles.items[i], "grid", diagnostic) ||
        !step_name_loop(nest, step, "intra", i, loops.items[i], handles.items[i], "intra", diagnostic))
      return false;
  return true;
}

const StepType tile_step = {
    .name = "tile",
    .summary = "run nested loops block by block",
    .fields =
        {LOOPS_FIELD("loops"),
         {.key = "sizes", .kind = FIELD_NUMBER, .list = true, .required = true, .least = 1, .most = MAX_TILE_SIZE},
         {.key = "grid", .kind = FIELD_NAME, .list = true},
         {.key = "intra", .kind = FIELD_NAME, .list = true}},
    .apply = apply,
};
