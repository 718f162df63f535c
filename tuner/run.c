/* `tune run`: one call, compiled or interpreted. */
#include "ir/interpret.h"
#include "ir/npy.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/session.h"
#include "tuner/summary.h"

#include <math.h>

static const Workload *run_interpreted(Arena *arena, const Session *session, const Function *function, Result *result,
                                       Diagnostic *diagnostic) {
  const Function *source = session->kernel->function;
  const Workload *workload =
      workload_map(arena, session->prepared->canonical, session->lab.settings, 1, -1, diagnostic);
  if (!workload || !verify_shapes(source, workload->inputs, diagnostic))
    return NULL;
  arguments_randomise(source, workload->inputs, (uint64_t)session->options->seed);
  if ((source->setup && !interpret(source->setup, workload->inputs,
                                   &(InterpretOptions){.seed = (uint64_t)session->options->seed}, diagnostic)) ||
      !kernel_read_inputs(arena, source, session->options->inputs, workload->inputs, diagnostic))
    return NULL;
  workload_restore(workload, true);
  double start = clock_seconds();
  bool ran = interpret(function, workload->arguments, NULL, diagnostic);
  result->timing.seconds = clock_seconds() - start;
  return ran ? workload : NULL;
}

static const Workload *run_compiled(Arena *arena, const Session *session, StepList steps, Result *result,
                                    Diagnostic *diagnostic) {
  Lab *lab = lab_open(arena, &session->lab, diagnostic);
  if (!lab || !lab_check_accesses(lab, INFINITY, diagnostic))
    return NULL;
  lab_perform(lab, ACTION_RUN, steps, (Effort){.limit = INFINITY, .compile_limit = INFINITY}, result);
  return result->outcome == OUTCOME_OK || lab_fail(lab, steps, result, diagnostic) ? lab_workload(lab) : NULL;
}

static bool check_outputs(Arena *arena, const Session *session, Diagnostic *diagnostic) {
  FOR_EACH (output, session->options->outputs) {
    if (kernel_find_reference(arena, session->kernel->function, output.name, "--output", diagnostic) < 0 ||
        !options_check_output(session->options, output.text, diagnostic))
      return false;
    if (strings_equal(settings_find(session->lab.settings, output.name), "null"))
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "--output names '%s', which --set leaves out", output.name);
  }
  return true;
}

static double sum_elements(Scalar scalar, const Argument *array) {
  double sum = 0;
  for (int64_t i = 0; i < array->count; i++) {
    Value value = value_load(scalar, array->data, i);
    sum += scalar_is_float(scalar) ? value.real : (double)value.integer;
  }
  return sum;
}

/* An array's sum is enough to tell two runs apart at a glance. */
static void print_run(Arena *arena, const Session *session, const Workload *workload, const Result *result) {
  double seconds = result->timing.seconds;
  const char *name = session->kernel->function->name;
  Yaml *root = yaml_new(arena, YAML_MAP), *sums = yaml_new(arena, YAML_MAP);
  Text text = {.arena = arena};
  text_append(&text, "%s ran in %s\n", name, seconds_text(seconds).text);
  if (summary_gpu_times(arena, result))
    text_append(&text, "  %s\n", summary_gpu_times(arena, result));
  FOR_EACH (parameter, workload->kernel->parameters) {
    if (!workload->roles[parameter_index].written)
      continue;
    const char *sum =
        arena_format(arena, "%.17g", sum_elements(parameter->type.scalar, &workload->arguments[parameter_index]));
    text_append(&text, "  %s%s = %s\n", parameter->extents.count ? "sum of " : "", parameter->name, sum);
    yaml_put(arena, sums, parameter->name, yaml_scalar(arena, sum));
  }
  yaml_put(arena, root, "kernel", yaml_text(arena, name));
  yaml_put(arena, root, "seconds", yaml_real(arena, seconds));
  summary_put_gpu_times(arena, root, result);
  yaml_put(arena, root, "sums", sums);
  if (session->options->json || !session->options->quiet)
    fputs(session->options->json ? yaml_print_json(arena, root) : text_string(&text), stdout);
}

bool command_run(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  Session session = {.options = options, .kernel = kernel_load(arena, options, diagnostic)};
  if (!session.kernel || !session_open(arena, &session, diagnostic) || !check_outputs(arena, &session, diagnostic))
    return false;
  /* Under `strict` the source is its own oracle. The other modes first decide which operations to fuse. */
  const Function *function = session.kernel->fp == FP_STRICT ? session.kernel->function : session.prepared->canonical;
  StepList steps = {0};
  Result result = {0};
  if (!session_choose_steps(arena, &session, session.kernel, &steps, &function, diagnostic))
    return false;
  const Workload *workload = options->interpret ? run_interpreted(arena, &session, function, &result, diagnostic)
                                                : run_compiled(arena, &session, steps, &result, diagnostic);
  if (!workload)
    return false;
  FOR_EACH (output, options->outputs) {
    int index = kernel_find_reference(arena, session.kernel->function, output.name, "--output", diagnostic);
    if (!npy_write(output.text, workload->kernel->parameters.items[index], &workload->arguments[index], diagnostic))
      return false;
  }
  print_run(arena, &session, workload, &result);
  return true;
}
