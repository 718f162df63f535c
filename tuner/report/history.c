#include "tuner/report/history.h"

#include "ir/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Arena *arena;
  HistoryList *histories;
} Reader;

double group_typical(const Group *group) {
  return exp(group->log_sum / group->count);
}

static const char *keep(Arena *arena, const char *text) {
  return text ? arena_format(arena, "%s", text) : NULL;
}

static History *find_history(const Reader *reader, Target target) {
  Arena *arena = reader->arena;
  FOR_EACH (history, *reader->histories)
    if (targets_equal(history->target, target))
      return history;
  target.cpu = keep(arena, target.cpu);
  target.gpu = keep(arena, target.gpu);
  target.model = keep(arena, target.model);
  Map names = {.arena = arena, .by_text = true};
  History history = {.target = target, .baseline = INFINITY, .choice_names = names, .group_names = names};
  PUSH(arena, reader->histories, CLONE(arena, History, &history));
  return LAST(*reader->histories);
}

static void add_time(Group *group, double seconds) {
  group->count++;
  group->log_sum += log(seconds);
}

/* `key` is unique in the history, and `name` within the list. */
static Group *find_group(Arena *arena, History *history, GroupList *list, const char *key, const char *name) {
  Group *group = map_get(&history->group_names, key);
  if (!group) {
    group = CLONE(arena, Group, &(Group){.name = keep(arena, name)});
    map_put(&history->group_names, keep(arena, key), group);
    PUSH(arena, list, group);
  }
  return group;
}

/* One candidate's choices as they are counted. Of two with the same name, the first stands. */
typedef struct {
  Arena *arena, *scratch;
  History *history;
  double seconds;
  Map seen;
} Tally;

static void tally_choice(Tally *tally, const char *name, const char *value) {
  History *history = tally->history;
  if (map_get(&tally->seen, name))
    return;
  map_put(&tally->seen, name, name);
  Choice *choice = map_get(&history->choice_names, name);
  if (!choice) {
    choice = CLONE(tally->arena, Choice, &(Choice){.name = keep(tally->arena, name)});
    map_put(&history->choice_names, choice->name, choice);
    PUSH(tally->arena, &history->choices, choice);
  }
  const char *key = arena_format(tally->scratch, "%s=%s", name, value);
  add_time(find_group(tally->arena, history, &choice->values, key, value), tally->seconds);
}

/* A step's loops are one choice. Each number is another, named for its loop, and so is any other field. */
static void tally_step(Tally *tally, const Step *step) {
  Arena *scratch = tally->scratch;
  const char *name = step->type->name;
  StringList loops = {0};
  for (int i = 0; i < MAX_FIELDS && loops.count == 0; i++)
    loops = step->type->fields[i].kind == FIELD_LOOP ? step->values[i] : loops;
  const char *subject = strings_join(scratch, loops, ", ");
  tally_choice(tally, name, loops.count ? subject : "yes");
  for (int i = 0; i < MAX_FIELDS; i++) {
    const Field *field = &step->type->fields[i];
    StringList values = step->values[i];
    if (values.count == 0 || field->kind == FIELD_LOOP)
      continue;
    if (field->kind == FIELD_NUMBER && values.count == loops.count) {
      FOR_EACH (value, values)
        tally_choice(tally, arena_format(scratch, "%s %s: %s", name, loops.items[value_index], field->key), value);
    } else {
      tally_choice(tally, arena_format(scratch, "%s %s: %s", name, subject, field->key),
                   strings_join(scratch, values, ", "));
    }
  }
}

static void add_leader(Arena *arena, Arena *scratch, History *history, const Entry *entry) {
  if (history->fastest.count == FASTEST_KEPT && entry->seconds >= LAST(history->fastest).seconds)
    return;
  StringList lines = {0};
  FOR_EACH (step, entry->steps)
    PUSH(scratch, &lines, step_print(scratch, step));
  Leader leader = {entry->seconds, strings_join(arena, lines, "\n")};
  if (history->fastest.count < FASTEST_KEPT)
    PUSH(arena, &history->fastest, leader);
  int place = history->fastest.count - 1;
  for (; place > 0 && leader.seconds < history->fastest.items[place - 1].seconds; place--)
    history->fastest.items[place] = history->fastest.items[place - 1];
  history->fastest.items[place] = leader;
}

