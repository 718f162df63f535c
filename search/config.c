#include "search/config.h"

#include "ir/text.h"
#include "search/yaml.h"
#include "transforms/steps/steps.h"

#include <string.h>

enum { MAX_FACTOR = 64 };

typedef struct {
  Arena *arena;
  Config *config;
  const char *path;
  Diagnostic *diagnostic;
} Reader;

/* A value, or a list of at least one. */
static bool read_choices(Reader *reader, const Yaml *node, const char *what, YamlList *choices) {
  *choices = yaml_items(reader->arena, node);
  if (node && choices->count == 0)
    return fail(reader->diagnostic, FAILURE_INPUT, node->location,
                "`%s` offers nothing to choose from; list at least one value, or remove it", what);
  return true;
}

static bool read_numbers(Reader *reader, const Yaml *root, const char *key, Topic topic, int64_t least, int64_t most) {
  YamlList items;
  if (!read_choices(reader, yaml_get(root, key), key, &items))
    return false;
  FOR_EACH (item, items) {
    int64_t number = 0;
    if (!yaml_read_integer(item, key, least, most, &number, reader->diagnostic))
      return false;
    PUSH(reader->arena, &reader->config->numbers[topic], number);
  }
  return true;
}

static bool read_words(Reader *reader, const Yaml *root, const char *key, Topic topic, const char *const *words) {
  YamlList items;
  if (!read_choices(reader, yaml_get(root, key), key, &items))
    return false;
  FOR_EACH (item, items) {
    int index = 0;
    if (!yaml_read_word(reader->arena, item, key, words, &index, reader->diagnostic))
      return false;
    PUSH(reader->arena, &reader->config->words[topic], words[index]);
  }
  return true;
}

static bool read_step_names(Reader *reader, const Yaml *list) {
  reader->config->limits_steps = list != NULL;
  YamlList items = yaml_items(reader->arena, list);
  FOR_EACH (item, items) {
    if (item->kind != YAML_TEXT)
      return fail(reader->diagnostic, FAILURE_INPUT, item->location,
                  "`steps` lists the names of the steps to use; give whole steps under `chain` or `start`");
    if (!step_new(reader->arena, item->text, item->location, reader->diagnostic))
      return false;
    PUSH(reader->arena, &reader->config->steps, item->text);
  }
  return true;
}

static bool is_none(const Yaml *node) {
  return node->kind == YAML_TEXT && strings_equal(node->text, NONE);
}

/* Adds a value, or a list of them, to the step, which checks them. */
static bool read_values(Reader *reader, Step *step, const char *key, const Yaml *node, StringList *values) {
  YamlList items;
  if (!read_choices(reader, node, key, &items))
    return false;
  FOR_EACH (item, items) {
    const char *text = NULL;
    if (!yaml_read_text(item, key, &text, reader->diagnostic) ||
        !step_add(reader->arena, step, key, text, item->location, reader->diagnostic))
      return false;
    PUSH(reader->arena, values, text);
  }
  return true;
}

static bool read_hoisting(Reader *reader, const Yaml *list) {
  YamlList items;
  if (!read_choices(reader, list, "licm", &items))
    return false;
  FOR_EACH (item, items) {
    Step *step = NULL;
    if (!is_none(item)) {
      step = step_new(reader->arena, "licm", item->location, reader->diagnostic);
      if (!yaml_expect(item, YAML_MAP, "a licm scope other than `none`", reader->diagnostic))
        return false;
      FOR_EACH (key, item->keys)
        if (!read_values(reader, step, key->text, item->items.items[key_index], &(StringList){0}))
          return false;
    }
    PUSH(reader->arena, &reader->config->hoisting, step);
  }
  return true;
}

/* The first choice goes into `first`, so that it ends up as one of the template's steps. */
static bool read_blank(Reader *reader, Template *template, Step *first, const char *key, YamlList choices) {
  Blank blank = {.key = key};
  FOR_EACH (choice, choices) {
    Step *step = choice_index == 0 ? first : CLONE(reader->arena, Step, &(Step){.type = first->type});
    StringList values = {0};
    if (!read_values(reader, step, key, choice, &values))
      return false;
    PUSH(reader->arena, &blank.choices, values);
  }
  PUSH(reader->arena, &template->blanks, blank);
  return true;
}

/* A list holds choices where a step takes one value. In a list of numbers each place may hold choices, and a list of
 * lists of names offers each of them whole. */
static bool read_field(Reader *reader, Template *template, Step *first, const Yaml *key, const Yaml *value) {
  int index = step_field_index(first->type, key->text);
  if (index < 0)
    return step_add(reader->arena, first, key->text, "", key->location, reader->diagnostic);
  const Field *field = &first->type->fields[index];
  YamlList items;
  if (!read_choices(reader, value, field->key, &items))
    return false;
  if (!field->list || (field->kind != FIELD_NUMBER && items.items[0]->kind == YAML_LIST))
    return read_blank(reader, template, first, field->key, items);
  FOR_EACH (item, items) {
    YamlList choices;
    if (!read_choices(reader, item, field->key, &choices))
      return false;
    FOR_EACH (choice, choices)
      if (!yaml_expect(choice, YAML_TEXT, field->key, reader->diagnostic))
        return false;
    if (!read_blank(reader, template, first, field->key, choices))
      return false;
  }
  return true;
}

