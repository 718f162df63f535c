/* The real coordinator, with simulated workers in place of MPI: this file is the post that it links with.
 *
 * `test_crew KERNEL JOURNAL WORKERS STRETCH SECONDS` is a benchmark. Each worker then takes as long over a candidate as
 * one in the journal took, times STRETCH, and reports that one's time. It prints how busy they were kept. */
#include "ir/random.h"
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"
#include "tuner/machine.h"
#include "tuner/tuning.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 3 };

typedef struct {
  double cost, seconds;
} Recording;

typedef struct {
  int tickets[CAPACITY];
  Recording recordings[CAPACITY];
  int count;
  double started, reported; /* on the first of its tickets, and last of all */
} Simulated;

struct Post {
  Arena *arena;
  Simulated *workers;
  int size, turn;
  int hung; /* the rank that takes orders and never answers them, if not 0 */
  LIST(Recording) recordings;
  double stretch, last_at;
  uint64_t seed;
  double first_order, busy;
};

void post_pause(void) {}
bool post_has(Post *post, LetterKind kind) {
  return (void)post, (void)kind, false;
}

void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, StringList strings) {
  (void)size, (void)strings;
  Simulated *worker = &post->workers[to - 1];
  if (kind != LETTER_ORDER || ((const Order *)head)->ticket == YARDSTICK)
    return;
  assert_true(worker->count < CAPACITY);
  post->first_order = fmin(post->first_order, clock_seconds());
  worker->started = worker->count ? worker->started : clock_seconds();
  worker->recordings[worker->count] = post->recordings.items[random_below(&post->seed, post->recordings.count)];
  worker->tickets[worker->count++] = ((const Order *)head)->ticket;
}

static bool make_report(Post *post, Simulated *worker, double now, Report *report) {
  *report = (Report){.ticket = HEARTBEAT, .capacity = CAPACITY};
  double cost = worker->recordings[0].cost * post->stretch;
  if (worker->count == 0 || now < worker->started + cost)
    return now > worker->reported + 1;
  report->ticket = worker->tickets[0];
  report->result.timing.seconds = worker->recordings[0].seconds;
  worker->started += cost;
  post->busy += cost;
  worker->count--;
  memmove(worker->tickets, worker->tickets + 1, sizeof(int) * (CAPACITY - 1));
  memmove(worker->recordings, worker->recordings + 1, sizeof(Recording) * (CAPACITY - 1));
  return true;
}

int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, StringList *strings) {
  (void)arena, (void)size, (void)strings;
  double now = clock_seconds();
  for (int i = 0; kind == LETTER_REPORT && i < post->size; i++) {
    post->turn = post->turn % post->size + 1;
    Simulated *worker = &post->workers[post->turn - 1];
    if ((post->turn != post->hung || worker->count == 0) && make_report(post, worker, now, head)) {
      worker->reported = now;
      return post->turn;
    }
  }
  return -1;
}

static Post *post_of(Arena *arena, int workers) {
  return CLONE(arena, Post,
               &((Post){arena, NEW_ARRAY(arena, Simulated, workers), workers, .stretch = 1, .first_order = INFINITY}));
}

static Tuning *tuned(Arena *arena, const char *text, Post *post, int trials, double seconds) {
  Diagnostic diagnostic;
  const char *notice = NULL;
  Kernel *kernel = CLONE(arena, Kernel, &((Kernel){.function = kernel_from(arena, text), .text = text, .fp = FP_FMA}));
  Cpu cpu;
  assert_ok(cpu_describe(arena, NULL, &cpu, &diagnostic), &diagnostic);
  Store *store = CLONE(arena, Store, &((Store){arena, post, "k.yaml", "k.journal", .schedule_copy = "k.yaml"}));
  store->journal = journal_open(arena, "k.journal", &(Subject){.kernel = "k"}, false, &notice, &diagnostic);
  Tuning *tuning = NEW(arena, Tuning);
  *tuning = (Tuning){.options = CLONE(arena, Options, &((Options){.trials = trials, .copies = 1, .quiet = true})),
                     .kernel = kernel,
                     .problem = {pipeline_prepare(arena, kernel->function, FP_FMA, cpu.vector_bytes, &diagnostic),
                                 arguments_shape(arena, kernel->function, (SettingList){0}, &diagnostic),
                                 machine_describe(&cpu, 1)},
                     .schedule = {.kernel = kernel->function->name, .target = {.cpu = cpu.name, .threads = 1}},
                     .store = store,
                     .start = clock_seconds(),
                     .end = clock_seconds() + seconds};
  assert_ok(tuning_run(arena, tuning, &diagnostic), &diagnostic);
  return tuning;
}

static void test_workers_cannot_crown_a_winner(void **state) {
  Post *post = post_of(*state, 1024);
  PUSH(*state, &post->recordings, (Recording){0.01, 1e-9});
  const Tuning *tuning = tuned(*state, PRODUCT, post, 8, 600);
  assert_int_equal(tuning->seats, 1025);
  assert_int_equal(count_occurrences(read_file(*state, "k.journal"), "seconds: 1.0e-09"), 8);
  assert_true(seconds_of(&tuning->best) > 1e-7);
}

static void test_a_hung_workers_candidates_go_to_another(void **state) {
  Post *post = post_of(*state, 2);
  post->hung = 1;
  PUSH(*state, &post->recordings, (Recording){0.01, 1});
  const Tuning *tuning = tuned(*state, PRODUCT, post, 8, 600);
  assert_true(post->workers[0].count > 0);
  assert_int_equal(tuning->trials, 8);
  assert_string_equal(tuning->ending, "trials");
}

static void add_recording(void *context, const Entry *entry) {
  Post *post = context;
  if (entry->outcome == OUTCOME_OK && entry->steps.count > 0)
    PUSH(post->arena, &post->recordings, (Recording){entry->at - post->last_at, entry->seconds});
  post->last_at = entry->at;
}

static int benchmark(char **words) {
  Arena *arena = arena_create();
  Diagnostic diagnostic;
  Post *post = post_of(arena, (int)strtol(words[3], NULL, 10));
  post->stretch = strtod(words[4], NULL);
  const char *text = read_file(arena, words[1]);
  assert_ok(journal_read(arena, words[2], &(Subject){0}, add_recording, post, &diagnostic), &diagnostic);
  void *state = NULL;
  assert_int_equal(folder_create(&state), 0);
  const Tuning *tuning = tuned(arena, text, post, 0, strtod(words[5], NULL));
  double end = tuning->end - final_seconds(tuning), span = end - post->first_order, cost = 0;
  for (int i = 0; i < post->size; i++)
    post->busy += post->workers[i].count ? fmax(end - post->workers[i].started, 0) : 0;
  FOR_EACH (recording, post->recordings)
    cost += recording.cost * post->stretch / post->recordings.count;
  printf("simulated: %d workers, %.2f s a candidate, %.0f proposed a second, %.0f%% busy\n", post->size, cost,
         tuning->proposed.count / span, 100 * post->busy / (span * post->size));
  arena_destroy(arena);
  return folder_destroy(&state);
}

int main(int count, char **words) {
  if (count == 2 && strings_equal(words[1], RUNNER_WORD))
    runner_main();
  if (count == 6)
    return benchmark(words);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_workers_cannot_crown_a_winner),
      FOLDER_TEST(test_a_hung_workers_candidates_go_to_another),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
