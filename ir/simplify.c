#include "ir/simplify.h"

#include "ir/build.h"
#include "ir/walk.h"

typedef struct {
  Facts facts;
  bool scheduled; /* inside a scheduled loop */
  bool indexing;  /* inside an expression whose indices cannot wrap */
} Simplifier;

enum { MAX_INLINED_TERMS = 6 };

static bool is_call_or_random(const Expr *expr) {
  return expr->kind == EXPR_CALL || expr_is_op(expr, OP_RANDOM);
}

static bool can_drop(const Expr *expr) {
  return !expr_has_part(expr, is_call_or_random);
}

/* Whether it is this integer or bool, in every lane. */
static bool is_number(const Expr *expr, int64_t number) {
  int64_t value;
  return expr_is_integer(expr_is_op(expr, OP_SPLAT) ? expr->operands.items[0] : expr, &value) && value == number;
}

static const Expr *fold_literals(Arena *arena, const Expr *expr) {
  Value operands[3], value;
  if (expr->op >= OP_RANDOM)
    return NULL;
  for (int i = 0; i < expr->operands.count; i++) {
    if (expr->operands.items[i]->kind != EXPR_LITERAL)
      return NULL;
    operands[i] = expr->operands.items[i]->value;
  }
  if (!op_evaluate(expr->op, expr->type.scalar, LAST(expr->operands)->type.scalar, operands, &value))
    return NULL;
  Expr *literal = expr_literal(arena, expr->type.scalar, value);
  literal->location = expr->location;
  return literal;
}

static const Expr *fold_logic(const Expr *expr) {
  const Expr *left = expr->operands.items[0], *right = expr->operands.items[1];
  bool neutral = expr->op == OP_AND;
  if (is_number(left, neutral))
    return right;
  if (is_number(right, neutral) || is_number(left, !neutral) || (exprs_equal(left, right) && can_drop(left)))
    return left;
  return is_number(right, !neutral) && can_drop(left) ? right : expr;
}

static const Expr *fold_select(const Expr *expr) {
  const Expr *const *operands = expr->operands.items;
  if (is_number(operands[0], true) || (exprs_equal(operands[1], operands[2]) && can_drop(operands[0])))
    return operands[1];
  return is_number(operands[0], false) ? operands[2] : expr;
}

static const Expr *fold_comparison(Facts facts, const Expr *expr) {
  const Expr *left = expr->operands.items[0], *right = expr->operands.items[1];
  Op op = expr->op;
  bool equality = op == OP_EQUAL || op == OP_NOT_EQUAL;
  int below = op != OP_LESS_EQUAL && op != OP_GREATER, above = equality || !below;
  if (facts_order(facts, left, below, right))
    return expr_bool(facts.arena, op == OP_LESS || op == OP_LESS_EQUAL || op == OP_NOT_EQUAL);
  if (facts_order(facts, right, above, left))
    return expr_bool(facts.arena, op == OP_GREATER || op == OP_GREATER_EQUAL || op == OP_NOT_EQUAL);
  if (equality && facts_order(facts, left, 0, right) && facts_order(facts, right, 0, left))
    return expr_bool(facts.arena, op == OP_EQUAL);
  return expr;
}

/* The operands of a min or max that none of the others makes needless. */
static ExprList undominated(Facts facts, Op op, ExprList operands, ExprList others) {
  ExprList kept = {0};
  FOR_EACH (operand, operands) {
    bool dominated = false;
    FOR_EACH (other, others)
      dominated =
          dominated || (op == OP_MIN ? facts_order(facts, other, 0, operand) : facts_order(facts, operand, 0, other));
    if (!dominated)
      PUSH(facts.arena, &kept, operand);
  }
  return kept;
}

/* Each side has been folded already, so only pairs across them are compared. */
static const Expr *fold_extremum(Facts facts, const Expr *expr) {
  ExprList sides[2] = {{0}, {0}};
  const Expr *result = NULL;
  for (int i = 0; i < 2; i++)
    expr_flatten(facts.arena, expr->operands.items[i], expr->op, &sides[i]);
  for (int i = 1; i >= 0; i--)
    sides[i] = undominated(facts, expr->op, sides[i], sides[!i]);
  for (int i = 0; i < 2; i++)
    FOR_EACH (operand, sides[i])
      result = expr_join(facts.arena, expr->op, result, operand);
  return result;
}

