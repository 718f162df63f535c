#include "search/journal.h"

#include "ir/file.h"
#include "ir/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const outcome_names[] = {"ok", "slow", "same", "refused", "failed", "wrong", NULL};

enum { JOURNAL_FORMAT = 1, MAX_LINE_BYTES = 4 << 20 };
#define OPENING "--- {journal: "

struct Journal {
  const char *path;
  int descriptor;
  bool torn; /* it may end in the middle of a line */
};

const char *steps_encode(Arena *arena, StepList steps) {
  Yaml *list = yaml_steps(arena, steps);
  list->block = false;
  const char *line = strchr(yaml_print(arena, list), '[');
  return arena_format(arena, "%.*s", (int)strlen(line) - 1, line);
}

StepList steps_decode(Arena *arena, const char *encoded) {
  YamlList documents = {0};
  StepList steps = {0};
  Diagnostic diagnostic;
  if (yaml_parse(arena, &(Source){"steps", arena_format(arena, "%s", encoded)}, &documents, &diagnostic) &&
      yaml_read_steps(arena, documents.items[0], &steps, &diagnostic))
    return steps;
  fputs(diagnostic.report, stderr);
  abort();
}

const char *entry_print(Arena *arena, const Entry *entry) {
  Yaml *root = yaml_new(arena, YAML_MAP);
  yaml_put(arena, root, "at", yaml_real(arena, entry->at));
  if (entry->summary) {
    yaml_put(arena, root, "target", target_yaml(arena, entry->target));
    yaml_put(arena, root, "summary", entry->summary);
    return yaml_print(arena, root);
  }
  yaml_put(arena, root, "outcome", yaml_text(arena, outcome_names[entry->outcome]));
  yaml_put(arena, root, "seconds", isfinite(entry->seconds) ? yaml_real(arena, entry->seconds) : NULL);
  yaml_put(arena, root, "code", entry->code ? yaml_text(arena, arena_format(arena, "%016" PRIx64, entry->code)) : NULL);
  yaml_put(arena, root, "target", target_yaml(arena, entry->target));
  yaml_put(arena, root, "message", yaml_text(arena, entry->message));
  /* Encoded steps go in as they are, since a large job's leader has no time to read them. */
  const char *rest = yaml_print(arena, root);
  return arena_format(arena, "%.*s, steps: %s}\n", (int)(strrchr(rest, '}') - rest), rest,
                      entry->encoded ? entry->encoded : steps_encode(arena, entry->steps));
}

static bool entry_read(Arena *arena, const Yaml *document, Entry *entry, Diagnostic *diagnostic) {
  *entry = (Entry){.seconds = INFINITY, .summary = yaml_get(document, "summary")};
  int outcome = entry->summary ? OUTCOME_SAME : -1;
  const char *code = "0";
  if (!yaml_read_real(yaml_get(document, "at"), "'at'", &entry->at, diagnostic) ||
      !yaml_read_word(arena, yaml_get(document, "outcome"), "'outcome'", outcome_names, &outcome, diagnostic) ||
      !yaml_read_real(yaml_get(document, "seconds"), "'seconds'", &entry->seconds, diagnostic) ||
      !yaml_read_text(yaml_get(document, "code"), "'code'", &code, diagnostic) ||
      !yaml_read_text(yaml_get(document, "message"), "'message'", &entry->message, diagnostic) ||
      !target_read(arena, yaml_get(document, "target"), &entry->target, diagnostic) ||
      !yaml_read_steps(arena, yaml_get(document, "steps"), &entry->steps, diagnostic))
    return false;
  if (outcome < 0 || entry->seconds <= 0 || !isfinite(entry->at) || (outcome == OUTCOME_OK && isinf(entry->seconds)))
    return fail(diagnostic, FAILURE_INPUT, NOWHERE, "an entry needs an 'outcome' and valid times");
  entry->outcome = (Outcome)outcome;
  entry->code = strtoull(code, NULL, 16);
  return true;
}

static const char *subject_print(Arena *arena, const Subject *subject) {
  Yaml *root = yaml_new(arena, YAML_MAP);
  yaml_put(arena, root, "journal", yaml_integer(arena, JOURNAL_FORMAT));
  yaml_put(arena, root, "kernel", yaml_text(arena, subject->kernel));
  yaml_put(arena, root, "fingerprint", yaml_text(arena, subject->fingerprint));
  yaml_put(arena, root, "fp", yaml_text(arena, fp_names[subject->fp]));
  yaml_put(arena, root, "set", settings_yaml(arena, subject->set));
  yaml_put(arena, root, "inputs", settings_yaml(arena, subject->inputs));
  return yaml_print(arena, root);
}

