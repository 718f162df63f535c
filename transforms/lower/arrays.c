/* Turns array assignment, forall and where into loops, one level at a time, outermost first.
 *
 * A level becomes a loop if some direction keeps every read ahead of the write that would spoil it. If the outermost
 * cannot, an inner one may take its place. If none can, the statements go into separate nests. Only what still
 * conflicts then, be it a mask, a bound, a subscript or the right side, is saved in a temporary.
 *
 *   A[1 .. n] = A[0 .. n - 1]   =>   for k in n - 1 ..= 1 step -1 { A[k] = A[k - 1] } */
#include "transforms/lower/construct.h"

enum { MAX_FUSED = 64 }; /* assignments in one nest: every pair of their accesses is compared */

static int count_assignments(const Stmt *stmt) {
  int count = stmt->kind == STMT_ASSIGN;
  FOR_EACH (inner, stmt->body)
    count += count_assignments(inner);
  FOR_EACH (inner, stmt->otherwise)
    count += count_assignments(inner);
  return count;
}

/* The construct with the level at `depth` outermost, or NULL if that is no level or cannot leave its place. */
static const Stmt *move_outward(Arena *arena, Block spine, int depth) {
  const Stmt *level = spine.items[depth];
  if (depth == 0)
    return level;
  if (level->kind != STMT_FORALL || !expr_is_total(level->value) ||
      expr_uses_any(level->value, spine_symbols(arena, spine, depth)))
    return NULL;
  Stmt *moved = CLONE(arena, Stmt, level);
  moved->body =
      block_of(arena, spine_wrap(arena, spine, depth - 1, node_around(arena, spine.items[depth - 1], level->body)));
  return moved;
}

/* Finds a level that can be the outermost loop, and appends that loop unless `out` is NULL. */
static bool peel_loop(Prover *prover, Block spine, const Part *only, Block *out) {
  for (int depth = 0; depth < spine.count; depth++) {
    const Stmt *construct = move_outward(prover->arena, spine, depth);
    for (int backwards = 0; construct && backwards < 2; backwards++)
      if (root_can_run(prover, construct, backwards, depth > 0, only)) {
        if (out)
          level_to_loop(prover->arena, construct, backwards, out);
        return true;
      }
  }
  return false;
}

/* Separates the first `count` statements from the others, once the bounds and masks that they would change are saved.
 */
static void distribute(Prover *prover, Block spine, int count, Block *out) {
  Arena *arena = prover->arena;
  Stmt *others = CLONE(arena, Stmt, LAST(spine));
  Block *side = others->body.count > 0 ? &others->body : &others->otherwise;
  count = count < side->count ? count : side->count;
  const Stmt *first =
      spine_wrap(arena, spine, spine.count - 1, node_around(arena, others, (Block){side->items, count, 0}));
  PartList parts = spine_parts(arena, spine);
  FOR_EACH (part, parts)
    if (construct_overwrites(prover, first, part, part.expr)) {
      PUSH(arena, out, save_part(arena, spine, part, out));
      return;
    }
  *side = (Block){side->items + count, side->count - count, 0};
  PUSH(arena, out, first);
  PUSH(arena, out, spine_wrap(arena, spine, spine.count - 1, others));
}

/* Of a lone assignment that no loop can run: a part that forbids every loop by itself, else any that conflicts. */
static Part worst_part(Prover *prover, Block spine) {
  PartList parts = spine_parts(prover->arena, spine);
  FOR_EACH (part, parts)
    if (!peel_loop(prover, spine, &part, NULL))
      return part;
  FOR_EACH (part, parts)
    if (construct_overwrites(prover, spine.items[0], part, part.expr))
      return part;
  return LAST(parts);
}

/* Appends statements that mean the same and are nearer to loops. */
static void advance_construct(Prover *prover, const Stmt *construct, Block *out) {
  Arena *arena = prover->arena;
  Block spine = spine_of(arena, construct);
  PartList parts = spine_parts(arena, spine);
  FOR_EACH (part, parts)
    if (part.owner->kind != STMT_ASSIGN && expr_has_effect(part.expr)) { /* which no two nests could agree on */
      PUSH(arena, out, save_part(arena, spine, part, out));
      return;
    }
  if (!has_one_child(LAST(spine))) {
    if (count_assignments(construct) > MAX_FUSED)
      distribute(prover, spine, (LAST(spine)->body.count + LAST(spine)->otherwise.count) / 2, out);
    else if (repeats_costly_call(arena, construct) || !peel_loop(prover, spine, NULL, out))
      distribute(prover, spine, 1, out);
    return;
  }
  const Stmt *rest = save_invariant(prover, spine, out);
  if (rest || !peel_loop(prover, spine, NULL, out))
    PUSH(arena, out, rest ? rest : save_part(arena, spine, worst_part(prover, spine), out));
}

