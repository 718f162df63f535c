/* The real coordinator in simulated time. This file is the clock, the post and the lab that it links with.
 *
 * The clock runs while the coordinator uses the CPU, and jumps while it waits. Plans are really expanded, and a
 * simulated worker takes as long over one as that took. A candidate replays the most similar recording: the time that
 * it ran, and the time that it cost. Letters arrive at once.
 *
 * `test_crew KERNEL JOURNAL WORKERS SECONDS` says how busy the workers are kept on a search's journal. With a number of
 * SEEDS after that, it says how soon the journal's best schedule is found. */
#include "ir/text.h"
#include "search/plan.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"
#include "tuner/lab/machine.h"
#include "tuner/tuning/tuning.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EARLIER_STEP "unroll: {loop: i, factor: 37}"

enum { CAPACITY = 4 };
static const double heartbeat_seconds = 0.3;
/* Replies are worked out in batches and on another thread, so that they leave the coordinator's caches and heap alone
 * as other machines would. That can only delay them. */
static const double batch_seconds = 0.005;
static const double unlikeness_cost = 0.01; /* of a candidate's time, for each value that its recording lacks or adds */

typedef struct {
  NumberList values; /* a hash of each in its steps, sorted */
  double cost, seconds;
} Recording;

typedef struct {
  Arena *arena;
  Job job;
  double arrival;
} Order;

typedef struct {
  LIST(Order) orders;
  Order current; /* no arena while it is idle */
  Reply reply;
  double started_at, done_at, reported_at; /* done_at is INFINITY until the reply is worked out */
  double pace;            /* its clock against the truth; 0 if it takes orders and never answers them */
  double stall, wakes_at; /* how long it stands still over its first candidate, and until when */
  NumberList codes;       /* that it has timed */
} Seat;

struct Post {
  Arena *arena;
  Seat *seats;       /* by rank */
  double *report_at; /* likewise */
  double caught_up_at;
  int workers;
  LIST(Recording) recordings;
  double baseline, goal;
  double spell_end;       /* of a quiet spell at the start; 0 if there is none */
  NumberList flattered;   /* a hash of each candidate that was timed in it */
  double earlier_seconds; /* of a schedule with EARLIER_STEP */
  double signal_at;       /* 0 if none comes */
  int64_t floor;          /* of every size */
  const Tuning *tuning;
  NestCache *cache;
  Arena *replied;
  Workload workload;
  double deadline;
  double offset, paused_at; /* of the clock from the CPU's */
  double started_at, ended_at, goal_at, busy, coordinating;
  int expanded;
};

static Post *world;
volatile sig_atomic_t stop_requested;

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return timespec_seconds(now);
}

double clock_seconds(void) {
  return cpu_seconds() + (world ? world->offset : 0);
}

/* The simulation's own work takes no time. */
static double pause_clock(void) {
  return world->paused_at = clock_seconds();
}
static void resume_clock(double waited) {
  world->offset = world->paused_at + waited - cpu_seconds();
  world->coordinating -= world->ended_at > 0 || world->started_at == 0 ? 0 : waited;
}

