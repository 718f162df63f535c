/* Replaces each jam loop by interleaved copies of its body, which share the loops inside.
 *
 *   for r in 0 .. 2 jam { if g(r) {         let g0 = g(0); let g1 = g(1)
 *     var c = C[r]                          var c0 = g0 ? C[0] : 0; var c1 = g1 ? C[1] : 0
 *     for p in .. { c += A[r][p] }    =>    for p in .. { if g0 { c0 += A[0][p] }; if g1 { c1 += A[1][p] } }
 *     C[r] = c }}                           if g0 { C[0] = c0 }; if g1 { C[1] = c1 }
 *
 * All copies reach a statement together, so an expression that reads the same in each has one value for them all. */
#include "transforms/realise/passes.h"

typedef struct {
  Rewriter rewriter;
  const Expr *guard; /* a name. Either every copy has one, or none has */
  int turn;          /* its place in the order that needs the fewest registers */
} Copy;
typedef LIST(Copy) Copies;

static void jam_block(Arena *arena, Copies copies, Block block, Block *out);

/* The same copies, for a scope whose declarations they forget afterwards. */
static Copies enter_scope(Arena *arena, Copies copies) {
  Copies inside = {0};
  FOR_EACH (copy, copies) {
    copy.rewriter.replacements.capacity = 0;
    PUSH(arena, &inside, copy);
  }
  return inside;
}

static Block jam_scope(Arena *arena, Copies copies, Block block) {
  Block out = {0};
  jam_block(arena, enter_scope(arena, copies), block, &out);
  return out;
}

/* By turns, the counter with fewer values varies faster: what depends on it alone then stays in few registers. */
static Copies multiply(Arena *arena, Copies copies, const Stmt *loop) {
  int lanes = lane_count(loop);
  Copies product = {0};
  FOR_EACH (outer, copies)
    for (int lane = 0; lane < lanes; lane++) {
      Copy copy = outer;
      copy.turn = lanes > copies.count ? lane * copies.count + outer.turn : outer.turn * lanes + lane;
      copy.rewriter.replacements.capacity = 0;
      copy.rewriter.fresh = true;
      rewriter_bind(&copy.rewriter, loop->symbol, expr_index(arena, lane));
      PUSH(arena, &product, copy);
    }
  return product;
}

static bool is_same_in_all(Copies copies, const Expr *expr) {
  const Expr *first = rewrite_expr(&copies.items[0].rewriter, expr);
  for (int i = 1; i < copies.count; i++)
    if (!exprs_equal(first, rewrite_expr(&copies.items[i].rewriter, expr)))
      return false;
  return true;
}

/* Whether each copy of the block writes only variables of its own, so that their order is free. */
static bool writes_own_variables(Arena *arena, Copies copies, Block block) {
  SymbolList written = block_effects(arena, block).written;
  FOR_EACH (symbol, written) {
    SymbolList seen = {0};
    FOR_EACH (copy, copies)
      symbols_add(arena, &seen, rewrite_expr(&copy.rewriter, expr_read(arena, symbol))->symbol);
    if (seen.count < copies.count)
      return false;
  }
  return true;
}

static void copy_one_by_one(Arena *arena, Copies copies, Block block, Block *out) {
  Copy *ordered = NEW_ARRAY(arena, Copy, copies.count);
  bool by_turns = copies.count > 1 && writes_own_variables(arena, copies, block);
  FOR_EACH (copy, copies)
    ordered[by_turns ? copy.turn : copy_index] = copy;
  for (int i = 0; i < copies.count; i++) {
    Copy alone = {.rewriter = ordered[i].rewriter};
    block_append(arena, out, guarded(arena, ordered[i].guard, jam_scope(arena, (Copies){&alone, 1, 0}, block)));
  }
}

static const Symbol *declare_once(Copies copies, const Symbol *symbol) {
  const Symbol *shared = rewriter_declare(&copies.items[0].rewriter, symbol);
  for (int i = 1; i < copies.count; i++)
    rewriter_rename(&copies.items[i].rewriter, symbol, shared);
  return shared;
}

