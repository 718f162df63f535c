#include "backends/c/names.h"

#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

enum { MAX_NAME_LENGTH = 48 }; /* with a suffix, it stays within Fortran's 63 */

/* Each word stands between spaces. */
static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield"
    " compl concept const const_cast consteval constexpr constinit continue decltype default delete do double"
    " dynamic_cast else enum explicit export extern false float for friend goto if inline int long main mutable "
    "namespace"
    " new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local "
    "throw"
    " true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq"
    " linux unix NULL ";
/* Macros of common headers, which a program may include before ours. */
static const char macros[] = " I complex imaginary errno stdin stdout stderr EOF NAN INFINITY ";

const char *c_scalar_type(Scalar scalar) {
  static const char *const names[SCALAR_COUNT] = {"void",    "bool",     "int8_t",   "int16_t",  "int32_t", "int64_t",
                                                  "uint8_t", "uint16_t", "uint32_t", "uint64_t", "float",   "double"};
  return names[scalar];
}

static bool is_listed(const char *words, const char *name) {
  size_t length = strlen(name);
  for (const char *found = strstr(words, name); found && length; found = strstr(found + 1, name))
    if (found[-1] == ' ' && found[length] == ' ')
      return true;
  return false;
}

static bool ends_with(const char *name, const char *suffix) {
  return strlen(name) > strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

/* Like a macro's temporary, such as a_, or a vector type, such as f64x4. */
static bool is_generated(const char *name) {
  const char *after_stem = name + strspn(name, "boolfiu");
  const char *after_bits = after_stem + strspn(after_stem, DIGITS);
  if (after_stem > name && after_bits[0] == 'x' && after_bits[1])
    return !after_bits[1 + strspn(after_bits + 1, DIGITS)];
  return name[0] >= 'a' && name[1] == '_' && !name[2];
}

/* Whether C, C++, a compiler or a header that generated code includes may give the name a meaning. */
static bool is_reserved(const char *name) {
  bool like_a_limit = strspn(name, CAPITALS) >= 3 && (ends_with(name, "_MIN") || ends_with(name, "_MAX") ||
                                                      ends_with(name, "_WIDTH") || ends_with(name, "_C"));
  return is_listed(keywords, name) || is_listed(macros, name) || is_generated(name) || like_a_limit ||
         ends_with(name, "_t");
}

char *identifier_from(Arena *arena, const char *name) {
  /* Generated code keeps the prefix nestune for its own names. */
  bool starts_well = strspn(name, LETTERS) && strncasecmp(name, "nestune", strlen("nestune")) != 0;
  char *identifier = arena_format(arena, "%s%.*s", starts_well ? "" : "v", MAX_NAME_LENGTH, name);
  for (char *c = identifier; *c; c++)
    if (!strchr(LETTERS DIGITS, *c))
      *c = '_';
  return identifier;
}

const char *c_fresh_name(Map *taken, const char *name) {
  const char *stem = identifier_from(taken->arena, name), *fresh = stem;
  if (is_reserved(stem))
    fresh = arena_format(taken->arena, "%s_", stem);
  int *copies = map_get(taken, fresh);
  while (map_get(taken, fresh))
    fresh = arena_format(taken->arena, "%s_%d", stem, ++*copies + 1);
  map_put(taken, fresh, NEW(taken->arena, int));
  return fresh;
}

const char *comment_from(Arena *arena, const char *text) {
  char *safe = arena_format(arena, "%s", text);
  for (char *c = safe; *c; c++) {
    bool pairs = (c[0] == '*' && c[1] == '/') || (c[0] == '/' && c[1] == '*') || (c[0] == '?' && c[1] == '?');
    if (*c < ' ' || *c > '~' || *c == '\\' || pairs)
      *c = '_';
  }
  return safe;
}

const char *c_parameter(Arena *arena, const Symbol *symbol, const char *type, const char *name, bool unaliased) {
  if (symbol->kind == SYMBOL_VALUE)
    return arena_format(arena, "%s %s", type, name);
  return arena_format(arena, "%s%s *%s%s", symbol->direction == DIRECTION_IN ? "const " : "", type,
                      unaliased ? "restrict " : "", name);
}

bool c_check_export_name(const char *name, Location location, Diagnostic *diagnostic) {
  if (!*name || (*name >= '0' && *name <= '9') || name[strspn(name, LETTERS DIGITS "_")])
    return fail(diagnostic, FAILURE_INPUT, location,
                "C cannot call a function named '%s'; rename the kernel, with letters, digits and _ only", name);
  return true;
}

bool c_is_keyword(const char *name) {
  return is_listed(keywords, name);
}
