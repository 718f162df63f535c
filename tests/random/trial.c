#include "tests/random/trial.h"

#include "backends/backend.h"
#include "backends/gpu/gpu.h"
#include "ir/random.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/random/chain.h"
#include "tests/support/support.h"
#include "transforms/pipeline.h"
#include "tuner/kernel.h"

#include <stdio.h>
#include <string.h>

/* Sizes at which the source runs more statements are left out, and only short runs are traced. */
enum { MAX_SOURCE_STEPS = 15000, MAX_TRACED_ACCESSES = 3000, MAX_STEPS_RUN = 20000000 };

/* The kernel at one choice of sizes. */
typedef struct {
  const char *sizes;
  const Argument *input, *expected;
  Trace trace; /* of the canonical kernel; empty if it would be long */
} Run;

typedef struct {
  const Nest *nest;
  const Step *step; /* that made it */
  bool copies;      /* whether some step so far moves accesses to buffers or registers */
} Link;

typedef struct {
  Arena *arena;
  Trial *trial;
  Tally *tally;
  Diagnostic diagnostic;
  const char *problem;
  const Prepared *prepared;
  LIST(Run) runs;
  LIST(Link) chain;
} Checker;

static bool report(Checker *checker, const char *stage, const char *sizes, const char *problem) {
  checker->problem = arena_format(checker->arena, "%s: %s%s%s", stage, sizes ? sizes : "", sizes ? ": " : "", problem);
  return false;
}

static bool report_failure(Checker *checker, const char *stage) {
  return report(checker, stage, NULL, checker->diagnostic.report);
}

static bool reads_back(Checker *checker, const char *stage, const Function *function) {
  Arena *arena = checker->arena;
  const char *text = print_function(arena, function), *what = arena_format(arena, "%s text", stage);
  const Module *module = parse_module(arena, source_from(arena, text), &checker->diagnostic);
  if (!module)
    return report_failure(checker, what);
  const char *again = print_function(arena, LAST(module->functions));
  return strings_equal(text, again) ||
         report(checker, what, NULL, arena_format(arena, "\n%s\nbecame\n%s", text, again));
}

/* arguments_copy's guard pages cost system calls, and the interpreter checks bounds itself. */
static Argument *plain_copy(Arena *arena, const Function *kernel, const Argument *arguments) {
  Argument *copy = arena_copy(arena, arguments, sizeof(Argument) * (size_t)kernel->parameters.count);
  for (int i = 0; i < kernel->parameters.count; i++)
    copy[i].data = copy[i].data ? arena_copy(arena, copy[i].data, copy[i].bytes) : NULL;
  return copy;
}

static const Argument *run_interpreter(Checker *checker, const Function *function, const Run *run, Trace *trace) {
  Argument *arguments = plain_copy(checker->arena, function, run->input);
  InterpretOptions options = {.max_steps = function == checker->prepared->source ? MAX_SOURCE_STEPS : MAX_STEPS_RUN,
                              .trace = trace ? trace_record : NULL,
                              .context = trace};
  return interpret(function, arguments, &options, &checker->diagnostic) ? arguments : NULL;
}

static bool same_results(Checker *checker, const char *stage, const Run *run, const Argument *actual) {
  if (!actual)
    return report(checker, arena_format(checker->arena, "%s run", stage), run->sizes, checker->diagnostic.report);
  const char *mismatch = arguments_mismatch(checker->arena, checker->prepared->source, run->expected, actual, 0);
  return !mismatch || report(checker, arena_format(checker->arena, "%s result", stage), run->sizes, mismatch);
}

static const Argument *make_input(Checker *checker, const Function *kernel, const char *sizes) {
  Argument *input = arguments_shape(checker->arena, kernel, settings_from(checker->arena, sizes), &checker->diagnostic);
  if (!input)
    return NULL;
  bool absent = strstr(sizes, "d=1") || strstr(sizes, "d=-1");
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->kind == SYMBOL_REFERENCE && !(parameter->optional && absent))
      input[parameter_index].data = arena_allocate(checker->arena, input[parameter_index].bytes);
  arguments_randomise(kernel, input, 1);
  return !kernel->setup || interpret(kernel->setup, input, NULL, &checker->diagnostic) ? input : NULL;
}

