#include "search/normalise.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/describe.h"
#include "transforms/steps/steps.h"

#include <inttypes.h>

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
