/* The commands. Each prints its results on standard output. */
#pragma once

#include "tuner/options.h"

typedef bool CommandFunction(Arena *arena, const Options *options, Diagnostic *diagnostic);

CommandFunction command_tune, command_apply, command_run, command_bench, command_check, command_explain, command_report;

/* The OutputForm that `apply` gives a file of this name, or -1 for IR. */
bool apply_find_form(const char *path, int *form, Diagnostic *diagnostic);
