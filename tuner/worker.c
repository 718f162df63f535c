#include "tuner/baseline.h"
#include "tuner/crew.h"

#include <math.h>
#include <stdlib.h>

/* Orders in hand beyond those being compiled, so that a worker does not wait while its leader is timing. */
enum { BACKLOG = 2 };
static const double heartbeat_seconds = 0.3, poll_seconds = 0.002;

typedef struct {
  Arena *arena;
  Order order;
  StepList steps;
} Job;

typedef struct {
  Arena *arena;
  Post *post;
  int leader;
  Lab *lab;
  double budget;
  int capacity; /* 0 until it is ready */
  double reported_at;
  LIST(Job) jobs; /* oldest first */
  Effort effort;  /* the latest, in the leader's seconds */
  Job yardstick;
  bool yardstick_is_new;
  double calibrated_at;
  double scale; /* the leader's seconds to one of this seat's */
} Worker;

static void report(Worker *worker, int ticket, Result result) {
  post_send(worker->post, worker->leader, LETTER_REPORT, &(Report){ticket, worker->capacity, result}, sizeof(Report),
            (StringList){0});
  worker->reported_at = clock_seconds();
}

static bool is_dismissed(const Worker *worker) {
  return post_has(worker->post, LETTER_DISMISSAL) || post_has(worker->post, LETTER_END);
}

static void stay_in_touch(void *context) {
  Worker *worker = context;
  if (is_dismissed(worker))
    stop_requested = 1;
  else if (worker->capacity > 0 && clock_seconds() > worker->reported_at + heartbeat_seconds)
    report(worker, HEARTBEAT, (Result){0});
}

static bool take_order(Worker *worker) {
  Job job = {.arena = arena_create()};
  StringList strings = {0};
  Diagnostic ignored;
  if (post_receive(worker->post, job.arena, LETTER_ORDER, &job.order, sizeof job.order, &strings) < 0 ||
      !steps_decode(job.arena, strings.items[0], &job.steps, &ignored)) {
    arena_destroy(job.arena);
    return false;
  }
  for (int i = 1; i < strings.count; i++)
    lab_know(worker->lab, strtoull(strings.items[i], NULL, 16));
  if (job.order.ticket == YARDSTICK) {
    arena_destroy(worker->yardstick.arena);
    worker->yardstick = job;
    worker->yardstick_is_new = true;
  } else {
    worker->effort = job.order.effort;
    PUSH(worker->arena, &worker->jobs, job);
  }
  return true;
}

/* It costs as much as a candidate, so a run of improvements does not call for one each. */
static bool calibration_is_due(const Worker *worker) {
  double wait = worker->budget * (worker->yardstick_is_new ? 0.05 : 0.2);
  return worker->yardstick.steps.count > 0 && clock_seconds() > worker->calibrated_at + fmin(wait, 30);
}

static void calibrate(Worker *worker) {
  Effort effort = worker->effort;
  double leaders = worker->yardstick.order.effort.best;
  effort.best = INFINITY;
  effort.limit = 10 * leaders / worker->scale + 1;
  effort.seconds = fmin(effort.seconds, fmax(5 * leaders, 0.012));
  Result result;
  if (lab_perform(worker->lab, ACTION_TIME, worker->yardstick.steps, effort, &result) && result.outcome == OUTCOME_OK)
    worker->scale = leaders / result.timing.seconds;
  worker->yardstick_is_new = false;
  worker->calibrated_at = clock_seconds();
}

static void start_jobs(Worker *worker) {
  if (calibration_is_due(worker) && lab_pending(worker->lab) == 0)
    calibrate(worker);
  int started = 0;
  for (; started < worker->jobs.count && lab_has_room(worker->lab) && !calibration_is_due(worker); started++) {
    Job job = worker->jobs.items[started];
    lab_submit(worker->lab, job.order.ticket, job.steps, job.order.effort);
    arena_destroy(job.arena);
  }
  worker->jobs.count -= started;
  for (int i = 0; i < worker->jobs.count; i++)
    worker->jobs.items[i] = worker->jobs.items[i + started];
}

static void work(Worker *worker) {
  worker->capacity = lab_capacity(worker->lab) + BACKLOG;
  while (!lab_is_closed(worker->lab)) {
    stay_in_touch(worker);
    while (take_order(worker))
      continue;
    start_jobs(worker);
    Effort effort = worker->effort;
    effort.best /= worker->scale;
    effort.limit /= fmin(worker->scale, 1);
    int ticket = 0;
    Result result;
    if (lab_collect(worker->lab, effort, poll_seconds, &ticket, &result)) {
      result.timing.seconds *= worker->scale;
      report(worker, ticket, result);
    }
  }
}

void worker_serve(Post *post, int leader, LabOptions options) {
  Worker worker = {.arena = arena_create(), .post = post, .leader = leader, .scale = 1, .calibrated_at = -INFINITY};
  worker.budget = options.deadline - clock_seconds();
  options.tick = stay_in_touch;
  options.context = &worker;
  Result parting = {0};
  Baseline baseline;
  if ((worker.lab = lab_open(worker.arena, &options, &parting.diagnostic)) &&
      baseline_measure(worker.lab, worker.budget, &baseline, &parting.diagnostic)) {
    work(&worker);
    fail(&parting.diagnostic, FAILURE_MACHINE, NOWHERE, "it was told to stop");
  }
  if (!is_dismissed(&worker) && clock_seconds() < options.deadline)
    report(&worker, LEAVING, parting);
  FOR_EACH (job, worker.jobs)
    arena_destroy(job.arena);
  arena_destroy(worker.yardstick.arena);
  arena_destroy(worker.arena);
}
