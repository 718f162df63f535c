/* Work is counted in operations and accesses. A loop's trip count is taken with each outer counter in the middle of its
 * range, which is exact for rectangles and triangles and near enough for the rest. */
#include "transforms/dispatch.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/map.h"
#include "ir/walk.h"

/* In units of work, of which plain loops on vectors do up to twenty in a nanosecond. They err on the high side: a small
 * call in the source order loses little, and one that is all edges and thread starts loses several times over. */
enum { THREADS_COST = 1 << 16, LAUNCH_COST = 1 << 18, BUFFERS_COST = 1 << 15, EDGES_COST = 1 << 13 };
enum { UNKNOWN_TRIPS = 8, MAX_ESTIMATE_NODES = 96, MAX_TERMS = 16 };

/* weight * count, for code that is `depth` loops deep. */
typedef struct {
  const Expr *count;
  double weight;
  int depth;
} WorkTerm;

typedef struct {
  Arena *arena;
  SymbolList parameters;
  double (*weigh)(const Stmt *stmt); /* one run of it, without the statements inside */
  Map estimates;                     /* of counters and lets */
  LIST(WorkTerm) terms;
  bool guessed;
} Estimator;

static const Expr *real(Arena *arena, double value) {
  return expr_literal(arena, SCALAR_F64, (Value){.real = value});
}

static bool names_only_parameters(const Estimator *estimator, const Expr *expr) {
  FOR_EACH (operand, expr->operands)
    if (!names_only_parameters(estimator, operand))
      return false;
  return expr->kind == EXPR_LITERAL || (expr->kind == EXPR_OP && expr->operands.count > 0) ||
         (expr->kind == EXPR_NAME && symbols_contain(estimator->parameters, expr->symbol));
}

/* A typical value of a scalar integer, as an f64 over the parameters. NULL if it depends on data. */
static const Expr *estimate(const Estimator *estimator, const Expr *expr) {
  Arena *arena = estimator->arena;
  int64_t literal;
  if (expr_is_integer(expr, &literal))
    return real(arena, (double)literal);
  if (names_only_parameters(estimator, expr) && !expr_may_trap(expr))
    return expr_cast(arena, SCALAR_F64, expr);
  if (expr->kind != EXPR_OP)
    return expr->kind == EXPR_NAME ? map_get(&estimator->estimates, expr->symbol) : NULL;
  Op op = expr->op == OP_FLOOR_DIVIDE ? OP_DIVIDE : expr->op;
  if (op == OP_CAST)
    return estimate(estimator, expr->operands.items[0]);
  bool divides = op == OP_DIVIDE && expr_is_integer(LAST(expr->operands), &literal) && literal != 0;
  if (!divides && op != OP_NEGATE && op != OP_ADD && op != OP_SUBTRACT && op != OP_MULTIPLY && op != OP_MIN &&
      op != OP_MAX)
    return NULL;
  ExprList operands = {0};
  FOR_EACH (operand, expr->operands) {
    PUSH(arena, &operands, estimate(estimator, operand));
    if (!LAST(operands))
      return NULL;
  }
  return expr_op(arena, op, operands);
}

static void remember(Estimator *estimator, const Symbol *symbol, const Expr *value) {
  map_put(&estimator->estimates, symbol, value && expr_size(value) <= MAX_ESTIMATE_NODES ? value : NULL);
}

/* Past MAX_TERMS only the deepest code counts. */
static void add_term(Estimator *estimator, WorkTerm term) {
  WorkTerm *shallowest = NULL;
  FOR_EACH (other, estimator->terms) {
    WorkTerm *known = &estimator->terms.items[other_index];
    if (exprs_equal(other.count, term.count)) {
      known->weight += term.weight;
      return;
    }
    shallowest = shallowest && shallowest->depth <= other.depth ? shallowest : known;
  }
  if (estimator->terms.count < MAX_TERMS)
    PUSH(estimator->arena, &estimator->terms, term);
  else if (shallowest && shallowest->depth < term.depth)
    *shallowest = term;
}