/* The value as one copy reads it, made safe to evaluate where that copy is switched off. */
static const Expr *safe_value(Arena *arena, Copy *copy, const Expr *value) {
  value = rewrite_expr(&copy->rewriter, value);
  if (!value || !copy->guard || !expr_may_trap(value))
    return value;
  return expr_ternary(arena, OP_SELECT, copy->guard, value, expr_number(arena, value->type, 0));
}

/* The name of an equal value among the block's lets from `first` on, or NULL. */
static const Symbol *find_let(Block block, int first, const Expr *value) {
  for (int i = first; i < block.count; i++)
    if (block.items[i]->kind == STMT_LET && exprs_equal(block.items[i]->value, value))
      return block.items[i]->symbol;
  return NULL;
}

static void jam_declaration(Arena *arena, Copies copies, const Stmt *stmt, Block *out) {
  int first = out->count;
  for (int i = 0; i < copies.count; i++) {
    Stmt *declaration = CLONE(arena, Stmt, stmt);
    declaration->value = safe_value(arena, &copies.items[i], stmt->value);
    const Symbol *same = stmt->kind == STMT_LET ? find_let(*out, first, declaration->value) : NULL;
    if (same) {
      rewriter_rename(&copies.items[i].rewriter, stmt->symbol, same);
      continue;
    }
    declaration->symbol = rewriter_declare(&copies.items[i].rewriter, stmt->symbol);
    PUSH(arena, out, declaration);
  }
}

/* Narrows each copy's guard by its own condition. */
static Copies narrow(Arena *arena, Copies copies, ExprList conditions, Block *out) {
  Copies inside = enter_scope(arena, copies);
  int first = out->count;
  for (int i = 0; i < inside.count; i++) {
    Copy *copy = &inside.items[i];
    const Expr *guard = expr_join(arena, OP_AND, copy->guard, conditions.items[i]);
    const Symbol *same = find_let(*out, first, guard);
    copy->guard = same ? expr_read(arena, same) : block_bind(arena, out, "active", guard);
    copy->rewriter.fresh = true;
  }
  return inside;
}

static Block jam_arm(Arena *arena, Copies copies, const Stmt *branch, Block arm) {
  Block out = {0};
  if (copies.count == 1 || stmt_has(branch, is_any_loop))
    return jam_scope(arena, copies, arm);
  if (arm.count > 0)
    copy_one_by_one(arena, copies, arm, &out);
  return out;
}

/* An `if` with no loop in it is one statement, so each copy must see what the one before it wrote. */
static void jam_if(Arena *arena, Copies copies, const Stmt *stmt, Block *out) {
  bool loops = stmt_has(stmt, is_any_loop);
  if ((loops || copies.count == 1 || expr_is_pure(stmt->condition)) && is_same_in_all(copies, stmt->condition) &&
      !(copies.items[0].guard && expr_may_trap(stmt->condition))) {
    Stmt *shared = stmt_with_body(arena, stmt, jam_arm(arena, copies, stmt, stmt->body));
    shared->condition = rewrite_expr(&copies.items[0].rewriter, stmt->condition);
    shared->otherwise = jam_arm(arena, copies, stmt, stmt->otherwise);
    PUSH(arena, out, shared);
    return;
  }
  if (!loops) {
    copy_one_by_one(arena, copies, block_of(arena, stmt), out);
    return;
  }
  ExprList conditions = {0}, opposites = {0};
  FOR_EACH (copy, copies)
    PUSH(arena, &conditions, rewrite_expr(&copy.rewriter, stmt->condition));
  Copies taken = narrow(arena, copies, conditions, out);
  jam_block(arena, taken, stmt->body, out);
  if (stmt->otherwise.count == 0)
    return;
  FOR_EACH (copy, taken)
    PUSH(arena, &opposites, expr_unary(arena, OP_NOT, copy.guard));
  jam_block(arena, narrow(arena, copies, opposites, out), stmt->otherwise, out);
}

