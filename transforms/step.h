/* Steps as data, and the table of their types. Schedule files, --help and the search all read this table. */
#pragma once

#include "ir/diagnostic.h"

typedef struct Nest Nest;
typedef struct Step Step;

typedef enum {
  FIELD_LOOP,   /* the handle of a live loop */
  FIELD_NAME,   /* any other text */
  FIELD_NUMBER, /* a whole number from `least` to `most`, or one of the `words` */
  FIELD_WORD,   /* one of the `words` */
} FieldKind;

typedef struct {
  const char *key;
  FieldKind kind;
  bool list, required;
  int64_t least, most;
  const char *words[6];
} Field;

enum { MAX_FIELDS = 6 };

typedef struct {
  const char *name;
  const char *summary;      /* one line */
  Field fields[MAX_FIELDS]; /* unused ones have no key */
  /* Changes the nest in place. The caller has validated the fields, and checks dependences afterwards. */
  bool (*apply)(Nest *nest, const Step *step, Diagnostic *diagnostic);
} StepType;

struct Step {
  const StepType *type;
  Location location;
  StringList values[MAX_FIELDS]; /* by the field's position; empty if absent */
};
typedef LIST(const Step *) StepList;

enum { MAX_STEPS = 4096 };

/* Ends with NULL. */
extern const StepType *const step_types[];

/* Fails on an unknown name, with the nearest one. */
Step *step_new(Arena *arena, const char *name, Location location, Diagnostic *diagnostic);
int step_field_index(const StepType *type, const char *key); /* -1 for an unknown key */
/* Appends one value to a field. Fails on an unknown key, or a value that the field does not take. */
bool step_add(Arena *arena, Step *step, const char *key, const char *value, Location location, Diagnostic *diagnostic);
/* Fails if a required field is absent. */
bool step_validate(const Step *step, Diagnostic *diagnostic);
/* A step from words, for programs: "tile loops=i,j sizes=8,8". */
Step *step_parse(Arena *arena, const char *words, Diagnostic *diagnostic);
/* The same, for words that are sure to be well formed. Aborts if they are not. */
Step *step_of(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
Step *step_copy(Arena *arena, const Step *step); /* deep, but for its location */

StringList step_list(const Step *step, const char *key);
const char *step_text(const Step *step, const char *key, const char *otherwise);
int64_t step_number(const Step *step, const char *key, int64_t otherwise);
NumberList step_numbers(Arena *arena, const Step *step, const char *key);
/* For people: "tile: {loops: [i, j], sizes: [8, 8]}". */
const char *step_print(Arena *arena, const Step *step);

/* Fails with FAILURE_REFUSED at the step's location, naming the step. */
bool step_refuse(const Step *step, Diagnostic *diagnostic, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
