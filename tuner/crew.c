#include "tuner/crew.h"

#include "tuner/console.h"

#include <inttypes.h>

/* A worker sends a heartbeat every few tenths of a second. */
static const double longest_silence = 3;

typedef LIST(int) TicketList;

typedef struct {
  int rank;
  int capacity; /* 0 while it is given up for lost */
  double heard;
  TicketList tickets;
  int told, yardstick; /* how many codes it has, and which yardstick */
} Worker;

struct Crew {
  Arena *arena;
  Post *post;
  const Options *options;
  LIST(Worker) workers;
  TicketList abandoned;
  LIST(uint64_t) known;
  StepList yardstick_steps;
  double yardstick_seconds;
  int yardstick;
};

Crew *crew_create(Arena *arena, Post *post, const Options *options) {
  return CLONE(arena, Crew, &((Crew){.arena = arena, .post = post, .options = options}));
}

int crew_size(const Crew *crew) {
  return crew->workers.count;
}
void crew_know(Crew *crew, uint64_t code) {
  PUSH(crew->arena, &crew->known, code);
}

void crew_set_yardstick(Crew *crew, StepList steps, double seconds) {
  crew->yardstick_steps = steps;
  crew->yardstick_seconds = seconds;
  crew->yardstick++;
}

static Worker *least_busy(const Crew *crew) {
  Worker *least = NULL;
  for (int i = 0; i < crew->workers.count; i++) {
    Worker *worker = &crew->workers.items[i];
    if (worker->tickets.count < worker->capacity && (!least || worker->tickets.count < least->tickets.count))
      least = worker;
  }
  return least;
}

bool crew_has_room(const Crew *crew) {
  return least_busy(crew) != NULL;
}

int crew_pending(const Crew *crew) {
  int pending = crew->abandoned.count;
  FOR_EACH (worker, crew->workers)
    pending += worker.tickets.count;
  return pending;
}

static void send_order(const Crew *crew, Worker *worker, Order order, StepList steps) {
  Arena *arena = arena_create();
  StringList strings = {0};
  PUSH(arena, &strings, steps_encode(arena, steps));
  for (; worker->told < crew->known.count; worker->told++)
    PUSH(arena, &strings, arena_format(arena, "%" PRIx64, crew->known.items[worker->told]));
  post_send(crew->post, worker->rank, LETTER_ORDER, &order, sizeof order, strings);
  arena_destroy(arena);
}

void crew_submit(Crew *crew, int ticket, StepList steps, Effort effort) {
  Worker *worker = least_busy(crew);
  if (worker->yardstick != crew->yardstick)
    send_order(crew, worker, (Order){YARDSTICK, {.best = crew->yardstick_seconds}}, crew->yardstick_steps);
  worker->yardstick = crew->yardstick;
  send_order(crew, worker, (Order){ticket, effort}, steps);
  PUSH(crew->arena, &worker->tickets, ticket);
}

static void give_up(Crew *crew, Worker *worker, const char *cause) {
  console_note(crew->options, "rank %d %s; the others take its work", worker->rank, cause);
  FOR_EACH (ticket, worker->tickets)
    PUSH(crew->arena, &crew->abandoned, ticket);
  worker->tickets.count = worker->capacity = 0;
}

static Worker *find_worker(Crew *crew, int rank) {
  FOR_EACH (worker, crew->workers)
    if (worker.rank == rank)
      return &crew->workers.items[worker_index];
  PUSH(crew->arena, &crew->workers, (Worker){.rank = rank});
  return &LAST(crew->workers);
}

/* False for a ticket that has gone to another worker meanwhile. */
static bool take_ticket(Worker *worker, int wanted) {
  FOR_EACH (ticket, worker->tickets)
    if (ticket == wanted) {
      worker->tickets.items[ticket_index] = worker->tickets.items[--worker->tickets.count];
      return true;
    }
  return false;
}

bool crew_collect(Crew *crew, int *ticket, Result *result) {
  Report report;
  for (int rank;
       crew->post && (rank = post_receive(crew->post, NULL, LETTER_REPORT, &report, sizeof report, NULL)) >= 0;) {
    Worker *worker = find_worker(crew, rank);
    worker->heard = clock_seconds();
    worker->capacity = report.capacity;
    if (report.ticket == LEAVING)
      give_up(crew, worker, arena_format(crew->arena, "has left: %s", report.result.diagnostic.message));
    if (take_ticket(worker, report.ticket)) {
      *ticket = report.ticket;
      *result = report.result;
      return true;
    }
  }
  /* Only now, with every letter read, does silence mean anything. */
  FOR_EACH (worker, crew->workers)
    if (worker.capacity > 0 && clock_seconds() > worker.heard + longest_silence)
      give_up(crew, &crew->workers.items[worker_index], "has stopped answering");
  return false;
}

bool crew_reclaim(Crew *crew, int *ticket) {
  if (crew->abandoned.count == 0)
    return false;
  *ticket = crew->abandoned.items[--crew->abandoned.count];
  return true;
}

void crew_dismiss(const Crew *crew) {
  FOR_EACH (worker, crew->workers)
    post_send(crew->post, worker.rank, LETTER_DISMISSAL, NULL, 0, (StringList){0});
}
