/* From a nest to IR: drafts its tree, and runs the passes of draft.h. */
#include "ir/build.h"
#include "ir/simplify.h"
#include "transforms/polyhedral/dependence.h"
#include "transforms/polyhedral/draft.h"
#include "transforms/polyhedral/legality.h"

static void draft_node(Generator *generator, Node *node, bool in_threads) {
  Arena *arena = generator->arena;
  Draft *draft = node->draft = NEW(arena, Draft);
  if (node->untouched) {
    *node = (Node){.kind = NODE_STATEMENT,
                   .parent = node->parent,
                   .placement = node->placement,
                   .untouched = node->untouched,
                   .draft = draft};
    draft->code = node->untouched;
    isl_space *parameters = isl_set_get_space(generator->nest->model->assumed);
    draft->points = KEEP(arena, isl_set_align_params(COPY(node->placement->domain), parameters));
  } else if (node->kind == NODE_STATEMENT) {
    draft->code = node->statement->code;
    draft->schedule = KEEP(arena, node_schedule(arena, node, node_depth(node)));
    draft->points = KEEP(arena, set_coalesce(isl_map_range(COPY(draft->schedule))));
  } else if (node->kind == NODE_LOOP) {
    if (in_threads && marks_threaded(node->marks))
      node->marks.kind = LOOP_SERIAL;
    draft->reductions = loop_reductions(arena, generator->nest, node);
  }
  FOR_EACH (child, node->children)
    draft_node(generator, child, in_threads || marks_threaded(node->marks));
}

static const Expr *tidy_subscripts(Rewriter *rewriter, const Expr *expr) {
  return expr->kind == EXPR_LOAD ? simplify_expr(rewriter->arena, rewrite_operands(rewriter, expr)) : NULL;
}

/* From here on, the statement's code names positions. */
static void leave_source_counters(Generator *generator, Node *statement) {
  Draft *draft = statement->draft;
  ExprList counters = translate_counters(&generator->translator, draft->schedule);
  Rewriter rewriter = {.arena = generator->arena, .expr = tidy_subscripts};
  for (int i = 0; i < counters.count; i++)
    rewriter_bind(&rewriter, statement->statement->counters.items[i], counters.items[i]);
  draft->code = rewrite_children(&rewriter, draft->code);
}

static bool stays_on_one_element(Generator *generator, const Node *loop, const Symbol *symbol) {
  int depth = node_depth(loop);
  SymbolList inner = {.items = generator->positions.items + depth, .count = generator->positions.count - depth};
  NodeList statements = node_collect(generator->arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AccessList accesses = draft_accesses(generator, statement);
    FOR_EACH (access, accesses)
      if (access->load->symbol == symbol && (!access->affine || expr_uses_any(access->load, inner)))
        return false;
  }
  return true;
}

/* Jammed copies need no partial results. They get them to shorten a chain of updates, but not at an array's cost. */
static void drop_needless_partials(Generator *generator, Node *loop) {
  ReductionList all = loop->draft->reductions;
  if (loop->marks.kind != LOOP_SERIAL || loop->marks.vector)
    return;
  loop->draft->reductions = (ReductionList){0};
  FOR_EACH (reduction, all)
    if (stays_on_one_element(generator, loop, reduction.symbol))
      PUSH(generator->arena, &loop->draft->reductions, reduction);
}

static bool is_touched(const Node *root) {
  bool touched = root->marks.packs.count > 0;
  FOR_EACH (child, root->children)
    touched |= !child->untouched && child->kind != NODE_STATEMENT;
  return touched;
}

const Function *nest_generate(Arena *arena, const Nest *nest, Diagnostic *diagnostic) {
  if (!is_touched(nest->root))
    return nest->kernel;
  model_begin(nest->model);
  Generator *generator = generator_create(arena, nest);
  draft_node(generator, generator->root, false);
  generator_place_storage(generator);
  NodeList statements = node_collect(arena, generator->root, NODE_STATEMENT),
           loops = node_collect(arena, generator->root, NODE_LOOP);
  FOR_EACH (statement, statements)
    if (statement->statement)
      leave_source_counters(generator, statement);
  FOR_EACH (loop, loops)
    drop_needless_partials(generator, loop);
  if (!generator_pack(generator, diagnostic) || !generator_promote(generator, diagnostic))
    return NULL;

  Block body = {0};
  block_append(arena, &body, nest->model->prologue);
  block_append(arena, &body, views_remove(arena, generator_scan(generator), nest->model->views));
  if (!model_check(nest->model, diagnostic))
    return NULL;
  if (generator->failed || model_failed(nest->model)) {
    fail(diagnostic, FAILURE_REFUSED, nest->kernel->location,
         "the schedule makes the loops of '%s' too intricate to generate; use fewer or smaller steps",
         nest->kernel->name);
    return NULL;
  }
  Function *function = function_with_body(arena, nest->kernel, body);
  function->assumptions = nest->model->assumptions;
  return function;
}