/* Messages that differ only in their numbers have one cause. */
static void add_failure(Arena *arena, Arena *scratch, History *history, const Entry *entry) {
  const char *name =
      arena_format(scratch, "%s: %s", outcome_names[entry->outcome], entry->message ? entry->message : "");
  char *key = arena_format(scratch, "!%s", name), *end = key;
  for (const char *at = key; *at; at++)
    if (!isdigit((unsigned char)*at))
      *end++ = *at;
  *end = '\0';
  find_group(arena, history, &history->failures, key, name)->count++;
}

static void add_entry(void *context, const Entry *entry) {
  const Reader *reader = context;
  Arena *arena = reader->arena;
  History *history = find_history(reader, entry->target);
  if (entry->summary) {
    YamlList documents = {0};
    Diagnostic ignored;
    if (yaml_parse(arena, &(Source){"", yaml_print(arena, entry->summary)}, &documents, &ignored))
      history->summary = documents.items[0];
    return;
  }
  if (entry->steps.count == 0) {
    history->baseline = entry->seconds;
    return;
  }
  Arena *scratch = arena_create();
  PUSH(arena, &history->trials, (Trial){entry->at, entry->seconds, entry->outcome});
  if (entry->outcome > OUTCOME_SAME)
    add_failure(arena, scratch, history, entry);
  if (entry->outcome == OUTCOME_OK)
    add_leader(arena, scratch, history, entry);
  if (entry->outcome <= OUTCOME_SLOW && isfinite(entry->seconds)) {
    Tally tally = {arena, scratch, history, entry->seconds, {.arena = scratch, .by_text = true}};
    FOR_EACH (step, entry->steps)
      tally_step(&tally, step);
    add_time(&history->timed, entry->seconds);
    history->log_square_sum += log(entry->seconds) * log(entry->seconds);
  }
  arena_destroy(scratch);
}

static int order(double a, double b, const char *first, const char *second) {
  return a != b ? (a > b) - (a < b) : strcmp(first, second);
}

static int by_typical_time(const void *a, const void *b) {
  const Group *first = *(Group *const *)a, *second = *(Group *const *)b;
  return order(group_typical(first), group_typical(second), first->name, second->name);
}

static int by_count(const void *a, const void *b) {
  const Group *first = *(Group *const *)a, *second = *(Group *const *)b;
  return order(second->count, first->count, first->name, second->name);
}

static int by_influence(const void *a, const void *b) {
  const Choice *first = *(Choice *const *)a, *second = *(Choice *const *)b;
  return order(second->influence, first->influence, first->name, second->name);
}

/* Omega squared, which unlike the plain share does not grow with the number of values. A value that only one candidate
 * has explains nothing: any of that candidate's other choices might be the cause. */
static void weigh_choice(Arena *arena, const History *history, Choice *choice) {
  Group absent = {"not used", history->timed.count, history->timed.log_sum};
  FOR_EACH (group, choice->values) {
    absent.count -= group->count;
    absent.log_sum -= group->log_sum;
  }
  if (absent.count > 0)
    PUSH(arena, &choice->values, CLONE(arena, Group, &absent));
  qsort((void *)choice->values.items, (size_t)choice->values.count, sizeof(Group *), by_typical_time);
  double count = history->timed.count, mean = history->timed.log_sum / count, between = 0;
  double total = history->log_square_sum - count * mean * mean;
  int repeated = 0;
  FOR_EACH (group, choice->values)
    if (group->count > 1) {
      between += group->count * pow(group->log_sum / group->count - mean, 2);
      repeated++;
    }
  if (repeated < 2 || total < 1e-9)
    return;
  double noise = (total - between) / (count - repeated);
  choice->influence = fmax((between - (repeated - 1) * noise) / (total + noise), 0);
}

bool history_read(Arena *arena, const char *path, Subject *subject, HistoryList *histories, Diagnostic *diagnostic) {
  if (!journal_read(arena, path, subject, add_entry, &(Reader){arena, histories}, diagnostic))
    return false;
  FOR_EACH (history, *histories) {
    FOR_EACH (choice, history->choices)
      weigh_choice(arena, history, choice);
    if (history->choices.count > 0)
      qsort((void *)history->choices.items, (size_t)history->choices.count, sizeof(Choice *), by_influence);
    if (history->failures.count > 0)
      qsort((void *)history->failures.items, (size_t)history->failures.count, sizeof(Group *), by_count);
  }
  return true;
}