/* Also places the counter in the middle of its range. */
static const Expr *estimate_trips(Estimator *estimator, const Stmt *loop) {
  Arena *arena = estimator->arena;
  const Expr *const *range = loop->value->operands.items;
  const Expr *lo = estimate(estimator, range[RANGE_LO]), *hi = estimate(estimator, range[RANGE_HI]);
  remember(estimator, loop->symbol,
           lo && hi ? expr_binary(arena, OP_MULTIPLY, expr_binary(arena, OP_ADD, lo, hi), real(arena, 0.5)) : NULL);
  if (!lo || !hi) {
    estimator->guessed = true;
    return real(arena, UNKNOWN_TRIPS);
  }
  const Expr *trips = expr_binary(arena, OP_SUBTRACT, hi, lo);
  int64_t step = range[RANGE_STEP]->value.integer;
  if (step != 1)
    trips = expr_binary(arena, OP_MULTIPLY, trips, real(arena, 1 / (double)step));
  if (loop->value->inclusive)
    trips = expr_binary(arena, OP_ADD, trips, real(arena, 1));
  return expr_binary(arena, OP_MAX, trips, real(arena, 0));
}

/* The block runs `count` times; NULL means once. */
static void add_block(Estimator *estimator, Block block, const Expr *count, int depth) {
  FOR_EACH (stmt, block) {
    double weight = estimator->weigh(stmt);
    if (weight > 0)
      add_term(estimator, (WorkTerm){count, weight, depth});
    if (stmt->kind == STMT_LET && types_equal(stmt->symbol->type, TYPE_INDEX))
      remember(estimator, stmt->symbol, estimate(estimator, stmt->value));
    if (stmt->kind == STMT_FOR) {
      const Expr *trips = estimate_trips(estimator, stmt);
      add_block(estimator, stmt->body, expr_join(estimator->arena, OP_MULTIPLY, count, trips), depth + 1);
    } else {
      add_block(estimator, stmt->body, count, depth);
      add_block(estimator, stmt->otherwise, count, depth);
    }
  }
}

static Estimator estimate_function(Arena *arena, const Function *function, double (*weigh)(const Stmt *)) {
  Estimator estimator = {arena, function->parameters, weigh, .estimates = {.arena = arena}};
  add_block(&estimator, function->body, NULL, 0);
  return estimator;
}

/* NULL if there are no terms. */
static const Expr *total(const Estimator *estimator) {
  Arena *arena = estimator->arena;
  const Expr *sum = NULL;
  FOR_EACH (term, estimator->terms)
    sum = expr_join(arena, OP_ADD, sum, expr_join(arena, OP_MULTIPLY, real(arena, term.weight), term.count));
  return sum;
}

static bool weigh_operation(void *context, const Expr *expr) {
  enum { COSTLY = 16 };
  *(double *)context += expr->kind == EXPR_OP ? (op_info(expr->op)->costly ? COSTLY : 1) : expr->kind == EXPR_LOAD;
  return expr->kind != EXPR_LOAD;
}

static double weigh_work(const Stmt *stmt) {
  double weight = stmt->kind == STMT_ASSIGN;
  Visitor visitor = {.expr = weigh_operation, .context = &weight};
  if (stmt->kind != STMT_FOR) {
    visit_expr(&visitor, stmt->value);
    visit_expr(&visitor, stmt->condition);
  }
  return weight;
}

static double weigh_starts(const Stmt *stmt) {
  if (stmt->kind != STMT_FOR)
    return 0;
  return is_parallel_loop(stmt) ? THREADS_COST : 0;
}

const Expr *dispatch_work(Arena *arena, const Function *kernel) {
  Estimator estimator = estimate_function(arena, kernel, weigh_work);
  /* Loops whose bounds are data probably reach every element once. */
  FOR_EACH (parameter, kernel->parameters) {
    const Expr *elements = NULL;
    FOR_EACH (extent, parameter->extents)
      elements = expr_join(arena, OP_MULTIPLY, elements, estimate(&estimator, extent));
    if (estimator.guessed && elements)
      add_term(&estimator, (WorkTerm){expr_binary(arena, OP_MAX, elements, real(arena, 0)), 2, 1});
  }
  const Expr *work = total(&estimator);
  return work ? work : real(arena, 0);
}

typedef struct {
  int buffers;
  bool launches, scheduled;
} Resources;