static const Expr *any_guard(Arena *arena, Copies copies) {
  const Expr *any = NULL;
  FOR_EACH (copy, copies)
    if (copy.guard && !expr_uses(any, copy.guard->symbol))
      any = expr_join(arena, OP_OR, any, copy.guard);
  return any;
}

/* A transposed block fills as many registers as it has lanes, so one copy should use its block up before the next. */
static bool transposes_apart(Arena *arena, Copies copies, const Stmt *loop) {
  if (copies.count == 1 || !is_loop(loop, LOOP_UNROLL) || block_has(loop->body, is_any_loop))
    return false;
  return block_has_part(loop->body, is_strided_load) && writes_own_variables(arena, copies, loop->body);
}

static void jam_loop(Arena *arena, Copies copies, const Stmt *stmt, Block *out) {
  if (is_loop(stmt, LOOP_JAM)) {
    jam_block(arena, multiply(arena, copies, stmt), stmt->body, out);
    return;
  }
  Copies inside = enter_scope(arena, copies);
  Stmt *loop = CLONE(arena, Stmt, stmt);
  loop->symbol = declare_once(inside, stmt->symbol);
  if (!is_same_in_all(copies, stmt->value) || !is_same_in_all(inside, stmt->condition) ||
      transposes_apart(arena, copies, stmt)) {
    copy_one_by_one(arena, copies, block_of(arena, stmt), out);
    return;
  }
  loop->value = rewrite_expr(&copies.items[0].rewriter, stmt->value);
  loop->condition = rewrite_expr(&inside.items[0].rewriter, stmt->condition);
  loop->body = jam_scope(arena, inside, stmt->body);
  bool unconditional = is_lane_loop(stmt) || stmt_has(stmt, is_collective);
  block_append(arena, out, guarded(arena, unconditional ? NULL : any_guard(arena, copies), block_of(arena, loop)));
}

static void jam_stmt(Arena *arena, Copies copies, const Stmt *stmt, Block *out) {
  if (stmt->kind == STMT_VAR && is_collective(stmt)) {
    Stmt *shared = CLONE(arena, Stmt, stmt);
    shared->symbol = declare_once(copies, stmt->symbol);
    PUSH(arena, out, shared);
  } else if (is_collective(stmt) && (copies.count > 1 || copies.items[0].guard)) {
    Copy first = {.rewriter = copies.items[0].rewriter};
    copy_one_by_one(arena, (Copies){&first, 1, 0}, block_of(arena, stmt), out);
  } else if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR) {
    jam_declaration(arena, copies, stmt, out);
  } else if (stmt->kind == STMT_IF) {
    jam_if(arena, copies, stmt, out);
  } else if (stmt->kind == STMT_FOR) {
    jam_loop(arena, copies, stmt, out);
  } else if (copies.count > 1 || copies.items[0].guard) {
    copy_one_by_one(arena, copies, block_of(arena, stmt), out);
  } else if (stmt->body.count > 0) {
    PUSH(arena, out, stmt_with_body(arena, stmt, jam_scope(arena, copies, stmt->body)));
  } else {
    rewrite_stmt(&copies.items[0].rewriter, stmt, out);
  }
}

/* The straight-line end of a block runs copy by copy, which keeps fewer values live and needs one test per guard. */
static void jam_block(Arena *arena, Copies copies, Block block, Block *out) {
  if (copies.count == 0)
    return;
  int tail = block.count;
  bool conditional = copies.items[0].guard;
  while (tail > 0 && (copies.count > 1 || conditional) && !stmt_has(block.items[tail - 1], is_any_loop) &&
         (conditional || block.items[tail - 1]->kind != STMT_IF))
    tail--;
  for (int i = 0; i < tail; i++)
    jam_stmt(arena, copies, block.items[i], out);
  if (tail < block.count)
    copy_one_by_one(arena, copies, (Block){block.items + tail, block.count - tail, 0}, out);
}

Block jam_lanes(Arena *arena, Block block) {
  return jam_scope(arena, (Copies){&(Copy){.rewriter = {.arena = arena}}, 1, 0}, block);
}
