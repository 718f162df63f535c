#include "tuner/lab/lab.h"

#include "ir/interpret.h"
#include "search/config.h"
#include "transforms/lower/lower.h"
#include "tuner/console.h"
#include "tuner/lab/guard.h"
#include "tuner/lab/machine.h"
#include "tuner/lab/process.h"
#include "tuner/lab/work.h"

#include <math.h>
#include <poll.h>

volatile sig_atomic_t stop_requested;

/* Each takes tens of megabytes. */
enum { USUAL_RUNNERS = 4 };
static const double tick_seconds = 0.1;

typedef enum { SLOT_FREE, SLOT_COMPILING, SLOT_READY } SlotState;

typedef struct {
  Process process;
  int told; /* how many of the known codes its runner has */
  SlotState state;
  Arena *arena; /* of the job and its reply */
  Job job;
  int64_t turn; /* those that are ready go in this order, so an original is timed before its duplicates return */
  Reply reply;
} Slot;

struct Lab {
  Arena *arena;
  double ticked_at;
  LabOptions options;
  Opening opening;
  const Workload *workload;
  Slot *slots;
  int slot_count;
  int64_t turns;
  double blind_limit;
  CodeList known;
  Table is_known;
  Arena *replied; /* holds the latest reply */
};

const Workload *lab_workload(const Lab *lab) {
  return lab->workload;
}
double lab_work(const Lab *lab) {
  return kernel_work(lab->options.prepared, lab->workload->inputs);
}
int lab_capacity(const Lab *lab) {
  return lab->slot_count;
}
void lab_set_blind_limit(Lab *lab, double limit) {
  lab->blind_limit = limit;
}
void lab_set_deadline(Lab *lab, double deadline) {
  lab->options.deadline = deadline;
}
bool lab_is_closed(const Lab *lab) {
  return stop_requested || clock_seconds() >= lab->options.deadline;
}

void lab_know(Lab *lab, uint64_t code) {
  bool *known = table_enter(&lab->is_known, code);
  if (!*known)
    PUSH(lab->arena, &lab->known, code);
  *known = true;
}

static void release(Lab *lab, Slot *slot) {
  if (slot->arena) {
    arena_destroy(lab->replied);
    lab->replied = slot->arena;
  }
  slot->arena = NULL;
  slot->state = SLOT_FREE;
}

static void drop_submitted(Lab *lab) {
  for (Slot *slot = lab->slots; slot < lab->slots + lab->slot_count; slot++) {
    if (slot->state == SLOT_COMPILING)
      process_kill(&slot->process);
    release(lab, slot);
  }
}

static void close_lab(void *context) {
  Lab *lab = context;
  drop_submitted(lab);
  for (int i = 0; i < lab->slot_count; i++)
    process_kill(&lab->slots[i].process);
  arena_destroy(lab->replied);
}

static bool start_runner(Lab *lab, Slot *slot, Diagnostic *diagnostic) {
  if (!process_start(&slot->process, lab->workload->descriptor, lab->options.threads, diagnostic))
    return false;
  const Config *config = lab->opening.problem.config;
  Parcel parcel = {.arena = slot->arena};
  parcel_put_text(&parcel, lab->options.kernel->text);
  parcel_put_text(&parcel, lab->options.kernel->function->name);
  parcel_put_text(&parcel, config ? config->text : NULL);
  FOR_EACH (setting, lab->options.settings) {
    parcel_put_text(&parcel, setting.name);
    parcel_put_text(&parcel, setting.text);
  }
  message_send(slot->process.socket, &lab->opening, sizeof lab->opening, parcel);
  slot->told = 0;
  return true;
}

/* False, with the slot's result filled, if there is no runner to ask. One that has died shows in its answer. */
static bool ask(Lab *lab, Slot *slot, Action action) {
  slot->reply = (Reply){.result = {.outcome = OUTCOME_FAILED, .timing.seconds = INFINITY}};
  if (!slot->process.id && !start_runner(lab, slot, &slot->reply.result.diagnostic))
    return false;
  message_send(slot->process.socket, &action, sizeof action, job_pack(slot->arena, slot->job, lab->known, &slot->told));
  return true;
}