static int compare_numbers(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static NumberList values_of(Arena *arena, StepList steps) {
  NumberList values = {0};
  FOR_EACH (step, steps)
    for (int field = 0, place = 0; field < MAX_FIELDS; field++)
      FOR_EACH (value, step->values[field]) {
        uint64_t where = hash_combine(string_hash(step->type->name), (uint64_t)place++);
        where += field > 0 && step->values[0].count ? string_hash(step->values[0].items[0]) : 0;
        PUSH(arena, &values, (int64_t)hash_combine(where, string_hash(value)));
      }
  if (values.count)
    qsort(values.items, (size_t)values.count, sizeof(int64_t), compare_numbers);
  return values;
}

static int count_differences(NumberList a, NumberList b) {
  int shared = 0;
  for (int i = 0, j = 0; i < a.count && j < b.count;) {
    int order = compare_numbers(&a.items[i], &b.items[j]);
    shared += order == 0;
    i += order <= 0;
    j += order >= 0;
  }
  return a.count + b.count - 2 * shared;
}

/* Whatever is timed in the spell is the fastest then, and the slowest afterwards. */
static double seconds_around_spell(const char *steps) {
  int64_t hash = (int64_t)string_hash(steps);
  if (world->paused_at < world->spell_end) {
    PUSH(world->arena, &world->flattered, hash);
    return 0.6e-3;
  }
  FOR_EACH (flattered, world->flattered)
    if (flattered == hash)
      return 2e-3;
  return 1e-3;
}

static Recording replay(const char *steps) {
  Arena *arena = arena_create();
  NumberList values = values_of(arena, steps_decode(arena, steps));
  Recording nearest = {0};
  int least = INT32_MAX;
  FOR_EACH (recording, world->recordings) {
    int differences = count_differences(values, recording.values);
    nearest = differences < least ? recording : nearest;
    least = differences < least ? differences : least;
  }
  arena_destroy(arena);
  nearest.seconds =
      world->spell_end > 0 ? seconds_around_spell(steps) : nearest.seconds * (1 + unlikeness_cost * least);
  nearest.seconds = world->earlier_seconds > 0 && strstr(steps, "37") ? world->earlier_seconds : nearest.seconds;
  return nearest;
}

/* Works out the reply to a seat's current order, and when it will be ready. */
static void carry_out(Seat *seat) {
  Order order = seat->current;
  seat->reply = (Reply){.ticket = order.job.ticket};
  double cost = -cpu_seconds();
  if (order.job.steps) {
    Recording recording = replay(order.job.steps);
    seat->reply.result =
        (Result){.timing.seconds = recording.seconds * seat->pace, .code = string_hash(order.job.steps)};
    cost = recording.cost;
    FOR_EACH (code, seat->codes)
      if ((uint64_t)code == seat->reply.result.code && !order.job.effort.again)
        seat->reply.result = (Result){OUTCOME_SAME, .timing.seconds = INFINITY, .code = (uint64_t)code};
    PUSH(world->arena, &seat->codes, (int64_t)seat->reply.result.code);
    if (seat->stall > 0 && seat->wakes_at == 0)
      seat->started_at = seat->wakes_at = seat->started_at + seat->stall;
  } else {
    Plan plan = plan_unpack(order.job.plan);
    Arena *scratch = arena_create();
    Expansion expansion = plan_expand(scratch, &world->tuning->problem, world->cache, &plan);
    seat->reply.expansion = expansion_pack(order.arena, &expansion);
    arena_destroy(scratch);
    cost += cpu_seconds();
    world->expanded++;
  }
  seat->done_at = seat->started_at + cost;
  world->busy += seat == world->seats ? 0 : cost;
}

static void plan_report(const Seat *seat) {
  double next = fmin(seat->reported_at + heartbeat_seconds, seat->current.arena ? seat->done_at : INFINITY);
  world->report_at[seat - world->seats] =
      seat->current.arena && seat->pace == 0 ? INFINITY : fmax(next, seat->wakes_at);
}

static void *carry_out_all(void *unused) {
  for (Seat *seat = world->seats; seat <= world->seats + world->workers; seat++)
    if (isinf(seat->done_at)) {
      carry_out(seat);
      plan_report(seat);
    }
  return unused;
}

static void catch_up(void) {
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, carry_out_all, NULL), 0);
  pthread_join(thread, NULL);
  world->caught_up_at = world->paused_at;
}

/* Plans go first. */
static void start_order(Seat *seat) {
  if (seat->current.arena || seat->orders.count == 0)
    return;
  Order *next = seat->orders.items;
  FOR_EACH (order, seat->orders)
    if (next->job.steps && !order.job.steps && order.arrival <= seat->done_at)
      next = &seat->orders.items[order_index];
  seat->current = *next;
  memmove(next, next + 1, sizeof *next * (size_t)(&LAST(seat->orders) - next));
  seat->orders.count--;
  seat->started_at = fmax(seat->done_at, seat->current.arrival);
  seat->done_at = INFINITY;
}

static void take_order(Seat *seat, Parcel parcel) {
  Order order = {arena_create(), .arrival = world->paused_at};
  order.job = job_unpack(parcel_copy(order.arena, parcel), &(CodeList){0});
  if (seat != world->seats && order.job.ticket == YARDSTICK) {
    arena_destroy(order.arena);
    return;
  }
  world->started_at = world->started_at > 0 ? world->started_at : order.arrival;
  PUSH(world->arena, &seat->orders, order);
  assert_true(seat->orders.count + (seat->current.arena != NULL) <= CAPACITY || seat->wakes_at > 0);
  start_order(seat);
}