static bool subject_read(Arena *arena, const Yaml *document, Subject *subject, Diagnostic *diagnostic) {
  *subject = (Subject){.kernel = "", .fingerprint = ""};
  int64_t format = 0;
  int fp = FP_FMA;
  if (!yaml_read_integer(yaml_get(document, "journal"), "its format", 1, JOURNAL_FORMAT, &format, diagnostic) ||
      !yaml_read_text(yaml_get(document, "kernel"), "'kernel'", &subject->kernel, diagnostic) ||
      !yaml_read_text(yaml_get(document, "fingerprint"), "'fingerprint'", &subject->fingerprint, diagnostic) ||
      !yaml_read_word(arena, yaml_get(document, "fp"), "'fp'", fp_names, &fp, diagnostic) ||
      !settings_read(arena, yaml_get(document, "set"), "'set'", &subject->set, diagnostic) ||
      !settings_read(arena, yaml_get(document, "inputs"), "'inputs'", &subject->inputs, diagnostic))
    return false;
  subject->fp = (FpMode)fp;
  return format > 0 || fail(diagnostic, FAILURE_INPUT, NOWHERE, "it does not start as a journal does");
}

static const Yaml *parse_line(Arena *arena, const char *line, Diagnostic *diagnostic) {
  YamlList documents = {0};
  if (!yaml_parse(arena, &(Source){"", line}, &documents, diagnostic))
    return NULL;
  if (documents.count == 1)
    return documents.items[0];
  fail(diagnostic, FAILURE_INPUT, NOWHERE, "a line must hold one document");
  return NULL;
}

static bool visit_line(const char *line, EntryVisitor *visit, void *context, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  const Yaml *document = parse_line(arena, line, diagnostic);
  Entry entry;
  bool read = document && entry_read(arena, document, &entry, diagnostic);
  if (read)
    visit(context, &entry);
  arena_destroy(arena);
  return read;
}

static bool read_lines(Arena *arena, FILE *file, Location *location, Subject *subject, EntryVisitor *visit,
                       void *context, Diagnostic *diagnostic) {
  char *line = malloc(MAX_LINE_BYTES);
  if (!line)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "out of memory");
  bool read = true;
  while (read && (visit || location->line == 0) && fgets(line, MAX_LINE_BYTES, file)) {
    if (!strchr(line, '\n') && feof(file))
      break;
    if (++location->line == 1) {
      const Yaml *document = parse_line(arena, line, diagnostic);
      read = document && subject_read(arena, document, subject, diagnostic);
    } else {
      read = visit_line(line, visit, context, diagnostic);
    }
  }
  free(line);
  return read && (location->line > 0 || fail(diagnostic, FAILURE_INPUT, NOWHERE, "it is empty"));
}

bool journal_read(Arena *arena, const char *path, Subject *subject, EntryVisitor *visit, void *context,
                  Diagnostic *diagnostic) {
  FILE *file = fopen(path, "re");
  if (!file)
    return file_fail(diagnostic, path, "read");
  Location location = {&(Source){.path = path}, 0, 1};
  bool read = read_lines(arena, file, &location, subject, visit, context, diagnostic);
  fclose(file);
  return read || fail(diagnostic, diagnostic->failure, location, "cannot read this journal: %s", diagnostic->message);
}

static const char *difference(Arena *arena, const Subject *was, const Subject *is) {
  if (!strings_equal(was->kernel, is->kernel))
    return arena_format(arena, "it is of the kernel '%s', not '%s'", was->kernel, is->kernel);
  if (!strings_equal(was->fingerprint, is->fingerprint))
    return arena_format(arena, "the kernel '%s' has changed since", is->kernel);
  if (was->fp != is->fp)
    return arena_format(arena, "it was made with --fp %s, not %s", fp_names[was->fp], fp_names[is->fp]);
  if (!settings_equal(was->set, is->set))
    return arena_format(arena, "it was made with --set %s, not %s", settings_print(arena, was->set),
                        settings_print(arena, is->set));
  return settings_equal(was->inputs, is->inputs) ? NULL : "it was made with other --input arrays";
}

