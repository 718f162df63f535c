/* Finds the sums that no schedule can run beside another, such as one dot product.
 *
 * Their time is the latency of their additions, and an FMA's is up to twice that. So their products stay unfused. */
#include "transforms/lower/passes.h"

typedef struct {
  Arena *arena;
  Block loops;          /* around the statement at hand, outermost first */
  LocationList lone;    /* of such sums */
  LocationList crowded; /* of the others. A function that is inlined twice may be in both lists */
} Survey;

/* Whether the value is the target plus or minus other terms. */
static bool adds_to(const Expr *value, const Expr *target) {
  if (!expr_is_op(value, OP_ADD) && !expr_is_op(value, OP_SUBTRACT))
    return exprs_equal(value, target);
  return adds_to(value->operands.items[0], target) || adds_to(value->operands.items[1], target);
}

static bool is_sum(const Stmt *stmt) {
  return stmt->kind == STMT_ASSIGN && scalar_is_float(stmt->target->type.scalar) && adds_to(stmt->value, stmt->target);
}

/* What one loop around a sum declares and stores. */
typedef struct {
  const Stmt *sum, *loop;
  bool passed;   /* the sum stands before the statement at hand */
  bool restarts; /* its target moves, or gets a value that is not the sum so far */
  bool prepares; /* an array that it reads is written before it */
  bool renews;   /* or after it, in the same place in each iteration */
} Stores;

static bool note_store(void *context, const Stmt *stmt) {
  Stores *stores = context;
  const Symbol *symbol = stmt->kind == STMT_ASSIGN ? stmt->target->symbol : stmt->symbol;
  stores->passed |= stmt == stores->sum;
  if (expr_uses(stores->sum->target, symbol)) {
    stores->restarts |= !is_sum(stmt);
  } else if (symbol && symbol->extents.count > 0 && expr_uses(stores->sum->value, symbol)) {
    stores->prepares |= !stores->passed;
    stores->renews |= stores->passed && !expr_uses(stmt->target, stores->loop->symbol);
  }
  return true;
}

/* Each loop around it either goes on with the same sum, or cannot start the next one before this one has ended. */
static bool is_lone(Block loops, const Stmt *sum) {
  for (int depth = loops.count - 1; depth >= 0; depth--) {
    Stores stores = {.sum = sum, .loop = loops.items[depth]};
    visit_stmt(&(Visitor){.stmt = note_store, .context = &stores}, stores.loop);
    bool waits = depth < loops.count - 1 && stores.renews && !stores.prepares;
    if (loop_reduces(stores.loop, sum->target->symbol) || (stores.restarts && !waits))
      return false;
  }
  return loops.count > 0;
}

static void survey_block(Survey *survey, Block block) {
  FOR_EACH (stmt, block) {
    if (is_sum(stmt))
      PUSH(survey->arena, is_lone(survey->loops, stmt) ? &survey->lone : &survey->crowded, stmt->location);
    if (stmt->kind == STMT_FOR)
      PUSH(survey->arena, &survey->loops, stmt);
    survey_block(survey, stmt->body);
    survey_block(survey, stmt->otherwise);
    survey->loops.count -= stmt->kind == STMT_FOR;
  }
}

LocationList find_lone_sums(Arena *arena, Block block) {
  Survey survey = {.arena = arena};
  survey_block(&survey, block);
  LocationList lone = {0};
  FOR_EACH (location, survey.lone)
    if (location.line > 0 && !locations_contain(survey.crowded, location))
      PUSH(arena, &lone, location);
  return lone;
}
