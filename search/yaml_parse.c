/* From text to a tree, within the limits. */
#include "ir/text.h"
#include "search/yaml.h"

#include <string.h>
#include <yaml.h>

typedef struct {
  const char *name;
  const Yaml *node;
  int64_t weight; /* what an alias adds to the count of nodes */
} Anchor;

typedef struct {
  Arena *arena;
  const Source *source; /* with its tabs expanded */
  const char *original;
  Diagnostic *diagnostic;
  yaml_parser_t parser;
  yaml_event_t event;
  LIST(Anchor) anchors;
  int64_t nodes;
  size_t characters, bytes; /* libyaml counts characters; this is how far they have been matched with bytes */
} Reader;

enum { BYTES_PER_NODE = 64 }; /* long text weighs more, or aliases of it could fill the memory */
#define TAB "        "

/* YAML forbids indenting with tabs, but editors do it. */
static const char *expand_tabs(Arena *arena, const char *text) {
  size_t size = 1;
  for (const char *at = text; *at; at++)
    size += *at == '\t' ? strlen(TAB) : 1;
  char *expanded = arena_allocate(arena, size), *end = expanded;
  for (; *text; text++)
    end = *text == '\t' ? stpcpy(end, TAB) : mempcpy(end, text, 1);
  return expanded;
}

static Location locate(const Reader *reader, yaml_mark_t mark) {
  return (Location){reader->source, (int)mark.line + 1, (int)mark.column + 1};
}

static bool reject(const Reader *reader, const char *message, int limit) {
  return fail(reader->diagnostic, FAILURE_INPUT, locate(reader, reader->event.start_mark), "%s (the limit is %d)",
              message, limit);
}

static bool advance(Reader *reader) {
  yaml_event_delete(&reader->event);
  if (yaml_parser_parse(&reader->parser, &reader->event))
    return true;
  const yaml_parser_t *parser = &reader->parser;
  Location location = locate(reader, parser->problem_mark);
  if (parser->error == YAML_READER_ERROR) {
    location = (Location){reader->source, 1, 1};
    for (size_t at = 0; at < parser->problem_offset; at++)
      location.line += reader->source->text[at] == '\n';
  }
  const char *hint = strstr(reader->source->text, "\xc2\xa0") ? "; make the file's no-break spaces plain ones" : "";
  return fail(reader->diagnostic, FAILURE_INPUT, location, "this is not valid YAML: %s%s%s%s",
              parser->problem ? parser->problem : "out of memory", parser->context ? " " : "",
              parser->context ? parser->context : "", hint);
}

static bool count_nodes(Reader *reader, int64_t weight) {
  reader->nodes += weight;
  return reader->nodes <= YAML_MAX_NODES ||
         reject(reader, "the file has too many values, with its aliases written out", YAML_MAX_NODES);
}

static const Yaml *read_alias(Reader *reader) {
  const char *name = (const char *)reader->event.data.alias.anchor;
  for (int i = reader->anchors.count - 1; i >= 0; i--)
    if (strings_equal(reader->anchors.items[i].name, name))
      return count_nodes(reader, reader->anchors.items[i].weight) ? reader->anchors.items[i].node : NULL;
  fail(reader->diagnostic, FAILURE_INPUT, locate(reader, reader->event.start_mark),
       "no value with the anchor '&%s' ends before this alias", name);
  return NULL;
}

static bool read_scalar(Reader *reader, Yaml *node) {
  const char *text = (const char *)reader->event.data.scalar.value;
  size_t length = reader->event.data.scalar.length;
  if (strlen(text) != length)
    return fail(reader->diagnostic, FAILURE_INPUT, node->location, "text cannot hold a NUL character");
  bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
  if (plain && (!*text || strings_equal(text, "~") || strcasecmp(text, "null") == 0))
    return true;
  node->kind = YAML_TEXT;
  node->text = arena_copy(reader->arena, text, length + 1);
  node->literal = plain && (yaml_scalar(reader->arena, text)->literal || strings_equal(text, "true") ||
                            strings_equal(text, "false"));
  return count_nodes(reader, (int64_t)length / BYTES_PER_NODE);
}

static bool add_pair(Reader *reader, Yaml *map, const Yaml *key, const Yaml *value) {
  if (map->keys.count >= YAML_MAX_KEYS)
    return reject(reader, "this map has too many keys", YAML_MAX_KEYS);
  PUSH(reader->arena, &map->keys, key);
  PUSH(reader->arena, &map->items, value);
  return true;
}

static bool merge_maps(Reader *reader, Yaml *map, const Yaml *merged) {
  YamlList others = yaml_items(reader->arena, merged);
  FOR_EACH (other, others) {
    if (!yaml_expect(other, YAML_MAP, "what '<<' merges", reader->diagnostic))
      return false;
    FOR_EACH (key, other->keys)
      if (!yaml_get(map, key->text) && !add_pair(reader, map, key, other->items.items[key_index]))
        return false;
  }
  return true;
}

