/* Loop transformations that pragmas ask for, as steps for the search to start from. */
#if HAVE_LIBCLANG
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
static bool add_applied(Arena *arena, const char *argument, StringList grid, StringList intra, StringList *seeds) {
  StringList loops = strncmp(argument, "intratile", strlen("intratile")) == 0 ? intra : grid;
  const char *colon = strchr(argument, ':');
  if (colon && (loops.items == intra.items || strncmp(argument, "grid", strlen("grid")) == 0)) {
    const char *open = memchr(argument, '(', (size_t)(colon - argument));
    int first = open ? open[1 + strspn(open + 1, " ")] - '1' : 0;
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
  FOR_EACH (item, pragma->items)
    if (strings_equal(item.name, "apply") && item.argument &&
        !add_applied(arena, item.argument, suffixed(arena, loops, "grid"), suffixed(arena, loops, "intra"), seeds))
      return false;
  return true;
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
  return !pragma_item(pragma, "apply");
}

bool add_seeds(Arena *arena, const Pragma *pragma, StringList loops, StringList *seeds) {
  const Clause *tile = pragma_item(pragma, "tile"), *sizes = pragma_item(pragma, "sizes");
  if (tile)
    return add_tile(arena, pragma, sizes ? sizes->argument : tile->argument, loops, seeds);
  if (pragma_item(pragma, "unroll"))
    return add_unroll(arena, pragma, loops.items[0], seeds);
  if (pragma_item(pragma, "reverse"))
    PUSH(arena, seeds, arena_format(arena, "reverse loop=%s", loops.items[0]));
  if (pragma_item(pragma, "interchange")) {
    if (loops.count < 2 || pragma_item(pragma, "permutation"))
      return false;
    PUSH(arena, seeds, arena_format(arena, "interchange loops=%s,%s", loops.items[1], loops.items[0]));
  }
  if (pragma_item(pragma, "simd") && !pragma_item(pragma, "collapse"))
    PUSH(arena, seeds, arena_format(arena, "vectorize loop=%s", loops.items[0]));
  return true;
}
#endif
