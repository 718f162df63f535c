/* One walk. A place is the number of loops around it, and a value moves to the least place that both its operands and
 * the constructs around it allow. */
#include "transforms/licm.h"

#include "ir/build.h"
#include "ir/map.h"
#include "ir/text.h"
#include "ir/walk.h"

enum { REUSE_WINDOW = 32 }; /* how many earlier lets a hoisted value is compared with */

/* What it takes to evaluate something where the source might not. */
typedef enum { RISK_NONE, RISK_COSTLY, RISK_FAULT, RISK_COUNT } Risk;

typedef struct {
  const Symbol *symbol; /* its replacement */
  int place;            /* where it is declared or may last change */
  bool fragile;         /* it may have no value yet, or another thread may be writing it */
} Binding;

typedef struct {
  Arena *arena;
  LicmScope scope;
  Map bindings;
  LIST(Block *) before_loops; /* the block that each enclosing loop will be appended to */
} Hoister;

/* What the enclosing constructs allow. */
typedef struct {
  int place;
  int least[RISK_COUNT];
  int synchronised; /* the place inside the innermost loop that holds a barrier */
  bool in_scope;
} Context;

typedef struct {
  const Expr *expr;
  int inputs; /* the least place at which its operands have their values */
  Risk risk;
  bool computes; /* a name for it would save work */
} Candidate;

static int greater(int a, int b) {
  return a > b ? a : b;
}

static Binding *binding_of(Hoister *hoister, const Symbol *symbol) {
  Binding *binding = map_get(&hoister->bindings, symbol);
  if (!binding) {
    binding = NEW(hoister->arena, Binding);
    binding->symbol = symbol;
    map_put(&hoister->bindings, symbol, binding);
  }
  return binding;
}

/* Nothing of this risk or a greater one may leave. */
static Context confine(Context context, Risk risk) {
  for (int each = risk; each < RISK_COUNT; each++)
    context.least[each] = context.place;
  return context;
}

static Context under_guard(const Hoister *hoister, Context context) {
  static const Risk held[] = {
      [NESTED_NONE] = RISK_NONE, [NESTED_CHEAP] = RISK_COSTLY, [NESTED_AGGRESSIVE] = RISK_FAULT};
  return confine(context, held[hoister->scope.nested]);
}

static int best_place(Candidate candidate, Context context) {
  return greater(candidate.inputs, context.least[candidate.risk]);
}

/* Gives the candidate a name at `place`. */
static Candidate hoist(Hoister *hoister, Candidate candidate, int place) {
  Block *block = hoister->before_loops.items[place];
  candidate.inputs = place;
  candidate.computes = false;
  for (int i = block->count - 1; i >= 0 && i >= block->count - REUSE_WINDOW && block->items[i]->kind == STMT_LET; i--)
    if (exprs_equal(block->items[i]->value, candidate.expr)) {
      candidate.expr = expr_read(hoister->arena, block->items[i]->symbol);
      return candidate;
    }
  candidate.expr = block_bind(hoister->arena, block, "invariant", candidate.expr);
  return candidate;
}

/* The node by itself, without its operands. */
static Candidate examine_node(Hoister *hoister, Expr *expr, Context context) {
  Candidate node = {.expr = expr};
  if (expr->kind == EXPR_OP) {
    bool faults = op_divides(expr->op) ? expr_may_trap(expr)
                                       : expr->op == OP_EXTRACT && !expr_is_integer(LAST(expr->operands), NULL);
    node.risk = faults ? RISK_FAULT : op_info(expr->op)->costly ? RISK_COSTLY : RISK_NONE;
    node.inputs = expr->op == OP_RANDOM || expr->op == OP_THREADS ? context.place : 0;
  }
  if (!expr->symbol)
    return node;
  const Binding *binding = binding_of(hoister, expr->symbol);
  const Symbol *symbol = expr->symbol = binding->symbol;
  node.inputs = binding->place;
  if (expr->kind != EXPR_LOAD)
    return node;
  if (binding->place > 0 && (symbol->space != SPACE_DEFAULT || symbol->kind == SYMBOL_REFERENCE))
    node.inputs = greater(node.inputs, context.synchronised);
  node.risk = expr->operands.count > 0 || symbol->optional || binding->fragile ? RISK_FAULT : RISK_NONE;
  node.computes = expr->operands.count > 0 || symbol->kind == SYMBOL_REFERENCE;
  return node;
}

/* Hoists the parts that can go further than the whole. The vectors of a subscript stay in it, since a back end must see
 * a ramp there to know that the lanes are adjacent. */
