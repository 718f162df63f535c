#include "ir/syntax/words.h"

#include "ir/text.h"
#include "ir/walk.h"

#include <stdlib.h>
#include <string.h>

const char *const function_words[] = {"kernel", "func", "reduction", "assign", NULL};
const char *const direction_words[] = {"", "in", "out", "inout", NULL};
const char *const space_words[] = {"", "device", "shared", NULL};
const char *const loop_words[] = {"",       "parallel", "dynamic", "unroll",      "jam",
                                  "vector", "block",    "thread",  "cooperative", NULL};
const char *const fp_words[] = {"strict", "fma", "fast", NULL};

int words_find(const char *const *words, const char *word) {
  for (int i = 0; words[i]; i++)
    if (strings_equal(words[i], word))
      return i;
  return -1;
}

bool word_is_reserved(const char *word) {
  static const char *const reserved[] = {"let",       "var",   "if",     "else", "for",   "forall", "where",
                                         "elsewhere", "while", "return", "true", "false", NULL};
  return words_find(reserved, word) >= 0;
}

bool word_is_number(const char *word) {
  static const char *const numbers[] = {"inf", "nan", "INFINITY", "NAN", NULL};
  return words_find(numbers, word) >= 0;
}

static bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool continues_word(char c) {
  return is_letter(c) || is_digit(c);
}

size_t word_length(const char *text) {
  size_t length = 0;
  if (is_letter(text[0]))
    while (continues_word(text[length]) || (text[length] == '.' && continues_word(text[length + 1])) ||
           (text[length] == '\'' && is_digit(text[length + 1])))
      length++;
  return length;
}

const char *word_stem(Arena *arena, const char *word) {
  const char *mark = strchr(word, '\'');
  return mark && mark > word && is_digit(mark[1]) ? arena_format(arena, "%.*s", (int)(mark - word), word) : word;
}

bool word_type(const char *word, Type *type) {
  for (Scalar scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++) {
    size_t length = strlen(scalar_name(scalar));
    if (strncmp(word, scalar_name(scalar), length) != 0)
      continue;
    char *end = NULL;
    long lanes = word[length] == 'x' ? strtol(word + length + 1, &end, 10) : 1;
    if (end ? *end || lanes < 2 || lanes > MAX_LANES : word[length] != '\0')
      return false;
    *type = (Type){scalar, (int)lanes};
    return true;
  }
  return false;
}

Op word_builtin(const char *word) {
  for (Op op = OP_MIN; op < OP_COUNT; op++)
    if (strings_equal(op_info(op)->spelling, word))
      return op;
  return OP_COUNT;
}

bool operand_shares_type(Op op, int operand) {
  if (op == OP_SELECT)
    return operand > 0;
  if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
    return operand == 0;
  return op < OP_RANDOM && op != OP_CAST && !op_info(op)->compares;
}

bool op_has_assignment(Op op) {
  return op >= OP_ADD && op <= OP_SHIFT_RIGHT;
}

static bool is_random(const Expr *expr) {
  return expr_is_op(expr, OP_RANDOM);
}

bool expr_has_random(const Expr *expr) {
  return expr_has_part(expr, is_random);
}
