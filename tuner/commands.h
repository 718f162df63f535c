/* The commands. Each prints its results on standard output. */
#pragma once

#include "tuner/options.h"

typedef bool CommandFunction(Arena *arena, const Options *options, Diagnostic *diagnostic);

CommandFunction command_tune, command_apply, command_run, command_bench, command_check, command_explain, command_report;
