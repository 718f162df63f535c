/* A pragma's word is enough for arrays, but the kernel must be well formed: each reduced symbol only updated, and no
 * other scalar or per-thread array shared by a parallel loop. Running such a loop serially is what one thread does. */
#include "ir/c/kernel.h"
#include "ir/linear.h"
#include "ir/verify.h"

typedef struct {
  Import *import;
  LIST(Stmt *) loops;
  LIST(ReductionList) wanted;
  ReductionList active;
} Settler;

static bool is_reduced_by(const Settler *settler, const Symbol *symbol, Op op) {
  FOR_EACH (reduction, settler->active)
    if (reduction.symbol == symbol && reduction.op == op)
      return true;
  return false;
}

/* `if (x > m) m = x` and `m = fmax(m, x)` are how C writes `m = max(x, m)`. */
static const Stmt *as_update(Settler *settler, const Stmt *stmt) {
  Raiser *raiser = &settler->import->raiser;
  bool guarded = stmt->kind == STMT_IF && stmt->body.count == 1 && stmt->otherwise.count == 0;
  const Stmt *store = guarded ? stmt->body.items[0] : stmt;
  if (store->kind != STMT_ASSIGN)
    return NULL;
  const Expr *target = store->target, *value = store->value;
  if (guarded) {
    Expr *test = CLONE(raiser->arena, Expr, stmt->condition);
    if (expr_is_op(test, OP_LESS_EQUAL) || expr_is_op(test, OP_GREATER_EQUAL)) /* of equal values, either will do */
      test->op = test->op == OP_LESS_EQUAL ? OP_LESS : OP_GREATER;
    value = choose_value(raiser, test, value, target);
  } else if (expr_is_op(value, OP_FMAX) || expr_is_op(value, OP_FMIN)) {
    int own = exprs_equal(value->operands.items[1], target);
    value = expr_binary(raiser->arena, value->op == OP_FMAX ? OP_MAX : OP_MIN, value->operands.items[1 - own],
                        value->operands.items[own]);
  }
  bool updates =
      (expr_is_op(value, OP_MAX) || expr_is_op(value, OP_MIN)) && is_reduced_by(settler, target->symbol, value->op);
  return updates ? stmt_assign(raiser->arena, target, value) : NULL;
}

static bool take_clauses(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Settler *settler = rewriter->context;
  const Stmt *update = settler->active.count > 0 ? as_update(settler, stmt) : NULL;
  if (update)
    PUSH(rewriter->arena, out, update);
  if (stmt->kind != STMT_FOR)
    return update;
  int outer = settler->active.count;
  FOR_EACH (reduction, stmt->loop.reductions)
    PUSH(rewriter->arena, &settler->active, reduction);
  Stmt *loop = rewrite_children(rewriter, stmt);
  settler->active.count = outer;
  if (loop->loop.kind != LOOP_SERIAL || loop->loop.reductions.count > 0) {
    PUSH(rewriter->arena, &settler->loops, loop);
    PUSH(rewriter->arena, &settler->wanted, loop->loop.reductions);
  }
  loop->loop.reductions = (ReductionList){0};
  PUSH(rewriter->arena, out, loop);
  return true;
}

static void add_notice(Import *import, const Stmt *loop, const char *text) {
  Location location = loop->location;
  PUSH(import->arena, &import->interface->notices,
       arena_format(import->arena, "%s:%d: %s", location.source->path, location.line, text));
}

static bool is_reduced(const Stmt *loop, const Symbol *symbol) {
  FOR_EACH (reduction, loop->loop.reductions)
    if (reduction.symbol == symbol)
      return true;
  return false;
}

static bool is_shared_unsafely(const Import *import, const Stmt *loop, const Symbol *symbol) {
  if (is_reduced(loop, symbol))
    return false;
  FOR_EACH (view, import->views) {
    /* Rows belong to whoever has their table. */
    Object *owner = view->object->part ? view->object->keeper : view->object;
    if (is_allocated(view->object) && symbol->name == view->symbol->name && outermost_object(owner)->origin->per_thread)
      return true;
  }
  return symbol->extents.count == 0;
}

static const Expr *drop_address(Rewriter *rewriter, const Expr *expr) {
  if (expr->kind != EXPR_ADDRESS)
    return NULL;
  symbols_add(rewriter->arena, rewriter->context, expr->symbol);
  return expr_index(rewriter->arena, 0);
}

/* What the loop's own statements write, and what its calls may reach. */
static SymbolList stores_of(Arena *arena, const Stmt *loop, SymbolList *reached) {
  Rewriter rewriter = {.arena = arena, .expr = drop_address, .context = reached};
  return block_effects(arena, rewrite_block(&rewriter, loop->body)).written;
}

