/* What a --config file holds. docs/search.md describes the file. */
#pragma once

#include "search/builder.h"

/* One field of a step, with the values that it may take. */
typedef struct {
  const char *key;
  LIST(StringList) choices;
} Blank;

/* A step with choices in place of values. Blanks with the same key follow each other in that field's list. */
typedef struct {
  const StepType *type; /* NULL for no step */
  Location location;
  LIST(Blank) blanks;
} Template;
typedef LIST(Template) TemplateList;

/* For each place in a chain, the steps that may stand there. */
typedef LIST(TemplateList) Chain;

struct Config {
  const char *text; /* of its file */
  bool limits_steps;
  StringList steps;
  NumberList numbers[TOPIC_COUNT]; /* empty where there is no limit */
  StringList words[TOPIC_COUNT];
  StepList hoisting; /* licm steps, with NULL for none */
  Chain chain;
  StepList start;
};

/* Another process's config from its text, but for its `start`, which may name a file. */
Config *config_from_text(Arena *arena, const char *text);
