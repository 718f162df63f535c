#include "transforms/polyhedral/sizes.h"

#include "ir/interpret.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/polyhedral/affine.h"

#include <inttypes.h>

enum { GUESSED_SIZE = 64 };

static bool is_presence_test(const Expr *expr) {
  return expr->kind == EXPR_PRESENT;
}

/* False if the value depends on more than the arguments passed by value. */
static bool evaluate(Arena *arena, const Nest *nest, const Argument *arguments, const Expr *expr, int64_t *result) {
  Block prologue = nest->model->prologue;
  for (int i = prologue.count - 1; i >= 0; i--)
    expr = expr_substitute(arena, expr, prologue.items[i]->symbol, prologue.items[i]->value);
  bool asks_presence = expr_has_part(expr, is_presence_test);
  Value value;
  Diagnostic ignored;
  if (asks_presence || !expr_is_pure(expr) || !expr_is_invariant(nest->model, expr) ||
      !interpret_expr(nest->kernel, arguments, expr, &value, &ignored))
    return false;
  *result = value.integer;
  return true;
}

Sizes sizes_of(Arena *arena, const Nest *nest, const Argument *arguments) {
  const Model *model = nest->model;
  isl_set *known = isl_set_universe(isl_set_get_space(model->assumed)), *guessed = COPY(known);
  for (int i = 0; i < model->parameters.count; i++) {
    int64_t value = GUESSED_SIZE;
    if (evaluate(arena, nest, arguments, model->parameters.items[i].value, &value))
      known = isl_set_fix_val(known, isl_dim_param, i, isl_val_int_from_si(model->context, value));
    guessed = isl_set_fix_val(guessed, isl_dim_param, i, isl_val_int_from_si(model->context, value));
  }
  return (Sizes){KEEP(arena, known), KEEP(arena, guessed)};
}

typedef struct {
  Arena *arena;
  const Nest *nest;
  const Argument *arguments;
  Sizes sizes;
  bool complete;
} Checker;

static bool depends_on_data(const Checker *checker, isl_map *relation) {
  for (int i = 0; i < checker->nest->model->parameters.count; i++)
    if (isl_set_involves_dims(checker->sizes.known, isl_dim_param, i, 1) != isl_bool_true &&
        isl_map_involves_dims(relation, isl_dim_param, i, 1) != isl_bool_false)
      return true;
  return false;
}

static int64_t coordinate(isl_point *point, int dimension) {
  isl_val *value = isl_point_get_coordinate_val(point, isl_dim_set, dimension);
  int64_t number = isl_val_get_num_si(value);
  isl_val_free(value);
  return number;
}

static bool report(const Checker *checker, const Statement *statement, const Access *access, int subscript,
                   int64_t extent, isl_map *outside, Diagnostic *diagnostic) {
  isl_set *pairs = isl_set_project_out_all_params(isl_set_flatten(isl_map_wrap(COPY(outside))));
  isl_point *first = isl_set_sample_point(isl_set_lexmin(pairs));
  Text when = {.arena = checker->arena};
  for (int i = 0; i < statement->counters.count; i++)
    text_append(&when, "%s %s = %" PRId64, i ? "," : " when", statement->counters.items[i]->name, coordinate(first, i));
  const Expr *load = access->load;
  fail(diagnostic, FAILURE_INPUT, load->location.source ? load->location : statement->code->location,
       "%.200s is out of bounds%s: subscript %d is %" PRId64 ", and the extent of '%s' there is %" PRId64
       "; correct the loop's range, the subscript or the sizes",
       print_expr(checker->arena, load), text_string(&when), subscript + 1,
       coordinate(first, statement->counters.count + subscript), load->symbol->name, extent);
  isl_point_free(first);
  return false;
}

static bool check_access(Checker *checker, const Statement *statement, const Access *access, Diagnostic *diagnostic) {
  const Symbol *symbol = access->load->symbol;
  isl_ctx *context = checker->nest->model->context;
  checker->complete &= !symbol->optional;
  FOR_EACH (view, checker->nest->model->views)
    checker->complete &= symbol != view.rows; /* its last row may be short */
  for (int i = 0; i < symbol->extents.count; i++) {
    int64_t extent;
    if (!evaluate(checker->arena, checker->nest, checker->arguments, symbol->extents.items[i], &extent)) {
      checker->complete = false;
      continue;
    }
    isl_map *made = isl_map_intersect_params(COPY(access->relation), COPY(checker->sizes.known));
    isl_map *below = isl_map_upper_bound_si(COPY(made), isl_dim_out, i, -1);
    isl_map *above = isl_map_lower_bound_val(made, isl_dim_out, i, isl_val_int_from_si(context, extent));
    isl_map *outside = KEEP(checker->arena, isl_map_union(below, above));
    if (!map_has_points(COPY(outside)))
      continue;
    if (access->affine && access->certain && !statement_guard(statement) &&
        !depends_on_data(checker, access->relation) && !model_failed(checker->nest->model))
      return report(checker, statement, access, i, extent < 0 ? 0 : extent, outside, diagnostic);
    checker->complete = false;
  }
  return true;
}

static bool check_model(Checker *checker, Diagnostic *diagnostic) {
  const Model *model = checker->nest->model;
  FOR_EACH (assumption, model->assumptions) {
    int64_t holds = 1;
    checker->complete &= evaluate(checker->arena, checker->nest, checker->arguments, assumption, &holds) && holds;
    if (!holds)
      return true;
  }
  FOR_EACH (let, model->prologue)
    checker->complete &= !expr_may_trap(let->value);
  FOR_EACH (statement, model->statements) {
    model_begin(model);
    checker->complete &= !block_contains((Block){.items = &statement->code, .count = 1}, STMT_VAR);
    FOR_EACH (access, statement->accesses)
      if (!check_access(checker, statement, access, diagnostic))
        return false;
  }
  return true;
}

bool nest_check_bounds(const Nest *nest, const Argument *arguments, bool *complete, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  model_begin(nest->model);
  Checker checker = {arena, nest, arguments, sizes_of(arena, nest, arguments), true};
  bool inside = check_model(&checker, diagnostic);
  if (complete)
    *complete = checker.complete;
  arena_destroy(arena);
  return inside;
}