/* The source is the oracle, but where FMAs are decided the canonical kernel takes over. */
static bool add_run(Checker *checker, const char *sizes) {
  const Prepared *prepared = checker->prepared;
  Run run = {sizes, make_input(checker, prepared->source, sizes), .trace = {.arena = checker->arena}};
  run.expected = run.input ? run_interpreter(checker, prepared->source, &run, NULL) : NULL;
  bool negative = strstr(sizes, "n=-") || strstr(sizes, "m=-"); /* then the source itself may leave its bounds */
  if (!run.expected)
    return negative || checker->diagnostic.failure == FAILURE_MEASUREMENT ||
           report(checker, "source run", sizes, checker->diagnostic.report);
  const Argument *canonical = run_interpreter(checker, prepared->canonical, &run, &run.trace);
  if (canonical && checker->trial->fp != FP_STRICT)
    run.expected = canonical;
  if (run.trace.events.count > MAX_TRACED_ACCESSES)
    run.trace.events.count = 0;
  PUSH(checker->arena, &checker->runs, run);
  return same_results(checker, "canonical", &run, canonical);
}

static bool prepare(Checker *checker) {
  Arena *arena = checker->arena;
  const Trial *trial = checker->trial;
  const Module *module = parse_module(arena, source_from(arena, trial->kernel), &checker->diagnostic);
  if (!module || module->functions.count == 0 || LAST(module->functions)->kind != FUNCTION_KERNEL)
    return report(checker, "parse", NULL, module ? "no kernel" : checker->diagnostic.report);
  const Function *kernel = LAST(module->functions);
  checker->prepared = pipeline_prepare(arena, kernel, trial->fp, trial->vector_bytes, &checker->diagnostic);
  if (!checker->prepared)
    return report_failure(checker, "prepare");
  PUSH(arena, &checker->chain, (Link){.nest = checker->prepared->nest});
  StringList cases = split_text(arena, trial->sizes, ';');
  FOR_EACH (sizes, cases)
    if (!add_run(checker, sizes))
      return false;
  return reads_back(checker, "source", kernel) && reads_back(checker, "canonical", checker->prepared->canonical);
}

static bool interprets_right(Checker *checker, const Link *link, const Function *function, Stage stage,
                             Coverage *coverage) {
  const char *name = stage == STAGE_SCHEDULED ? "scheduled" : "realised";
  FOR_EACH (run, checker->runs) {
    bool traced = !link->copies && run.trace.events.count > 0;
    if (!kernel_suits(function, run.input) || (stage == STAGE_SCHEDULED && run.trace.events.count == 0))
      continue;
    Trace trace = {.arena = checker->arena};
    if (!same_results(checker, name, &run, run_interpreter(checker, function, &run, traced ? &trace : NULL)))
      return false;
    const char *violation = traced ? trace_violation(checker->arena, checker->prepared->canonical, &run.trace, &trace,
                                                     stage == STAGE_SCHEDULED, coverage)
                                   : NULL;
    if (violation)
      return report(checker, arena_format(checker->arena, "%s order", name), run.sizes, violation);
  }
  return true;
}

/* Code for a GPU is only compiled. */
static bool compiles_right(Checker *checker, const Function *function) {
  const Compiled *compiled = jit_compile(checker->arena, function, &checker->diagnostic);
  if (!compiled)
    return report_failure(checker, "compile");
  checker->tally->compiled++;
  if (gpu_is_needed(function))
    return true;
  FOR_EACH (run, checker->runs) {
    if (!kernel_suits(function, run.input))
      continue;
    Argument *actual = arguments_copy(checker->arena, function, run.input);
    if (!jit_call(compiled, actual))
      return report(checker, "compiled run", run.sizes, "no scratch memory");
    if (!same_results(checker, "compiled", &run, actual))
      return false;
  }
  return true;
}

/* The rest of the pipeline. False with a diagnostic, which may be a refusal. */
static bool generate(Checker *checker, const Nest *nest, const Function **planned, const Function **realised) {
  Prepared rest = *checker->prepared;
  rest.nest = nest;
  *realised = pipeline_run(checker->arena, &rest, (StepList){0}, &checker->diagnostic);
  *planned = *realised ? nest_generate(checker->arena, nest, &checker->diagnostic) : NULL;
  return *planned != NULL;
}

