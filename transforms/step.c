#include "transforms/step.h"

#include "ir/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 256, MAX_TEXT_BYTES = 1024 };

Step *step_new(Arena *arena, const char *name, Location location, Diagnostic *diagnostic) {
  StringList names = {0};
  for (const StepType *const *type = step_types; *type; type++) {
    if (strings_equal((*type)->name, name))
      return CLONE(arena, Step, (&(Step){.type = *type, .location = location}));
    PUSH(arena, &names, (*type)->name);
  }
  fail(diagnostic, FAILURE_INPUT, location, "unknown step '%.100s'; %s", name, strings_suggest(arena, names, name));
  return NULL;
}

int step_field_index(const StepType *type, const char *key) {
  for (int i = 0; i < MAX_FIELDS && type->fields[i].key; i++)
    if (strings_equal(type->fields[i].key, key))
      return i;
  return -1;
}

/* A handle is printed as IR, where a backquote or a line break would end it and let the rest be read as code. */
static bool is_name(const char *text) {
  for (const char *at = text; *at; at++)
    if (*at == '`' || iscntrl((unsigned char)*at))
      return false;
  return *text && strlen(text) <= MAX_TEXT_BYTES;
}

static bool check_value(Arena *arena, const Field *field, const char *value, Location location,
                        Diagnostic *diagnostic) {
  StringList words = {0};
  for (int i = 0; i < COUNT_OF(field->words) && field->words[i]; i++)
    PUSH(arena, &words, field->words[i]);
  if (strings_find(words, value) >= 0)
    return true;
  if (field->kind == FIELD_WORD)
    return fail(diagnostic, FAILURE_INPUT, location, "'%s' cannot be '%.100s'; %s", field->key, value,
                strings_suggest(arena, words, value));
  if (field->kind != FIELD_NUMBER)
    return is_name(value) || fail(diagnostic, FAILURE_INPUT, location,
                                  "'%s' needs a name of 1 to %d bytes, with no backquote or control character",
                                  field->key, MAX_TEXT_BYTES);
  char *end;
  errno = 0;
  int64_t number = strtoll(value, &end, 10);
  return (*value && !*end && !errno && number >= field->least && number <= field->most) ||
         fail(diagnostic, FAILURE_INPUT, location,
              "'%s' needs a whole number from %" PRId64 " to %" PRId64 "%s%s, not '%.100s'", field->key, field->least,
              field->most, words.count ? ", or " : "", strings_join(arena, words, ", "), value);
}

bool step_add(Arena *arena, Step *step, const char *key, const char *value, Location location, Diagnostic *diagnostic) {
  int index = step_field_index(step->type, key);
  if (index < 0) {
    StringList keys = {0};
    for (int i = 0; i < MAX_FIELDS && step->type->fields[i].key; i++)
      PUSH(arena, &keys, step->type->fields[i].key);
    return fail(diagnostic, FAILURE_INPUT, location, "%s has no key '%.100s'; %s", step->type->name, key,
                strings_suggest(arena, keys, key));
  }
  const Field *field = &step->type->fields[index];
  if (step->values[index].count == (field->list ? MAX_VALUES : 1))
    return fail(diagnostic, FAILURE_INPUT, location, "'%s' takes at most %d value%s", key, step->values[index].count,
                field->list ? "s" : "");
  if (!check_value(arena, field, value, location, diagnostic))
    return false;
  PUSH(arena, &step->values[index], arena_format(arena, "%s", value));
  return true;
}

bool step_validate(const Step *step, Diagnostic *diagnostic) {
  for (int i = 0; i < MAX_FIELDS; i++)
    if (step->type->fields[i].required && step->values[i].count == 0)
      return fail(diagnostic, FAILURE_INPUT, step->location, "%s needs '%s'", step->type->name,
                  step->type->fields[i].key);
  return true;
}

Step *step_parse(Arena *arena, const char *words, Diagnostic *diagnostic) {
  char *rest = arena_format(arena, "%s", words + strspn(words, " "));
  Step *step = step_new(arena, strsep(&rest, " "), NOWHERE, diagnostic);
  while (step && rest) {
    char *values = strsep(&rest, " ");
    const char *key = strsep(&values, "=");
    while (values)
      if (!step_add(arena, step, key, strsep(&values, ","), NOWHERE, diagnostic))
        return NULL;
  }
  return step && step_validate(step, diagnostic) ? step : NULL;
}

Step *step_of(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Diagnostic diagnostic;
  Step *step = step_parse(arena, arena_vformat(arena, format, arguments), &diagnostic);
  va_end(arguments);
  if (!step) {
    fputs(diagnostic.report, stderr);
    abort();
  }
  return step;
}

Step *step_copy(Arena *arena, const Step *step) {
  Step *copy = CLONE(arena, Step, (&(Step){.type = step->type}));
  for (int i = 0; i < MAX_FIELDS; i++)
    FOR_EACH (value, step->values[i])
      PUSH(arena, &copy->values[i], arena_format(arena, "%s", value));
  return copy;
}

StringList step_list(const Step *step, const char *key) {
  int index = step_field_index(step->type, key);
  return index < 0 ? (StringList){0} : step->values[index];
}

const char *step_text(const Step *step, const char *key, const char *otherwise) {
  StringList values = step_list(step, key);
  return values.count ? values.items[0] : otherwise;
}

int64_t step_number(const Step *step, const char *key, int64_t otherwise) {
  const char *text = step_text(step, key, NULL);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

NumberList step_numbers(Arena *arena, const Step *step, const char *key) {
  StringList values = step_list(step, key);
  NumberList numbers = {0};
  FOR_EACH (value, values)
    PUSH(arena, &numbers, strtoll(value, NULL, 10));
  return numbers;
}

const char *step_print(Arena *arena, const Step *step) {
  StringList fields = {0};
  for (int i = 0; i < MAX_FIELDS; i++) {
    const Field *field = &step->type->fields[i];
    if (step->values[i].count)
      PUSH(arena, &fields,
           arena_format(arena, field->list ? "%s: [%s]" : "%s: %s", field->key,
                        strings_join(arena, step->values[i], ", ")));
  }
  return arena_format(arena, "%s: {%s}", step->type->name, strings_join(arena, fields, ", "));
}

bool step_refuse(const Step *step, Diagnostic *diagnostic, const char *format, ...) {
  Arena *arena = arena_create();
  va_list arguments;
  va_start(arguments, format);
  const char *reason = arena_vformat(arena, format, arguments);
  va_end(arguments);
  fail(diagnostic, FAILURE_REFUSED, step->location, "cannot apply %.200s: %s", step_print(arena, step), reason);
  arena_destroy(arena);
  return false;
}
