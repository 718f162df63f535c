#include "ir/text.h"
#include "search/yaml.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

Yaml *yaml_new(Arena *arena, YamlKind kind) {
  Yaml *node = NEW(arena, Yaml);
  node->kind = kind;
  return node;
}

static Yaml *new_scalar(Arena *arena, const char *text, bool literal) {
  Yaml *node = yaml_new(arena, YAML_TEXT);
  node->text = text;
  node->literal = literal;
  return node;
}

/* Paths and cut-off messages need not be UTF-8, which both formats demand. libyaml is the judge. */
static const char *as_unicode(Arena *arena, const char *text) {
  yaml_event_t event;
  if (yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1, YAML_ANY_SCALAR_STYLE)) {
    yaml_event_delete(&event);
    return text;
  }
  char *copy = arena_format(arena, "%s", text);
  for (char *at = copy; *at; at++)
    if (*at & 0x80)
      *at = '?';
  return copy;
}

Yaml *yaml_text(Arena *arena, const char *text) {
  return text ? new_scalar(arena, as_unicode(arena, text), false) : NULL;
}

Yaml *yaml_integer(Arena *arena, int64_t value) {
  return new_scalar(arena, arena_format(arena, "%" PRId64, value), true);
}

Yaml *yaml_real(Arena *arena, double value) {
  if (!isfinite(value))
    return yaml_new(arena, YAML_NULL);
  const char *text = arena_format(arena, "%.6g", value);
  /* YAML 1.1 takes 1e-05 for text. */
  if (strchr(text, 'e') && !strchr(text, '.'))
    text = arena_format(arena, "%.1e", value);
  return new_scalar(arena, text, true);
}

Yaml *yaml_bool(Arena *arena, bool value) {
  return new_scalar(arena, value ? "true" : "false", true);
}

/* Past one digit or more, or NULL. */
static const char *skip_digits(const char *text) {
  size_t count = strspn(text, "0123456789");
  return count > 0 ? text + count : NULL;
}

static bool is_json_number(const char *text) {
  text += *text == '-';
  text = *text == '0' ? text + 1 : skip_digits(text);
  if (text && *text == '.')
    text = skip_digits(text + 1);
  if (text && *text == 'e')
    text = skip_digits(text + 1 + (text[1] == '-' || text[1] == '+'));
  return text && !*text;
}

Yaml *yaml_scalar(Arena *arena, const char *text) {
  return is_json_number(text) ? new_scalar(arena, text, true) : yaml_text(arena, text);
}

void yaml_put(Arena *arena, Yaml *map, const char *key, const Yaml *value) {
  if (!value)
    return;
  PUSH(arena, &map->keys, yaml_text(arena, key));
  PUSH(arena, &map->items, value);
}

static const Yaml *step_fields(Arena *arena, const Step *step) {
  Yaml *fields = yaml_new(arena, YAML_MAP);
  for (int i = 0; i < MAX_FIELDS; i++) {
    const Field *field = &step->type->fields[i];
    Yaml *values = yaml_new(arena, YAML_LIST);
    FOR_EACH (value, step->values[i])
      PUSH(arena, &values->items, field->kind == FIELD_NUMBER ? yaml_scalar(arena, value) : yaml_text(arena, value));
    if (values->items.count > 0)
      yaml_put(arena, fields, field->key, field->list ? values : values->items.items[0]);
  }
  return fields;
}

Yaml *yaml_steps(Arena *arena, StepList steps) {
  Yaml *list = yaml_new(arena, YAML_LIST);
  list->block = true;
  FOR_EACH (step, steps) {
    Yaml *item = yaml_new(arena, YAML_MAP);
    item->block = true;
    yaml_put(arena, item, step->type->name, step_fields(arena, step));
    PUSH(arena, &list->items, item);
  }
  return list;
}