static bool read_template(Reader *reader, const Yaml *node, Template *template) {
  *template = (Template){.location = node->location};
  if (is_none(node))
    return true;
  const Yaml *fields = NULL;
  Step *first = yaml_read_step_name(reader->arena, node, &fields, reader->diagnostic);
  if (!first)
    return false;
  template->type = first->type;
  for (int index = 0; fields && index < fields->keys.count; index++)
    if (!read_field(reader, template, first, fields->keys.items[index], fields->items.items[index]))
      return false;
  return step_validate(first, reader->diagnostic);
}

static bool read_chain(Reader *reader, const Yaml *list) {
  static const char *const only_key[] = {"one_of", NULL};
  YamlList items;
  if (!read_choices(reader, list, "chain", &items))
    return false;
  if (items.count > MAX_STEPS)
    return fail(reader->diagnostic, FAILURE_INPUT, list->location, "a chain holds at most %d steps", MAX_STEPS);
  FOR_EACH (item, items) {
    const Yaml *one_of = yaml_get(item, "one_of");
    YamlList choices;
    if ((one_of && !yaml_expect_keys(reader->arena, item, "a choice of steps", only_key, reader->diagnostic)) ||
        !read_choices(reader, one_of ? one_of : item, one_of ? "one_of" : "chain", &choices))
      return false;
    TemplateList templates = {0};
    FOR_EACH (choice, choices) {
      Template template;
      if (!read_template(reader, choice, &template))
        return false;
      PUSH(reader->arena, &templates, template);
    }
    PUSH(reader->arena, &reader->config->chain, templates);
  }
  return true;
}

/* The one document of a file, which is NULL if the file is empty. */
static bool read_document(Reader *reader, const Source *source, const Yaml **root) {
  YamlList documents = {0};
  if (!source || !yaml_parse(reader->arena, source, &documents, reader->diagnostic))
    return false;
  if (documents.count > 1)
    return fail(reader->diagnostic, FAILURE_INPUT, documents.items[1]->location,
                "this file should hold one YAML document; move the one that you mean to a file of its own");
  *root = documents.count ? documents.items[0] : NULL;
  return true;
}

/* Steps, or the path of a schedule, relative to the config's folder. */
static bool read_start(Reader *reader, const Yaml *start) {
  if (start && start->kind == YAML_TEXT) {
    const char *slash = strrchr(reader->path, '/');
    int folder = slash && start->text[0] != '/' ? (int)(slash + 1 - reader->path) : 0;
    const char *path = arena_format(reader->arena, "%.*s%s", folder, reader->path, start->text);
    const Yaml *schedule = NULL;
    if (!read_document(reader, source_read(reader->arena, path, reader->diagnostic), &schedule))
      return false;
    if (!yaml_get(schedule, "steps"))
      return fail(reader->diagnostic, FAILURE_INPUT, start->location, "%s has no `steps`; name a schedule file", path);
    start = yaml_get(schedule, "steps");
  }
  return yaml_read_steps(reader->arena, start, &reader->config->start, reader->diagnostic);
}

static Config *read_config(Arena *arena, const Source *source, bool with_start, Diagnostic *diagnostic) {
  static const char *const keys[] = {"steps",  "tile_sizes", "unroll_factors", "jam_factors", "vector_widths",
                                     "fusion", "licm",       "placements",     "chain",       "start",
                                     NULL};
  static const char *const fusions[] = {NONE, "aligned", "shifted", NULL};
  static const char *const placements[] = {"host", "device", NULL};
  Reader reader = {arena, NEW(arena, Config), source->path, diagnostic};
  reader.config->text = source->text;
  const Yaml *root = NULL;
  bool valid = read_document(&reader, source, &root) && yaml_expect_keys(arena, root, "a config", keys, diagnostic) &&
               read_step_names(&reader, yaml_get(root, "steps")) &&
               read_numbers(&reader, root, "tile_sizes", TOPIC_TILE, 0, MAX_TILE_SIZE) &&
               read_numbers(&reader, root, "unroll_factors", TOPIC_UNROLL, 1, MAX_FACTOR) &&
               read_numbers(&reader, root, "jam_factors", TOPIC_JAM, 1, MAX_FACTOR) &&
               read_numbers(&reader, root, "vector_widths", TOPIC_WIDTH, 2, MAX_LANES) &&
               read_words(&reader, root, "fusion", TOPIC_FUSION, fusions) &&
               read_words(&reader, root, "placements", TOPIC_PLACEMENT, placements) &&
               read_hoisting(&reader, yaml_get(root, "licm")) && read_chain(&reader, yaml_get(root, "chain")) &&
               (!with_start || read_start(&reader, yaml_get(root, "start")));
  return valid ? reader.config : NULL;
}

const Config *config_read(Arena *arena, const char *path, Diagnostic *diagnostic) {
  const Source *source = source_read(arena, path, diagnostic);
  return source ? read_config(arena, source, true, diagnostic) : NULL;
}

Config *config_from_text(Arena *arena, const char *text) {
  return read_config(arena, &(Source){"config", text}, false, &(Diagnostic){0});
}
