/* What the tables of commands, options and steps say, as --help, as a man page and as completion for bash. */
#pragma once

#include "tuner/options.h"

void help_print(Arena *arena, Command command, FILE *out);
void help_print_manual(Arena *arena, FILE *out);
void help_print_completion(Arena *arena, FILE *out);