/* floor_divide(8 * a + b, 8) is a + floor_divide(b, 8), and just a if 0 <= b < 8. */
static const Expr *fold_quotient(Facts facts, const Expr *expr) {
  Arena *arena = facts.arena;
  int64_t divisor = expr->operands.items[1]->value.integer;
  Linear dividend = linear_of(arena, expr->operands.items[0]), whole = {0}, rest = {.constant = dividend.constant};
  FOR_EACH (term, dividend.terms)
    if (term.coefficient % divisor == 0)
      PUSH(arena, &whole.terms, (Term){term.coefficient / divisor, term.atom});
    else
      PUSH(arena, &rest.terms, term);
  const Expr *remainder = linear_expr(arena, rest);
  if (facts_prove(facts, rest) && facts_order(facts, remainder, 1, expr->operands.items[1]))
    return linear_expr(arena, whole);
  if (whole.terms.count == 0)
    return expr;
  const Expr *quotient = simplify_expr(arena, expr_binary(arena, OP_FLOOR_DIVIDE, remainder, expr->operands.items[1]));
  return linear_expr(arena, linear_add(arena, whole, 1, linear_of(arena, quotient)));
}

static const Expr *fold_index(Facts facts, const Expr *expr) {
  if (op_info(expr->op)->compares)
    return fold_comparison(facts, expr);
  if (expr->op == OP_FLOOR_DIVIDE && facts_is_index(facts, expr))
    return fold_quotient(facts, expr);
  if ((expr->op == OP_MIN || expr->op == OP_MAX) && facts_is_index(facts, expr))
    return fold_extremum(facts, expr);
  return expr;
}

static bool find_lane(const Expr *vector, int lane, Value *value) {
  int64_t base, stride = 0;
  if (!(expr_is_op(vector, OP_SPLAT) ||
        (expr_is_op(vector, OP_RAMP) && expr_is_integer(LAST(vector->operands), &stride))) ||
      !expr_is_integer(vector->operands.items[0], &base))
    return false;
  *value =
      value_normalise(vector->type.scalar, (Value){.integer = (int64_t)((uint64_t)base + (uint64_t)stride * lane)});
  return true;
}

/* In how many lanes a comparison of literal vectors holds, such as the mask of a loop of known length; else -1. */
static int count_true_lanes(const Expr *expr) {
  if (expr->kind != EXPR_OP || !op_info(expr->op)->compares)
    return -1;
  int count = 0;
  for (int lane = 0; lane < expr->type.lanes; lane++) {
    Value sides[2], holds;
    if (!find_lane(expr->operands.items[0], lane, &sides[0]) || !find_lane(LAST(expr->operands), lane, &sides[1]))
      return -1;
    op_evaluate(expr->op, SCALAR_BOOL, LAST(expr->operands)->type.scalar, sides, &holds);
    count += holds.integer != 0;
  }
  return count;
}

static const Expr *fold_operation(const Simplifier *simplifier, const Expr *expr) {
  Arena *arena = simplifier->facts.arena;
  const Expr *first = expr->operands.items[0], *last = LAST(expr->operands), *literal = fold_literals(arena, expr);
  if (literal)
    return literal;
  int true_lanes = count_true_lanes(expr);
  if (true_lanes == 0 || true_lanes == expr->type.lanes)
    return expr_number(arena, expr->type, true_lanes > 0);
  if (expr->op == OP_ANY && count_true_lanes(first) > 0)
    return expr_bool(arena, true);
  switch (expr->op) {
  case OP_AND:
  case OP_OR: return fold_logic(expr);
  case OP_SELECT: return fold_select(expr);
  case OP_NOT: return expr_is_op(first, OP_NOT) ? first->operands.items[0] : expr;
  case OP_ANY:
  case OP_EXTRACT: return expr_is_op(first, OP_SPLAT) ? first->operands.items[0] : expr;
  case OP_ADD:
  case OP_MULTIPLY:
    if (is_number(first, expr->op == OP_MULTIPLY))
      return last;
    return is_number(last, expr->op == OP_MULTIPLY) ? first : expr;
  case OP_SUBTRACT: return is_number(last, 0) ? first : expr;
  case OP_DIVIDE:
  case OP_FLOOR_DIVIDE:
    if (is_number(last, 1))
      return first;
    break;
  default: break;
  }
  return simplifier->indexing ? fold_index(simplifier->facts, expr) : expr;
}

