#include "ir/syntax/lexer.h"

#include "ir/syntax/words.h"

#include <string.h>

enum { MAX_TOKENS = 1000000, MAX_TOKEN_LENGTH = 1000 };

typedef struct {
  Arena *arena;
  Diagnostic *diagnostic;
  const char *at, *line_start;
  Location location;
  LIST(Token) tokens;
  LIST(int) open; /* the indices of unclosed brackets */
} Lexer;

static const char digits[] = "0123456789", hex_digits[] = "0123456789abcdefABCDEF";

static bool is_one_of(char c, const char *set) {
  return c && strchr(set, c);
}

/* Returns whether it passed the end of a line, which a carriage return alone also is. */
static bool skip_space(Lexer *lexer) {
  static const char no_break_space[] = "\xc2\xa0"; /* comes with text pasted from a web page */
  bool newline = false;
  for (;; lexer->at++) {
    if (*lexer->at == '#')
      lexer->at += strcspn(lexer->at, "\r\n");
    if (lexer->at[0] == no_break_space[0] && lexer->at[1] == no_break_space[1])
      lexer->at++;
    else if (!is_one_of(*lexer->at, " \t\f\v\r\n"))
      break;
    newline |= is_one_of(*lexer->at, "\r\n");
    if (*lexer->at == '\n') {
      lexer->line_start = lexer->at + 1;
      lexer->location.line++;
    }
  }
  lexer->location.column = (int)(lexer->at - lexer->line_start) + 1;
  return newline;
}

/* As in C, but `0..n` is a range. Returns 0 if it is malformed. */
static size_t number_length(const char *text, TokenKind *kind) {
  bool hex = text[0] == '0' && is_one_of(text[1], "xX") && is_one_of(text[2], hex_digits);
  const char *at = text + (hex ? 2 : 0), *set = hex ? hex_digits : digits;
  at += strspn(at, set);
  *kind = TOKEN_INTEGER;
  if (at[0] == '.' && at[1] != '.') {
    *kind = TOKEN_REAL;
    at += 1 + strspn(at + 1, set);
  }
  if (is_one_of(*at, hex ? "pP" : "eE")) {
    *kind = TOKEN_REAL;
    at += 1 + is_one_of(at[1], "+-");
    if (!is_one_of(*at, digits))
      return 0;
    at += strspn(at, digits);
  } else if (hex && *kind == TOKEN_REAL) {
    return 0;
  }
  at += *kind == TOKEN_REAL && *at == 'f';
  bool octal = *kind == TOKEN_INTEGER && text[0] == '0' && is_one_of(text[1], digits);
  bool runs_on = word_length(at) > 0 || is_one_of(*at, digits) || (at[0] == '.' && at[1] != '.');
  return octal || runs_on ? 0 : (size_t)(at - text);
}

static size_t sign_length(const char *text) {
  static const char *const signs[] = {"..=", "<<=", ">>=", "..", "->", "<<", ">>", "<=", ">=", "==", "!=",
                                      "&&",  "||",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^="};
  for (int i = 0; i < COUNT_OF(signs); i++)
    if (signs[i][0] == text[0] && strncmp(text, signs[i], strlen(signs[i])) == 0)
      return strlen(signs[i]);
  return is_one_of(*text, "+-*/%&|^~!<>=?:,;()[]{}");
}

static bool refuse(Lexer *lexer, const char *message) {
  return fail(lexer->diagnostic, FAILURE_INPUT, lexer->location, "%s", message);
}

static bool refuse_character(Lexer *lexer) {
  unsigned char c = (unsigned char)*lexer->at;
  if (c > ' ' && c < 127)
    return refuse(lexer, arena_format(lexer->arena, "stray `%c`; remove it", c));
  return refuse(lexer,
                arena_format(lexer->arena, "stray byte 0x%02x; outside comments and backquotes, write ASCII", c));
}

static bool read_token(Lexer *lexer, Token *token) {
  const char *text = lexer->at;
  size_t length = word_length(text);
  token->kind = TOKEN_WORD;
  if (*text == '`') {
    token->kind = TOKEN_QUOTED;
    length = strcspn(++text, "`\r\n");
    if (length == 0 || text[length] != '`')
      return refuse(lexer, "expected a name, and a closing backquote on the same line");
    lexer->at += 2;
  } else if (is_one_of(text[text[0] == '.'], digits)) {
    length = number_length(text, &token->kind);
    if (length == 0)
      return refuse(lexer, "malformed number; write it as 12, 0x1f, 1.5 or 2e-3, with no leading zeros");
  } else if (text[0] == '/' && is_one_of(text[1], "/*")) {
    return refuse(lexer, "a comment starts with `#`");
  } else if (length == 0) {
    token->kind = TOKEN_SIGN;
    length = sign_length(text);
    if (length == 0)
      return refuse_character(lexer);
  }
  if (length > MAX_TOKEN_LENGTH)
    return refuse(lexer, arena_format(lexer->arena, "over %d characters in a word; shorten it", MAX_TOKEN_LENGTH));
  token->text = memcpy(arena_allocate(lexer->arena, length + 1), text, length);
  lexer->at += length;
  return true;
}

static Token *innermost_bracket(const Lexer *lexer) {
  return lexer->open.count > 0 ? &lexer->tokens.items[LAST(lexer->open)] : NULL;
}

static char closer(const Token *opener) {
  return strchr("()[]{}", opener->text[0])[1];
}

static bool match_bracket(Lexer *lexer, char sign) {
  if (is_one_of(sign, "([{"))
    PUSH(lexer->arena, &lexer->open, lexer->tokens.count);
  if (!is_one_of(sign, ")]}"))
    return true;
  Token *opener = innermost_bracket(lexer);
  if (!opener)
    return refuse(lexer, arena_format(lexer->arena, "this `%c` closes nothing; remove it", sign));
  if (closer(opener) != sign)
    return fail(lexer->diagnostic, FAILURE_INPUT, opener->location,
                "this `%s` is not closed before the `%c` on line %d; add a `%c`", opener->text, sign,
                lexer->location.line, closer(opener));
  opener->to_partner = lexer->tokens.count - LAST(lexer->open);
  lexer->open.count--;
  return true;
}

static bool read_tokens(Lexer *lexer) {
  for (;;) {
    bool newline = skip_space(lexer);
    const Token *opener = innermost_bracket(lexer);
    Token token = {"", lexer->location, .starts_line = newline && (!opener || closer(opener) == '}')};
    if (!*lexer->at && opener)
      return fail(lexer->diagnostic, FAILURE_INPUT, opener->location, "this `%s` is never closed; add a `%c`",
                  opener->text, closer(opener));
    if (lexer->tokens.count == MAX_TOKENS)
      return refuse(lexer, arena_format(lexer->arena, "over %d tokens; pass large tables as arrays", MAX_TOKENS));
    if (*lexer->at && (!read_token(lexer, &token) || (token.kind == TOKEN_SIGN && !match_bracket(lexer, *token.text))))
      return false;
    PUSH(lexer->arena, &lexer->tokens, token);
    if (token.kind == TOKEN_END)
      return true;
  }
}

const Token *lex(Arena *arena, const Source *source, Diagnostic *diagnostic) {
  Lexer lexer = {arena, diagnostic, source->text, source->text, .location = {source, 1, 1}};
  return read_tokens(&lexer) ? lexer.tokens.items : NULL;
}
