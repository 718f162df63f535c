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
  COMMAND_COUNT,
} Command;

typedef enum { DEVICES_CPU, DEVICES_CUDA, DEVICES_AUTO } Devices;

enum { UNSET = -1 };

typedef struct {
  Command command;
  const char *kernel;
  StringList schedules;

  double budget;
  int64_t trials, threads; /* 0 unless given */
  int64_t seed, copies;
  int cold;     /* of --cache */
  int fp;       /* an FpMode, or UNSET */
  int strategy; /* a Strategy */
  int devices;  /* a Devices, or UNSET */
  SettingList settings, inputs, outputs;
  StringList includes, defines, links;
  const char *function, *init, *cpu, *gpu, *config, *output, *header, *journal;
  bool resume, resident, interpret, json, quiet, verbose, help, version;
  bool silent; /* another rank does the talking */
} Options;

/* Fails with FAILURE_USAGE. With `help` or `version` set, the operands may be missing. */
bool options_parse(Arena *arena, int count, char **words, Options *options, Diagnostic *diagnostic);
void options_help(Command command, FILE *out);
/* Reads 90, 90s, 1.5m, 1h30m, 30:00 or 01:30:00. */
bool duration_parse(const char *text, double *seconds);