static Reply finish_order(Seat *seat) {
  Reply reply = seat->reply;
  if (seat->current.job.steps && reply.result.timing.seconds <= world->goal && world->goal_at == 0)
    world->goal_at = fmax(seat->done_at, world->paused_at);
  arena_destroy(world->replied);
  world->replied = seat->current.arena;
  seat->current.arena = NULL;
  start_order(seat);
  return reply;
}

void post_pause(void) {}
bool post_has(Post *post, LetterKind kind) {
  return (void)post, (void)kind, false;
}

void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, Parcel parcel) {
  (void)head, (void)size;
  double now = pause_clock();
  if (kind == LETTER_ORDER)
    take_order(&post->seats[to], parcel);
  if (kind == LETTER_DISMISSAL && post->ended_at == 0)
    post->ended_at = now;
  resume_clock(0);
}

int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, Parcel *parcel) {
  double now = pause_clock(), earliest = now;
  if (now > post->caught_up_at + batch_seconds)
    catch_up();
  int rank = -1;
  for (int other = 1; kind == LETTER_REPORT && other <= post->workers; other++)
    if (post->report_at[other] < earliest)
      earliest = post->report_at[rank = other];
  Reply reply = {.ticket = HEARTBEAT};
  if (rank > 0) {
    Seat *seat = &post->seats[rank];
    seat->reported_at = seat->reported_at > 0 ? earliest : now;
    reply = seat->current.arena && seat->done_at <= earliest ? finish_order(seat) : reply;
    plan_report(seat);
  }
  resume_clock(0);
  if (rank > 0) {
    memcpy(head, &(int){CAPACITY}, size);
    *parcel = reply_pack(arena, &reply);
  }
  return rank;
}

/* The leader's lab has one runner, and holds the leader up while it is timing. */

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
Lab *lab_open(Arena *arena, const LabOptions *options, Diagnostic *diagnostic) {
  const Function *kernel = options->prepared->canonical;
  world->workload =
      (Workload){kernel, .reference = arena_allocate(arena, sizeof(Reference) +
                                                                sizeof(double) * (size_t)kernel->parameters.count)};
  world->workload.reference->exists = true;
  world->deadline = options->deadline;
  return (Lab *)world;
}
const Workload *lab_workload(const Lab *lab) {
  return &world->workload;
}
double lab_work(const Lab *lab) {
  return 0;
}
void lab_set_deadline(Lab *lab, double deadline) {
  world->deadline = deadline;
}
static bool is_signalled(void) {
  return world->signal_at > 0 && clock_seconds() >= world->signal_at;
}
bool lab_is_closed(const Lab *lab) {
  return clock_seconds() >= world->deadline || is_signalled() || world->goal_at > 0;
}
void lab_set_blind_limit(Lab *lab, double limit) {}
void lab_know(Lab *lab, uint64_t code) {}
bool lab_check_accesses(Lab *lab, double limit, Diagnostic *diagnostic) {
  return true;
}
bool lab_check_reference(const Lab *lab, Diagnostic *diagnostic) {
  return true;
}
bool lab_fail(const Lab *lab, StepList steps, const Result *result, Diagnostic *diagnostic) {
  abort();
}
int lab_pending(const Lab *lab) {
  return world->seats->current.arena != NULL;
}
bool lab_has_room(const Lab *lab) {
  return !lab_pending(lab);
}

bool lab_perform(Lab *lab, Action action, StepList steps, Effort effort, Result *result) {
  if (is_signalled())
    return false;
  pause_clock();
  const char *encoded = steps_encode(world->arena, steps);
  *result = (Result){.timing = {steps.count ? replay(encoded).seconds : world->baseline, .runs = 1},
                     .code = string_hash(encoded),
                     .floor = world->floor};
  resume_clock(result->timing.seconds + (action == ACTION_FLOOR ? 0 : effort.seconds));
  return true;
}

void lab_submit(Lab *lab, Job job) {
  pause_clock();
  Arena *arena = arena_create();
  take_order(world->seats, job_pack(arena, job, (CodeList){0}, &(int){0}));
  arena_destroy(arena);
  resume_clock(0);
}

