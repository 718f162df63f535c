#include "ir/text.h"
#include "tuner/cluster/launcher.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/gpu.h"
#include "tuner/help.h"
#include "tuner/lab/protocol.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static int exit_status(Failure failure) {
  return failure == FAILURE_INPUT || failure == FAILURE_REFUSED ? 1 : failure == FAILURE_USAGE ? 2 : 3;
}

static bool run_command(Arena *arena, int count, char **words, Diagnostic *diagnostic) {
  static CommandFunction *const commands[COMMAND_COUNT] = {command_tune,  command_apply,   command_run,   command_bench,
                                                           command_check, command_explain, command_report};
  Options options;
  if (!options_parse(arena, count, words, &options, diagnostic))
    return launcher_is_follower(); /* the first rank says what is wrong, and its status is the job's */
  if (options.help)
    help_print(arena, options.command, stdout);
  else if (options.manual)
    help_print_manual(arena, stdout);
  else if (options.completion)
    help_print_completion(arena, stdout);
  else if (options.version)
    puts("tune (nestune) " NESTUNE_VERSION);
  else if (!gpu_settle_options(&options, diagnostic))
    return launcher_is_follower();
  else if (!commands[options.command](arena, &options, diagnostic))
    return false;
  return (fflush(stdout) == 0 && !ferror(stdout)) ||
         fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot write to standard output: %s", strerror(errno));
}

int main(int count, char **words) {
  if (count == 2 && strings_equal(words[1], RUNNER_WORD))
    runner_main();
  /* A file that passes its size limit is then an error like a full disk. */
  signal(SIGXFSZ, SIG_IGN);
  Arena *arena = arena_create();
  Diagnostic diagnostic = {0};
  bool done = run_command(arena, count, words, &diagnostic);
  if (!done)
    console_error(&diagnostic);
  arena_destroy(arena);
  return done ? 0 : exit_status(diagnostic.failure);
}