/* Also through a run of quick answers, or other ranks would take this one for dead. */
static void tick(Lab *lab) {
  if (!lab->options.tick || clock_seconds() < lab->ticked_at + tick_seconds)
    return;
  lab->options.tick(lab->options.context);
  lab->ticked_at = clock_seconds();
}

/* Waits for an answer on any of the sockets. False if none came by `until`, or the lab closed. */
static bool await(Lab *lab, struct pollfd *sockets, int count, double until) {
  for (;;) {
    tick(lab);
    double left = fmin(until, lab->options.deadline) - clock_seconds();
    if (poll(sockets, (nfds_t)count, stop_requested ? 0 : (int)ceil(fmax(fmin(left, tick_seconds), 0) * 1000)) > 0)
      return true;
    if (left <= 0 || stop_requested)
      return false;
  }
}

static void signal_compilers(const Lab *lab, int signal) {
  for (const Slot *slot = lab->slots; slot < lab->slots + lab->slot_count; slot++)
    if (slot->state == SLOT_COMPILING)
      kill(slot->process.id, signal);
}

/* Has one runner act while the others stand still. */
static bool act_alone(Lab *lab, Slot *slot, Action action, Effort effort) {
  bool answered = true;
  signal_compilers(lab, SIGSTOP);
  slot->job.effort = effort;
  if (ask(lab, slot, action)) {
    /* A runner keeps its own limits, unless someone has stopped it. */
    double until = clock_seconds() + 20 * effort.limit + effort.seconds + 2 * effort.compile_limit + 10;
    answered = await(lab, &(struct pollfd){slot->process.socket, POLLIN, 0}, 1, until);
    if (answered)
      slot->reply = process_answer(slot->arena, &slot->process, effort.limit);
    else
      process_kill(&slot->process);
    if (!answered && (answered = !lab_is_closed(lab)))
      fail(&slot->reply.result.diagnostic, FAILURE_MEASUREMENT, NOWHERE, "its runner stopped answering");
  }
  signal_compilers(lab, SIGCONT);
  return answered;
}

static bool perform_once(Lab *lab, Action action, StepList steps, Effort effort, Result *result) {
  if (lab_is_closed(lab))
    return false;
  Slot *slot = lab->slots;
  for (Slot *other = lab->slots; other < lab->slots + lab->slot_count && !slot->process.id; other++)
    slot = other->process.id ? other : slot;
  slot->arena = arena_create();
  slot->job = (Job){.steps = steps_encode(slot->arena, steps)};
  bool answered = act_alone(lab, slot, action, effort);
  *result = slot->reply.result;
  release(lab, slot);
  return answered;
}

bool lab_perform(Lab *lab, Action action, StepList steps, Effort effort, Result *result) {
  drop_submitted(lab);
  /* A runner that someone else has killed says nothing about the code. */
  return perform_once(lab, action, steps, effort, result) &&
         (result->signal != SIGKILL || perform_once(lab, action, steps, effort, result));
}

int lab_pending(const Lab *lab) {
  int pending = 0;
  for (int i = 0; i < lab->slot_count; i++)
    pending += lab->slots[i].state != SLOT_FREE;
  return pending;
}

bool lab_has_room(const Lab *lab) {
  return lab_pending(lab) < lab->slot_count;
}

/* An expansion goes first, so that its runner can get on with compiling. */
static void make_ready(Lab *lab, Slot *slot) {
  Result *result = &slot->reply.result;
  slot->state = SLOT_READY;
  slot->turn = slot->job.steps ? ++lab->turns : 0;
  if (result->outcome != OUTCOME_OK || slot->job.effort.again || !slot->job.steps)
    return;
  if (table_find(&lab->is_known, result->code))
    result->outcome = OUTCOME_SAME;
  lab_know(lab, result->code);
}

void lab_submit(Lab *lab, Job job) {
  Slot *slot = lab->slots;
  while (slot->state != SLOT_FREE)
    slot++;
  slot->arena = arena_create();
  slot->job = job;
  slot->job.steps = job.steps ? arena_format(slot->arena, "%s", job.steps) : NULL;
  slot->state = SLOT_COMPILING;
  if (!ask(lab, slot, job.steps ? ACTION_COMPILE : ACTION_EXPAND))
    make_ready(lab, slot);
}