bool lab_collect(Lab *lab, Effort effort, double patience, Reply *reply) {
  double now = pause_clock();
  Seat *seat = world->seats;
  if (isinf(seat->done_at))
    catch_up();
  double seconds = seat->reply.result.timing.seconds;
  double timing = seconds > 0 ? fmax(6 * seconds, 0.015) : 0, wait = fmax(seat->done_at - timing - now, 0);
  bool ready = seat->current.arena && wait <= patience;
  if (ready) {
    seat->done_at = now + wait + fmin(timing, seat->done_at - seat->current.arrival);
    *reply = finish_order(seat);
  }
  resume_clock(ready ? seat->done_at - now : patience);
  return ready;
}
// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

static void release_world(void *object) {
  Post *post = object;
  for (int rank = 0; rank <= post->workers; rank++) {
    arena_destroy(post->seats[rank].current.arena);
    FOR_EACH (order, post->seats[rank].orders)
      arena_destroy(order.arena);
  }
  arena_destroy(post->replied);
  world = NULL;
}

static Post *world_of(Arena *arena, int workers) {
  world = CLONE(arena, Post,
                &((Post){arena, NEW_ARRAY(arena, Seat, workers + 1), NEW_ARRAY(arena, double, workers + 1),
                         .workers = workers, .baseline = 0.01, .offset = 1}));
  for (int rank = 0; rank <= workers; rank++)
    world->seats[rank].pace = 1;
  arena_defer(arena, release_world, world);
  return world;
}

static const Tuning *tuned(Arena *arena, const char *text, Options given, int threads) {
  Diagnostic diagnostic;
  given.copies = given.quiet = 1;
  const Options *options = CLONE(arena, Options, &given);
  Kernel *kernel = CLONE(arena, Kernel, &((Kernel){.function = kernel_from(arena, text), .text = text, .fp = FP_FMA}));
  Cpu cpu;
  assert_ok(cpu_describe(arena, NULL, &cpu, &diagnostic), &diagnostic);
  Store *store = CLONE(arena, Store, &((Store){arena, world, "k.yaml", "k.journal", .schedule_copy = "earlier.yaml"}));
  assert_ok(store_open(store, options, &(Subject){.kernel = "k"}, &diagnostic), &diagnostic);
  Tuning *tuning = NEW(arena, Tuning);
  *tuning = (Tuning){.options = options,
                     .kernel = kernel,
                     .problem = {pipeline_prepare(arena, kernel->function, FP_FMA, cpu.vector_bytes, &diagnostic),
                                 arguments_shape(arena, kernel->function, options->settings, &diagnostic),
                                 machine_describe(&cpu, threads), .seed = (uint64_t)options->seed},
                     .schedule = {.kernel = kernel->function->name,
                                  .target = {.cpu = cpu.name, .threads = threads},
                                  .has_fp = true,
                                  .fp = FP_FMA},
                     .store = store};
  tuning->start = clock_seconds();
  tuning->end = tuning->start + options->budget;
  world->tuning = tuning;
  world->cache = nest_cache_create(arena); /* after the kernel's model, which must outlive it */
  assert_ok(tuning_run(arena, tuning, &diagnostic), &diagnostic);
  return tuning;
}

static void test_workers_cannot_crown_a_winner(void **state) {
  Post *post = world_of(*state, 1024);
  PUSH(*state, &post->recordings, (Recording){.cost = 0.1, .seconds = 1e-3});
  for (int rank = 1; rank <= post->workers; rank++)
    post->seats[rank].pace = 1e-6;
  const Tuning *tuning = tuned(*state, PRODUCT, (Options){.trials = 8, .budget = 600}, 1);
  assert_int_equal(tuning->seats, 1025);
  assert_int_equal(count_occurrences(read_file(*state, "k.journal"), "e-09, code"), 8);
  assert_true(seconds_of(&tuning->best) >= 1e-3);
}

static void test_a_quiet_spell_cannot_fill_the_race(void **state) {
  Post *post = world_of(*state, 0);
  post->spell_end = clock_seconds() + 100;
  PUSH(*state, &post->recordings, (Recording){.cost = 10});
  const Tuning *tuning = tuned(*state, PRODUCT, (Options){.budget = 240}, 1);
  assert_true(post->flattered.count > SHORTLIST_SIZE);
  assert_true(seconds_of(&tuning->best) == 1e-3);
}

static void test_a_hung_workers_jobs_go_to_another(void **state) {
  Post *post = world_of(*state, 2);
  post->seats[1].pace = 0;
  PUSH(*state, &post->recordings, (Recording){.cost = 0.1, .seconds = 1e-3});
  const Tuning *tuning = tuned(*state, PRODUCT, (Options){.trials = 8, .budget = 600}, 1);
  assert_true(post->seats[1].orders.count > 0);
  assert_int_equal(tuning->trials, 8);
  assert_string_equal(tuning->ending, "trials");
}

