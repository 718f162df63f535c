#include "transforms/leftovers.h"

#include "ir/build.h"
#include "ir/map.h"
#include "ir/walk.h"

static bool is_plain(const Node *loop) {
  Marks marks = loop->marks;
  return marks_lanes(marks) == 1 && !marks.unroll && !marks.unroll_fully && marks.packs.count == 0;
}

static bool release_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->kind != STMT_FOR || !stmt->loop.handle || !map_get(rewriter->context, stmt->loop.handle))
    return false;
  Stmt *loop = rewrite_children(rewriter, stmt);
  loop->loop.scheduled = false;
  PUSH(rewriter->arena, out, loop);
  return true;
}

const Function *release_leftovers(Arena *arena, const Function *function, const Nest *nest) {
  Map released = {.arena = arena, .by_text = true};
  FOR_EACH (child, nest->root->children) {
    NodeList loops = node_collect(arena, child, NODE_LOOP);
    bool plain = !child->untouched;
    FOR_EACH (loop, loops)
      plain = plain && is_plain(loop);
    FOR_EACH (loop, loops)
      if (plain && loop->handle)
        map_put(&released, loop->handle, loop);
  }
  if (released.count == 0 || block_has(function->body, is_launch))
    return function;
  Rewriter rewriter = {.arena = arena, .stmt = release_stmt, .context = &released};
  return function_with_body(arena, function, rewrite_block(&rewriter, function->body));
}
