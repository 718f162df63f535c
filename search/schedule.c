#include "search/schedule.h"

#include "ir/file.h"
#include "ir/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const fp_names[] = {"strict", "fma", "fast", NULL};

const char *settings_find(SettingList settings, const char *name) {
  for (int i = settings.count - 1; i >= 0; i--)
    if (strings_equal(settings.items[i].name, name))
      return settings.items[i].text;
  return NULL;
}

static bool values_equal(const char *a, const char *b) {
  char *a_end = NULL, *b_end = NULL;
  return b && (strings_equal(a, b) || (strtold(a, &a_end) == strtold(b, &b_end) && !*a_end && !*b_end));
}

bool settings_equal(SettingList a, SettingList b) {
  FOR_EACH (setting, a)
    if (!values_equal(setting.text, settings_find(b, setting.name)))
      return false;
  return a.count == b.count;
}

const char *settings_print(Arena *arena, SettingList settings) {
  Text text = {.arena = arena};
  FOR_EACH (setting, settings)
    text_append(&text, "%s%s=%s", setting_index ? "," : "", setting.name, setting.text);
  return text_string(&text);
}

Yaml *settings_yaml(Arena *arena, SettingList settings) {
  Yaml *map = yaml_new(arena, YAML_MAP);
  FOR_EACH (setting, settings)
    yaml_put(arena, map, setting.name, yaml_scalar(arena, setting.text));
  return map;
}

bool settings_read(Arena *arena, const Yaml *map, const char *what, SettingList *settings, Diagnostic *diagnostic) {
  if (!map || !yaml_expect(map, YAML_MAP, what, diagnostic))
    return !map;
  FOR_EACH (value, map->items) {
    Setting setting = {map->keys.items[value_index]->text, "null"};
    if (value->kind != YAML_NULL && !yaml_read_text(value, setting.name, &setting.text, diagnostic))
      return false;
    PUSH(arena, settings, setting);
  }
  return true;
}

bool target_given(Target target) {
  return target.cpu || target.gpu;
}

bool targets_equal(Target a, Target b) {
  return strings_equal(a.cpu, b.cpu) && strings_equal(a.gpu, b.gpu) && a.threads == b.threads && a.copies == b.copies &&
         a.cold == b.cold && a.resident == b.resident && (!a.model || !b.model || strings_equal(a.model, b.model));
}

const char *target_print(Arena *arena, Target target) {
  if (target.gpu)
    return arena_format(arena, "%s%s%s, arrays on the %s", target.model ? target.model : "", target.model ? ", " : "",
                        target.gpu, target.resident ? "device" : "host");
  return arena_format(arena, "%s, %d thread%s%s%s", target.cpu ? target.cpu : "the host", target.threads,
                      target.threads == 1 ? "" : "s",
                      target.copies ? arena_format(arena, " in each of %d copies", target.copies) : "",
                      target.cold ? ", cold caches" : "");
}

Yaml *target_yaml(Arena *arena, Target target) {
  Yaml *map = yaml_new(arena, YAML_MAP);
  yaml_put(arena, map, "cpu", yaml_text(arena, target.cpu));
  yaml_put(arena, map, "gpu", yaml_text(arena, target.gpu));
  yaml_put(arena, map, "model", yaml_text(arena, target.model));
  yaml_put(arena, map, "threads", target.threads ? yaml_integer(arena, target.threads) : NULL);
  yaml_put(arena, map, "copies", target.copies ? yaml_integer(arena, target.copies) : NULL);
  yaml_put(arena, map, "cache", target.cold ? yaml_text(arena, "cold") : NULL);
  yaml_put(arena, map, "data", target.resident ? yaml_text(arena, "device") : NULL);
  return map;
}

bool target_read(Arena *arena, const Yaml *node, Target *target, Diagnostic *diagnostic) {
  static const char *const keys[] = {"cpu", "gpu", "model", "threads", "copies", "cache", "data", NULL};
  static const char *const caches[] = {"warm", "cold", NULL}, *const places[] = {"host", "device", NULL};
  int64_t threads = 0, copies = 0;
  int cold = 0, resident = 0;
  if (!yaml_expect_keys(arena, node, "'target'", keys, diagnostic) ||
      !yaml_read_text(yaml_get(node, "cpu"), "'cpu'", &target->cpu, diagnostic) ||
      !yaml_read_text(yaml_get(node, "gpu"), "'gpu'", &target->gpu, diagnostic) ||
      !yaml_read_text(yaml_get(node, "model"), "'model'", &target->model, diagnostic) ||
      !yaml_read_integer(yaml_get(node, "threads"), "'threads'", 1, MAX_THREADS, &threads, diagnostic) ||
      !yaml_read_integer(yaml_get(node, "copies"), "'copies'", 1, MAX_COPIES, &copies, diagnostic) ||
      !yaml_read_word(arena, yaml_get(node, "cache"), "'cache'", caches, &cold, diagnostic) ||
      !yaml_read_word(arena, yaml_get(node, "data"), "'data'", places, &resident, diagnostic))
    return false;
  target->threads = (int)threads;
  target->copies = copies > 1 ? (int)copies : 0;
  target->cold = cold;
  target->resident = resident;
  return !node || target_given(*target) ||
         fail(diagnostic, FAILURE_INPUT, node->location,
              "'target' names no 'cpu' or 'gpu'; name one, or remove 'target' to build for the host");
}

