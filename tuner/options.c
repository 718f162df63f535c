#include "tuner/options.h"

#include "ir/file.h"
#include "ir/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// clang-format off
const CommandInfo command_table[COMMAND_COUNT] = {
    {"", "KERNEL", "search for a fast schedule, and save it", 0, 0,
     {"gemm.ir --budget 30s --set m=2000,n=2000", "blur.c --function blur --set h=2000,w=3000",
      "gemm.ir --resume --budget 10m"}},
    {"apply ", "KERNEL SCHEDULE -o OUT", "build a schedule as .o, .so, .c, .ir, .ll, .s or .ptx", 1, 1,
     {"gemm.ir gemm.yaml -o gemm.o --header gemm.h", "blur.c blur.yaml -o blur_tuned.c",
      "gemm.ir gemm.yaml -o gemm.so --cpu x86-64-v3"}},
    {"run ", "KERNEL [SCHEDULE]", "run once", 0, 1,
     {"gemm.ir gemm.yaml --input A=a.npy --output C=c.npy", "gemm.ir --set m=3,n=4,k=5 --interpret"}},
    {"bench ", "KERNEL [SCHEDULE...]", "time the baseline and each schedule, interleaved", 0, 1000,
     {"gemm.ir old.yaml new.yaml --threads 4", "gemm.ir gemm.yaml --set m=64 --json"}},
    {"check ", "KERNEL [SCHEDULE]", "verify the kernel and the schedule's legality; runs nothing", 0, 1,
     {"gemm.ir --set m=1", "gemm.ir gemm.yaml"}},
    {"explain ", "KERNEL [SCHEDULE]", "show loop handles, dependences, and the nest after each step", 0, 1,
     {"blur.c --function blur", "gemm.ir gemm.yaml"}},
    {"report ", "JOURNAL -o OUT.html", "show a search as one self-contained page", 0, 0,
     {"gemm.journal -o gemm.html"}},
};
// clang-format on

enum {
  TUNE = 1 << COMMAND_TUNE,
  APPLY = 1 << COMMAND_APPLY,
  RUN = 1 << COMMAND_RUN,
  BENCH = 1 << COMMAND_BENCH,
  CHECK = 1 << COMMAND_CHECK,
  RUNNING = TUNE | RUN | BENCH,
  REPORT = 1 << COMMAND_REPORT,
  ALL = REPORT - 1, /* that read a kernel */
};