static bool check_subject(Arena *arena, const char *path, const Subject *subject, Diagnostic *diagnostic) {
  Subject earlier = {0};
  if (!journal_read(arena, path, &earlier, NULL, NULL, diagnostic))
    return false;
  const char *different = difference(arena, &earlier, subject);
  return !different || fail(diagnostic, FAILURE_INPUT, (Location){.source = &(Source){.path = path}},
                            "cannot resume from this journal: %s; drop --resume to start afresh", different);
}

/* The size of the file's complete lines. */
static off_t complete_size(int descriptor) {
  off_t size = lseek(descriptor, 0, SEEK_END);
  for (char last = 0; size > 0 && pread(descriptor, &last, 1, size - 1) == 1 && last != '\n';)
    size--;
  return size;
}

bool journal_check(const char *path, Diagnostic *diagnostic) {
  int descriptor = open(path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0)
    return errno == ENOENT ? file_check_writable(path, diagnostic) : file_fail(diagnostic, path, "write");
  struct stat status;
  char start[sizeof OPENING - 1];
  ssize_t size =
      fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? read(descriptor, start, sizeof start) : -1;
  close(descriptor);
  return (size >= 0 && memcmp(start, OPENING, (size_t)size) == 0) ||
         fail(diagnostic, FAILURE_INPUT, (Location){.source = &(Source){.path = path}},
              "this file is not a journal; name another with --journal");
}

/* Creates an empty file named `path` and a number. */
static const char *claim_numbered(Arena *arena, const char *path, Diagnostic *diagnostic) {
  for (int number = 1;; number++) {
    const char *name = arena_format(arena, "%s.%d", path, number);
    int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      close(descriptor);
      return name;
    }
    if (errno != EEXIST) {
      file_fail(diagnostic, name, "write");
      return NULL;
    }
  }
}

static void close_journal(void *journal) {
  close(((Journal *)journal)->descriptor);
}

static bool cut_to_lines(const Journal *journal) {
  return ftruncate(journal->descriptor, complete_size(journal->descriptor)) == 0;
}

bool journal_append(Journal *journal, const char *line, Diagnostic *diagnostic) {
  /* Half a line is harmless only at the end. */
  journal->torn = (journal->torn && !cut_to_lines(journal)) || !file_write(journal->descriptor, line, strlen(line));
  return !journal->torn || file_fail(diagnostic, journal->path, "write");
}

static bool set_aside(Arena *arena, const char *path, const char **notice, Diagnostic *diagnostic) {
  const char *name = claim_numbered(arena, path, diagnostic);
  if (!name)
    return false;
  *notice = arena_format(arena, "the earlier journal is now %s (--resume would have gone on from it)", name);
  return rename(path, name) == 0 || file_fail(diagnostic, path, "rename");
}

Journal *journal_open(Arena *arena, const char *path, const Subject *subject, bool resume, const char **notice,
                      Diagnostic *diagnostic) {
  if (!journal_check(path, diagnostic))
    return NULL;
  Journal *journal = NEW(arena, Journal);
  *journal = (Journal){path, open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666), .torn = true};
  if (journal->descriptor < 0) {
    file_fail(diagnostic, path, "write");
    return NULL;
  }
  arena_defer(arena, close_journal, journal);
  Location file = {.source = &(Source){.path = path}};
  if (flock(journal->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (resume) {
      fail(diagnostic, FAILURE_INPUT, file, "another run is writing this journal; let it end, or use --journal");
      return NULL;
    }
    const char *name = claim_numbered(arena, path, diagnostic);
    *notice = name ? arena_format(arena, "another run is writing %s, so this run's journal is %s", path, name) : NULL;
    return name ? journal_open(arena, name, subject, false, notice, diagnostic) : NULL;
  }
  off_t size = complete_size(journal->descriptor);
  if (size > 0 && !resume)
    return set_aside(arena, path, notice, diagnostic) ? journal_open(arena, path, subject, false, notice, diagnostic)
                                                      : NULL;
  if (size > 0 && !check_subject(arena, path, subject, diagnostic))
    return NULL;
  if (size == 0 && resume)
    *notice = arena_format(arena, "there is nothing to resume in %s, so the search starts afresh", path);
  return size > 0 || journal_append(journal, subject_print(arena, subject), diagnostic) ? journal : NULL;
}

const char *journal_path(const Journal *journal) {
  return journal->path;
}