bool schedules_same_purpose(const Schedule *a, const Schedule *b) {
  return strings_equal(a->kernel, b->kernel) && targets_equal(a->target, b->target) && a->has_fp == b->has_fp &&
         a->fp == b->fp && settings_equal(a->set, b->set);
}

static void put_any_settings(Arena *arena, Yaml *map, const char *key, SettingList settings) {
  yaml_put(arena, map, key, settings.count ? settings_yaml(arena, settings) : NULL);
}

Yaml *schedule_yaml(Arena *arena, const Schedule *schedule) {
  Yaml *root = yaml_new(arena, YAML_MAP);
  root->block = true;
  yaml_put(arena, root, "format", yaml_integer(arena, SCHEDULE_FORMAT));
  yaml_put(arena, root, "kernel", yaml_text(arena, schedule->kernel));
  yaml_put(arena, root, "fingerprint", yaml_text(arena, schedule->fingerprint));
  yaml_put(arena, root, "target", target_given(schedule->target) ? target_yaml(arena, schedule->target) : NULL);
  yaml_put(arena, root, "fp", schedule->has_fp ? yaml_text(arena, fp_names[schedule->fp]) : NULL);
  yaml_put(arena, root, "set", settings_yaml(arena, schedule->set));
  put_any_settings(arena, root, "least_work", schedule->floors.work);
  put_any_settings(arena, root, "least_sizes", schedule->floors.sizes);
  put_any_settings(arena, root, "loops", schedule->loops);
  yaml_put(arena, root, "steps", yaml_steps(arena, schedule->steps));
  yaml_put(arena, root, "measured", schedule->measured);
  return root;
}

/* Comes before anything else is judged, as a newer format may have other keys. */
static bool check_format(const Yaml *node, Diagnostic *diagnostic) {
  int64_t format = SCHEDULE_FORMAT;
  if (!yaml_read_integer(node, "'format'", 1, INT32_MAX, &format, diagnostic))
    return false;
  return format <= SCHEDULE_FORMAT ||
         fail(diagnostic, FAILURE_INPUT, node->location,
              "this is in format %" PRId64 ", and this version of tune reads format %d; use a newer version", format,
              SCHEDULE_FORMAT);
}

static bool read_floor(Arena *arena, const Yaml *document, const char *key, SettingList *sizes,
                       Diagnostic *diagnostic) {
  const Yaml *map = yaml_get(document, key);
  const char *what = arena_format(arena, "'%s'", key);
  if (!settings_read(arena, map, what, sizes, diagnostic))
    return false;
  int64_t size;
  for (int i = 0; i < sizes->count; i++)
    if (!yaml_read_integer(map->items.items[i], arena_format(arena, "a size in %s", what), 0, INT64_MAX, &size,
                           diagnostic))
      return false;
  return true;
}

bool schedule_read(Arena *arena, const Yaml *document, Schedule *schedule, Diagnostic *diagnostic) {
  static const char *const keys[] = {"format",     "kernel",      "fingerprint", "target", "fp",       "set",
                                     "least_work", "least_sizes", "loops",       "steps",  "measured", NULL};
  *schedule = (Schedule){.location = document->location, .measured = yaml_get(document, "measured")};
  int fp = FP_FMA;
  if (!check_format(yaml_get(document, "format"), diagnostic) ||
      !yaml_expect_keys(arena, document, "a schedule", keys, diagnostic) ||
      !yaml_read_text(yaml_get(document, "kernel"), "'kernel'", &schedule->kernel, diagnostic) ||
      !yaml_read_text(yaml_get(document, "fingerprint"), "'fingerprint'", &schedule->fingerprint, diagnostic) ||
      !target_read(arena, yaml_get(document, "target"), &schedule->target, diagnostic) ||
      !yaml_read_word(arena, yaml_get(document, "fp"), "'fp'", fp_names, &fp, diagnostic) ||
      !settings_read(arena, yaml_get(document, "set"), "'set'", &schedule->set, diagnostic) ||
      !read_floor(arena, document, "least_work", &schedule->floors.work, diagnostic) ||
      !read_floor(arena, document, "least_sizes", &schedule->floors.sizes, diagnostic) ||
      !settings_read(arena, yaml_get(document, "loops"), "'loops'", &schedule->loops, diagnostic))
    return false;
  schedule->fp = (FpMode)fp;
  schedule->has_fp = yaml_get(document, "fp") != NULL;
  if (!yaml_get(document, "steps"))
    return fail(diagnostic, FAILURE_INPUT, document->location,
                "this schedule has no 'steps'; write 'steps: []' for one that changes nothing");
  return yaml_read_steps(arena, yaml_get(document, "steps"), &schedule->steps, diagnostic);
}