#define FIELD(name) offsetof(Options, name)
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const OptionInfo option_table[] = {
    {"--budget", "TIME", TAKES_DURATION, FIELD(budget), TUNE | BENCH,
     "wall time of the whole command: 90, 90s, 5m, 1h30m or 01:30:00 (60s)"},
    {"--trials", "N", TAKES_NUMBER, FIELD(trials), TUNE, "stop after N candidates", 1, INT32_MAX},
    {"--set", "n=2000,alpha=0.5", TAKES_PAIRS, FIELD(settings), ALL & ~APPLY,
     "scalar parameters (the kernel's defaults)"},
    {"--input", "A=a.npy", TAKES_FILE, FIELD(inputs), RUNNING,
     "an array's contents (the setup block, else random data)"},
    {"--output", "C=c.npy", TAKES_FILE, FIELD(outputs), RUN, "save an array after the run"},
    {"--interpret", NULL, TAKES_NOTHING, FIELD(interpret), RUN, "use the interpreter, which checks every access"},
    {"--function", "NAME", TAKES_TEXT, FIELD(function), ALL, "which kernel of the file"},
    {"--init", "NAME", TAKES_TEXT, FIELD(init), RUNNING, "C only: a function of the file that fills the arrays"},
    {"-I", "FOLDER", TAKES_FLAG, FIELD(c_flags), ALL, "C only: where to look for headers"},
    {"-D", "NAME=VALUE", TAKES_FLAG, FIELD(c_flags), ALL, "C only: define a macro"},
    {"-U", "NAME", TAKES_FLAG, FIELD(c_flags), ALL, "C only: undefine a macro"},
    {"--include", "FILE", TAKES_FLAG, FIELD(c_flags), ALL, "C only: read a header first"},
    {"--link", "FILE.c", TAKES_TEXTS, FIELD(links), ALL, "C only: another file that defines helpers"},
    {"--threads", "N", TAKES_NUMBER, FIELD(threads), RUNNING, "threads to use (the cores that this process may use)", 1,
     MAX_THREADS},
    {"--copies", "N", TAKES_NUMBER, FIELD(copies), TUNE | BENCH, "time while N pinned copies run at once (1)", 1,
     MAX_COPIES},
    {"--cache", "warm|cold", TAKES_WORD, FIELD(cold), TUNE | BENCH,
     "cold flushes the arrays from the caches before each run (warm)"},
    {"--fp", "strict|fma|fast", TAKES_WORD, FIELD(fp), ALL, "floating-point freedom (the schedule's own, else fma)"},
    {"--target", "cpu|cuda|auto", TAKES_WORD, FIELD(devices), ALL,
     "the CPU, the GPU, or both if there is a GPU (auto to tune, else cpu)"},
    {"--cpu", "NAME", TAKES_TEXT, FIELD(cpu), APPLY, "build for this CPU alone (the schedules' own, else the host)"},
    {"--gpu", "sm_90", TAKES_TEXT, FIELD(gpu), APPLY, "build for this GPU (the schedules' own, else any since 2016)"},
    {"--resident", NULL, TAKES_NOTHING, FIELD(resident), ALL,
     "the arrays already live on the GPU; the applied function takes a stream and returns a status"},
    {"--strategy", "guided|exhaustive|random", TAKES_WORD, FIELD(strategy), TUNE, "how to search (guided)"},
    {"--config", "FILE", TAKES_TEXT, FIELD(config), TUNE, "a search space (the built-in one)"},
    {"--resume", NULL, TAKES_NOTHING, FIELD(resume), TUNE, "go on from the journal, with a fresh budget"},
    {"--seed", "N", TAKES_NUMBER, FIELD(seed), RUNNING, "of the search and of random data (1)", 0, INT64_MAX},
    {"-o", "FILE", TAKES_TEXT, FIELD(output), TUNE, "the schedule file (the kernel's stem + .yaml, in this folder)"},
    {"-o", "OUT", TAKES_TEXT, FIELD(output), APPLY, "the file to write; its extension picks the form"},
    {"-o", "OUT.html", TAKES_TEXT, FIELD(output), REPORT, "the page to write"},
    {"--header", "FILE", TAKES_TEXT, FIELD(header), APPLY, "also write a C prototype (.h) or a Fortran module (.f90)"},
    {"--journal", "FILE", TAKES_TEXT, FIELD(journal), TUNE, "the record of every candidate (beside the schedule)"},
    {"--json", NULL, TAKES_NOTHING, FIELD(json), RUNNING | CHECK, "print the result as JSON"},
    {"-q", NULL, TAKES_NOTHING, FIELD(quiet), ALL | REPORT, "print no progress, notes or summary"},
    {"-v", NULL, TAKES_NOTHING, FIELD(verbose), ALL, "print more, such as a line for each candidate"},
    {"--help", NULL, TAKES_NOTHING, FIELD(help), ALL | REPORT, "print this"},
    {"--version", NULL, TAKES_NOTHING, FIELD(version), ALL | REPORT, "print the version"},
    {"--manual", NULL, TAKES_NOTHING, FIELD(manual), TUNE, "print the man page"},
    {"--completion", NULL, TAKES_NOTHING, FIELD(completion), TUNE, "print a script that completes these words in bash"},
    {0},
};

/* Digits with at most one point among them: strtod alone would also take signs, exponents and "inf". */
static bool read_decimal(const char **text, double *value) {
  size_t length = strspn(*text, "0123456789.");
  char *end = NULL;
  *value = strtod(*text, &end);
  bool read = length > 0 && end == *text + length;
  *text += length;
  return read;
}

bool duration_parse(const char *text, double *seconds) {
  static const double unit_seconds[] = {3600, 60, 1};
  const char *units = "hms", *allowed = units;
  bool clock = strchr(text, ':') != NULL;
  *seconds = 0;
  for (int part = 0; part < 3; part++) {
    double value = 0;
    if (!read_decimal(&text, &value))
      return false;
    const char *unit = clock || !*text ? NULL : strchr(allowed, *text);
    if (clock && (part == 0 || value < 60))
      *seconds = *seconds * 60 + value;
    else if (unit)
      *seconds += value * unit_seconds[unit - units];
    else if (part == 0 && !*text)
      *seconds = value;
    else
      return false;
    allowed = unit ? unit + 1 : allowed;
    text += unit != NULL;
    if (!*text)
      return *seconds > 0 && *seconds < 1e9;
    if (clock && *text++ != ':')
      return false;
  }
  return false;
}