static const Yaml *read_node(Reader *reader, int depth);

static bool read_map(Reader *reader, Yaml *map, int depth) {
  const Yaml *merged = NULL;
  map->kind = YAML_MAP;
  while (advance(reader)) {
    if (reader->event.type == YAML_MAPPING_END_EVENT)
      return merge_maps(reader, map, merged);
    const Yaml *key = read_node(reader, depth + 1);
    if (!key || !yaml_expect(key, YAML_TEXT, "a key", reader->diagnostic) || !advance(reader))
      return false;
    const Yaml *value = read_node(reader, depth + 1);
    if (!value)
      return false;
    bool merges = strings_equal(key->text, "<<");
    if (merges ? merged != NULL : yaml_get(map, key->text) != NULL)
      return fail(reader->diagnostic, FAILURE_INPUT, key->location,
                  "'%s' is given twice; remove one, or put '---' between two documents", key->text);
    if (merges)
      merged = value;
    else if (!add_pair(reader, map, key, value))
      return false;
  }
  return false;
}

static bool read_list(Reader *reader, Yaml *list, int depth) {
  list->kind = YAML_LIST;
  while (advance(reader)) {
    if (reader->event.type == YAML_SEQUENCE_END_EVENT)
      return true;
    const Yaml *item = read_node(reader, depth + 1);
    if (!item)
      return false;
    PUSH(reader->arena, &list->items, item);
  }
  return false;
}

/* Reads the node that starts with the current event, up to its last event. */
static const Yaml *read_node(Reader *reader, int depth) {
  const yaml_event_t *event = &reader->event;
  yaml_event_type_t type = event->type;
  if (type == YAML_ALIAS_EVENT)
    return read_alias(reader);
  if (depth > YAML_MAX_DEPTH) {
    reject(reader, "values are nested too deeply", YAML_MAX_DEPTH);
    return NULL;
  }
  const yaml_char_t *anchor = type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                              : type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                                  : event->data.mapping_start.anchor;
  const char *name = anchor ? arena_format(reader->arena, "%s", anchor) : NULL;
  if (name && reader->anchors.count >= YAML_MAX_ANCHORS) {
    reject(reader, "the document has too many anchors", YAML_MAX_ANCHORS);
    return NULL;
  }
  int64_t before = reader->nodes;
  Yaml *node = yaml_new(reader->arena, YAML_NULL);
  node->location = locate(reader, event->start_mark);
  bool read = count_nodes(reader, 1) && (type == YAML_SCALAR_EVENT           ? read_scalar(reader, node)
                                         : type == YAML_SEQUENCE_START_EVENT ? read_list(reader, node, depth)
                                                                             : read_map(reader, node, depth));
  if (read && name)
    PUSH(reader->arena, &reader->anchors, (Anchor){name, node, reader->nodes - before});
  return read ? node : NULL;
}

static size_t byte_offset(Reader *reader, yaml_mark_t mark) {
  const char *text = reader->original;
  while (reader->characters < mark.index && text[reader->bytes]) {
    reader->characters += text[reader->bytes] == '\t' ? strlen(TAB) : 1;
    do
      reader->bytes++;
    while ((text[reader->bytes] & 0xC0) == 0x80);
  }
  return reader->bytes;
}

static bool read_documents(Reader *reader, YamlList *documents) {
  if (!advance(reader))
    return false;
  while (advance(reader)) {
    if (reader->event.type == YAML_STREAM_END_EVENT)
      return true;
    size_t offset = byte_offset(reader, reader->event.start_mark);
    reader->anchors.count = 0;
    const Yaml *node = advance(reader) ? read_node(reader, 0) : NULL;
    if (!node || !advance(reader))
      return false;
    Yaml *root = CLONE(reader->arena, Yaml, node);
    root->offset = offset;
    PUSH(reader->arena, documents, root);
  }
  return false;
}

bool yaml_parse(Arena *arena, const Source *source, YamlList *documents, Diagnostic *diagnostic) {
  const char *original = source->text;
  source =
      CLONE(arena, Source, &((Source){source->path, strchr(original, '\t') ? expand_tabs(arena, original) : original}));
  Reader reader = {.arena = arena, .source = source, .original = original, .diagnostic = diagnostic};
  if (!yaml_parser_initialize(&reader.parser))
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "out of memory");
  yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
  yaml_parser_set_input_string(&reader.parser, (const unsigned char *)source->text, strlen(source->text));
  bool read = read_documents(&reader, documents);
  yaml_event_delete(&reader.event);
  yaml_parser_delete(&reader.parser);
  return read;
}