/* Whether some YAML reader would take the bare text for a number, a date, a bool or a null, or it would span lines. */
static bool needs_quotes(const char *text) {
  static const char *const words[] = {"", "~", "null", "true", "false", "yes", "no", "on", "off", "<<", "="};
  for (int i = 0; i < COUNT_OF(words); i++)
    if (strcasecmp(text, words[i]) == 0)
      return true;
  for (const char *at = text; *at; at++)
    if (!isprint((unsigned char)*at))
      return true;
  return strchr("0123456789+-.", *text) != NULL;
}

/* With valid text and a writer that cannot fail, libyaml fails only for want of memory, where arenas abort too. */
static void emit(yaml_emitter_t *emitter, int initialised, yaml_event_t *event) {
  if (!initialised || !yaml_emitter_emit(emitter, event))
    abort();
}

static void emit_node(yaml_emitter_t *emitter, const Yaml *node) {
  yaml_event_t event;
  if (node->kind == YAML_NULL || node->kind == YAML_TEXT) {
    bool quoted = node->text && !node->literal && needs_quotes(node->text);
    yaml_scalar_style_t style = quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
    const yaml_char_t *text = (const yaml_char_t *)(node->text ? node->text : "null");
    emit(emitter, yaml_scalar_event_initialize(&event, NULL, NULL, text, -1, 1, 1, style), &event);
  } else if (node->kind == YAML_LIST) {
    yaml_sequence_style_t style = node->block ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE;
    emit(emitter, yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, style), &event);
    FOR_EACH (item, node->items)
      emit_node(emitter, item);
    emit(emitter, yaml_sequence_end_event_initialize(&event), &event);
  } else {
    yaml_mapping_style_t style = node->block ? YAML_BLOCK_MAPPING_STYLE : YAML_FLOW_MAPPING_STYLE;
    emit(emitter, yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, style), &event);
    FOR_EACH (key, node->keys) {
      emit_node(emitter, key);
      emit_node(emitter, node->items.items[key_index]);
    }
    emit(emitter, yaml_mapping_end_event_initialize(&event), &event);
  }
}

static int append_output(void *text, unsigned char *bytes, size_t count) {
  text_append(text, "%.*s", (int)count, bytes);
  return 1;
}

const char *yaml_print(Arena *arena, const Yaml *root) {
  Text text = {.arena = arena};
  yaml_emitter_t emitter;
  yaml_event_t event;
  if (!yaml_emitter_initialize(&emitter))
    abort();
  yaml_emitter_set_output(&emitter, append_output, &text);
  yaml_emitter_set_width(&emitter, -1);
  yaml_emitter_set_unicode(&emitter, 1);
  emit(&emitter, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event);
  emit(&emitter, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 0), &event);
  emit_node(&emitter, root);
  emit(&emitter, yaml_document_end_event_initialize(&event, 1), &event);
  yaml_emitter_delete(&emitter);
  return text_string(&text);
}

static void append_json_string(Text *json, const char *text) {
  text_append(json, "\"");
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    if (*at < ' ')
      text_append(json, "\\u%04x", *at);
    else
      text_append(json, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
  text_append(json, "\"");
}

static void append_json(Text *json, const Yaml *node) {
  if (node->kind == YAML_NULL || node->literal) {
    text_append(json, "%s", node->text ? node->text : "null");
  } else if (node->kind == YAML_TEXT) {
    append_json_string(json, node->text);
  } else {
    text_append(json, node->kind == YAML_MAP ? "{" : "[");
    FOR_EACH (item, node->items) {
      text_append(json, "%s", item_index ? ", " : "");
      if (node->kind == YAML_MAP) {
        append_json_string(json, node->keys.items[item_index]->text);
        text_append(json, ": ");
      }
      append_json(json, item);
    }
    text_append(json, node->kind == YAML_MAP ? "}" : "]");
  }
}

const char *yaml_print_json(Arena *arena, const Yaml *root) {
  Text json = {.arena = arena};
  append_json(&json, root);
  text_append(&json, "\n");
  return text_string(&json);
}