static StringList split(Arena *arena, const char *text, const char *separator) {
  StringList parts = {0};
  for (char *rest = arena_format(arena, "%s", text); rest;)
    PUSH(arena, &parts, strsep(&rest, separator));
  return parts;
}

static bool store_pairs(Arena *arena, const OptionInfo *option, const char *value, SettingList *settings) {
  StringList pairs = split(arena, value, option->takes == TAKES_PAIRS ? "," : "");
  FOR_EACH (pair, pairs) {
    pair += strspn(pair, " ");
    const char *equals = strchr(pair, '=');
    if (!equals || equals == pair || !equals[1])
      return false;
    PUSH(arena, settings, (Setting){arena_format(arena, "%.*s", (int)(equals - pair), pair), equals + 1});
  }
  return true;
}

static bool store(Arena *arena, const OptionInfo *option, const char *value, Options *options, Diagnostic *diagnostic) {
  void *field = (char *)options + option->field;
  const char *expected = option->value;
  bool valid = true;
  switch (option->takes) {
  case TAKES_NOTHING: *(bool *)field = true; break;
  case TAKES_TEXT:
    *(const char **)field = value;
    valid = *value;
    break;
  case TAKES_FLAG:
    PUSH(arena, (StringList *)field, option->name + (option->name[1] == '-'));
    __attribute__((fallthrough));
  case TAKES_TEXTS:
    PUSH(arena, (StringList *)field, value);
    valid = *value;
    break;
  case TAKES_NUMBER: {
    char *end = NULL;
    errno = 0;
    int64_t number = *(int64_t *)field = strtoll(value, &end, 10);
    valid = !errno && end != value && !*end && number >= option->least && number <= option->most;
    expected = arena_format(arena, "a whole number from %" PRId64 " to %" PRId64, option->least, option->most);
    break;
  }
  case TAKES_WORD:
    *(int *)field = strings_find(split(arena, option->value, "|"), value);
    valid = *(int *)field >= 0;
    break;
  case TAKES_PAIRS:
  case TAKES_FILE:
    valid = store_pairs(arena, option, value, field);
    expected = arena_format(arena, "the form %s", option->value);
    break;
  case TAKES_DURATION:
    valid = !value || duration_parse(value, field);
    expected = "a time above zero, such as 90, 90s, 5m, 1h30m or 01:30:00";
    break;
  }
  return valid || fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s takes %s, not '%s'", option->name, expected, value);
}

/* Prefers the row that serves the command. */
static const OptionInfo *find_option(const char *name, Command command) {
  const OptionInfo *found = NULL;
  for (int i = 0; option_table[i].name; i++)
    if (strings_equal(option_table[i].name, name) && (!found || (option_table[i].commands >> command & 1)))
      found = &option_table[i];
  return found;
}

static bool fail_unknown_option(Arena *arena, const char *name, Diagnostic *diagnostic) {
  StringList names = {0};
  for (int i = 0; option_table[i].name; i++)
    PUSH(arena, &names, option_table[i].name);
  const char *nearest = strlen(name) > 2 ? strings_nearest(names, name) : NULL;
  return fail(diagnostic, FAILURE_USAGE, NOWHERE, "unknown option '%s'; %s", name,
              nearest ? arena_format(arena, "did you mean '%s'?", nearest) : "'tune --help' lists them");
}

static bool is_kernel_path(const char *word) {
  const char *dot = strrchr(word, '.');
  return dot && (strings_equal(dot, ".ir") || strings_equal(dot, ".c"));
}

typedef struct {
  const char *name, *value;
} Given;
typedef LIST(Given) GivenList;