static bool count_resources(void *context, const Stmt *stmt) {
  Resources *resources = context;
  resources->buffers += stmt->kind == STMT_VAR && stmt->symbol->extents.count > 0;
  resources->scheduled |= stmt->kind == STMT_FOR && stmt->loop.scheduled;
  resources->launches |= is_launch(stmt);
  return true;
}

static Resources resources_of(const Function *function) {
  Resources resources = {0};
  visit_block(&(Visitor){.stmt = count_resources, .context = &resources}, function->body);
  return resources;
}

const Expr *dispatch_too_small(Arena *arena, const Function *kernel, const Function *scheduled, const Argument *tuned,
                               const Argument *least) {
  Estimator starts = estimate_function(arena, scheduled, weigh_starts);
  Resources resources = resources_of(scheduled);
  const Expr *overhead = total(&starts), *work = dispatch_work(arena, kernel);
  /* A tile loop's estimate may be a fraction, but threads that start at all start once. */
  if (overhead)
    overhead = expr_binary(arena, OP_MAX, overhead, real(arena, THREADS_COST));
  if (resources.launches || resources.buffers > resources_of(kernel).buffers)
    overhead = expr_join(arena, OP_ADD, overhead, real(arena, resources.launches ? LAUNCH_COST : BUFFERS_COST));
  if (resources.scheduled)
    overhead = expr_join(arena, OP_ADD, overhead, real(arena, EDGES_COST));
  Value tuned_work, least_work;
  Diagnostic diagnostic;
  if (least && interpret_expr(kernel, least, work, &least_work, &diagnostic))
    overhead = expr_join(arena, OP_MAX, overhead, real(arena, least_work.real));
  if (!overhead || !interpret_expr(kernel, tuned, work, &tuned_work, &diagnostic))
    return NULL;
  return expr_binary(arena, OP_LESS, work, expr_binary(arena, OP_MIN, overhead, real(arena, tuned_work.real / 2)));
}

const Expr *dispatch_too_thin(Arena *arena, const Function *kernel, const Argument *tuned, const Argument *least) {
  const Expr *thin = NULL;
  FOR_EACH (parameter, kernel->parameters) {
    Value size = least[parameter_index].value;
    if (parameter_is_size(parameter) && size.integer < tuned[parameter_index].value.integer)
      thin = expr_join(
          arena, OP_OR, thin,
          expr_binary(arena, OP_LESS, expr_read(arena, parameter), expr_literal(arena, parameter->type.scalar, size)));
  }
  return thin;
}

/* A size as something positive, so that any two have a ratio. */
static const Expr *magnitude(Arena *arena, const Expr *size) {
  return expr_binary(arena, OP_ADD, expr_unary(arena, OP_ABS, expr_cast(arena, SCALAR_F64, size)), real(arena, 1));
}

/* The product of the ratios, each at least 1, between the call and `sizes`, where those differ from `other`. */
static const Expr *distance(Arena *arena, const Function *kernel, const Argument *sizes, const Argument *other) {
  const Expr *product = NULL;
  FOR_EACH (parameter, kernel->parameters) {
    Value size = sizes[parameter_index].value;
    if (!parameter_is_size(parameter) || size.integer == other[parameter_index].value.integer)
      continue;
    const Expr *called = magnitude(arena, expr_read(arena, parameter));
    const Expr *tuned = magnitude(arena, expr_literal(arena, parameter->type.scalar, size));
    const Expr *ratio = expr_binary(arena, OP_DIVIDE, expr_binary(arena, OP_MAX, called, tuned),
                                    expr_binary(arena, OP_MIN, called, tuned));
    product = expr_join(arena, OP_MULTIPLY, product, ratio);
  }
  return product;
}

const Expr *dispatch_nearest(Arena *arena, const Function *kernel, const Argument *const *sizes, int count,
                             int chosen) {
  const Expr *nearest = NULL;
  for (int later = chosen + 1; later < count; later++) {
    const Expr *own = distance(arena, kernel, sizes[chosen], sizes[later]);
    if (own)
      nearest = expr_join(arena, OP_AND, nearest,
                          expr_binary(arena, OP_LESS_EQUAL, own, distance(arena, kernel, sizes[later], sizes[chosen])));
  }
  return nearest;
}