static Candidate examine(Hoister *hoister, const Expr *original, Context context, bool in_subscript) {
  Arena *arena = hoister->arena;
  if (original->kind == EXPR_LITERAL)
    return (Candidate){.expr = original};
  Expr *expr = CLONE(arena, Expr, original);
  Candidate whole = examine_node(hoister, expr, context);
  int operands = expr->operands.count, count = operands + (expr->mask != NULL);
  Candidate *parts = NEW_ARRAY(arena, Candidate, count);
  int *places = NEW_ARRAY(arena, int, count);
  bool lazy = expr_is_lazy(expr);
  for (int i = 0; i < count; i++) {
    const Expr *part = i < operands ? expr->operands.items[i] : expr->mask;
    bool stays = i < operands && part->type.lanes > 1 && (in_subscript || expr->kind == EXPR_LOAD);
    Context own = lazy && i > 0 ? under_guard(hoister, context) : context;
    parts[i] = examine(hoister, part, own, stays && part->kind != EXPR_LOAD);
    places[i] = parts[i].computes && !(stays && part->kind != EXPR_LOAD) ? best_place(parts[i], own) : context.place;
    whole.inputs = greater(whole.inputs, parts[i].inputs);
    whole.risk = (Risk)greater(whole.risk, parts[i].risk);
    whole.computes |= parts[i].computes || parts[i].expr->symbol;
  }
  /* A range is no value, and neither it nor a vector of a subscript can carry its operands out. */
  int place = expr->kind == EXPR_RANGE || in_subscript ? context.place : best_place(whole, context);
  expr->operands = (ExprList){0};
  for (int i = 0; i < count; i++) {
    if (places[i] < place)
      parts[i] = hoist(hoister, parts[i], places[i]);
    whole.inputs = greater(whole.inputs, parts[i].inputs);
    if (i < operands)
      PUSH(arena, &expr->operands, parts[i].expr);
    else
      expr->mask = parts[i].expr;
  }
  return whole;
}

static const Expr *hoist_from(Hoister *hoister, const Expr *expr, Context context) {
  if (!expr)
    return NULL;
  Candidate candidate = examine(hoister, expr, context, false);
  int place = best_place(candidate, context);
  bool moves = candidate.computes && expr->kind != EXPR_RANGE && place < context.place;
  return moves ? hoist(hoister, candidate, place).expr : candidate.expr;
}

static void hoist_let(Hoister *hoister, Stmt *let, Context context, Block *out) {
  Candidate value = examine(hoister, let->value, context, false);
  int place = best_place(value, context);
  Binding *binding = binding_of(hoister, let->symbol);
  /* Copies of a body may share the symbol, and must not meet outside it. */
  *binding = (Binding){place < context.place ? CLONE(hoister->arena, Symbol, let->symbol) : let->symbol, place, false};
  let->symbol = binding->symbol;
  let->value = value.expr;
  PUSH(hoister->arena, place < context.place ? hoister->before_loops.items[place] : out, let);
}

static const Symbol *declare(Hoister *hoister, const Stmt *stmt, Context context) {
  Symbol *symbol = CLONE(hoister->arena, Symbol, stmt->symbol);
  symbol->extents = (ExprList){0};
  FOR_EACH (extent, stmt->symbol->extents)
    PUSH(hoister->arena, &symbol->extents, hoist_from(hoister, extent, confine(context, RISK_NONE)));
  *binding_of(hoister, stmt->symbol) = (Binding){symbol, context.place, stmt->undefined};
  return symbol;
}

static bool opens_scope(const Stmt *stmt, const char *only_inside) {
  if (stmt->kind != STMT_FOR)
    return strings_equal(only_inside, stmt->kind == STMT_IF ? "if" : stmt->kind == STMT_OFFLOAD ? "offload" : "");
  return strings_equal(only_inside, "for") || strings_equal(only_inside, stmt->loop.handle) ||
         (stmt->loop.kind == LOOP_BLOCK && strings_equal(only_inside, "offload")) ||
         (stmt->loop.origin == STMT_FORALL && strings_equal(only_inside, "forall")) ||
         (stmt->loop.origin == STMT_WHERE && strings_equal(only_inside, "where"));
}

typedef struct {
  Binding *binding, before;
} Change;

typedef struct {
  Hoister *hoister;
  int place;
  bool concurrent, has_barrier;
  LIST(Change) changes; /* to undo after the loop */
} LoopEffects;

