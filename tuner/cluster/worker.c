#include "ir/text.h"
#include "tuner/cluster/crew.h"
#include "tuner/lab/baseline.h"

#include <math.h>
#include <string.h>

/* Jobs in hand beyond those that runners have, so that a worker does not wait while its leader is timing. */
enum { BACKLOG = 3 };
static const double heartbeat_seconds = 0.3, calibration_share = 0.02;

typedef struct {
  Arena *arena;
  Job job;
} Order;

/* A packed reply, in this seat's seconds. */
typedef struct {
  Arena *arena;
  Parcel parcel;
} Finding;

typedef struct {
  Arena *arena;
  Post *post;
  int leader;
  bool dismissed;
  Lab *lab;
  double budget;
  int capacity; /* 0 until it is ready */
  double reported_at;
  LIST(Order) orders;     /* oldest first */
  LIST(Finding) findings; /* that wait for a calibration */
  Effort effort;          /* the latest, in the leader's seconds */
  double baseline_seconds;
  Order yardstick;
  double next_calibration_at;
  double scale; /* the leader's seconds to one of this seat's */
} Worker;

static void report(Worker *worker, const Reply *reply) {
  Arena *arena = arena_create();
  post_send(worker->post, worker->leader, LETTER_REPORT, &worker->capacity, sizeof worker->capacity,
            reply_pack(arena, reply));
  worker->reported_at = clock_seconds();
  arena_destroy(arena);
}

/* Here and for orders, a former leader may still be writing. */
static bool is_dismissed(Worker *worker) {
  worker->dismissed |= post_receive(worker->post, NULL, LETTER_DISMISSAL, NULL, 0, NULL) == worker->leader;
  return worker->dismissed || post_has(worker->post, LETTER_END) || post_has(worker->post, LETTER_SUCCESSION);
}

static void stay_in_touch(void *context) {
  Worker *worker = context;
  if (is_dismissed(worker))
    stop_requested = 1;
  else if (worker->capacity > 0 && clock_seconds() > worker->reported_at + heartbeat_seconds)
    report(worker, &(Reply){.ticket = HEARTBEAT});
}

static void take_yardstick(Worker *worker, Order order) {
  arena_destroy(worker->yardstick.arena);
  worker->yardstick = order;
  if (strings_equal(order.job.steps, NO_STEPS)) {
    worker->scale = order.job.effort.best / worker->baseline_seconds;
    worker->yardstick.job.steps = NULL;
  }
}

static bool take_order(Worker *worker) {
  Order order = {.arena = arena_create()};
  Parcel parcel;
  int sender = post_receive(worker->post, order.arena, LETTER_ORDER, NULL, 0, &parcel);
  if (sender != worker->leader) {
    arena_destroy(order.arena);
    return sender >= 0;
  }
  CodeList news;
  order.job = job_unpack(parcel, &news);
  FOR_EACH (code, news)
    lab_know(worker->lab, code);
  if (order.job.ticket == YARDSTICK) {
    take_yardstick(worker, order);
  } else {
    worker->effort = order.job.effort;
    PUSH(worker->arena, &worker->orders, order);
  }
  return true;
}

static bool calibration_is_due(const Worker *worker) {
  return worker->yardstick.job.steps && clock_seconds() > worker->next_calibration_at;
}

/* It costs as much as a candidate. A scale stays good when the yardstick changes, until the machine's load does. */
static void calibrate(Worker *worker) {
  Effort effort = worker->effort;
  double start = clock_seconds(), leaders = worker->yardstick.job.effort.best;
  effort.best = INFINITY;
  effort.keep = true;
  effort.limit = 10 * leaders / worker->scale + 1;
  effort.seconds = fmin(effort.seconds, fmax(5 * leaders, 0.012));
  Arena *arena = arena_create();
  StepList steps = steps_decode(arena, worker->yardstick.job.steps);
  Result result;
  if (lab_perform(worker->lab, ACTION_TIME, steps, effort, &result) && result.outcome == OUTCOME_OK)
    worker->scale = leaders / result.timing.seconds;
  arena_destroy(arena);
  double now = clock_seconds();
  worker->next_calibration_at = now + fmax(fmin(worker->budget / 4, 30), (now - start) / calibration_share);
}

/* A scale that was taken in a slow spell flatters every result after it. So one that leads only by its scale waits for
 * a fresh one. */
static void hold(Worker *worker, const Reply *reply) {
  double seconds = reply->result.timing.seconds * LEADING_MARGIN;
  if (reply->result.outcome == OUTCOME_OK && seconds * worker->scale < worker->effort.best &&
      seconds >= worker->effort.best)
    worker->next_calibration_at = 0;
  Arena *arena = arena_create();
  PUSH(worker->arena, &worker->findings, (Finding){arena, reply_pack(arena, reply)});
}

static void report_findings(Worker *worker) {
  FOR_EACH (finding, worker->findings) {
    Reply reply;
    reply_unpack(finding.parcel, &reply);
    reply.result.timing.seconds *= worker->scale;
    for (int i = 0; i < reply.laps.count; i++)
      reply.laps.items[i] *= worker->scale;
    report(worker, &reply);
    arena_destroy(finding.arena);
  }
  worker->findings.count = 0;
}

/* Plans go first: they are quick, and what they lead to then fills the backlog. */
static Order next_order(Worker *worker) {
  int next = 0;
  while (next < worker->orders.count && worker->orders.items[next].job.steps)
    next++;
  Order *place = &worker->orders.items[next % worker->orders.count], order = *place;
  memmove(place, place + 1, sizeof *place * (size_t)(&LAST(worker->orders) - place));
  worker->orders.count--;
  return order;
}

static void start_jobs(Worker *worker) {
  if (calibration_is_due(worker) && lab_pending(worker->lab) == 0)
    calibrate(worker);
  if (!calibration_is_due(worker))
    report_findings(worker);
  while (worker->orders.count > 0 && lab_has_room(worker->lab) && !calibration_is_due(worker)) {
    Order order = next_order(worker);
    lab_submit(worker->lab, order.job);
    arena_destroy(order.arena);
  }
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
    Reply reply;
    if (lab_collect(worker->lab, effort, letter_patience(worker->lab), &reply))
      hold(worker, &reply);
  }
}

void worker_serve(Post *post, int leader, LabOptions options) {
  Worker worker = {.arena = arena_create(), .post = post, .leader = leader, .scale = 1};
  worker.budget = options.deadline - clock_seconds();
  options.tick = stay_in_touch;
  options.context = &worker;
  Reply parting = {.ticket = LEAVING};
  Baseline baseline;
  if ((worker.lab = lab_open(worker.arena, &options, &parting.result.diagnostic)) &&
      baseline_measure(worker.lab, worker.budget, &baseline, &parting.result.diagnostic)) {
    worker.baseline_seconds = baseline.result.timing.seconds;
    work(&worker);
    fail(&parting.result.diagnostic, FAILURE_MACHINE, NOWHERE, "it was told to stop");
  }
  if (!is_dismissed(&worker) && clock_seconds() < options.deadline)
    report(&worker, &parting);
  FOR_EACH (order, worker.orders)
    arena_destroy(order.arena);
  FOR_EACH (finding, worker.findings)
    arena_destroy(finding.arena);
  arena_destroy(worker.yardstick.arena);
  arena_destroy(worker.arena);
}

void worker_decline(Post *post, int leader, const Diagnostic *cause) {
  report(&(Worker){.post = post, .leader = leader}, &(Reply){.ticket = LEAVING, .result.diagnostic = *cause});
}
