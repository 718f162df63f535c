/* The command line. One table of commands and one of options drive both the parser and --help. */
#pragma once

#include "search/schedule.h"
#include "search/search.h"

#include <stdio.h>

#define NESTUNE_VERSION "0.1.0"

typedef enum {
  COMMAND_TUNE,
  COMMAND_APPLY,
  COMMAND_RUN,
  COMMAND_BENCH,
  COMMAND_CHECK,
  COMMAND_EXPLAIN,
  COMMAND_REPORT,
  COMMAND_COUNT,
} Command;

typedef enum { DEVICES_CPU, DEVICES_CUDA, DEVICES_AUTO } Devices;

enum { UNSET = -1 };

typedef struct {
  Command command;
  const char *kernel; /* or the journal, to report */
  StringList schedules;

  double budget;
  int64_t trials, threads; /* 0 unless given */
  int64_t seed, copies;
  int cold;     /* of --cache */
  int fp;       /* an FpMode, or UNSET */
  int strategy; /* a Strategy */
  int devices;  /* a Devices, or UNSET */
  SettingList settings, inputs, outputs;
  StringList c_flags, links;
  const char *function, *init, *cpu, *gpu, *config, *output, *header, *journal;
  bool resume, resident, interpret, json, quiet, verbose, help, version, manual, completion;
  bool silent; /* another rank does the talking */
} Options;

typedef struct {
  const char *name; /* with a space after it, or empty */
  const char *operands, *summary;
  int least_schedules, most_schedules;
  const char *examples[4]; /* what follows the name; ends with NULL */
} CommandInfo;

/* What an option takes, and so the type of its field. */
typedef enum {
  TAKES_NOTHING,  /* bool */
  TAKES_TEXT,     /* const char * */
  TAKES_TEXTS,    /* StringList: it may be repeated */
  TAKES_FLAG,     /* StringList: the option as a compiler spells it, then its value */
  TAKES_NUMBER,   /* int64_t */
  TAKES_WORD,     /* int: which of the words in `value` */
  TAKES_PAIRS,    /* SettingList, from name=value,... */
  TAKES_FILE,     /* SettingList, from one name=path */
  TAKES_DURATION, /* double; the value may be left out */
} Takes;

typedef struct {
  const char *name, *value;
  Takes takes;
  unsigned field;    /* its offset in Options */
  unsigned commands; /* a bit for each that takes it */
  const char *help;
  int64_t least, most;
} OptionInfo;

extern const CommandInfo command_table[COMMAND_COUNT];
extern const OptionInfo option_table[]; /* ends with a row that has no name */

/* Fails with FAILURE_USAGE. With --help and the like, the operands may be missing. */
bool options_parse(Arena *arena, int count, char **words, Options *options, Diagnostic *diagnostic);
/* Reads 90, 90s, 1.5m, 1h30m, 30:00 or 01:30:00. */
bool duration_parse(const char *text, double *seconds);
/* Fails if the file cannot be written, or is the kernel or one of the schedules. */
bool options_check_output(const Options *options, const char *path, Diagnostic *diagnostic);