/* What `tune apply -o out.ir` writes must run as a kernel of its own. */
static bool reruns_right(Checker *checker, const Function *realised) {
  Arena *arena = checker->arena;
  const Function *kernel = kernel_from(arena, print_function(arena, realised));
  const Prepared *prepared =
      pipeline_prepare(arena, kernel, FP_STRICT, checker->trial->vector_bytes, &checker->diagnostic);
  const Function *again = prepared ? pipeline_run(arena, prepared, (StepList){0}, &checker->diagnostic) : NULL;
  if (!again)
    return report_failure(checker, "rerun");
  FOR_EACH (run, checker->runs)
    if (kernel_suits(realised, run.input) &&
        !same_results(checker, "rerun", &run, run_interpreter(checker, again, &run, NULL)))
      return false;
  return true;
}

static StepTally *tally_of(const Checker *checker, const Step *step) {
  int index = 0;
  while (step_types[index] != step->type)
    index++;
  return &checker->tally->steps[index];
}

static bool moves_data(const Step *step) {
  const char *name = step->type->name;
  return strings_equal(name, "pack") || strings_equal(name, "promote") || strings_equal(name, "offload") ||
         strings_equal(name, "recompute") || strings_equal(name, "overlap") || strings_equal(name, "privatize");
}

static Link link_after(Link link, const Step *step, const Nest *nest) {
  return (Link){nest, step, link.copies || moves_data(step)};
}

/* Makes the code of a refused step regardless, to learn whether it would have been wrong. */
static void judge_refusal(Checker *checker, const Step *step) {
  Link last = LAST(checker->chain);
  Link forced = link_after(last, step, nest_apply_unchecked(checker->arena, last.nest, step, &checker->diagnostic));
  if (!forced.nest)
    return;
  checker->trial->judge = false;
  const Function *planned, *realised;
  Coverage ignored = {0};
  tally_of(checker, step)->dependent++;
  tally_of(checker, step)->needless += generate(checker, forced.nest, &planned, &realised) &&
                                       interprets_right(checker, &forced, planned, STAGE_SCHEDULED, &ignored) &&
                                       interprets_right(checker, &forced, realised, STAGE_REALISED, &ignored);
  checker->problem = NULL;
}

static bool is_refusal(const Checker *checker) {
  return checker->diagnostic.failure == FAILURE_REFUSED || checker->diagnostic.failure == FAILURE_INPUT;
}

static bool apply_step(Checker *checker, const Step *step) {
  const Nest *nest = nest_apply(checker->arena, LAST(checker->chain).nest, step, &checker->diagnostic);
  Link link = link_after(LAST(checker->chain), step, nest);
  /* These are refused only when code is generated, which would cost the rest of the chain. */
  if (nest && (!moves_data(step) || nest_generate(checker->arena, nest, &checker->diagnostic))) {
    PUSH(checker->arena, &checker->chain, link);
    return true;
  }
  if (!is_refusal(checker))
    return report_failure(checker, "step");
  tally_of(checker, step)->refused++;
  if (!nest && checker->trial->judge)
    judge_refusal(checker, step);
  return true;
}

/* Records the step first, in case applying it crashes. */
static bool extend_chain(Checker *checker, const char *words) {
  char *steps = checker->trial->steps;
  size_t used = strlen(steps), room = sizeof(checker->trial->steps) - used;
  if (!words || strlen(words) + 3 > room)
    return true;
  (void)snprintf(steps + used, room, "%s%s", used ? "; " : "", words);
  return apply_step(checker, step_of(checker->arena, "%s", words));
}

static bool apply_chain(Checker *checker) {
  Arena *arena = checker->arena;
  Trial *trial = checker->trial;
  StepList given = steps_from(arena, trial->steps);
  FOR_EACH (step, given)
    if (!apply_step(checker, step))
      return false;
  StringList searched = {0};
  if (trial->search && !searched_steps(arena, &trial->seed, checker->prepared, &searched, &checker->diagnostic) &&
      !is_refusal(checker))
    return report_failure(checker, "search");
  trial->search = false;
  FOR_EACH (words, searched)
    if (!extend_chain(checker, words))
      return false;
  for (; trial->steps_to_draw > 0; trial->steps_to_draw--) {
    const StepType *type = random_step_type(arena, &trial->seed, checker->chain.count - 1);
    StringList sizes = split_text(arena, trial->sizes, ';');
    if (!extend_chain(checker,
                      random_step(arena, &trial->seed, LAST(checker->chain).nest, type, sizes.items[sizes.count / 2])))
      return false;
  }
  return true;
}

