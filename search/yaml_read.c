/* From a tree to typed values and steps. */
#include "ir/text.h"
#include "search/yaml.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const Yaml *yaml_get(const Yaml *map, const char *key) {
  for (int i = 0; map && i < map->keys.count; i++)
    if (strings_equal(map->keys.items[i]->text, key))
      return map->items.items[i];
  return NULL;
}

bool yaml_expect(const Yaml *node, YamlKind kind, const char *what, Diagnostic *diagnostic) {
  static const char *const names[] = {"empty", "a single value", "a list", "a map of keys and values"};
  if (!node || node->kind == kind || (node->kind == YAML_NULL && kind != YAML_TEXT))
    return true;
  return fail(diagnostic, FAILURE_INPUT, node->location, "%s must be %s, but is %s", what, names[kind],
              names[node->kind]);
}

static StringList word_list(Arena *arena, const char *const *words) {
  StringList list = {0};
  for (; *words; words++)
    PUSH(arena, &list, *words);
  return list;
}

bool yaml_expect_keys(Arena *arena, const Yaml *map, const char *what, const char *const *known,
                      Diagnostic *diagnostic) {
  if (!map || !yaml_expect(map, YAML_MAP, what, diagnostic))
    return !map;
  StringList choices = word_list(arena, known);
  FOR_EACH (key, map->keys)
    if (strings_find(choices, key->text) < 0)
      return fail(diagnostic, FAILURE_INPUT, key->location, "%s has no key '%.80s'; %s", what, key->text,
                  strings_suggest(arena, choices, key->text));
  return true;
}

YamlList yaml_items(Arena *arena, const Yaml *node) {
  YamlList items = {0};
  if (node && node->kind == YAML_LIST)
    return node->items;
  if (node && node->kind != YAML_NULL)
    PUSH(arena, &items, node);
  return items;
}

bool yaml_read_text(const Yaml *node, const char *what, const char **text, Diagnostic *diagnostic) {
  if (!yaml_expect(node, YAML_TEXT, what, diagnostic))
    return false;
  if (node)
    *text = node->text;
  return true;
}

bool yaml_read_integer(const Yaml *node, const char *what, int64_t least, int64_t most, int64_t *value,
                       Diagnostic *diagnostic) {
  if (!node || !yaml_expect(node, YAML_TEXT, what, diagnostic))
    return !node;
  char *end = NULL;
  errno = 0;
  int64_t number = strtoll(node->text, &end, 10);
  if (errno || end == node->text || *end || number < least || number > most)
    return fail(diagnostic, FAILURE_INPUT, node->location,
                "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%.80s'", what, least, most,
                node->text);
  *value = number;
  return true;
}

bool yaml_read_real(const Yaml *node, const char *what, double *value, Diagnostic *diagnostic) {
  if (!node || !yaml_expect(node, YAML_TEXT, what, diagnostic))
    return !node;
  char *end = NULL;
  double number = strtod(node->text, &end);
  if (end == node->text || *end || number != number)
    return fail(diagnostic, FAILURE_INPUT, node->location, "%s must be a number, not '%.80s'", what, node->text);
  *value = number;
  return true;
}

bool yaml_read_word(Arena *arena, const Yaml *node, const char *what, const char *const *words, int *index,
                    Diagnostic *diagnostic) {
  if (!node || !yaml_expect(node, YAML_TEXT, what, diagnostic))
    return !node;
  StringList choices = word_list(arena, words);
  int found = strings_find(choices, node->text);
  if (found < 0)
    return fail(diagnostic, FAILURE_INPUT, node->location, "%s cannot be '%.80s'; %s", what, node->text,
                strings_suggest(arena, choices, node->text));
  *index = found;
  return true;
}

Step *yaml_read_step_name(Arena *arena, const Yaml *node, const Yaml **fields, Diagnostic *diagnostic) {
  bool bare = node->kind == YAML_TEXT;
  if (!bare && node->keys.count != 1) {
    bool fields_beside_name = node->keys.count > 1 && node->items.items[0]->kind == YAML_NULL;
    fail(diagnostic, FAILURE_INPUT, node->location,
         "a step is one name with its fields, such as '- parallel: {loop: i}'; %s",
         fields_beside_name ? "indent the fields further than the name" : "start each step with its own '-'");
    return NULL;
  }
  const Yaml *name = bare ? node : node->keys.items[0];
  *fields = bare ? yaml_new(arena, YAML_NULL) : node->items.items[0];
  Step *step = step_new(arena, name->text, name->location, diagnostic);
  if (!step || !yaml_expect(*fields, YAML_MAP, arena_format(arena, "what follows '%s:'", name->text), diagnostic))
    return NULL;
  return step;
}

static bool read_field(Arena *arena, Step *step, const Yaml *key, const Yaml *node, Diagnostic *diagnostic) {
  YamlList values = yaml_items(arena, node);
  if (values.count == 0)
    return fail(diagnostic, FAILURE_INPUT, key->location, "'%.80s' has no value; %s", key->text,
                strchr(key->text, ':') ? "put a space after the colon" : "give it one, or remove it");
  const char *what = arena_format(arena, "each value of '%.80s'", key->text);
  FOR_EACH (value, values)
    if (!yaml_expect(value, YAML_TEXT, what, diagnostic) ||
        !step_add(arena, step, key->text, value->text, value->location, diagnostic))
      return false;
  return true;
}

bool yaml_read_steps(Arena *arena, const Yaml *list, StepList *steps, Diagnostic *diagnostic) {
  if (!list || !yaml_expect(list, YAML_LIST, "'steps'", diagnostic))
    return !list;
  if (list->items.count > MAX_STEPS)
    return fail(diagnostic, FAILURE_INPUT, list->location, "there are %d steps, and the limit is %d", list->items.count,
                MAX_STEPS);
  FOR_EACH (item, list->items) {
    const Yaml *fields = NULL;
    Step *step = yaml_read_step_name(arena, item, &fields, diagnostic);
    if (!step)
      return false;
    FOR_EACH (key, fields->keys)
      if (!read_field(arena, step, key, fields->items.items[key_index], diagnostic))
        return false;
    if (!step_validate(step, diagnostic))
      return false;
    PUSH(arena, steps, step);
  }
  return true;
}
