/* Divides a loop's iterations between two copies of it: at a value of its counter, or a few iterations from one end.
 *
 *   for i in 0 .. n { S(i) }   =>   for i.head in 0 .. min(n, m) { S(i) }         with at: m
 *                                   for i.tail in max(0, m) .. n { S(i) }
 *
 * Consumes `loop`; produces `into`. Loops inside the second copy gain the suffix `.tail`. `at` is affine in the sizes
 * and in the handles of the loops around; a grid loop stands for the first counter value of its tile.
 * Of a collapsed loop, `at` counts rows, and `first` and `last` peel within one row. */
#include "ir/build.h"
#include "ir/syntax.h"
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static const Cut *read_cut(Nest *nest, const Step *step, const Node *loop, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  NodeList around = node_loops(arena, loop);
  SymbolList counters = {0}, scope = {0};
  FOR_EACH (parameter, nest->kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE)
      PUSH(arena, &scope, parameter);
  FOR_EACH (outer, around) {
    PUSH(arena, &counters, symbol_new(arena, SYMBOL_VALUE, outer->handle ? outer->handle : "", TYPE_INDEX));
    PUSH(arena, &scope, LAST(counters));
  }
  const Source *text = CLONE(arena, Source, (&(Source){"at", step_text(step, "at", "")}));
  const Expr *value = parse_index(arena, text, scope, diagnostic);
  const Cut *cut = value ? cut_at(nest, loop, counters, value) : NULL;
  if (!cut)
    step_refuse(step, diagnostic, "%s",
                value ? "'at' must be affine in the kernel's sizes and the handles of the loops around"
                      : diagnostic->message);
  return cut;
}

static const Cut *find_cut(Nest *nest, const Step *step, const Node *loop, Diagnostic *diagnostic) {
  int64_t first = step_number(step, "first", 0), last = step_number(step, "last", 0);
  if ((first > 0) + (last > 0) + step_list(step, "at").count != 1) {
    step_refuse(step, diagnostic, "give one of 'at', 'first' and 'last'");
    return NULL;
  }
  if (first + last == 0)
    return read_cut(nest, step, loop, diagnostic);
  const Cut *cut = cut_from_end(nest, loop, last > 0, first + last);
  if (!cut)
    step_refuse(step, diagnostic, "loop '%s' has no known first and last iteration; say where with 'at'", loop->handle);
  return cut;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop || !step_may_reorder(step, loop, diagnostic) || !step_may_divide(nest, step, loop, diagnostic))
    return false;
  const Cut *cut = find_cut(nest, step, loop, diagnostic);
  if (!cut)
    return false;
  Node *parts[2];
  for (int i = 0; i < 2; i++) {
    parts[i] = node_clone(nest->arena, loop);
    parts[i]->parent = loop->parent;
    coordinates_restrict(nest, parts[i], cut, i == 0);
  }
  return step_replace_with_parts(nest, step, loop, (NodeList){.items = parts, .count = 2},
                                 (StringList){.items = (const char *[]){"head", "tail"}, .count = 2}, diagnostic);
}

const StepType split_step = {
    .name = "split",
    .summary = "divide a loop's iterations in two, or peel its first or last",
    .fields = {LOOP_FIELD("loop"),
               {.key = "at", .kind = FIELD_NAME},
               {.key = "first", .kind = FIELD_NUMBER, .least = 1, .most = MAX_TILE_SIZE},
               {.key = "last", .kind = FIELD_NUMBER, .least = 1, .most = MAX_TILE_SIZE},
               {.key = "into", .kind = FIELD_NAME, .list = true}},
    .apply = apply,
};
