/* The words that the parser and the printer share. */
#pragma once

#include "ir/ir.h"

/* Each is indexed by its enumeration, and ends with NULL. The empty word is never written. */
extern const char *const function_words[], *const direction_words[], *const space_words[], *const loop_words[],
                                                                                               *const fp_words[];

/* The index, or -1. */
int words_find(const char *const *words, const char *word);
/* Whether it is a name only in backquotes. Every other keyword has its meaning only in its place. */
bool word_is_reserved(const char *word);
/* Whether it stands for an infinity or a NaN, unless something in scope was declared by this name without backquotes.
 */
bool word_is_number(const char *word);
/* How many characters at the start of the text form a name. */
size_t word_length(const char *text);
/* The printer tells equal names apart as i, i'2, i'3. All read back as `i`, since schedules name loops and arrays. */
const char *word_stem(Arena *arena, const char *word);
/* Reads "f32" or "f32x8". */
bool word_type(const char *word, Type *type);
/* The operation that is called by this name, or OP_COUNT. */
Op word_builtin(const char *word);
/* Whether the operand has the type of the result, so that a literal in its place takes the type of the context. */
bool operand_shares_type(Op op, int operand);
/* Whether there is a form `x op= e`. */
bool op_has_assignment(Op op);
bool expr_has_random(const Expr *expr);
