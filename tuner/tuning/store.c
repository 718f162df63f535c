#include "tuner/tuning/store.h"

#include "tuner/console.h"
#include "tuner/lab/lab.h"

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

bool store_open(Store *store, const Options *options, const Subject *subject, Diagnostic *diagnostic) {
  store->options = options;
  store->subject = CLONE(store->arena, Subject, subject);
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

bool store_save(Store *store, const Schedule *schedule, Diagnostic *diagnostic) {
  if (has_files(store))
    return is_sound(store, diagnostic) && schedule_save(store->schedule_path, schedule, diagnostic);
  Arena *arena = arena_create();
  send_filing(store, FILING_SCHEDULE, yaml_print(arena, schedule_yaml(arena, schedule)), NULL);
  arena_destroy(arena);
  return true;
}

void store_summarise(Store *store, Summary summary) {
  if (has_files(store))
    PUSH(store->arena, &store->summaries, summary);
  else
    send_filing(store, FILING_SUMMARY, summary.text, summary.json);
}

static bool file(Arena *arena, Store *store, Filing filing, Parcel parcel, Diagnostic *diagnostic) {
  if (filing == FILING_SUMMARY)
    parcel = parcel_copy(store->arena, parcel);
  const char *text = parcel_take_text(&parcel);
  if (filing == FILING_ENTRY)
    return append(store, text, diagnostic);
  if (filing == FILING_SUMMARY) {
    store_summarise(store, (Summary){text, parcel_take_text(&parcel)});
    return true;
  }
  YamlList documents = {0};
  Schedule schedule;
  return yaml_parse(arena, &(Source){"letter", text}, &documents, diagnostic) &&
         schedule_read(arena, documents.items[0], &schedule, diagnostic) && store_save(store, &schedule, diagnostic);
}

void store_poll(Store *store) {
  if (store->post && !has_files(store) && post_has(store->post, LETTER_END))
    stop_requested = 1;
  for (bool more = store->post && has_files(store); more;) {
    Arena *arena = arena_create();
    Filing filing;
    Parcel parcel;
    Diagnostic diagnostic;
    more = post_receive(store->post, arena, LETTER_FILING, &filing, sizeof filing, &parcel) >= 0;
    if (more && !file(arena, store, filing, parcel, &diagnostic))
      store->trouble = diagnostic;
    arena_destroy(arena);
  }
}
