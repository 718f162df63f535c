/* Loop transformations that pragmas ask for, as steps for the search to start from. */
#if HAVE_LIBCLANG
#include <stdlib.h>
#include <string.h>

#include "ir/c/clang/translator.h"

static bool is_number(const char *text) {
  return text && *text && *text != '0' && strlen(text) <= 4 && !text[strspn(text, "0123456789")];
}

static StringList suffixed(Arena *arena, StringList loops, const char *suffix) {
  StringList result = {0};
  FOR_EACH (loop, loops)
    PUSH(arena, &result, arena_format(arena, "%s.%s", loop, suffix));
  return result;
}

/* apply(intratile: unroll full, nothing) gives one directive to each loop of the group that it names. */
static bool add_applied(Arena *arena, const char *argument, StringList loops, StringList intra, StringList *seeds) {
  static const char *groups[] = {"intratile", "grid", "unrolled", "reversed", "interchanged"};
  const char *colon = strchr(argument, ':');
  Pragma head =
      pragma_parse(arena, arena_format(arena, "%.*s", colon ? (int)(colon - argument) : 0, argument), NOWHERE);
  int group =
      head.items.count == 1 ? strings_find((StringList){groups, COUNT_OF(groups), 0}, head.items.items[0].name) : -1;
  if (group >= 0) {
    loops = group == 0 ? intra : loops;
    int first = head.items.items[0].argument ? head.items.items[0].argument[0] - '1' : 0;
    if (first < 0 || first >= loops.count)
      return false;
    loops = (StringList){loops.items + first, loops.count - first, 0};
    argument = colon + 1;
  }
  StringList directives = split_arguments(arena, argument);
  FOR_EACH (text, directives) {
    Pragma directive = pragma_parse(arena, text, NOWHERE);
    if (text_index >= loops.count ||
        !add_seeds(arena, &directive, (StringList){loops.items + text_index, loops.count - text_index, 0}, seeds))
      return false;
  }
  return true;
}

static bool add_all_applied(Arena *arena, const Pragma *pragma, StringList loops, StringList intra, StringList *seeds) {
  FOR_EACH (item, pragma->items)
    if (strings_equal(item.name, "apply") && item.argument && !add_applied(arena, item.argument, loops, intra, seeds))
      return false;
  return true;
}

static bool add_tile(Arena *arena, const Pragma *pragma, const char *argument, StringList loops, StringList *seeds) {
  StringList sizes = split_arguments(arena, argument);
  FOR_EACH (size, sizes)
    if (!is_number(size))
      return false;
  if (sizes.count == 0 || sizes.count > loops.count)
    return false;
  for (int i = 0, j = sizes.count - 1; pragma_item(pragma, "acc") && i < j; i++, j--) { /* innermost first */
    const char *size = sizes.items[i];
    sizes.items[i] = sizes.items[j];
    sizes.items[j] = size;
  }
  loops.count = sizes.count;
  PUSH(arena, seeds,
       arena_format(arena, "tile loops=%s sizes=%s", strings_join(arena, loops, ","), strings_join(arena, sizes, ",")));
  return add_all_applied(arena, pragma, suffixed(arena, loops, "grid"), suffixed(arena, loops, "intra"), seeds);
}

static bool add_unroll(Arena *arena, const Pragma *pragma, const char *loop, StringList *seeds) {
  const Clause *partial = pragma_item(pragma, "partial");
  const char *factor = pragma_item(pragma, "full") ? "full"
                       : partial                   ? partial->argument
                                                   : pragma_item(pragma, "unroll")->argument;
  if (!factor)
    factor = is_number(LAST(pragma->items).name) ? LAST(pragma->items).name : "4";
  if (!is_number(factor) && !strings_equal(factor, "full"))
    return false;
  PUSH(arena, seeds, arena_format(arena, "unroll loop=%s factor=%s", loop, factor));
  return true;
}

/* Leaves the loops in their new order. */
static bool add_interchange(Arena *arena, const Pragma *pragma, StringList *loops, StringList *seeds) {
  const Clause *permutation = pragma_item(pragma, "permutation");
  StringList places = split_arguments(arena, permutation ? permutation->argument : "2, 1"), order = {0};
  FOR_EACH (place, places) {
    long number = is_number(place) ? strtol(place, NULL, 10) : 0;
    if (number < 1 || number > loops->count)
      return false;
    PUSH(arena, &order, loops->items[number - 1]);
  }
  PUSH(arena, seeds, arena_format(arena, "interchange loops=%s", strings_join(arena, order, ",")));
  *loops = order;
  return true;
}

bool add_seeds(Arena *arena, const Pragma *pragma, StringList loops, StringList *seeds) {
  const Clause *tile = pragma_item(pragma, "tile"), *sizes = pragma_item(pragma, "sizes");
  if (tile)
    return add_tile(arena, pragma, sizes ? sizes->argument : tile->argument, loops, seeds);
  if ((pragma_item(pragma, "unroll") && !add_unroll(arena, pragma, loops.items[0], seeds)) ||
      (pragma_item(pragma, "interchange") && !add_interchange(arena, pragma, &loops, seeds)) || loops.count == 0)
    return false;
  if (pragma_item(pragma, "reverse"))
    PUSH(arena, seeds, arena_format(arena, "reverse loop=%s", loops.items[0]));
  if (pragma_item(pragma, "simd") && !pragma_item(pragma, "collapse"))
    PUSH(arena, seeds, arena_format(arena, "vectorize loop=%s", loops.items[0]));
  return add_all_applied(arena, pragma, loops, (StringList){0}, seeds);
}
#endif