static bool is_sum(const Expr *expr) {
  if (expr_is_op(expr, OP_MULTIPLY))
    return expr_is_integer(expr->operands.items[0], NULL) || expr_is_integer(expr->operands.items[1], NULL);
  return expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_SUBTRACT) || expr_is_op(expr, OP_NEGATE);
}

static const Expr *simplify_node(Rewriter *rewriter, const Expr *expr);

/* Adds factor * expr, with its atoms simplified. Working from the top of a sum visits each node once. */
static void gather(Rewriter *rewriter, const Expr *expr, int64_t factor, Linear *sum) {
  Arena *arena = rewriter->arena;
  const Expr *const *operands = expr->operands.items;
  if (!is_sum(expr)) {
    *sum = linear_add(arena, *sum, factor, linear_of(arena, simplify_node(rewriter, expr)));
  } else if (expr->op == OP_MULTIPLY) {
    int literal = expr_is_integer(operands[1], NULL);
    gather(rewriter, operands[!literal], (int64_t)((uint64_t)factor * (uint64_t)operands[literal]->value.integer), sum);
  } else {
    if (expr->op != OP_NEGATE)
      gather(rewriter, operands[0], factor, sum);
    gather(rewriter, LAST(expr->operands), expr->op == OP_ADD ? factor : (int64_t)-(uint64_t)factor, sum);
  }
}

static const Expr *simplify_sum(Rewriter *rewriter, const Expr *expr) {
  Linear sum = {0};
  gather(rewriter, expr, 1, &sum);
  const Expr *result = linear_expr(rewriter->arena, sum);
  if (exprs_equal(result, expr))
    return expr;
  Expr *located = CLONE(rewriter->arena, Expr, result);
  located->location = expr->location;
  return located;
}

static const Expr *simplify_load(Rewriter *rewriter, const Expr *load) {
  Simplifier *simplifier = rewriter->context;
  bool indexing = simplifier->indexing;
  simplifier->indexing |= simplifier->scheduled;
  load = rewrite_operands(rewriter, load);
  simplifier->indexing = indexing;
  if (!load->mask || !is_number(load->mask, true))
    return load;
  Expr *unmasked = CLONE(rewriter->arena, Expr, load);
  unmasked->mask = NULL;
  return unmasked;
}

static const Expr *simplify_node(Rewriter *rewriter, const Expr *expr) {
  if (expr->kind == EXPR_LOAD)
    return simplify_load(rewriter, expr);
  if (expr->kind != EXPR_OP || expr->rank > 0 || expr->operands.count == 0)
    return rewrite_operands(rewriter, expr);
  if (types_equal(expr->type, TYPE_INDEX) && is_sum(expr) && expr_is_pure(expr))
    return simplify_sum(rewriter, expr);
  return fold_operation(rewriter->context, rewrite_operands(rewriter, expr));
}

static const Expr *simplify_control(Rewriter *rewriter, const Expr *expr, bool scheduled) {
  Simplifier *simplifier = rewriter->context;
  simplifier->indexing = scheduled;
  expr = rewrite_expr(rewriter, expr);
  simplifier->indexing = false;
  return expr;
}

static Block simplify_scope(Rewriter *rewriter, Block block, Facts facts) {
  Simplifier *simplifier = rewriter->context, outside = *simplifier;
  int replacements = rewriter->replacements.count;
  simplifier->facts = facts;
  Block result = rewrite_block(rewriter, block);
  *simplifier = outside;
  rewriter->replacements.count = replacements;
  return result;
}

/* Its declarations get new symbols, since the scope that they join may declare the old ones again. */
static void splice_scope(Rewriter *rewriter, Block block, Block *out) {
  const Simplifier *simplifier = rewriter->context;
  bool fresh = rewriter->fresh;
  rewriter->fresh = true;
  block_append(rewriter->arena, out, simplify_scope(rewriter, block, simplifier->facts));
  rewriter->fresh = fresh;
}

