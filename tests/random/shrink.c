/* Shrinks a failing trial by editing its text. An edit that spoils the kernel fails at another stage, and is undone. */
#include "tests/random/trial.h"

#include "ir/text.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  Arena *arena;
  Trial *trial;
  const char *problem;
  TrialCheck check;
  int gains;
} Shrinker;

static bool adopt(Shrinker *shrinker, Trial candidate) {
  Arena *scratch = arena_create();
  const char *problem = shrinker->check(scratch, &candidate, &(Tally){0});
  bool same = problem && strncmp(problem, shrinker->problem, strcspn(problem, ":") + 1) == 0;
  if (same) {
    *shrinker->trial = candidate;
    shrinker->problem = arena_format(shrinker->arena, "%s", problem);
    shrinker->gains++;
  }
  arena_destroy(scratch);
  return same;
}

static const char *without_item(Arena *arena, const char *list, int index) {
  StringList items = split_text(arena, list, ';'), kept = {0};
  FOR_EACH (item, items)
    if (item_index != index)
      PUSH(arena, &kept, item);
  return strings_join(arena, kept, "; ");
}

static void shrink_lists(Shrinker *shrinker) {
  Arena *arena = shrinker->arena;
  for (int i = split_text(arena, shrinker->trial->sizes, ';').count - 1; i >= 0; i--) {
    Trial candidate = *shrinker->trial;
    candidate.sizes = without_item(arena, candidate.sizes, i);
    if (*candidate.sizes)
      adopt(shrinker, candidate);
  }
  for (int i = split_text(arena, shrinker->trial->steps, ';').count - 1; i >= 0 && *shrinker->trial->steps; i--) {
    Trial candidate = *shrinker->trial;
    (void)snprintf(candidate.steps, sizeof(candidate.steps), "%s", without_item(arena, candidate.steps, i));
    adopt(shrinker, candidate);
  }
}

/* Replaces the text from `start` to `end` with `length` characters. */
static bool replace(Shrinker *shrinker, const char *start, const char *end, const char *text, ptrdiff_t length) {
  Trial candidate = *shrinker->trial;
  candidate.kernel = arena_format(shrinker->arena, "%.*s%.*s%s", (int)(start - candidate.kernel), candidate.kernel,
                                  (int)length, text, end);
  return end - start > length && adopt(shrinker, candidate);
}

/* The first of `stops` outside brackets, or else the closing bracket or the end that comes before it. */
static const char *find_outside(const char *at, const char *stops) {
  for (int depth = 0; *at && !(depth == 0 && (strchr(stops, *at) || strchr(")]}", *at))); at++)
    depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
  return at;
}

static bool shrink_statement(Shrinker *shrinker, const char *line) {
  const char *end = find_outside(line, "\n"), *opener = find_outside(line, "{\n");
  if (*end != '\n')
    return false;
  if (replace(shrinker, line, end + 1, "", 0))
    return true;
  const char *closer = *opener == '{' ? find_outside(opener + 1, "") : NULL;
  return closer && opener[1] == '\n' && replace(shrinker, line, end, opener + 2, closer - opener - 2);
}

/* Tries a literal for what follows an equals sign; and for a call, a bracket or a subscript, each part of it. */
static bool shrink_expression(Shrinker *shrinker, const char *at) {
  if (at[0] == '=' && at[1] == ' ')
    return replace(shrinker, at + 2, find_outside(at + 2, "\n,;"), "1", 1);
  const char *opener = at + strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789");
  if (*opener != '(' && !(*at == '['))
    return false;
  const char *closer = find_outside(opener + 1, "");
  const char *start = *at == '[' ? at + 1 : at, *end = *at == '[' ? closer : closer + 1;
  if (replace(shrinker, start, end, *at == '[' ? "0" : "1", 1))
    return true;
  for (const char *part = opener + 1, *stop; part < closer; part = stop + 1) {
    stop = find_outside(part, " ,");
    if (stop > part && !strchr("+-*/%<>=?:&|", stop[-1]) && replace(shrinker, start, end, part, stop - part))
      return true;
  }
  return false;
}

const char *trial_shrink(Arena *arena, Trial *trial, const char *problem, TrialCheck check) {
  Shrinker shrinker = {arena, trial, problem, check, 1};
  trial->steps_to_draw = 0;
  trial->judge = false;
  trial->compile = strncmp(problem, "compile", strlen("compile")) == 0;
  while (shrinker.gains > 0) {
    shrinker.gains = 0;
    shrink_lists(&shrinker);
    for (size_t i = strlen(trial->kernel); i-- > 0;)
      if (i == 0 || trial->kernel[i - 1] == '\n')
        shrink_statement(&shrinker, trial->kernel + i);
    const char *body = strstr(trial->kernel, ") {\n");
    for (size_t i = body ? (size_t)(body - trial->kernel) : 1;
         trial->kernel[i] && strncmp(trial->kernel + i, "\n}", 2) != 0; i++)
      if (trial->kernel[i] == '[' || strchr(" ([", trial->kernel[i - 1]))
        while (shrink_expression(&shrinker, trial->kernel + i))
          ;
      else if (trial->kernel[i] == '=')
        shrink_expression(&shrinker, trial->kernel + i);
  }
  return shrinker.problem;
}
