#include "search/normalise.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "search/band.h"
#include "transforms/steps/steps.h"

#include <inttypes.h>
#include <string.h>

enum { OVERLAPPED_STRIP = 32 };

static bool has_suffix(const char *handle, const char *suffix) {
  const char *last = strrchr(handle, '.');
  return last && strings_equal(last + 1, suffix);
}

bool is_fused(const char *handle) {
  return has_suffix(handle, "fused");
}

bool is_overlapped(const char *handle) {
  return has_suffix(handle, "overlap");
}

bool interchange_into(Builder *builder, StringList handles) {
  int first = 0;
  int last = handles.count - 1;
  int top = INT32_MAX;
  FOR_EACH (handle, handles) {
    int depth = node_depth(builder_loop(builder, handle));
    top = depth < top ? depth : top;
  }
  while (first <= last && node_depth(builder_loop(builder, handles.items[first])) == top + first)
    first++;
  while (first <= last && node_depth(builder_loop(builder, handles.items[last])) == top + last)
    last--;
  StringList moved = {.items = handles.items + first, .count = last + 1 - first};
  return moved.count < 2 || builder_try(builder, "interchange loops=%s", strings_join(builder->arena, moved, ","));
}

const char *move_outward(Builder *builder, const Band *band, int axis) {
  StringList order = {0};
  PUSH(builder->arena, &order, band->axes[axis].handle);
  for (int outer = 0; outer < axis; outer++)
    PUSH(builder->arena, &order, band->axes[outer].handle);
  return band->axes[interchange_into(builder, order) ? axis : 0].handle;
}

SymbolList arrays_under(Arena *arena, const Node *node, bool only_written) {
  SymbolList arrays = {0};
  NodeList statements = node_collect(arena, node, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AccessPatternList accesses = statement_accesses(arena, statement);
    FOR_EACH (access, accesses)
      if (access.symbol->extents.count && (access.write || !only_written))
        symbols_add(arena, &arrays, access.symbol);
  }
  return arrays;
}

int count_statements(const Builder *builder, const Node *node) {
  return node_collect(builder->arena, node, NODE_STATEMENT).count;
}

bool try_tile(Builder *builder, StringList handles, const int64_t *sizes) {
  Arena *arena = builder->arena;
  StringList texts = {0};
  FOR_EACH (handle, handles) {
    if (builder_loop(builder, arena_format(arena, "%s.grid", handle)) ||
        builder_loop(builder, arena_format(arena, "%s.intra", handle)))
      return false;
    PUSH(arena, &texts,
         arena_format(arena, "%" PRId64, sizes[handle_index] < MAX_TILE_SIZE ? sizes[handle_index] : MAX_TILE_SIZE));
  }
  return builder_try(builder, "tile loops=%s sizes=%s", strings_join(arena, handles, ","),
                     strings_join(arena, texts, ","));
}

void decide_recomputation(Builder *builder, double growth) {
  SymbolList arrays = arrays_under(builder->arena, builder->nest->root, true);
  builder_focus(builder, builder->nest->root);
  FOR_EACH (array, arrays) {
    Checkpoint before = builder_checkpoint(builder);
    double work = node_work(builder, builder->nest->root);
    if (array->kind != SYMBOL_VARIABLE || !builder_try(builder, "recompute array=%s", array->name))
      continue;
    /* The copies in a register tile share most of what they recompute. */
    bool likely = node_work(builder, builder->nest->root) < growth * work;
    if (!decide_whether(builder, TOPIC_FUSION, arena_format(builder->arena, "recompute %s", array->name), "recompute",
                        likely))
      builder_undo(builder, before);
  }
}

/* Strips keep what the stages hand on out of main memory. A dense stage would fetch its other operands for each. */
static bool overlap_pays(const Builder *builder, const Node *consumer, const Node *producer) {
  Band bands[] = {band_of(builder, consumer), band_of(builder, producer)};
  bool overflows = false;
  FOR_EACH (stream, bands[1].streams)
    overflows |= stream_footprint(&bands[1], &stream, NULL) > (double)builder->problem->machine.cache_bytes[1];
  for (int index = 0; index < COUNT_OF(bands); index++)
    FOR_EACH (stream, bands[index].streams)
      if (stream_motion(&stream, 0) == MOTION_NONE &&
          stream_footprint(&bands[index], &stream, NULL) > (double)builder->problem->machine.cache_bytes[0])
        return false;
  return overflows;
}

