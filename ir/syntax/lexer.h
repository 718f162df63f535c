/* Text to tokens. */
#pragma once

#include "ir/diagnostic.h"

typedef enum {
  TOKEN_END,
  TOKEN_WORD,
  TOKEN_QUOTED, /* a name in backquotes, which its text lacks */
  TOKEN_INTEGER,
  TOKEN_REAL,
  TOKEN_SIGN,
} TokenKind;

typedef struct {
  const char *text;
  Location location;
  TokenKind kind;
  int to_partner;   /* of an opening bracket: how many tokens later it closes */
  bool starts_line; /* and stands directly inside no round or square bracket, so a statement may end before it */
} Token;

/* The tokens, up to a TOKEN_END. Fails on a stray character, a malformed number or an unmatched bracket. */
const Token *lex(Arena *arena, const Source *source, Diagnostic *diagnostic);
