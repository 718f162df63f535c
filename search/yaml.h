/* YAML as a tree with locations, over libyaml. Schedules, configs and journals are read and written through it.
 *
 * Aliases and `<<` merges are resolved while reading, a tab counts as eight spaces, and keys are unique text. Every
 * reader below takes NULL, for an absent key, and then leaves its result as it was and succeeds. */
#pragma once

#include "transforms/step.h"

/* Nodes are counted as if every alias were written out. */
enum { YAML_MAX_DEPTH = 32, YAML_MAX_NODES = 500000, YAML_MAX_KEYS = 1000, YAML_MAX_ANCHORS = 1000 };

typedef enum { YAML_NULL, YAML_TEXT, YAML_LIST, YAML_MAP } YamlKind;

typedef struct Yaml Yaml;
typedef LIST(const Yaml *) YamlList;

struct Yaml {
  YamlKind kind;
  Location location;
  const char *text; /* of YAML_TEXT, which numbers are too */
  YamlList items;   /* of a list, or a map's values */
  YamlList keys;    /* of a map */
  bool literal;     /* a number or a bool, which takes no quotes */
  bool block;       /* for writing: one item to a line */
  size_t offset;    /* of a document's root: the byte at which the document starts */
};

/* Appends the roots of the source's documents. Their locations keep its path and text, but not the struct. */
bool yaml_parse(Arena *arena, const Source *source, YamlList *documents, Diagnostic *diagnostic);

/* NULL unless `map` is a map with that key. */
const Yaml *yaml_get(const Yaml *map, const char *key);
/* Fails unless the node is of that kind, calling it `what`. A null passes as an empty list or map. */
bool yaml_expect(const Yaml *node, YamlKind kind, const char *what, Diagnostic *diagnostic);
/* Fails unless it is a map whose keys are among `known`, which ends with NULL. Suggests the nearest key. */
bool yaml_expect_keys(Arena *arena, const Yaml *map, const char *what, const char *const *known,
                      Diagnostic *diagnostic);
/* A list's items, nothing for NULL or a null, and anything else as a list of one. */
YamlList yaml_items(Arena *arena, const Yaml *node);

bool yaml_read_text(const Yaml *node, const char *what, const char **text, Diagnostic *diagnostic);
bool yaml_read_integer(const Yaml *node, const char *what, int64_t least, int64_t most, int64_t *value,
                       Diagnostic *diagnostic);
bool yaml_read_real(const Yaml *node, const char *what, double *value, Diagnostic *diagnostic);
/* One of `words`, which ends with NULL. */
bool yaml_read_word(Arena *arena, const Yaml *node, const char *what, const char *const *words, int *index,
                    Diagnostic *diagnostic);
/* Splits `name: {fields}`, or a bare `name`, into a step with no values yet and its map of fields, which may be null.
 */
Step *yaml_read_step_name(Arena *arena, const Yaml *node, const Yaml **fields, Diagnostic *diagnostic);
/* Appends validated steps. */
bool yaml_read_steps(Arena *arena, const Yaml *list, StepList *steps, Diagnostic *diagnostic);

/* Building a tree to write. */
Yaml *yaml_new(Arena *arena, YamlKind kind);
Yaml *yaml_text(Arena *arena, const char *text); /* stays text, whatever it looks like; NULL gives NULL */
Yaml *yaml_integer(Arena *arena, int64_t value);
Yaml *yaml_real(Arena *arena, double value); /* to six digits; a null unless it is finite */
Yaml *yaml_bool(Arena *arena, bool value);
Yaml *yaml_scalar(Arena *arena, const char *text); /* a number if it is spelt as JSON spells one, else text */
Yaml *yaml_steps(Arena *arena, StepList steps);
/* Adds a key, unless `value` is NULL. */
void yaml_put(Arena *arena, Yaml *map, const char *key, const Yaml *value);

/* One document that starts with `---` and ends with a newline. It is one line unless the root is `block`. */
const char *yaml_print(Arena *arena, const Yaml *root);
const char *yaml_print_json(Arena *arena, const Yaml *root);