static bool is_cheap_index(Facts facts, const Expr *value) {
  if (!facts_is_index(facts, value))
    return false;
  Linear linear = linear_of(facts.arena, value);
  FOR_EACH (term, linear.terms)
    if (term.atom->kind != EXPR_NAME)
      return false;
  return linear.terms.count <= MAX_INLINED_TERMS;
}

static void simplify_let(Rewriter *rewriter, const Symbol *symbol, const Expr *value, Block *out) {
  Simplifier *simplifier = rewriter->context;
  const Expr *scalar = expr_is_op(value, OP_SPLAT) ? value->operands.items[0] : value;
  if (scalar->kind == EXPR_LITERAL || value->kind == EXPR_NAME || count_true_lanes(value) > 0 ||
      (simplifier->scheduled && is_cheap_index(simplifier->facts, value))) {
    rewriter_bind(rewriter, symbol, value);
    return;
  }
  symbol = rewriter_declare(rewriter, symbol);
  simplifier->facts = facts_after_let(simplifier->facts, symbol, value);
  Stmt *let = stmt_let(rewriter->arena, symbol, value);
  if (!let->location.source)
    let->location = symbol->location;
  PUSH(rewriter->arena, out, let);
}

static void simplify_if(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Simplifier *simplifier = rewriter->context;
  Stmt *copy = CLONE(rewriter->arena, Stmt, stmt);
  int64_t known;
  copy->condition = simplify_control(rewriter, stmt->condition, simplifier->scheduled);
  if (expr_is_integer(copy->condition, &known)) {
    splice_scope(rewriter, known ? stmt->body : stmt->otherwise, out);
    return;
  }
  copy->body = simplify_scope(rewriter, stmt->body, facts_given(simplifier->facts, copy->condition, true));
  if (stmt->otherwise.count > 0)
    copy->otherwise = simplify_scope(rewriter, stmt->otherwise, facts_given(simplifier->facts, copy->condition, false));
  if (copy->body.count > 0 || copy->otherwise.count > 0 || !can_drop(copy->condition))
    PUSH(rewriter->arena, out, copy);
}

static bool never_runs(const Simplifier *simplifier, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  Arena *arena = simplifier->facts.arena;
  if (expr_is_integer(range[RANGE_LO], NULL) && expr_is_integer(range[RANGE_HI], NULL))
    return is_number(simplify_expr(arena, expr_trip_count(arena, loop->value)), 0);
  return loop->loop.scheduled && is_number(range[RANGE_STEP], 1) &&
         facts_order(simplifier->facts, range[RANGE_HI], loop->value->inclusive, range[RANGE_LO]);
}

static bool always_runs(const Simplifier *simplifier, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  return !loop->condition && is_number(range[RANGE_STEP], 1) &&
         facts_order(simplifier->facts, range[RANGE_LO], !loop->value->inclusive, range[RANGE_HI]);
}

static bool is_single_iteration(const Simplifier *simplifier, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  return loop->loop.scheduled && loop->loop.kind == LOOP_SERIAL && loop->loop.reductions.count == 0 &&
         loop->loop.runs == RUNS_ALWAYS && !loop->value->inclusive &&
         facts_order(simplifier->facts, range[RANGE_HI], -1, range[RANGE_LO]);
}

static void simplify_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Simplifier *simplifier = rewriter->context;
  bool scheduled = simplifier->scheduled, removable = !stmt->target && !stmt->loop.at_least_once;
  Stmt header = *stmt;
  header.value = NULL;
  header.body = (Block){0};
  Stmt *loop = rewrite_children(rewriter, &header);
  loop->value = simplify_control(rewriter, stmt->value, stmt->loop.scheduled);
  removable = removable && can_drop(loop->value) && can_drop(loop->condition);
  if (removable && never_runs(simplifier, loop))
    return;
  if (stmt->loop.scheduled)
    loop->loop.runs = always_runs(simplifier, loop) ? RUNS_ALWAYS : RUNS_MAYBE;
  simplifier->scheduled |= stmt->loop.scheduled;
  if (removable && is_single_iteration(simplifier, loop)) {
    rewriter_bind(rewriter, stmt->symbol, loop->value->operands.items[RANGE_LO]);
    splice_scope(rewriter, stmt->body, out);
  } else {
    loop->body = simplify_scope(rewriter, stmt->body, facts_in_loop(simplifier->facts, loop));
    if (loop->body.count > 0 || !removable)
      PUSH(rewriter->arena, out, loop);
  }
  simplifier->scheduled = scheduled;
}