/* Parts the words into operands, and options with their values. */
static bool scan(Arena *arena, int count, char **words, StringList *operands, GivenList *given,
                 Diagnostic *diagnostic) {
  bool only_operands = false;
  for (int i = 1; i < count; i++) {
    bool asks_help = strings_equal(words[i], "-h") || (i == 1 && strings_equal(words[i], "help"));
    const char *word = asks_help && !only_operands ? "--help" : words[i];
    if (only_operands || word[0] != '-' || !word[1]) {
      PUSH(arena, operands, word);
      continue;
    }
    if ((only_operands = strings_equal(word, "--")))
      continue;
    /* A long option's value may follow "=", and a short one's may follow at once. */
    bool is_short = word[1] != '-' && !find_option(arena_format(arena, "-%s", word), COMMAND_TUNE);
    size_t length = is_short ? 2 : strcspn(word, "=");
    Given item = {arena_format(arena, "%.*s", (int)length, word), NULL};
    if (word[length])
      item.value = word + length + (word[length] == '=');
    const OptionInfo *option = find_option(item.name, COMMAND_TUNE);
    if (!option)
      return fail_unknown_option(arena, is_short ? word : item.name, diagnostic);
    if (option->takes == TAKES_NOTHING && item.value)
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s takes no value", item.name);
    const char *next = i + 1 < count ? words[i + 1] : NULL;
    bool bare = option->takes == TAKES_NOTHING ||
                (option->takes == TAKES_DURATION &&
                 (!next || is_kernel_path(next) || (next[0] == '-' && !isdigit((unsigned char)next[1]))));
    if (!item.value && !bare && !next)
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s needs a value: %s %s", item.name, item.name, option->value);
    if (!item.value && !bare)
      item.value = words[++i];
    PUSH(arena, given, item);
  }
  return true;
}

/* Takes the command's name, if it is there, from the front of the operands. */
static bool take_command(Arena *arena, StringList *operands, Command *command, Diagnostic *diagnostic) {
  if (operands->count == 0)
    return true;
  StringList names = {0};
  for (int i = 1; i < COMMAND_COUNT; i++)
    PUSH(arena, &names, split(arena, command_table[i].name, " ").items[0]);
  const char *first = operands->items[0], *nearest = strings_nearest(names, first);
  *command = (Command)(strings_find(names, first) + 1);
  if (*command != COMMAND_TUNE) {
    operands->items++;
    operands->count--;
  } else if (nearest && !strchr(first, '.') && access(first, F_OK) != 0) {
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "unknown command '%s'; did you mean '%s'?", first, nearest);
  }
  return true;
}

static bool take_operands(Arena *arena, StringList operands, Options *options, Diagnostic *diagnostic) {
  const CommandInfo *command = &command_table[options->command];
  int schedules = operands.count - 1;
  bool needs_output = (options->command == COMMAND_APPLY || options->command == COMMAND_REPORT) && !options->output;
  const char *mistake =
      operands.count == 0 ? options->command == COMMAND_REPORT ? "JOURNAL is missing" : "KERNEL is missing"
      : schedules < command->least_schedules ? "SCHEDULE is missing"
      : schedules > command->most_schedules
          ? arena_format(arena, "too many files are named, from '%s' on", operands.items[1 + command->most_schedules])
      : needs_output ? "-o is missing"
                     : NULL;
  if (mistake)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s; the usage is 'tune %s%s [options]', and --help says more",
                mistake, command->name, command->operands);
  options->kernel = operands.items[0];
  options->schedules = (StringList){operands.items + 1, schedules, schedules};
  return true;
}

bool options_parse(Arena *arena, int count, char **words, Options *options, Diagnostic *diagnostic) {
  *options = (Options){.budget = 60, .seed = 1, .copies = 1, .fp = UNSET, .devices = UNSET};
  StringList operands = {0};
  GivenList given = {0};
  if (!scan(arena, count, words, &operands, &given, diagnostic) ||
      !take_command(arena, &operands, &options->command, diagnostic))
    return false;
  FOR_EACH (item, given) {
    const OptionInfo *option = find_option(item.name, options->command);
    const CommandInfo *command = &command_table[options->command];
    if (!(option->commands >> options->command & 1))
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s does not go with 'tune %s%s'; see 'tune %s--help'", item.name,
                  command->name, command->operands, command->name);
    if (!store(arena, option, item.value, options, diagnostic))
      return false;
  }
  return options->help || options->version || options->manual || options->completion ||
         take_operands(arena, operands, options, diagnostic);
}

bool options_check_output(const Options *options, const char *path, Diagnostic *diagnostic) {
  bool is_input = files_same(path, options->kernel);
  FOR_EACH (schedule, options->schedules)
    is_input |= files_same(path, schedule);
  if (is_input)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "writing %s would overwrite an input; name another file", path);
  return file_check_writable(path, diagnostic);
}
