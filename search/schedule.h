/* Schedule files: any number of YAML documents, each a list of steps and what they were tuned for. */
#pragma once

#include "ir/arguments.h"
#include "search/yaml.h"

enum { SCHEDULE_FORMAT = 1, MAX_THREADS = 4096, MAX_COPIES = 1024 };

/* By FpMode, and ending with NULL. */
extern const char *const fp_names[];

/* The machine that a schedule was tuned for, and how it was timed there. With neither a CPU nor a GPU there is none. */
typedef struct {
  const char *cpu, *gpu;
  const char *model; /* of the GPU; one that is missing equals any */
  int threads;
  int copies;    /* instances that ran at once; 0 for a single one */
  bool cold;     /* each run started with the caches flushed */
  bool resident; /* the arrays live on the GPU */
} Target;

/* How small a call is still worth a schedule. Each list changes some of the sizes that it was tuned for. */
typedef struct {
  SettingList work;  /* a call needs at least the work of these sizes */
  SettingList sizes; /* and at least each of these */
} Floors;

typedef struct {
  Location location;
  const char *kernel, *fingerprint; /* NULL if not given */
  Target target;
  bool has_fp;
  FpMode fp;
  SettingList set;
  Floors floors;
  SettingList loops; /* the arrays that each of the source's loops writes: how an edited kernel's handles are judged */
  StepList steps;
  const Yaml *measured; /* for people and scripts */
} Schedule;
typedef LIST(Schedule) ScheduleList;

/* Appends the file's schedules. */
bool schedules_read(Arena *arena, const char *path, ScheduleList *schedules, Diagnostic *diagnostic);
/* Replaces the file's schedule of the same purpose, or adds this one, and keeps every other byte. The file is locked
 * meanwhile and changes in one move. One that does not parse is left alone, and so is one that `stays` keeps: it is
 * asked under the lock, and may be NULL. */
bool schedule_save(const char *path, const Schedule *schedule, bool (*stays)(void *context), void *context,
                   Diagnostic *diagnostic);
/* Whether they have the same kernel, target, fp and set. */
bool schedules_same_purpose(const Schedule *a, const Schedule *b);

/* A schedule as one document, and back. */
Yaml *schedule_yaml(Arena *arena, const Schedule *schedule);
bool schedule_read(Arena *arena, const Yaml *document, Schedule *schedule, Diagnostic *diagnostic);

bool target_given(Target target);
bool targets_equal(Target a, Target b);
const char *target_print(Arena *arena, Target target); /* for people */
Yaml *target_yaml(Arena *arena, Target target);
bool target_read(Arena *arena, const Yaml *node, Target *target, Diagnostic *diagnostic);

/* The last text for the name, or NULL. */
const char *settings_find(SettingList settings, const char *name);
/* In any order, and however the numbers are spelt. */
bool settings_equal(SettingList a, SettingList b);
/* "m=10,n=20" */
const char *settings_print(Arena *arena, SettingList settings);
Yaml *settings_yaml(Arena *arena, SettingList settings);
bool settings_read(Arena *arena, const Yaml *map, const char *what, SettingList *settings, Diagnostic *diagnostic);