typedef struct {
  Arena *arena;
  const Symbol *array;
  ExprList found;
} Accesses;

static bool note_access(void *context, const Expr *expr) {
  Accesses *accesses = context;
  if (expr->kind == EXPR_LOAD && expr->symbol == accesses->array)
    PUSH(accesses->arena, &accesses->found, expr);
  return true;
}

static bool differs_in_each_iteration(Arena *arena, const Stmt *loop, const Expr *subscript) {
  int64_t pace = 0;
  const Expr *rest = NULL;
  if (!linear_split(arena, subscript, loop->symbol, &pace, &rest) || pace == 0)
    return false;
  Effects effects = block_effects(arena, loop->body);
  SymbolList varying = symbols_united(arena, effects.written, effects.declared);
  FOR_EACH (symbol, varying)
    if (expr_uses(rest, symbol))
      return false;
  return true;
}

/* Whether all the loop's accesses to the array have one such subscript in common. */
static bool is_divided(Arena *arena, const Stmt *loop, const Symbol *array) {
  Accesses accesses = {.arena = arena, .array = array};
  visit_block(&(Visitor){.expr = note_access, .context = &accesses}, loop->body);
  for (int place = 0; accesses.found.count > 0 && place < array->extents.count; place++) {
    const Expr *subscript = accesses.found.items[0]->operands.items[place];
    bool common = differs_in_each_iteration(arena, loop, subscript);
    FOR_EACH (access, accesses.found)
      common = common && exprs_equal(access->operands.items[place], subscript);
    if (common)
      return true;
  }
  return false;
}

static bool is_call(const Expr *expr) {
  return expr->kind == EXPR_CALL;
}

static bool is_plainly_parallel(Arena *arena, const Stmt *loop, SymbolList written) {
  FOR_EACH (symbol, written)
    if (!is_reduced(loop, symbol) && !is_divided(arena, loop, symbol))
      return false;
  return !block_has_part(loop->body, is_call);
}

static const char *reason_to_serialise(const Import *import, const Stmt *loop, SymbolList written, bool calls) {
  if (loop->condition)
    return "its trip count is not known when it starts";
  FOR_EACH (symbol, written)
    if (is_shared_unsafely(import, loop, symbol))
      return arena_format(import->arena, "`%s` outlives an iteration", symbol->name);
  FOR_EACH (object, import->raiser.objects) /* the guard makes one for all threads */
    if (calls && object->lent && is_allocated(object) && (object->origin->per_thread || object->repeated))
      return arena_format(import->arena, "a call is given the address of `%s`", object->base.name);
  if (loop->loop.conditional && !is_plainly_parallel(import->arena, loop, written))
    return "a clause may ask for one, and its iterations may depend on each other";
  return NULL;
}

void settle_clauses(Import *import, Function *kernel) {
  Arena *arena = import->arena;
  Settler settler = {.import = import};
  kernel->body = rewrite_block(&(Rewriter){.arena = arena, .stmt = take_clauses, .context = &settler}, kernel->body);
  LoopKind *kinds = NEW_ARRAY(arena, LoopKind, settler.loops.count);
  FOR_EACH (loop, settler.loops) {
    kinds[loop_index] = loop->loop.kind;
    loop->loop.kind = LOOP_SERIAL;
  }
  FOR_EACH (loop, settler.loops) {
    SymbolList reached = {0}, written = stores_of(arena, loop, &reached);
    FOR_EACH (reduction, settler.wanted.items[loop_index]) {
      bool repeated = false;
      FOR_EACH (other, loop->loop.reductions)
        repeated |= other.symbol == reduction.symbol;
      if (repeated || !symbols_contain(written, reduction.symbol))
        continue;
      PUSH(arena, &loop->loop.reductions, reduction);
      if (!symbols_contain(reached, reduction.symbol) && verify_function(kernel, STAGE_SOURCE, &(Diagnostic){0}))
        continue;
      loop->loop.reductions.count--;
      kinds[loop_index] = LOOP_SERIAL;
      add_notice(import, loop,
                 arena_format(arena,
                              "`%s` is reduced in source order, on one thread: the loop does more than "
                              "combine it with values of its own type",
                              reduction.symbol->name));
    }
    const char *reason =
        kinds[loop_index] == LOOP_SERIAL ? NULL : reason_to_serialise(import, loop, written, reached.count > 0);
    if (reason)
      add_notice(import, loop, arena_format(arena, "the baseline runs this loop on one thread, as %s", reason));
    else
      loop->loop.kind = kinds[loop_index];
    if (loop->loop.kind != LOOP_SERIAL && reached.count > 0)
      add_notice(import, loop,
                 "this loop holds a call that stays, so only the baseline runs it on threads, and no schedule");
  }
}
