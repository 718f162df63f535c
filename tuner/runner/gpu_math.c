/* A GPU's math functions round in their own way, so the CPU's results can judge them only within a tolerance. Once a
 * plain mapping of the kernel has met that, its results judge the candidates bit for bit. */
#include "ir/walk.h"
#include "tuner/gpu.h"
#include "tuner/runner/runner.h"

#include <stdlib.h>

typedef struct {
  Arena *arena;
  SymbolList data; /* the values that come from memory */
  bool on_device, on_host;
  bool foldable; /* some call's argument may become a literal by unrolling, and then the host computes it */
  bool in_launch;
} MathCalls;

static bool is_data(const MathCalls *calls, const Expr *expr) {
  return !expr_is_pure(expr) || expr_uses_any(expr, calls->data);
}

static bool note_call(void *context, const Expr *expr) {
  MathCalls *calls = context;
  if (expr->kind == EXPR_OP && gpu_rounds_differently(expr->op)) {
    *(calls->in_launch ? &calls->on_device : &calls->on_host) = true;
    calls->foldable |= !is_data(calls, expr);
  }
  return true;
}

static bool note_statement(void *context, const Stmt *stmt) {
  MathCalls *calls = context;
  if (stmt->kind == STMT_LET && is_data(calls, stmt->value))
    PUSH(calls->arena, &calls->data, stmt->symbol);
  if (calls->in_launch || !is_launch(stmt))
    return true;
  calls->in_launch = true;
  visit_stmt(&(Visitor){.expr = note_call, .stmt = note_statement, .context = calls}, stmt);
  calls->in_launch = false;
  return false;
}

static MathCalls find_calls(Arena *arena, const Function *function) {
  MathCalls calls = {.arena = arena};
  visit_block(&(Visitor){.expr = note_call, .stmt = note_statement, .context = &calls}, function->body);
  return calls;
}

static bool rounds_only_on_device(Arena *arena, const Function *function) {
  MathCalls calls = find_calls(arena, function);
  return calls.on_device && !calls.on_host;
}

/* `offload` with nothing but a loop, for each outermost one that takes it. */
static StepList plain_steps(Arena *arena, const Prepared *prepared) {
  StepList steps = {0};
  NodeList loops = node_collect(arena, prepared->nest->root, NODE_LOOP);
  FOR_EACH (loop, loops) {
    if (node_depth(loop) > 0 || !loop->handle)
      continue;
    PUSH(arena, &steps, step_of(arena, "offload loop=%s", loop->handle));
    steps.count -= !pipeline_schedule(arena, prepared, steps, &(Diagnostic){0});
  }
  return steps;
}

/* The runner's arrays, with results of its own to expect and no tolerance. NULL if a sum's order is free. */
static Workload *exact_workload(const Runner *runner) {
  Arena *arena = runner->arena;
  const Workload *shared = runner->workload;
  int count = shared->kernel->parameters.count;
  Workload *exact = workload_map(arena, shared->kernel, runner->settings, 1, shared->descriptor, &(Diagnostic){0});
  for (int i = 0; exact && i < count; i++) {
    if (!exact->roles[i].written)
      continue;
    if (exact->roles[i].freed || !(exact->expected[i].data = malloc(exact->expected[i].bytes + 1)))
      return NULL;
    arena_defer(arena, free, exact->expected[i].data);
  }
  if (exact) {
    exact->arguments = shared->arguments;
    exact->reference = arena_allocate(arena, sizeof(Reference) + sizeof(double) * (size_t)count);
  }
  return exact;
}

/* The runner's own workload where there can be no better one. */
static const Workload *run_plainly(Runner *runner, Arena *arena, Diagnostic *diagnostic) {
  const Prepared *prepared = runner->prepared;
  const Workload *exact = find_calls(arena, prepared->canonical).foldable ? NULL : exact_workload(runner);
  Program plain = {.arena = arena, .offloads = true};
  if (!exact || !(plain.function = pipeline_run(arena, prepared, plain_steps(arena, prepared), &(Diagnostic){0})) ||
      !rounds_only_on_device(arena, plain.function))
    return runner->workload;
  bool right = (plain.compiled = jit_compile(arena, plain.function, diagnostic)) &&
               workload_make_reference(exact, program_run, &plain, (ReferenceOptions){0}, diagnostic) &&
               workload_compare(runner->workload, diagnostic);
  return right ? exact : NULL;
}

const Workload *runner_find_judge(Runner *runner, const Program *program, Diagnostic *diagnostic) {
  if (!program->offloads || !runner->workload->reference->exists)
    return runner->workload;
  Arena *arena = arena_create();
  bool comparable = rounds_only_on_device(arena, program->function);
  if (comparable && !runner->device.plain)
    runner->device.plain = run_plainly(runner, arena, diagnostic);
  arena_destroy(arena);
  return comparable ? runner->device.plain : runner->workload;
}