/* Where the document at `index` ends: before the comments and blank lines that lead up to the next one. */
static size_t document_end(const char *text, YamlList documents, int index) {
  size_t end = index + 1 < documents.count ? documents.items[index + 1]->offset : strlen(text);
  for (size_t line = end; line > documents.items[index]->offset; end = line) {
    do
      line--;
    while (line > 0 && text[line - 1] != '\n');
    if (!strchr("#\r\n", text[line]))
      break;
  }
  return end;
}

/* Reads the source's schedules. If `wanted` is not NULL, also finds the bytes that it replaces, if any. */
static bool parse_schedules(Arena *arena, const Source *source, ScheduleList *schedules, const Schedule *wanted,
                            size_t *span, Diagnostic *diagnostic) {
  YamlList documents = {0};
  if (!yaml_parse(arena, source, &documents, diagnostic))
    return false;
  FOR_EACH (document, documents) {
    Schedule schedule;
    if (document->kind == YAML_NULL)
      continue;
    if (!schedule_read(arena, document, &schedule, diagnostic))
      return false;
    PUSH(arena, schedules, schedule);
    if (wanted && schedules_same_purpose(&schedule, wanted)) {
      span[0] = document->offset;
      span[1] = document_end(source->text, documents, document_index);
      wanted = NULL;
    }
  }
  return true;
}

bool schedules_read(Arena *arena, const char *path, ScheduleList *schedules, Diagnostic *diagnostic) {
  const Source *source = source_read(arena, path, diagnostic);
  return source && parse_schedules(arena, source, schedules, NULL, NULL, diagnostic);
}

static bool rewrite_file(Arena *arena, const char *path, const Schedule *schedule, Diagnostic *diagnostic) {
  const Source *source = source_read(arena, path, diagnostic);
  if (!source)
    return false;
  const char *old = source->text;
  size_t span[2] = {strlen(old), strlen(old)};
  if (!parse_schedules(arena, source, &(ScheduleList){0}, schedule, span, diagnostic))
    return false;
  const char *separator = span[0] > 0 && old[span[0] - 1] != '\n' ? "\n" : "";
  char *text = arena_format(arena, "%.*s%s%s%s", (int)span[0], old, separator,
                            yaml_print(arena, schedule_yaml(arena, schedule)), old + span[1]);
  /* It could pass a limit, and then every schedule in it would be lost. */
  if (strlen(text) > SOURCE_MAX_BYTES ||
      !parse_schedules(arena, &(Source){path, text}, &(ScheduleList){0}, NULL, NULL, diagnostic))
    return fail(diagnostic, FAILURE_INPUT, (Location){.source = source},
                "this file cannot take another schedule; name a new one with -o");
  return file_replace(path, &(struct iovec){text, strlen(text)}, 1, diagnostic);
}

/* Replacing the file leaves the lock on the old one, so whoever gets it must see that it is still in place. */
static int lock_file(const char *path, struct stat *status) {
  for (;;) {
    struct stat named;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
      return -1;
    /* Some cluster file systems have no locks. The replacement is still atomic there. */
    bool interrupted = flock(descriptor, LOCK_EX) != 0 && errno == EINTR;
    if (!interrupted && fstat(descriptor, status) == 0 && stat(path, &named) == 0 && named.st_ino == status->st_ino)
      return descriptor;
    close(descriptor);
  }
}

bool schedule_save(const char *path, const Schedule *schedule, bool (*stays)(void *context), void *context,
                   Diagnostic *diagnostic) {
  struct stat status;
  bool existed = lstat(path, &status) == 0;
  int lock = lock_file(path, &status);
  if (lock < 0)
    return file_fail(diagnostic, path, "write");
  Arena *arena = arena_create();
  bool saved = (stays && stays(context)) || rewrite_file(arena, path, schedule, diagnostic);
  if (!saved && !existed && status.st_size == 0)
    unlink(path);
  arena_destroy(arena);
  close(lock);
  return saved;
}