static Slot *next_ready(Lab *lab) {
  Slot *next = NULL;
  for (Slot *slot = lab->slots; slot < lab->slots + lab->slot_count; slot++)
    if (slot->state == SLOT_READY && (!next || slot->turn < next->turn))
      next = slot;
  return next;
}

static void await_compilers(Lab *lab, double patience) {
  struct pollfd sockets[lab->slot_count];
  for (int i = 0; i < lab->slot_count; i++)
    sockets[i] = (struct pollfd){lab->slots[i].state == SLOT_COMPILING ? lab->slots[i].process.socket : -1, POLLIN, 0};
  /* One that someone else has stopped would hold its job for ever. */
  if (!await(lab, sockets, lab->slot_count, clock_seconds() + patience) && patience > 0)
    signal_compilers(lab, SIGCONT);
  for (int i = 0; i < lab->slot_count; i++)
    if (sockets[i].revents) {
      lab->slots[i].reply = process_answer(lab->slots[i].arena, &lab->slots[i].process, INFINITY);
      make_ready(lab, &lab->slots[i]);
    }
}

static bool time_slot(Lab *lab, Slot *slot, Effort effort) {
  uint64_t code = slot->reply.result.code;
  bool blind = !lab->workload->reference->exists;
  effort.limit = blind ? lab->blind_limit : effort.limit;
  bool answered = act_alone(lab, slot, ACTION_TIME, effort);
  lab->blind_limit *= blind && slot->reply.result.outcome == OUTCOME_SLOW ? 1.5 : 1;
  slot->reply.result.code = code;
  return answered;
}

bool lab_collect(Lab *lab, Effort effort, double patience, Reply *reply) {
  Slot *slot = NULL;
  double until = clock_seconds() + patience;
  do
    await_compilers(lab, next_ready(lab) ? 0 : fmin(until - clock_seconds(), 5 * tick_seconds));
  while (!(slot = next_ready(lab)) && !lab_is_closed(lab) && clock_seconds() < until);
  if (!slot || lab_is_closed(lab))
    return false;
  bool answered = slot->reply.result.outcome != OUTCOME_OK || !slot->job.steps || time_slot(lab, slot, effort);
  *reply = slot->reply;
  reply->ticket = slot->job.ticket;
  release(lab, slot);
  return answered;
}

/* Says why a guarded run failed. The interpreter has the better message, if it gets that far in a moment. */
static bool explain_failure(Lab *lab, const Function *source, const Function *canonical, const Argument *arguments,
                            const Result *result, Diagnostic *diagnostic) {
  *diagnostic = result->diagnostic;
  if (!result->signal || diagnostic->failure == FAILURE_MACHINE)
    return false;
  Guarded guarded = guard_function(lab->arena, canonical);
  Diagnostic exact;
  InterpretOptions options = {.seed = lab->opening.seed, .max_steps = 2000000};
  workload_restore(lab->workload, true);
  if (!interpret(source, arguments, &options, &exact) && exact.failure == FAILURE_INPUT) {
    *diagnostic = exact;
    return false;
  }
  return guard_explain(lab->arena, &guarded, result->address, diagnostic);
}

static const Effort unlimited = {.limit = INFINITY, .compile_limit = INFINITY};

bool lab_check_accesses(Lab *lab, double limit, Diagnostic *diagnostic) {
  Effort effort = unlimited;
  effort.limit = limit;
  Result result;
  if (!lab->opening.guarded || !lab_perform(lab, ACTION_GUARD, (StepList){0}, effort, &result) ||
      result.outcome <= OUTCOME_SLOW)
    return true;
  const Prepared *prepared = lab->options.prepared;
  return explain_failure(lab, prepared->source, prepared->canonical, lab->workload->arguments, &result, diagnostic);
}

bool lab_check_reference(const Lab *lab, Diagnostic *diagnostic) {
  const Function *kernel = lab->options.kernel->function;
  double spoilt = lab->workload->reference->spoilt;
  if (spoilt == 1 && lab->opening.random_inputs)
    return fail(diagnostic, FAILURE_INPUT, kernel->location,
                "on random data '%s' gives only NaN, infinity or denormals, so nothing could be checked or timed "
                "fairly; give it real data with a setup block or --input",
                kernel->name);
  if (spoilt > 0.1)
    console_warn(lab->options.options,
                 "%.0f%% of the results in one array are NaN, infinite or denormal, which weakens the check and can "
                 "distort times; a setup block or --input can give better data",
                 100 * spoilt);
  return true;
}

