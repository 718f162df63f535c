#include "tuner/store.h"

#include "tuner/lab.h"

typedef enum { FILING_ENTRY, FILING_SCHEDULE, FILING_SUMMARY } Filing;

static void send_filing(const Store *store, Filing filing, const char *text, const char *more) {
  post_send(store->post, 0, LETTER_FILING, &filing, sizeof filing,
            (StringList){(const char *[]){text, more}, more ? 2 : 1, 2});
}

static bool is_sound(const Store *store, Diagnostic *diagnostic) {
  if (store->trouble.failure)
    *diagnostic = store->trouble;
  return !store->trouble.failure;
}

bool store_append(Store *store, const Entry *entry, Diagnostic *diagnostic) {
  if (store->journal)
    return is_sound(store, diagnostic) && journal_append(store->journal, entry, diagnostic);
  Arena *arena = arena_create();
  send_filing(store, FILING_ENTRY, entry_print(arena, entry), NULL);
  arena_destroy(arena);
  return true;
}

bool store_save(Store *store, const Schedule *schedule, Diagnostic *diagnostic) {
  if (store->journal)
    return is_sound(store, diagnostic) && schedule_save(store->schedule_path, schedule, diagnostic);
  Arena *arena = arena_create();
  send_filing(store, FILING_SCHEDULE, yaml_print(arena, schedule_yaml(arena, schedule)), NULL);
  arena_destroy(arena);
  return true;
}

void store_summarise(Store *store, Summary summary) {
  if (store->journal)
    PUSH(store->arena, &store->summaries, summary);
  else
    send_filing(store, FILING_SUMMARY, summary.text, summary.json);
}

static bool file(Arena *arena, Store *store, Filing filing, StringList strings, Diagnostic *diagnostic) {
  if (filing == FILING_SUMMARY) {
    const char *json = strings.count > 1 ? arena_format(store->arena, "%s", strings.items[1]) : NULL;
    store_summarise(store, (Summary){arena_format(store->arena, "%s", strings.items[0]), json});
    return true;
  }
  YamlList documents = {0};
  Entry entry;
  Schedule schedule;
  if (!yaml_parse(arena, &(Source){"letter", strings.items[0]}, &documents, diagnostic))
    return false;
  if (filing == FILING_ENTRY)
    return entry_read(arena, documents.items[0], &entry, diagnostic) && store_append(store, &entry, diagnostic);
  return schedule_read(arena, documents.items[0], &schedule, diagnostic) && store_save(store, &schedule, diagnostic);
}

void store_poll(Store *store) {
  if (store->post && !store->journal && post_has(store->post, LETTER_END))
    stop_requested = 1;
  for (bool more = store->post && store->journal; more;) {
    Arena *arena = arena_create();
    Filing filing;
    StringList strings = {0};
    Diagnostic diagnostic;
    more = post_receive(store->post, arena, LETTER_FILING, &filing, sizeof filing, &strings) >= 0;
    if (more && !file(arena, store, filing, strings, &diagnostic))
      store->trouble = diagnostic;
    arena_destroy(arena);
  }
}
