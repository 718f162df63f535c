#include "tuner/cluster/crew.h"

#include "tuner/console.h"

/* A worker sends a heartbeat every few tenths of a second. */
static const double longest_silence = 3, roll_call_seconds = 0.25;
/* Telling every worker of all code would cost the square of their number. Like candidates are planned at like times,
 * so each hears of the latest. */
enum { MOST_CODES_TOLD = 256 };

/* A job travels under a serial number. Its ticket could mean another by the time that a stalled worker answers. */
typedef struct {
  int64_t serial, ticket;
} Loan;

typedef struct {
  bool joined, in_line;
  int next;     /* the rank behind it in the line */
  int capacity; /* 0 while it is given up for lost */
  double heard;
  LIST(Loan) loans;
  int told, yardstick; /* how many codes it has, and which yardstick */
} Worker;

struct Crew {
  Arena *arena;
  Arena *letter; /* holds the latest report */
  Post *post;
  const Options *options;
  LIST(Worker) workers; /* by rank */
  int size, working, pending;
  int first, last; /* of the line in which those with room take turns. Rank 0 is never a worker */
  int replier;     /* of the latest reply */
  int64_t next_serial;
  NumberList abandoned;
  double called_at;
  CodeList known;
  const char *yardstick_steps;
  double yardstick_seconds;
  int yardstick;
};

static void release_letter(void *crew) {
  arena_destroy(((Crew *)crew)->letter);
}

Crew *crew_create(Arena *arena, Post *post, const Options *options) {
  Crew *crew = CLONE(arena, Crew, &((Crew){.arena = arena, .post = post, .options = options}));
  arena_defer(arena, release_letter, crew);
  return crew;
}

int crew_size(const Crew *crew) {
  return crew->size;
}
int crew_working(const Crew *crew) {
  return crew->working;
}
int crew_pending(const Crew *crew) {
  return crew->pending + crew->abandoned.count;
}
void crew_know(Crew *crew, uint64_t code) {
  PUSH(crew->arena, &crew->known, code);
}

void crew_set_yardstick(Crew *crew, StepList steps, double seconds) {
  Arena *scratch = arena_create();
  crew->yardstick_steps = arena_format(crew->arena, "%s", steps_encode(scratch, steps));
  crew->yardstick_seconds = seconds;
  crew->yardstick++;
  arena_destroy(scratch);
}

static bool has_room(const Worker *worker) {
  return worker->loans.count < worker->capacity;
}

static void line_up(Crew *crew, int rank) {
  Worker *worker = &crew->workers.items[rank];
  if (worker->in_line || !has_room(worker))
    return;
  worker->in_line = true;
  worker->next = 0;
  *(crew->first ? &crew->workers.items[crew->last].next : &crew->first) = rank;
  crew->last = rank;
}

static int leave_line(Crew *crew) {
  int rank = crew->first;
  crew->workers.items[rank].in_line = false;
  crew->first = crew->workers.items[rank].next;
  return rank;
}

bool crew_has_room(Crew *crew) {
  while (crew->first && !has_room(&crew->workers.items[crew->first]))
    leave_line(crew);
  return crew->first != 0;
}

static void send_order(const Crew *crew, int rank, Job job) {
  Arena *arena = arena_create();
  Worker *worker = &crew->workers.items[rank];
  if (crew->known.count - worker->told > MOST_CODES_TOLD)
    worker->told = crew->known.count - MOST_CODES_TOLD;
  Parcel parcel = job_pack(arena, job, crew->known, &worker->told);
  post_send(crew->post, rank, LETTER_ORDER, NULL, 0, parcel);
  arena_destroy(arena);
}

static void hand_out(Crew *crew, int rank, Job job) {
  Worker *worker = &crew->workers.items[rank];
  if (worker->yardstick != crew->yardstick)
    send_order(crew, rank, (Job){YARDSTICK, .steps = crew->yardstick_steps, .effort.best = crew->yardstick_seconds});
  worker->yardstick = crew->yardstick;
  PUSH(crew->arena, &worker->loans, (Loan){crew->next_serial, job.ticket});
  job.ticket = crew->next_serial++;
  send_order(crew, rank, job);
  crew->pending++;
  line_up(crew, rank);
}

void crew_submit(Crew *crew, Job job) {
  hand_out(crew, leave_line(crew), job);
}

void crew_follow_up(Crew *crew, Job job) {
  hand_out(crew, crew->replier, job);
}

static void give_up(Crew *crew, int rank, const char *cause) {
  Worker *worker = &crew->workers.items[rank];
  if (!stop_requested)
    console_note(crew->options, "rank %d %s; the others take its work", rank, cause);
  FOR_EACH (loan, worker->loans)
    PUSH(crew->arena, &crew->abandoned, loan.ticket);
  crew->working -= worker->capacity > 0;
  crew->pending -= worker->loans.count;
  worker->loans.count = worker->capacity = 0;
}

static void hear_from(Crew *crew, int rank, int capacity) {
  while (crew->workers.count <= rank)
    PUSH(crew->arena, &crew->workers, (Worker){0});
  Worker *worker = &crew->workers.items[rank];
  crew->size += !worker->joined;
  crew->working += (capacity > 0) - (worker->capacity > 0);
  worker->joined = true;
  worker->heard = clock_seconds();
  worker->capacity = capacity;
}

/* Gives the reply its job's ticket. False if the job has been taken back meanwhile. */
static bool end_loan(Crew *crew, int rank, Reply *reply) {
  Worker *worker = &crew->workers.items[rank];
  FOR_EACH (loan, worker->loans)
    if (loan.serial == reply->ticket) {
      reply->ticket = loan.ticket;
      worker->loans.items[loan_index] = worker->loans.items[--worker->loans.count];
      crew->pending--;
      return true;
    }
  return false;
}

static void call_roll(Crew *crew) {
  double now = clock_seconds();
  if (now < crew->called_at + roll_call_seconds)
    return;
  crew->called_at = now;
  FOR_EACH (worker, crew->workers)
    if (worker.capacity > 0 && now > worker.heard + longest_silence)
      give_up(crew, worker_index, "has stopped answering");
}

bool crew_collect(Crew *crew, Reply *reply) {
  while (crew->post) {
    arena_destroy(crew->letter);
    crew->letter = arena_create();
    int capacity = 0;
    Parcel parcel;
    int rank = post_receive(crew->post, crew->letter, LETTER_REPORT, &capacity, sizeof capacity, &parcel);
    if (rank < 0)
      break;
    hear_from(crew, rank, capacity);
    reply_unpack(parcel, reply);
    if (reply->ticket == LEAVING)
      give_up(crew, rank, arena_format(crew->letter, "has left: %s", reply->result.diagnostic.message));
    bool awaited = end_loan(crew, rank, reply);
    line_up(crew, rank);
    crew->replier = rank;
    if (awaited)
      return true;
  }
  /* Only now, with every letter read, does silence mean anything. */
  call_roll(crew);
  return false;
}

bool crew_reclaim(Crew *crew, int64_t *ticket) {
  if (crew->abandoned.count == 0)
    return false;
  *ticket = crew->abandoned.items[--crew->abandoned.count];
  return true;
}

void crew_dismiss(const Crew *crew) {
  FOR_EACH (worker, crew->workers)
    if (worker.joined)
      post_send(crew->post, worker_index, LETTER_DISMISSAL, NULL, 0, (Parcel){0});
}