static bool has_launch(const Checker *checker) {
  FOR_EACH (link, checker->chain)
    if (link.step && strings_equal(link.step->type->name, "offload"))
      return true;
  return false;
}

/* Some refusals come only when code is generated. Then the chain is cut short until none does. */
static bool check_code(Checker *checker) {
  const Function *planned, *realised;
  while (!generate(checker, LAST(checker->chain).nest, &planned, &realised)) {
    if (!is_refusal(checker) || checker->chain.count == 1)
      return report_failure(checker, "generate");
    tally_of(checker, LAST(checker->chain).step)->refused++;
    checker->chain.count--;
  }
  const Link *link = &LAST(checker->chain);
  Tally *tally = checker->tally;
  FOR_EACH (run, checker->runs)
    ++*(kernel_suits(realised, run.input) ? &tally->runs : &tally->unassumed);
  for (int i = 1; i < checker->chain.count; i++)
    tally_of(checker, checker->chain.items[i].step)->accepted++;
  /* Loops marked for the GPU mean nothing until they have been formed into launches. */
  bool launches = has_launch(checker);
  return (launches || (reads_back(checker, "scheduled", planned) &&
                       interprets_right(checker, link, planned, STAGE_SCHEDULED, &tally->coverage))) &&
         reads_back(checker, "realised", realised) &&
         interprets_right(checker, link, realised, STAGE_REALISED, &tally->coverage) &&
         (!checker->trial->rerun || reruns_right(checker, realised)) &&
         (!checker->trial->compile || compiles_right(checker, realised));
}

const char *trial_check(Arena *arena, Trial *trial, Tally *tally) {
  Checker checker = {.arena = arena, .trial = trial, .tally = tally};
  tally->trials++;
  return prepare(&checker) && apply_chain(&checker) && check_code(&checker) ? NULL : checker.problem;
}

Trial trial_new(Arena *arena, uint64_t seed, unsigned features, bool thorough) {
  Trial trial = {.seed = random_bits(&seed), .compile = thorough, .judge = thorough};
  trial.kernel = random_kernel(arena, &trial.seed, features);
  StringList sizes = {0};
  for (int scale = 0; scale < 3; scale++)
    PUSH(arena, &sizes, random_sizes(arena, &trial.seed, scale));
  if (random_below(&trial.seed, 4) == 0)
    sizes.items[0] = random_below(&trial.seed, 2) ? "n=-1,m=3,d=2" : "n=2,m=-2,d=-1";
  trial.sizes = strings_join(arena, sizes, "; ");
  trial.fp = random_below(&trial.seed, 3) ? FP_STRICT : FP_FMA;
  trial.vector_bytes = 16 << random_below(&trial.seed, 3);
  trial.rerun = random_below(&trial.seed, 8) == 0 && thorough;
  trial.search = random_below(&trial.seed, 10) == 0 && thorough;
  trial.steps_to_draw = (int)(trial.search ? random_below(&trial.seed, 2) : 2 + random_below(&trial.seed, 10));
  return trial;
}

const char *trial_print(Arena *arena, const Trial *trial) {
  return arena_format(arena, "# steps: %s\n# sizes: %s\n# fp %s, vectors of %d bytes\n%s", trial->steps, trial->sizes,
                      trial->fp == FP_STRICT ? "strict" : "fma", trial->vector_bytes, trial->kernel);
}

const char *tally_print(Arena *arena, const Tally *tally) {
  Text text = {.arena = arena};
  text_append(&text,
              "%d trials, %d of them compiled; %d runs, and %d left out by assumptions; order judged for %lld of %lld "
              "accesses\n",
              tally->trials, tally->compiled, tally->runs, tally->unassumed, (long long)tally->coverage.judged,
              (long long)tally->coverage.accesses);
  text_append(&text, "%-16s%10s%10s%18s%22s\n", "step", "accepted", "refused", "for a dependence",
              "right at these sizes");
  for (int i = 0; step_types[i]; i++)
    text_append(&text, "%-16s%10d%10d%18d%22d\n", step_types[i]->name, tally->steps[i].accepted,
                tally->steps[i].refused, tally->steps[i].dependent, tally->steps[i].needless);
  return text_string(&text);
}
