/* Taking constructs apart, putting them together, and writing their levels as loops. */
#include "transforms/lower/construct.h"

/* The first statement inside a level or a mask. */
static const Stmt *first_child(const Stmt *node) {
  return node->body.count > 0 ? node->body.items[0] : node->otherwise.items[0];
}

bool has_one_child(const Stmt *node) {
  return node->body.count + node->otherwise.count == 1;
}

Block spine_of(Arena *arena, const Stmt *construct) {
  Block spine = block_of(arena, construct);
  while (has_one_child(LAST(spine)) && first_child(LAST(spine))->kind != STMT_ASSIGN)
    PUSH(arena, &spine, first_child(LAST(spine)));
  return spine;
}

const Stmt *node_around(Arena *arena, const Stmt *node, Block inner) {
  Stmt *copy = CLONE(arena, Stmt, node);
  copy->body = node->body.count > 0 ? inner : (Block){0};
  copy->otherwise = node->body.count > 0 ? (Block){0} : inner;
  return copy;
}

const Stmt *spine_wrap(Arena *arena, Block spine, int count, const Stmt *inner) {
  while (count-- > 0)
    inner = node_around(arena, spine.items[count], block_of(arena, inner));
  return inner;
}

SymbolList spine_symbols(Arena *arena, Block spine, int count) {
  SymbolList symbols = {0};
  for (int i = 0; i < count; i++)
    if (spine.items[i]->kind == STMT_FORALL) {
      PUSH(arena, &symbols, spine.items[i]->symbol);
      PUSH(arena, &symbols, spine.items[i]->target->symbol);
    }
  return symbols;
}

static void add_part(Arena *arena, PartList *parts, Part part) {
  if (part.expr->kind == EXPR_RANGE)
    FOR_EACH (operand, part.expr->operands)
      add_part(arena, parts, (Part){part.owner, part.depth, operand});
  else if (!expr_is_pure(part.expr))
    PUSH(arena, parts, part);
}

PartList spine_parts(Arena *arena, Block spine) {
  PartList parts = {0};
  FOR_EACH (node, spine)
    add_part(arena, &parts, (Part){node, node_index, node->kind == STMT_IF ? node->condition : node->value});
  if (has_one_child(LAST(spine))) {
    const Stmt *assignment = first_child(LAST(spine));
    FOR_EACH (subscript, assignment->target->operands)
      add_part(arena, &parts, (Part){assignment, spine.count, subscript});
    add_part(arena, &parts, (Part){assignment, spine.count, assignment->value});
  }
  return parts;
}

static const Expr *replace_operand(Arena *arena, const Expr *expr, const Expr *part, const Expr *replacement) {
  Expr *copy = CLONE(arena, Expr, expr);
  copy->operands = (ExprList){0};
  FOR_EACH (operand, expr->operands) {
    if (operand->kind == EXPR_RANGE)
      operand = replace_operand(arena, operand, part, replacement);
    PUSH(arena, &copy->operands, operand == part ? replacement : operand);
  }
  return copy;
}

const Stmt *spine_replace(Arena *arena, Block spine, Part part, const Expr *replacement) {
  Stmt *owner = CLONE(arena, Stmt, part.owner);
  if (owner->kind == STMT_IF)
    owner->condition = replacement;
  else if (owner->kind == STMT_FORALL)
    owner->value = replace_operand(arena, owner->value, part.expr, replacement);
  else if (owner->value == part.expr)
    owner->value = replacement;
  else
    owner->target = replace_operand(arena, owner->target, part.expr, replacement);
  return spine_wrap(arena, spine, part.depth, owner);
}

typedef struct {
  const Symbol *symbol;
  const Expr *value;
} Substitution;

/* Gathers the sums that a substitution changes, so that `A[1 + (k - 1)]` reads `A[k]`. */
static const Expr *substitute_index(Rewriter *rewriter, const Expr *expr) {
  const Substitution *substitution = rewriter->context;
  if (expr->kind == EXPR_NAME && expr->symbol == substitution->symbol)
    return substitution->value;
  const Expr *changed = rewrite_operands(rewriter, expr);
  bool gathers = changed != expr && expr->kind == EXPR_OP && expr->rank == 0 && types_equal(expr->type, TYPE_INDEX);
  return gathers ? linear_expr(rewriter->arena, linear_of(rewriter->arena, changed)) : changed;
}

static Block substitute(Arena *arena, Block block, const Symbol *symbol, const Expr *value) {
  Substitution substitution = {symbol, value};
  return rewrite_block(&(Rewriter){.arena = arena, .expr = substitute_index, .context = &substitution}, block);
}

/* Of a range with a step of 1 or -1. An empty one stays empty, unless it starts at the very end of i64. */
static const Expr *reversed(Arena *arena, const Expr *range, int64_t step) {
  const Expr *lo = range->operands.items[RANGE_LO], *last = range->operands.items[RANGE_HI];
  if (!range->inclusive)
    last = index_advance(arena, expr_binary(arena, step > 0 ? OP_MAX : OP_MIN, last, lo), expr_index(arena, -1),
                         expr_index(arena, step));
  return expr_range_by(arena, last, lo, expr_index(arena, -step), true);
}

/* Guards the reversed loop where its range might start there. */
static const Stmt *unless_empty(Arena *arena, const Expr *range, int64_t step, const Stmt *loop) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  int64_t first;
  if (range->inclusive || (expr_is_integer(lo, &first) && first != INT64_MIN && first != INT64_MAX))
    return loop;
  return stmt_if(arena, expr_binary(arena, step > 0 ? OP_LESS : OP_GREATER, lo, hi), block_of(arena, loop), (Block){0});
}

void level_to_loop(Arena *arena, const Stmt *level, bool backwards, Block *out) {
  Stmt *loop = CLONE(arena, Stmt, level);
  const Symbol *ordinal = level->target->symbol;
  const Expr *range = expr_settle(arena, level->value, NULL, out), *zero = expr_index(arena, 0);
  const Expr *lo = range->operands.items[RANGE_LO], *stride = range->operands.items[RANGE_STEP];
  int64_t step;
  if (range_step(arena, range, &step) && (step == 1 || step == -1)) {
    const Expr *distance = expr_binary(arena, OP_SUBTRACT, expr_read(arena, level->symbol), lo);
    loop->body = substitute(arena, level->body, ordinal, index_advance(arena, zero, distance, stride));
  } else if (backwards || block_uses(level->body, ordinal)) {
    loop->body = substitute(arena, level->body, level->symbol, index_advance(arena, lo, level->target, stride));
    loop->symbol = ordinal;
    range = expr_range(arena, zero, expr_trip_count(arena, range));
    step = 1;
  }
  loop->kind = STMT_FOR;
  loop->target = NULL;
  loop->value = backwards ? reversed(arena, range, step) : range;
  PUSH(arena, out, backwards ? unless_empty(arena, range, step, loop) : loop);
}

void spine_to_loops(Arena *arena, Block spine, int count, const Stmt *inner, Block *out) {
  Block nest = block_of(arena, inner);
  while (count-- > 0) {
    const Stmt *node = node_around(arena, spine.items[count], nest);
    nest = (Block){0};
    if (node->kind == STMT_FORALL)
      level_to_loop(arena, node, false, &nest);
    else
      PUSH(arena, &nest, node);
  }
  block_append(arena, out, nest);
}
