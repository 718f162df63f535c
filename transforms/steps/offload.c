/* Runs a nest on the GPU: some of its loops over blocks, and some inside those over threads.
 *
 *   for t { for i { for j { S } } }   =>   for t { for i.block block, j.block block { for i thread, j thread { S } } }
 *
 * Keeps the handles. Each mapped loop must be as free of dependences as a parallel one. With `loop` alone, sequential
 * loops stay on the host, and the outermost free ones inside are tiled so that neighbouring threads coalesce. */
#include "ir/text.h"
#include "transforms/describe.h"
#include "transforms/gpu/gpu.h"
#include "transforms/steps/steps.h"

#include <stdlib.h>

enum { REDUCED_PER_BLOCK = 4096 };

static bool map_loops(Nest *nest, const Step *step, const char *key, const Node *region, LoopKind kind,
                      Diagnostic *diagnostic) {
  NodeList loops;
  if (!step_loops(nest, step, key, &loops, diagnostic))
    return false;
  FOR_EACH (loop, loops) {
    if (!node_within(loop, region))
      return step_refuse(step, diagnostic, "loop '%s' is not inside loop '%s'", loop->handle, region->handle);
    if (loop->marks.kind != LOOP_SERIAL || (loop->pinned && loop->pinned->condition))
      return step_refuse(step, diagnostic, "loop '%s' runs on threads already, or has a 'while' condition",
                         loop->handle);
    loop->marks.kind = kind;
  }
  return true;
}

static bool is_mappable(const Node *node) {
  return node->kind == NODE_LOOP && node->handle && node->marks.kind == LOOP_SERIAL &&
         !(node->pinned && node->pinned->condition);
}

/* The loop, and the independent ones that are nested directly inside it. */
static NodeList free_loops(const Nest *nest, Node *loop) {
  NodeList loops = {0};
  PUSH(nest->arena, &loops, loop);
  for (Node *inner; LAST(loops)->children.count == 1 && is_mappable(inner = LAST(loops)->children.items[0]) &&
                    !inner->pinned && loop_carries_at(nest, inner, node_depth(loop)) == CARRIES_NOTHING;)
    PUSH(nest->arena, &loops, inner);
  return loops;
}

/* How many accesses go to the next element when the loop advances. A store counts double. */
static int count_contiguous(Arena *arena, const Node *loop) {
  int count = 0;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AccessPatternList accesses = statement_accesses(arena, statement);
    FOR_EACH (access, accesses)
      if (access.load->operands.count > 0 && llabs(access.strides[(node_depth(loop) + 1) * access.rank - 1]) == 1)
        count += 1 + access.write;
  }
  return count;
}

/* Takes another step, as if the schedule had it in this one's place. */
static bool take(Nest *nest, const Step *step, Step *part, Diagnostic *diagnostic) {
  part->location = step->location;
  return part->type->apply(nest, part, diagnostic);
}

static bool tile_for_threads(Nest *nest, const Step *step, NodeList loops, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  loops.count = loops.count < GPU_GRID_RANK ? loops.count : GPU_GRID_RANK;
  Node *x = LAST(loops);
  FOR_EACH (loop, loops)
    x = count_contiguous(arena, loop) > count_contiguous(arena, x) ? loop : x;
  Node *y = loops.count == 1 ? NULL : loops.items[loops.count - 1 - (x == LAST(loops))];
  bool reduces = !y && loop_carries(nest, x) == CARRIES_REDUCTION;
  const char *outermost = arena_format(arena, "%s.block", loops.items[0]->handle);
  StringList handles = {0}, grids = {0}, sizes = {0};
  FOR_EACH (loop, loops) {
    int across = y ? GPU_WARP : reduces ? REDUCED_PER_BLOCK : GPU_USUAL_THREADS;
    int threads = loop == x ? across : loop == y ? GPU_USUAL_THREADS / GPU_WARP : 1;
    PUSH(arena, &handles, loop->handle);
    PUSH(arena, &grids, arena_format(arena, "%s.block", loop->handle));
    PUSH(arena, &sizes, arena_format(arena, "%d", threads * marks_lanes(loop->marks)));
  }
  const char *names = strings_join(arena, handles, ","), *blocks = strings_join(arena, grids, ",");
  const char *swap = y && y == LAST(loops) ? arena_format(arena, "%s,%s", y->handle, x->handle) : NULL;
  return take(nest, step,
              step_of(arena, "tile loops=%s sizes=%s grid=%s intra=%s", names, strings_join(arena, sizes, ","), blocks,
                      names),
              diagnostic) &&
         (!swap || take(nest, step, step_of(arena, "interchange loops=%s", swap), diagnostic)) &&
         take(nest, step, step_of(arena, "offload loop=%s blocks=%s threads=%s", outermost, blocks, names), diagnostic);
}

/* An earlier `tile` has made the blocks. As many loops inside as fit become threads. */
static void map_tiles(NodeList loops) {
  int grids = 0;
  while (grids < loops.count && grids < GPU_GRID_RANK && loops.items[grids]->stride > 1)
    loops.items[grids++]->marks.kind = LOOP_BLOCK;
  int64_t threads = 1;
  for (int i = (loops.count < 2 * grids ? loops.count : 2 * grids) - 1; i >= grids; i--) {
    threads *= (loops.items[i - grids]->stride - 1) / marks_lanes(loops.items[i]->marks) + 1;
    if (i + 1 < loops.count && loops.items[i + 1]->marks.kind == LOOP_THREAD && threads > GPU_MAX_THREADS)
      break;
    loops.items[i]->marks.kind = LOOP_THREAD;
  }
}

static bool map_by_default(Nest *nest, const Step *step, Node *node, bool *mapped, Diagnostic *diagnostic) {
  if (!is_mappable(node) || loop_carries(nest, node) == CARRIES_DEPENDENCE) {
    NodeList children = node->children;
    children.items = arena_copy(nest->arena, children.items, (size_t)children.count * sizeof(Node *));
    FOR_EACH (child, children)
      if (child->marks.kind == LOOP_SERIAL && !map_by_default(nest, step, child, mapped, diagnostic))
        return false;
    return true;
  }
  *mapped = true;
  NodeList loops = free_loops(nest, node);
  if (node->pinned || loop_is_collapsed(node))
    node->marks.kind = LOOP_BLOCK;
  else if (node->stride > 1)
    map_tiles(loops);
  else
    return tile_for_threads(nest, step, loops, diagnostic);
  return true;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  bool mapped = false, alone = step_list(step, "blocks").count + step_list(step, "threads").count == 0;
  if (!loop || (alone && loop->marks.kind == LOOP_SERIAL && !map_by_default(nest, step, loop, &mapped, diagnostic)))
    return false;
  /* If nothing inside is free, the check of dependences says what stands in this loop's way. */
  return mapped ||
         (map_loops(nest, step, step_list(step, "blocks").count ? "blocks" : "loop", loop, LOOP_BLOCK, diagnostic) &&
          map_loops(nest, step, "threads", loop, LOOP_THREAD, diagnostic));
}

bool steps_offload(StepList steps) {
  FOR_EACH (step, steps)
    if (step->type == &offload_step)
      return true;
  return false;
}

const StepType offload_step = {
    .name = "offload",
    .summary = "run a nest on the GPU",
    .fields = {LOOP_FIELD("loop"),
               {.key = "blocks", .kind = FIELD_LOOP, .list = true},
               {.key = "threads", .kind = FIELD_LOOP, .list = true}},
    .apply = apply,
};
