#include "tests/fuzz/readers.h"

#include "ir/build.h"
#include "ir/npy.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "search/search.h"
#include "tuner/report/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void insist(bool holds, const char *otherwise) {
  if (holds)
    return;
  (void)fprintf(stderr, "%s\n", otherwise);
  abort();
}

static bool read_ir(Arena *arena, const char *path, Diagnostic *diagnostic) {
  const Source *source = source_read(arena, path, diagnostic);
  const Module *module = source ? parse_module(arena, source, diagnostic) : NULL;
  if (!module)
    return false;
  Source printed = {"printed", print_module(arena, module)};
  module = parse_module(arena, &printed, diagnostic);
  insist(module, diagnostic->report);
  insist(strings_equal(print_module(arena, module), printed.text), printed.text);
  return true;
}

static bool read_schedule(Arena *arena, const char *path, Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  if (!schedules_read(arena, path, &schedules, diagnostic))
    return false;
  FOR_EACH (schedule, schedules) {
    Source printed = {"printed", yaml_print(arena, schedule_yaml(arena, &schedule))};
    YamlList documents = {0};
    Schedule again;
    insist(yaml_parse(arena, &printed, &documents, diagnostic) &&
               schedule_read(arena, documents.items[0], &again, diagnostic),
           diagnostic->report);
    insist(strings_equal(yaml_print(arena, schedule_yaml(arena, &again)), printed.text), printed.text);
  }
  return true;
}

static bool read_config(Arena *arena, const char *path, Diagnostic *diagnostic) {
  return config_read(arena, path, diagnostic) != NULL;
}

static void print_entry(void *arena, const Entry *entry) {
  entry_print(arena, entry);
}

static bool read_journal(Arena *arena, const char *path, Diagnostic *diagnostic) {
  Subject subject;
  return journal_read(arena, path, &subject, print_entry, arena, diagnostic) &&
         history_read(arena, path, &subject, &(HistoryList){0}, diagnostic);
}

static bool read_npy(Arena *arena, const char *path, Diagnostic *diagnostic) {
  Symbol *array = symbol_new(arena, SYMBOL_REFERENCE, "A", SCALAR_TYPE(SCALAR_F64));
  PUSH(arena, &array->extents, expr_index(arena, 2));
  PUSH(arena, &array->extents, expr_index(arena, 3));
  double elements[6];
  Argument argument = {.data = elements, .extents = {2, 3}, .count = COUNT_OF(elements), .bytes = sizeof(elements)};
  int64_t count;
  return npy_count(path, array, &count, diagnostic) && npy_read(path, array, &argument, diagnostic);
}

static const struct {
  const char *name;
  bool (*read)(Arena *arena, const char *path, Diagnostic *diagnostic);
} readers[] = {{"ir", read_ir},
               {"schedule", read_schedule},
               {"config", read_config},
               {"journal", read_journal},
               {"npy", read_npy}};

void fuzz_file(const char *reader, const char *path) {
  int index = 0;
  while (!strings_equal(readers[index].name, reader))
    insist(++index < COUNT_OF(readers), "the reader must be ir, schedule, config, journal or npy");
  Arena *arena = arena_create();
  Diagnostic diagnostic = {0};
  if (!readers[index].read(arena, path, &diagnostic))
    insist(diagnostic.failure == FAILURE_INPUT || diagnostic.failure == FAILURE_MACHINE, diagnostic.report);
  arena_destroy(arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int file = memfd_create("input", 0);
  insist(file >= 0 && write(file, data, size) == (ssize_t)size, "cannot write the input");
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  fuzz_file(getenv("READER"), path);
  close(file);
  return 0;
}
