#include "tuner/tuning/store.h"

#include "ir/text.h"
#include "tuner/console.h"
#include "tuner/lab/lab.h"

#include <math.h>

typedef enum { FILING_ENTRY, FILING_SCHEDULE, FILING_SUMMARY } Filing;

static void send_filing(const Store *store, Filing filing, const char *text, const char *more) {
  Parcel parcel = {.arena = arena_create()};
  parcel_put_text(&parcel, text);
  parcel_put_text(&parcel, more);
  post_send(store->post, 0, LETTER_FILING, &filing, sizeof filing, parcel);
  arena_destroy(parcel.arena);
}

static bool has_files(const Store *store) {
  return store->subject != NULL;
}

static bool open_journal(Store *store, Diagnostic *diagnostic) {
  const char *notice = NULL;
  store->journal =
      journal_open(store->arena, store->journal_path, store->subject, store->options->resume, &notice, diagnostic);
  if (!store->journal)
    return false;
  store->journal_copy = store->journal_path = journal_path(store->journal);
  if (notice)
    console_note(store->options, "%s", notice);
  return true;
}

/* None if the file is missing or unsound. Saving says what is wrong with it. */
static ScheduleList saved_schedules(Arena *arena, const Store *store) {
  ScheduleList schedules = {0};
  return schedules_read(arena, store->schedule_path, &schedules, &(Diagnostic){0}) ? schedules : (ScheduleList){0};
}

static uint64_t identity(Arena *arena, const Schedule *schedule) {
  return string_hash(yaml_print_json(arena, schedule_yaml(arena, schedule)));
}

bool store_open(Store *store, const Options *options, const Subject *subject, Diagnostic *diagnostic) {
  store->options = options;
  store->subject = CLONE(store->arena, Subject, subject);
  store->familiar = (Table){.arena = store->arena, .value_bytes = sizeof(bool)};
  ScheduleList schedules = saved_schedules(store->arena, store);
  FOR_EACH (schedule, schedules)
    table_enter(&store->familiar, identity(store->arena, &schedule));
  return options->resume ? open_journal(store, diagnostic) : journal_check(store->journal_path, diagnostic);
}

static bool is_sound(const Store *store, Diagnostic *diagnostic) {
  if (store->trouble.failure)
    *diagnostic = store->trouble;
  return !store->trouble.failure;
}

static bool append(Store *store, const char *line, Diagnostic *diagnostic) {
  if (has_files(store))
    return is_sound(store, diagnostic) && (store->journal || open_journal(store, diagnostic)) &&
           journal_append(store->journal, line, diagnostic);
  send_filing(store, FILING_ENTRY, line, NULL);
  return true;
}

bool store_append(Store *store, const Entry *entry, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  bool appended = append(store, entry_print(arena, entry), diagnostic);
  arena_destroy(arena);
  return appended;
}

static double measured_seconds(const Schedule *schedule) {
  double seconds = INFINITY;
  return yaml_read_real(yaml_get(schedule->measured, "seconds"), "", &seconds, &(Diagnostic){0}) ? seconds : INFINITY;
}

/* What another run has saved since this one began was in no race here, so only the recorded times can decide. */
static bool is_outdone(Arena *arena, Store *store, const Schedule *own) {
  ScheduleList schedules = saved_schedules(arena, store);
  FOR_EACH (other, schedules)
    if (schedules_same_purpose(&other, own))
      return !table_find(&store->familiar, identity(arena, &other)) &&
             strings_equal(other.fingerprint, own->fingerprint) && measured_seconds(&other) < measured_seconds(own);
  return false;
}

typedef struct {
  Arena *arena;
  Store *store;
  const Schedule *schedule;
} Saving;

static bool other_stays(void *context) {
  const Saving *saving = context;
  Store *store = saving->store;
  if (!is_outdone(saving->arena, store, saving->schedule)) {
    table_enter(&store->familiar, identity(saving->arena, saving->schedule));
    return false;
  }
  if (!store->outdone)
    console_note(store->options, "another run has saved a faster schedule in %s, which stays unless this run beats it",
                 store->schedule_path);
  store->outdone = true;
  return true;
}

static bool save(Arena *arena, Store *store, const Schedule *schedule, Diagnostic *diagnostic) {
  if (!has_files(store)) {
    send_filing(store, FILING_SCHEDULE, yaml_print(arena, schedule_yaml(arena, schedule)), NULL);
    return true;
  }
  return is_sound(store, diagnostic) &&
         schedule_save(store->schedule_path, schedule, other_stays, &(Saving){arena, store, schedule}, diagnostic);
}

bool store_save(Store *store, const Schedule *schedule, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  bool saved = save(arena, store, schedule, diagnostic);
  arena_destroy(arena);
  return saved;
}

void store_summarise(Store *store, Summary summary) {
  if (has_files(store))
    PUSH(store->arena, &store->summaries, summary);
  else
    send_filing(store, FILING_SUMMARY, summary.text, summary.json);
}

static bool file(Arena *arena, Store *store, int rank, Filing filing, Parcel parcel, Diagnostic *diagnostic) {
  if (filing == FILING_SUMMARY)
    parcel = parcel_copy(store->arena, parcel);
  const char *text = parcel_take_text(&parcel);
  if (filing == FILING_ENTRY)
    return append(store, text, diagnostic);
  if (filing == FILING_SUMMARY) {
    store_summarise(store, (Summary){text, parcel_take_text(&parcel), rank});
    return true;
  }
  YamlList documents = {0};
  Schedule schedule;
  return yaml_parse(arena, &(Source){"letter", text}, &documents, diagnostic) &&
         schedule_read(arena, documents.items[0], &schedule, diagnostic) && save(arena, store, &schedule, diagnostic);
}

void store_poll(Store *store) {
  if (store->post && !has_files(store) &&
      (post_has(store->post, LETTER_END) || post_has(store->post, LETTER_SUCCESSION)))
    stop_requested = 1;
  for (bool more = store->post && has_files(store); more;) {
    Arena *arena = arena_create();
    Filing filing;
    Parcel parcel;
    Diagnostic diagnostic;
    int rank = post_receive(store->post, arena, LETTER_FILING, &filing, sizeof filing, &parcel);
    if ((more = rank >= 0) && store->leading[rank]) {
      store->leading[rank] = filing != FILING_SUMMARY;
      if (!file(arena, store, rank, filing, parcel, &diagnostic))
        store->trouble = diagnostic;
    }
    arena_destroy(arena);
  }
  if (store->after_poll)
    store->after_poll(store->context);
}