static bool simplify_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Simplifier *simplifier = rewriter->context;
  Stmt *copy;
  switch (stmt->kind) {
  case STMT_LET:
    if (stmt->value->rank > 0)
      return false;
    simplify_let(rewriter, stmt->symbol, rewrite_expr(rewriter, stmt->value), out);
    return true;
  case STMT_IF: simplify_if(rewriter, stmt, out); return true;
  case STMT_FOR: simplify_loop(rewriter, stmt, out); return true;
  case STMT_BLOCK:
  case STMT_OFFLOAD:
    copy = CLONE(rewriter->arena, Stmt, stmt);
    copy->body = simplify_scope(rewriter, stmt->body, simplifier->facts);
    if (copy->body.count > 0)
      PUSH(rewriter->arena, out, copy);
    return true;
  default: return false;
  }
}

/* The local symbols that later statements name. */
typedef struct {
  Arena *arena;
  SymbolList symbols;
} Uses;

static bool note_use(void *context, const Expr *expr) {
  Uses *uses = context;
  if (expr->symbol)
    symbols_add(uses->arena, &uses->symbols, expr->symbol);
  return true;
}

static bool take_use(Uses *uses, const Symbol *symbol) {
  FOR_EACH (used, uses->symbols)
    if (used == symbol) {
      uses->symbols.items[used_index] = LAST(uses->symbols);
      uses->symbols.count--;
      return true;
    }
  return false;
}

static Block drop_unused(Uses *uses, Block block) {
  const Stmt **kept = NEW_ARRAY(uses->arena, const Stmt *, block.count);
  int first = block.count;
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = block.items[i];
    if ((stmt->kind == STMT_LET || stmt->kind == STMT_VAR) && !take_use(uses, stmt->symbol) && can_drop(stmt->value))
      continue;
    Stmt header = *stmt;
    header.body = header.otherwise = (Block){0};
    if (stmt->body.count > 0 || stmt->otherwise.count > 0) {
      Stmt *copy = CLONE(uses->arena, Stmt, stmt);
      copy->body = drop_unused(uses, stmt->body);
      copy->otherwise = drop_unused(uses, stmt->otherwise);
      stmt = copy;
    }
    visit_stmt(&(Visitor){.expr = note_use, .context = uses}, &header);
    FOR_EACH (reduction, stmt->loop.reductions)
      symbols_add(uses->arena, &uses->symbols, reduction.symbol);
    if (stmt->kind == STMT_FOR)
      take_use(uses, stmt->symbol);
    kept[--first] = stmt;
  }
  return (Block){kept + first, block.count - first, 0};
}

static Rewriter simplifying(Simplifier *simplifier) {
  return (Rewriter){
      .arena = simplifier->facts.arena, .expr = simplify_node, .stmt = simplify_stmt, .context = simplifier};
}

const Expr *simplify_expr(Arena *arena, const Expr *expr) {
  Simplifier simplifier = {.facts = {.arena = arena}};
  Rewriter rewriter = simplifying(&simplifier);
  return rewrite_expr(&rewriter, expr);
}

const Expr *simplify_given(Facts facts, const Expr *expr) {
  Simplifier simplifier = {.facts = facts, .indexing = true};
  Rewriter rewriter = simplifying(&simplifier);
  return rewrite_expr(&rewriter, expr);
}

const Expr *simplify_index(Arena *arena, const Expr *expr) {
  return simplify_given((Facts){.arena = arena}, expr);
}

Block simplify_block(Arena *arena, Block block) {
  Simplifier simplifier = {.facts = facts_for_pass(arena)};
  Rewriter rewriter = simplifying(&simplifier);
  return drop_unused(&(Uses){.arena = arena}, rewrite_block(&rewriter, block));
}