static void assert_own_result(void *arena, const Entry *entry) {
  assert_true(entry->summary || entry->code == string_hash(steps_encode(arena, entry->steps)));
}

static void test_a_stalled_workers_late_replies_count_for_nothing(void **state) {
  Post *post = world_of(*state, 1);
  post->seats[1].stall = 5;
  PUSH(*state, &post->recordings, (Recording){.cost = 0.5, .seconds = 1e-3});
  assert_int_equal(tuned(*state, PRODUCT, (Options){.trials = 30, .budget = 600}, 1)->trials, 30);
  Diagnostic diagnostic;
  assert_ok(journal_read(*state, "k.journal", &(Subject){0}, assert_own_result, *state, &diagnostic), &diagnostic);
}

/* The leader is too slow to take the jobs over before the worker is back. */
static void test_jobs_that_return_to_a_stalled_worker_are_timed(void **state) {
  Post *post = world_of(*state, 1);
  post->seats[1].stall = 5;
  PUSH(*state, &post->recordings, (Recording){.cost = 2, .seconds = 1e-3});
  assert_int_equal(tuned(*state, PRODUCT, (Options){.trials = 30, .budget = 600}, 1)->outcomes[OUTCOME_OK], 30);
}

/* Each candidate costs so much here that no machine's speed matters: only whether plans keep coming. */
static void test_many_workers_all_get_new_candidates(void **state) {
  Post *post = world_of(*state, 64);
  PUSH(*state, &post->recordings, (Recording){.cost = 20, .seconds = 1e-3});
  const Tuning *tuning = tuned(*state, PRODUCT, (Options){.budget = 70}, 1);
  assert_in_range(tuning->trials, 2 * 64, 3 * 64);
  assert_int_equal(assert_no_repeats(*state, "k.journal"), tuning->trials);
}

/* The leader is still timing its own candidate when the search ends. */
static void test_results_that_wait_at_the_end_are_kept(void **state) {
  Post *post = world_of(*state, 4);
  post->seats->pace = 1e5;
  post->seats[1].stall = 1;
  PUSH(*state, &post->recordings, (Recording){.cost = 10, .seconds = 1e-3});
  tuned(*state, PRODUCT, (Options){.budget = 70}, 1);
  for (int rank = 1; rank <= post->workers; rank++)
    assert_false(post->seats[rank].current.job.steps && post->seats[rank].current.arena &&
                 post->seats[rank].done_at < post->ended_at);
}

static const char *schedule_with_floor(Arena *arena, int64_t floor, double pace) {
  Arena *scratch = arena_create();
  Post *post = world_of(scratch, 0);
  post->floor = floor;
  post->seats->pace = pace;
  PUSH(scratch, &post->recordings, (Recording){.cost = 20, .seconds = 1e-3});
  tuned(scratch, PRODUCT, (Options){.trials = 1, .budget = 600}, 1);
  arena_destroy(scratch);
  return read_file(arena, "k.yaml");
}

static void test_floors_admit_the_tuned_sizes_and_stay_with_their_schedule(void **state) {
  const char *floors = "least_work: {m: 40, n: 45, k: 32}\nleast_sizes: {m: 39, n: 45, k: 31}\n";
  assert_contains(schedule_with_floor(*state, 45, 1), floors);
  write_file("earlier.yaml", read_file(*state, "k.yaml"));
  assert_contains(schedule_with_floor(*state, 0, 100), floors);
}

/* The search ends as if by a signal, so there is no final race. */
static const char *schedule_after_earlier(Arena *arena, double pace, double earlier_seconds) {
  Arena *scratch = arena_create();
  Post *post = world_of(scratch, 0);
  post->seats->pace = pace;
  post->earlier_seconds = earlier_seconds;
  post->signal_at = clock_seconds() + 50;
  PUSH(scratch, &post->recordings, (Recording){.cost = 20, .seconds = 1e-3});
  tuned(scratch, PRODUCT, (Options){.budget = 600}, 1);
  arena_destroy(scratch);
  return read_file(arena, "k.yaml");
}