/* The loop before this one, if all the arrays that it writes are local. */
static const Node *producer_before(const Builder *builder, const Node *loop) {
  const Node *earlier = NULL;
  FOR_EACH (sibling, loop->parent->children)
    earlier = sibling->kind == NODE_LOOP && node_position(sibling) < node_position(loop) ? sibling : earlier;
  SymbolList written = earlier ? arrays_under(builder->arena, earlier, true) : (SymbolList){0};
  FOR_EACH (array, written)
    if (array->kind != SYMBOL_VARIABLE)
      return NULL;
  return written.count ? earlier : NULL;
}

void decide_overlaps(Builder *builder) {
  Arena *arena = builder->arena;
  NodeList loops = node_collect(arena, builder->nest->root, NODE_LOOP);
  for (int index = loops.count - 1; index >= 0; index--) {
    const Node *loop = builder_loop(builder, loops.items[index]->handle);
    bool outer = loop && node_collect(arena, loop, NODE_LOOP).count > 1 &&
                 !(loop->parent->handle && is_overlapped(loop->parent->handle));
    const Node *producer = outer ? producer_before(builder, loop) : NULL;
    if (!producer)
      continue;
    bool pays = overlap_pays(builder, loop, producer);
    Checkpoint before = builder_checkpoint(builder);
    if (!builder_try(builder, "overlap loop=%s size=%d", loop->handle, OVERLAPPED_STRIP))
      continue;
    builder_undo(builder, before);
    builder_focus(builder, builder->nest->root);
    if (!decide_whether(builder, TOPIC_FUSION, arena_format(arena, "overlap %s", loop->handle), "overlap", pays))
      continue;
    int64_t size = decide_number(builder, TOPIC_TILE, arena_format(arena, "strip of %s", loop->handle),
                                 NUMBERS(8, 16, OVERLAPPED_STRIP, 48, 96, 192), OVERLAPPED_STRIP);
    builder_try(builder, "overlap loop=%s size=%" PRId64, loop->handle, size);
  }
}

static bool node_uses(Arena *arena, const Node *node, const char *name) {
  SymbolList arrays = arrays_under(arena, node, false);
  FOR_EACH (array, arrays)
    if (strings_equal(array->name, name))
      return true;
  return false;
}

/* For as many loops as it can, from this one inward. */
static bool try_privatize(Builder *builder, const char *handle, const char *array) {
  StringList path = {0};
  for (const Node *loop = builder_loop(builder, handle); loop && loop->kind == NODE_LOOP;) {
    PUSH(builder->arena, &path, loop->handle);
    NodeList users = {0};
    FOR_EACH (child, loop->children)
      if (node_uses(builder->arena, child, array))
        PUSH(builder->arena, &users, child);
    loop = users.count == 1 ? users.items[0] : NULL;
  }
  for (; path.count > 0; path.count--)
    if (builder_try(builder, "privatize array=%s loops=%s", array, strings_join(builder->arena, path, ",")))
      return true;
  return false;
}

void decide_privatisation(Builder *builder) {
  NodeList nests = builder->nest->root->children;
  FOR_EACH (nest, nests) {
    const Node *loop = nest->kind == NODE_LOOP ? builder_loop(builder, nest->handle) : NULL;
    if (!loop || loop->pinned || band_of(builder, loop).axes[0].carries != CARRIES_DEPENDENCE)
      continue;
    Checkpoint before = builder_checkpoint(builder);
    ObstacleList obstacles = loop_obstacles(builder->arena, builder->nest, loop);
    bool frees = true;
    FOR_EACH (obstacle, obstacles)
      frees = frees && try_privatize(builder, nest->handle, obstacle.array);
    if (frees)
      builder_focus(builder, builder_loop(builder, nest->handle));
    if (!frees || !decide_whether(builder, TOPIC_FUSION, "privatize", "privatize", true))
      builder_undo(builder, before);
  }
}