static void note_write(LoopEffects *effects, const Symbol *symbol) {
  Binding *binding = binding_of(effects->hoister, symbol);
  if (binding->place != effects->place) {
    PUSH(effects->hoister->arena, &effects->changes, (Change){binding, *binding});
    binding->place = effects->place;
    binding->fragile |= effects->concurrent;
  }
}

static bool note_loan(void *context, const Expr *expr) {
  if (expr_lends(expr))
    note_write(context, expr->symbol);
  return true;
}

static bool note_effect(void *context, const Stmt *stmt) {
  LoopEffects *effects = context;
  if (stmt->target)
    note_write(effects, stmt->target->symbol);
  if (stmt->value && stmt->value->kind == EXPR_CALL)
    visit_expr(&(Visitor){.expr = note_loan, .context = effects}, stmt->value);
  effects->has_barrier |= stmt->kind == STMT_BARRIER;
  return true;
}

static Block hoist_block(Hoister *hoister, Block block, Context context);

static void hoist_loop(Hoister *hoister, Stmt *loop, Context context, Block *out) {
  LoopKind kind = loop->loop.kind;
  bool launches = kind == LOOP_BLOCK || kind == LOOP_THREAD || kind == LOOP_COOPERATIVE;
  loop->value = hoist_from(hoister, loop->value, context);
  LoopEffects effects = {.hoister = hoister, .place = ++context.place, .concurrent = kind != LOOP_SERIAL};
  visit_block(&(Visitor){.stmt = note_effect, .context = &effects}, loop->body);
  if (!context.in_scope || launches)
    context = confine(context, RISK_NONE);
  else if (loop->loop.runs != RUNS_ALWAYS && loop->loop.runs != RUNS_ONCE)
    context = confine(context, RISK_FAULT);
  context.in_scope = context.in_scope || opens_scope(loop, hoister->scope.only_inside);
  context.synchronised = effects.has_barrier ? context.place : context.synchronised;

  ReductionList reductions = {0};
  FOR_EACH (reduction, loop->loop.reductions) {
    reduction.symbol = binding_of(hoister, reduction.symbol)->symbol;
    PUSH(hoister->arena, &reductions, reduction);
  }
  loop->loop.reductions = reductions;
  *binding_of(hoister, loop->symbol) = (Binding){loop->symbol, context.place, false};
  PUSH(hoister->arena, &hoister->before_loops, out);
  loop->condition = hoist_from(hoister, loop->condition, context);
  loop->body = hoist_block(hoister, loop->body, context);
  hoister->before_loops.count--;
  FOR_EACH (change, effects.changes)
    *change.binding = change.before;
}

static void hoist_stmt(Hoister *hoister, Stmt *stmt, Context context) {
  if (stmt->kind == STMT_COPY || stmt->kind == STMT_OFFLOAD)
    context = confine(context, RISK_NONE);
  stmt->value = hoist_from(hoister, stmt->value, context);
  stmt->target = hoist_from(hoister, stmt->target, context); /* which the loop changes, so only its parts can move */
  stmt->condition = hoist_from(hoister, stmt->condition, context);
  if (stmt->symbol)
    stmt->symbol = declare(hoister, stmt, context);
  if (stmt->kind == STMT_IF)
    context = under_guard(hoister, context);
  context.in_scope = context.in_scope || opens_scope(stmt, hoister->scope.only_inside);
  stmt->body = hoist_block(hoister, stmt->body, context);
  stmt->otherwise = hoist_block(hoister, stmt->otherwise, context);
}

static Block hoist_block(Hoister *hoister, Block block, Context context) {
  Block out = {0};
  FOR_EACH (original, block) {
    Stmt *stmt = CLONE(hoister->arena, Stmt, original);
    if (stmt->kind == STMT_LET) {
      hoist_let(hoister, stmt, context, &out);
      continue;
    }
    if (stmt->kind == STMT_FOR)
      hoist_loop(hoister, stmt, context, &out);
    else
      hoist_stmt(hoister, stmt, context);
    PUSH(hoister->arena, &out, stmt);
  }
  return out;
}

const Function *licm_function(Arena *arena, const Function *function, LicmScope scope) {
  Hoister hoister = {.arena = arena, .scope = scope, .bindings = {.arena = arena}};
  Context context = {.in_scope = !scope.only_inside || strings_equal(scope.only_inside, "kernel")};
  Function *hoisted = function_with_body(arena, function, hoist_block(&hoister, function->body, context));
  hoisted->hoisted = true;
  return hoisted;
}
