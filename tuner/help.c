#include "tuner/help.h"

#include "ir/text.h"

#include <string.h>

static bool serves(const OptionInfo *option, int command) {
  return option->commands >> command & 1;
}

/* The text is wrapped to fit a terminal of 80 columns. */
static void print_row(FILE *out, const char *term, const char *value, const char *text) {
  enum { MARGIN = 28, WIDTH = 79 };
  int column = fprintf(out, "  %s%s%s", term, value ? " " : "", value ? value : "");
  for (bool first = true; *text; first = false) {
    int length = (int)strcspn(text, " ");
    if (first ? column > MARGIN - 2 : column + 1 + length > WIDTH)
      column = fprintf(out, "\n") - 1;
    column += fprintf(out, "%*s%.*s", column < MARGIN ? MARGIN - column : 1, "", length, text);
    text += length + (text[length] == ' ');
  }
  fputc('\n', out);
}

static const char *command_line(Arena *arena, int command, const char *rest) {
  return arena_format(arena, "tune %s%s", command_table[command].name, rest);
}

void help_print(Arena *arena, Command command, FILE *out) {
  fputs("usage:\n", out);
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (command == COMMAND_TUNE || i == (int)command)
      print_row(out, command_line(arena, i, command_table[i].operands), NULL, command_table[i].summary);
  fputs("\nexamples:\n", out);
  for (const char *const *example = command_table[command].examples; *example; example++)
    fprintf(out, "  %s\n", command_line(arena, command, *example));
  fputs("\noptions, with their defaults in brackets:\n", out);
  for (const OptionInfo *option = option_table; option->name; option++)
    if (serves(option, (int)command))
      print_row(out, option->name, option->value, option->help);
  if (command == COMMAND_APPLY || command == COMMAND_EXPLAIN) {
    fputs("\nsteps of a schedule:\n", out);
    for (const StepType *const *type = step_types; *type; type++)
      print_row(out, (*type)->name, NULL, (*type)->summary);
  }
  if (command == COMMAND_TUNE)
    fputs("\n'tune COMMAND --help' lists a command's own options.\n", out);
}

/* A bare hyphen would be set as one that a shell does not take. */
static void print_roff(FILE *out, const char *text) {
  fputs("\\&", out);
  for (; *text; text++)
    fprintf(out, *text == '-' || *text == '\\' ? "\\%c" : "%c", *text);
  fputc('\n', out);
}

static void print_entry(Arena *arena, FILE *out, const char *term, const char *operands, const char *text) {
  fputs(".TP\n\\fB", out);
  print_roff(out, arena_format(arena, "%s %s", term, operands));
  fputs("\\fR", out);
  print_roff(out, text);
}

static const char *command_word(Arena *arena, int command) {
  const char *name = command_table[command].name;
  return *name ? arena_format(arena, "%.*s", (int)strlen(name) - 1, name) : "tuning";
}

void help_print_manual(Arena *arena, FILE *out) {
  fputs(".TH TUNE 1 \"\" \"nestune " NESTUNE_VERSION
        "\"\n.SH NAME\ntune \\- find and apply fast schedules for loop nests\n"
        ".SH DESCRIPTION\nKERNEL is a .ir or .c file, and SCHEDULE is a YAML file of steps.\n"
        "Options may stand anywhere, with their value after a space or an equals sign.\n.SH COMMANDS\n",
        out);
  for (int i = 0; i < COMMAND_COUNT; i++)
    print_entry(arena, out, command_line(arena, i, command_table[i].operands), "", command_table[i].summary);
  fputs(".SH OPTIONS\nDefaults are in brackets.\n", out);
  for (const OptionInfo *option = option_table; option->name; option++) {
    StringList served = {0};
    for (int i = 0; i < COMMAND_COUNT; i++)
      if (serves(option, i))
        PUSH(arena, &served, command_word(arena, i));
    print_entry(arena, out, option->name, option->value ? option->value : "",
                served.count == COMMAND_COUNT
                    ? option->help
                    : arena_format(arena, "%s. For %s.", option->help, strings_join(arena, served, ", ")));
  }
  fputs(".SH STEPS\n", out);
  for (const StepType *const *type = step_types; *type; type++)
    print_entry(arena, out, (*type)->name, "", (*type)->summary);
  fputs(".SH EXIT STATUS\n0 done; 1 the input is wrong or a step is refused; 2 the command line is wrong;\n"
        "3 a fault of tune or of the machine.\n.SH EXAMPLES\n.nf\n",
        out);
  for (int i = 0; i < COMMAND_COUNT; i++)
    for (const char *const *example = command_table[i].examples; *example; example++)
      print_roff(out, command_line(arena, i, *example));
  fputs(".fi\n", out);
}

void help_print_completion(Arena *arena, FILE *out) {
  fputs("_tune() {\n  local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} words=\n"
        "  [ \"$word\" != = ] || word=\n  [ \"$last\" != = ] || last=${COMP_WORDS[COMP_CWORD - 2]}\n  case $last in\n",
        out);
  for (const OptionInfo *option = option_table; option->name; option++)
    if (option->takes == TAKES_WORD)
      fprintf(out, "  %s) words='%s' && words=${words//|/ } ;;\n", option->name, option->value);
  fputs("  esac\n  [[ $word != -* ]] || case \" ${COMP_WORDS[*]} \" in\n", out);
  for (int i = COMMAND_COUNT - 1; i >= 0; i--) {
    fprintf(out, "  %s) words='", i == COMMAND_TUNE ? "*" : arena_format(arena, "*' %s'*", command_table[i].name));
    for (const OptionInfo *option = option_table; option->name; option++)
      if (serves(option, i))
        fprintf(out, " %s", option->name);
    fputs("' ;;\n", out);
  }
  fputs("  esac\n  [[ $COMP_CWORD != 1 || $word == -* ]] || words=\"", out);
  for (int i = 0; i < COMMAND_COUNT; i++)
    fputs(command_table[i].name, out);
  fputs("\"\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\"; [ \"$COMP_CWORD\" != 1 ] || compgen -f -- "
        "\"$word\")\n"
        "}\ncomplete -o default -o filenames -F _tune tune\n",
        out);
}