bool lab_fail(const Lab *lab, StepList steps, const Result *result, Diagnostic *diagnostic) {
  const Function *kernel = lab->options.kernel->function;
  const char *cause = result->diagnostic.message;
  if (result->diagnostic.failure != FAILURE_MEASUREMENT)
    return fail(diagnostic, result->diagnostic.failure, kernel->location, "cannot run '%s': %s", kernel->name, cause);
  if (steps.count == 0 && result->signal && lab->opening.guarded)
    return fail(diagnostic, FAILURE_INPUT, kernel->location,
                "cannot run '%s': %s; 'tune run' tests every subscript, and shows which is at fault", kernel->name,
                cause);
  return fail(diagnostic, FAILURE_INTERNAL, steps.count ? steps.items[0]->location : kernel->location,
              "the %s of '%s' %s: %s", steps.count ? "schedule" : "baseline", kernel->name,
              result->outcome == OUTCOME_WRONG ? "gave a wrong result" : "failed", cause);
}

static bool fill_arrays(Lab *lab, Diagnostic *diagnostic) {
  const Function *kernel = lab->options.prepared->source;
  Result result;
  bool in_time = lab_perform(lab, ACTION_TOUCH, (StepList){0}, unlimited, &result);
  if (in_time && result.outcome != OUTCOME_OK)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot start a runner: %s", result.diagnostic.message);
  if (in_time)
    arguments_randomise(kernel, lab->workload->inputs, lab->opening.seed);
  in_time = in_time && (!kernel->setup || lab_perform(lab, ACTION_SETUP, (StepList){0}, unlimited, &result));
  if (!in_time)
    return stop_requested ? fail(diagnostic, FAILURE_MEASUREMENT, NOWHERE, "stopped before anything was measured")
                          : fail(diagnostic, FAILURE_INPUT, kernel->location,
                                 "the budget ran out while the arrays were filled; raise --budget, or choose smaller "
                                 "sizes with --set");
  if (result.outcome == OUTCOME_OK)
    return true;
  const Function *setup = lower_function(lab->arena, kernel->setup, FP_STRICT, diagnostic);
  return setup && explain_failure(lab, kernel->setup, setup, lab->workload->inputs, &result, diagnostic);
}

Lab *lab_open(Arena *arena, const LabOptions *options, Diagnostic *diagnostic) {
  const Prepared *prepared = options->prepared;
  int copies = (int)options->options->copies;
  const Workload *workload = workload_map(arena, prepared->canonical, options->settings, copies, -1, diagnostic);
  bool proved = false;
  if (!workload || !pipeline_check_bounds(prepared, workload->inputs, &proved, diagnostic))
    return NULL;
  Lab *lab = NEW(arena, Lab);
  *lab = (Lab){.arena = arena, .options = *options, .workload = workload, .blind_limit = INFINITY};
  lab->is_known = (Table){.arena = arena, .value_bytes = sizeof(bool)};
  lab->opening = (Opening){.problem = options->problem ? *options->problem : (Problem){0},
                           .fp = options->kernel->fp,
                           .vector_bytes = prepared->nest->vector_bytes,
                           .seed = (uint64_t)options->options->seed,
                           .copies = copies,
                           .cold = options->options->cold,
                           .random_inputs = !prepared->source->setup && options->options->inputs.count == 0,
                           .gpu = options->gpu.name != NULL,
                           .resident = prepared->resident,
                           .gpu_turn = options->gpu.turn,
                           .guarded = !proved || guard_finds_hazard(prepared->canonical)};
  lab->slot_count = (int)fmin(machine_cpu_count(), fmax(options->runners, USUAL_RUNNERS));
  if (options->gpu.name)
    lab->slot_count = (int)fmin(machine_cpu_count(), options->gpu.runners);
  lab->slots = NEW_ARRAY(arena, Slot, lab->slot_count);
  arena_defer(arena, close_lab, lab);
  return fill_arrays(lab, diagnostic) &&
                 kernel_read_inputs(arena, prepared->source, options->options->inputs, workload->inputs, diagnostic)
             ? lab
             : NULL;
}
