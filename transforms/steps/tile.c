/* Strip-mines each loop of a nest and moves the grid loops outward.
 *
 *   for i in 0 .. n        for io in 0 .. n step 32
 *     S(i)           =>      for ii in io .. min(io + 32, n)
 *                              S(ii)
 *
 * Consumes `loops`; produces `grid` and `intra`. Refused unless the loops are permutable. Tiles start at multiples of
 * their size. The nest keeps its shape inside a tile, and a statement beside an inner loop runs in that loop's first or
 * last tile. Threads move to the grid loop; other marks stay inside. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static Node *add_grid_loop(Arena *arena, Node *around, Node *tiled, int64_t size) {
  Node *grid = node_new(arena, NODE_LOOP, tiled->location);
  grid->stride = size;
  grid->descending = tiled->descending;
  grid->origin = tiled->origin;
  if (marks_threaded(tiled->marks)) {
    grid->marks.kind = tiled->marks.kind;
    tiled->marks.kind = LOOP_SERIAL;
  }
  node_splice(arena, around->parent, node_position(around), 1, (NodeList){.items = &grid, .count = 1});
  node_insert(arena, grid, 0, around);
  node_touch(grid);
  return grid;
}

/* Returns the grid loop, and leaves the one inside the tile in `*loop`. Of collapsed loops the last is cut, and the
 * grid is collapsed in their place. `sizes` has one for each. */
static Node *add_grid(Arena *arena, Node *around, Node **loop, const int64_t *sizes) {
  NodeList members = loop_members(arena, *loop);
  Node *grid = add_grid_loop(arena, around, *loop, sizes[0]);
  Marks marks = (*loop)->marks;
  (*loop)->handle = NULL;
  for (int i = 1; i < members.count; i++) {
    add_grid_loop(arena, around, members.items[i], sizes[i])->marks.collapsed = true;
    (*loop)->marks = (Marks){.unroll_fully = true};
    *loop = members.items[i];
  }
  (*loop)->marks = marks;
  return grid;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  NodeList loops, cut = {0};
  Node *outermost, *innermost;
  if (!step_loops(nest, step, "loops", &loops, diagnostic) ||
      !step_expect_count(step, "sizes", loops.count, diagnostic) ||
      !step_expect_count(step, "grid", loops.count, diagnostic) ||
      !step_expect_count(step, "intra", loops.count, diagnostic) ||
      !step_find_span(step, loops, &outermost, &innermost, diagnostic))
    return false;
  NumberList given = step_numbers(arena, step, "sizes");
  int64_t *sizes = NEW_ARRAY(arena, int64_t, node_collect(arena, outermost, NODE_LOOP).count);
  FOR_EACH (loop, loops) {
    NodeList members = loop_members(arena, loop);
    FOR_EACH (member, members) {
      if (__builtin_mul_overflow(member == LAST(members) ? given.items[loop_index] : 1, member->stride,
                                 &sizes[cut.count]))
        return step_refuse(step, diagnostic, "the tiles are too large");
      innermost = node_within(member, innermost) ? member : innermost;
      PUSH(arena, &cut, member);
    }
  }
  if (!coordinates_tile(nest, cut, outermost, innermost, sizes))
    return step_refuse_unplaced(step, diagnostic);

  Node **grids = NEW_ARRAY(arena, Node *, loops.count);
  for (int i = 0; i < loops.count; i++) {
    int members = loop_members(arena, loops.items[i]).count;
    grids[i] = add_grid(arena, outermost, &loops.items[i], sizes);
    sizes += members;
  }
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