/* Appends a variable that holds the value, and returns the load of it all. */
static const Expr *copy_of(Arena *arena, const Expr *value, const char *name, Block *out) {
  Symbol *copy = symbol_new(arena, SYMBOL_VARIABLE, name, value->type);
  for (int dimension = 0; dimension < value->rank; dimension++)
    PUSH(arena, &copy->extents, expr_settle(arena, shape_extent(arena, value, dimension), "extent", out));
  PUSH(arena, out, stmt_var(arena, copy, value));
  return expr_whole(arena, copy);
}

/* Makes the target of a whole `using` a section that the value does not read. False if it is one already. */
static bool advance_whole(Prover *prover, const Stmt *stmt, Block *out) {
  Arena *arena = prover->arena;
  const char *name = arena_format(arena, "%s_new", stmt->target->symbol->name);
  Stmt *copy = CLONE(arena, Stmt, stmt);
  if (!expr_is_section(stmt->target))
    copy->target = copy_of(arena, stmt->target, name, out);
  else if (stmt->value->rank > 0 && expr_is_section(stmt->value) && sides_overlap(prover, stmt))
    copy->value = copy_of(arena, stmt->value, name, out);
  else
    return false;
  PUSH(arena, out, copy);
  if (copy->target != stmt->target)
    PUSH(arena, out, stmt_assign(arena, stmt->target, copy->target));
  return true;
}

/* The callee's `return` then becomes an array assignment to the target, and is analysed as one. */
static bool returns_in_place(const Stmt *stmt) {
  return returns_array(stmt->value) && !stmt->assign && expr_is_section(stmt->target);
}

/* Appends statements that are nearer to loops. False if the statement needs none. */
static bool advance(Prover *prover, const Stmt *stmt, Block *out) {
  Arena *arena = prover->arena;
  if (stmt->kind == STMT_VAR && stmt->value && stmt->symbol->extents.count > 0) {
    Stmt *declaration = stmt_var(arena, stmt->symbol, NULL),
         *fill = stmt_assign(arena, expr_whole(arena, stmt->symbol), stmt->value);
    declaration->location = fill->location = stmt->location;
    PUSH(arena, out, declaration);
    PUSH(arena, out, fill);
  } else if (stmt->kind == STMT_FORALL && stmt->target) {
    Stmt *construct = CLONE(arena, Stmt, stmt);
    construct->value = expr_settle(arena, stmt->value, NULL, out);
    advance_construct(prover, construct, out);
  } else if (stmt->kind == STMT_ASSIGN && assigns_whole(stmt)) {
    return advance_whole(prover, stmt, out);
  } else if (stmt->kind == STMT_FORALL || stmt->kind == STMT_WHERE ||
             (stmt->kind == STMT_ASSIGN && stmt->target->rank > 0 && !returns_in_place(stmt))) {
    construct_from(arena, stmt, out);
  } else {
    return false;
  }
  return true;
}

static void lower_block(Prover *prover, Block block, Block *out);

static Block lower_inside(Prover *prover, const Stmt *stmt, bool holds) {
  int known = prover->known.count;
  prover->may_wrap = true; /* subscripts cannot wrap and stay in bounds, but the loops and tests around them can */
  prover_enter(prover, stmt, holds);
  prover->may_wrap = false;
  Block block = {0};
  lower_block(prover, holds ? stmt->body : stmt->otherwise, &block);
  prover->known.count = known;
  return block;
}

static void lower_block(Prover *prover, Block block, Block *out) {
  FOR_EACH (stmt, block) {
    Block nearer = {0};
    if (advance(prover, stmt, &nearer)) {
      lower_block(prover, nearer, out);
      continue;
    }
    Stmt *copy = CLONE(prover->arena, Stmt, stmt);
    if (stmt->body.count > 0)
      copy->body = lower_inside(prover, stmt, true);
    if (stmt->otherwise.count > 0)
      copy->otherwise = lower_inside(prover, stmt, false);
    PUSH(prover->arena, out, copy);
  }
}

Block lower_arrays(Arena *arena, Block block) {
  Block out = {0};
  lower_block(&(Prover){.arena = arena}, block, &out);
  return out;
}