static void test_a_candidate_must_race_the_earlier_schedule_to_replace_it(void **state) {
  schedule_with_floor(*state, 0, 1);
  assert_int_equal(shell(*state, "sed '/^- /d; s/^steps:.*/steps: [%s]/' k.yaml >earlier.yaml", EARLIER_STEP).status,
                   0);
  assert_contains(schedule_after_earlier(*state, 0.7, 0.9e-3), EARLIER_STEP);
  assert_lacks(schedule_after_earlier(*state, 1, 1.2e-3), EARLIER_STEP);
}

typedef struct {
  Post *post;
  double last_at;
  int threads;
} Reading;

static void add_recording(void *context, const Entry *entry) {
  Reading *reading = context;
  Post *post = reading->post;
  if (entry->steps.count > 0 && isfinite(entry->seconds))
    PUSH(post->arena, &post->recordings,
         (Recording){values_of(post->arena, entry->steps), entry->at - reading->last_at, entry->seconds});
  else if (entry->steps.count == 0 && !entry->summary)
    post->baseline = entry->seconds;
  reading->last_at = entry->at;
  reading->threads = entry->target.threads;
}

static void print_load(const Post *post, const Tuning *tuning) {
  double span = post->ended_at - post->started_at, busy = post->busy;
  for (int rank = 1; rank <= post->workers; rank++)
    busy -= isinf(post->seats[rank].done_at) ? 0 : fmax(post->seats[rank].done_at - post->ended_at, 0);
  printf(
      "simulated: %d workers for %.1f s, %.1f%% busy; %d plans, %d candidates; the coordinator worked %.0f%% of it\n",
      post->workers, span, 100 * busy / span / post->workers, post->expanded, tuning->trials,
      100 * (span + post->coordinating) / span);
}

/* Returns the seconds from the first order to the goal, if there is one. */
static double simulate(const char *text, const char *journal, int workers, Options options, bool has_goal) {
  Arena *arena = arena_create();
  Diagnostic diagnostic;
  Subject subject;
  Reading reading = {.post = world_of(arena, workers)};
  assert_ok(journal_read(arena, journal, &subject, add_recording, &reading, &diagnostic), &diagnostic);
  world->goal = has_goal ? INFINITY : 0;
  FOR_EACH (recording, world->recordings)
    world->goal = fmin(world->goal, recording.seconds);
  options.settings = subject.set;
  void *state = NULL;
  assert_int_equal(folder_create(&state), 0);
  const Tuning *tuning = tuned(arena, text, options, reading.threads);
  if (!has_goal)
    print_load(world, tuning);
  double seconds = world->goal_at > 0 ? world->goal_at - world->started_at : INFINITY;
  arena_destroy(arena);
  folder_destroy(&state);
  return seconds;
}

static int benchmark(int count, char **words) {
  Arena *arena = arena_create();
  const char *text = read_file(arena, words[1]);
  int workers = (int)strtol(words[3], NULL, 10), seeds = count > 5 ? (int)strtol(words[5], NULL, 10) : 0;
  Options options = {.budget = strtod(words[4], NULL), .seed = 1};
  if (seeds <= 0) {
    simulate(text, words[2], workers, options, false);
  } else {
    double *times = NEW_ARRAY(arena, double, seeds);
    for (; options.seed <= seeds; options.seed++)
      times[options.seed - 1] = simulate(text, words[2], workers, options, true);
    timing_of(times, seeds);
    printf("simulated: %d workers reach the best in %.2f s, the median of %d seeds; from %.2f to %.2f s\n", workers,
           times[seeds / 2], seeds, times[0], times[seeds - 1]);
  }
  arena_destroy(arena);
  return 0;
}

int main(int count, char **words) {
  if (count >= 5)
    return benchmark(count, words);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_workers_cannot_crown_a_winner),
      FOLDER_TEST(test_a_quiet_spell_cannot_fill_the_race),
      FOLDER_TEST(test_a_hung_workers_jobs_go_to_another),
      FOLDER_TEST(test_a_stalled_workers_late_replies_count_for_nothing),
      FOLDER_TEST(test_jobs_that_return_to_a_stalled_worker_are_timed),
      FOLDER_TEST(test_many_workers_all_get_new_candidates),
      FOLDER_TEST(test_results_that_wait_at_the_end_are_kept),
      FOLDER_TEST(test_floors_admit_the_tuned_sizes_and_stay_with_their_schedule),
      FOLDER_TEST(test_a_candidate_must_race_the_earlier_schedule_to_replace_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
