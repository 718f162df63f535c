/* Reading tokens, reporting errors and keeping scopes. */
#include "ir/syntax/parser.h"

#include "ir/build.h"
#include "ir/text.h"

Parser parser_at(Arena *arena, File *file, const Token *at) {
  Map empty = {.arena = arena, .by_text = true};
  return (Parser){.arena = arena, .file = file, .at = at, .names = empty, .labels = empty};
}

void parser_fail(Parser *parser, Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(parser->arena, format, arguments);
  va_end(arguments);
  fail(parser->file->diagnostic, FAILURE_INPUT, location, "%s", message);
  longjmp(parser->file->escape, 1);
}

void parser_expected(Parser *parser, const char *what) {
  if (parser->at->kind == TOKEN_END)
    parser_fail(parser, parser->at->location, "expected %s, but the text ends here", what);
  parser_fail(parser, parser->at->location, "expected %s, found `%.60s`", what, parser->at->text);
}

const char *parser_suggest(Parser *parser, StringList choices, const char *word, const char *advice) {
  const char *nearest = strings_nearest(choices, word);
  return nearest ? arena_format(parser->arena, "did you mean `%s`?", nearest) : advice;
}

bool token_is(const Token *token, const char *text) {
  return token->text[0] == text[0] && token->kind != TOKEN_QUOTED && strings_equal(token->text, text);
}

bool token_is_name(const Token *token) {
  return token->kind == TOKEN_QUOTED || (token->kind == TOKEN_WORD && !word_is_reserved(token->text));
}

bool parser_accept(Parser *parser, const char *text) {
  bool found = token_is(parser->at, text);
  parser->at += found;
  return found;
}

bool parser_accept_on_line(Parser *parser, const char *text) {
  return !parser->at->starts_line && parser_accept(parser, text);
}

int parser_accept_word(Parser *parser, const char *const *words) {
  for (int i = 1; words[i]; i++)
    if (parser_accept(parser, words[i]))
      return i;
  return 0;
}

void parser_expect(Parser *parser, const char *text) {
  if (!parser_accept(parser, text))
    parser_expected(parser, arena_format(parser->arena, "`%s`", text));
}

const Token *parser_expect_name(Parser *parser, const char *what) {
  if (parser->at->kind == TOKEN_WORD && !token_is_name(parser->at))
    parser_fail(parser, parser->at->location, "expected %s, found the keyword `%s`; as a name it needs backquotes",
                what, parser->at->text);
  if (!token_is_name(parser->at))
    parser_expected(parser, what);
  return parser->at++;
}

void parser_separate(Parser *parser, const char *closer) {
  if (!parser_accept(parser, ",") && !token_is(parser->at, closer))
    parser_expected(parser, arena_format(parser->arena, "`,` or `%s`", closer));
}

bool parser_at_statement_end(const Parser *parser) {
  const Token *next = parser->at;
  return next->starts_line || next->kind == TOKEN_END || token_is(next, ";") || token_is(next, "}");
}

void parser_descend(Parser *parser) {
  if (++parser->nesting > MAX_NESTING)
    parser_fail(parser, parser->at->location, "nested over %d deep; name the inner parts with `let` or `func`",
                MAX_NESTING);
}

void parser_open_scope(Parser *parser) {
  parser_descend(parser);
  parser->scope++;
}

void parser_close_scope(Parser *parser) {
  for (; parser->bindings.count > 0 && LAST(parser->bindings)->scope == parser->scope; parser->bindings.count--)
    map_put(&parser->names, LAST(parser->bindings)->name->text, LAST(parser->bindings)->hidden);
  parser->scope--;
  parser->nesting--;
}

Symbol *parser_symbol(Parser *parser, SymbolKind kind, const Token *name, Type type) {
  Symbol *symbol = symbol_new(parser->arena, kind, word_stem(parser->arena, name->text), type);
  symbol->location = name->location;
  return symbol;
}

Binding *parser_declare(Parser *parser, const Symbol *symbol, const Token *name) {
  Binding *hidden = map_get(&parser->names, name->text);
  if (hidden && hidden->scope == parser->scope)
    parser_fail(parser, symbol->location, "`%s` is already declared on line %d; choose another name", name->text,
                hidden->symbol->location.line);
  Binding *binding = CLONE(parser->arena, Binding, (&(Binding){symbol, name, hidden, parser->scope, false}));
  map_put(&parser->names, name->text, binding);
  PUSH(parser->arena, &parser->bindings, binding);
  return binding;
}

bool parser_knows(const Parser *parser, const Token *name) {
  const Binding *binding = map_get(&parser->names, name->text);
  const Item *item = map_get(&parser->file->named, name->text);
  if (!binding && (!item || !token_is(item->start, "const")))
    return false;
  bool quoted = (binding ? binding->name : item->start + 1)->kind == TOKEN_QUOTED;
  return !quoted || name->kind == TOKEN_QUOTED || !word_is_number(name->text);
}

const Symbol *parser_resolve(Parser *parser, const Token *name) {
  const Binding *binding = map_get(&parser->names, name->text);
  if (binding)
    return binding->symbol;
  const Item *item = map_get(&parser->file->named, name->text);
  if (item && token_is(item->start, "const"))
    return parser_use_item(parser, name)->constant;
  if (item)
    parser_fail(parser, name->location, "`%s` names the %s on line %d, not a value", name->text, item->start->text,
                item->start->location.line);
  StringList names = {0};
  for (int i = parser->bindings.count - 1; i >= 0; i--)
    PUSH(parser->arena, &names, parser->bindings.items[i]->name->text);
  const char *advice = "declare it with `let` or `var`, or make it a parameter";
  if (!parser->item)
    advice = arena_format(parser->arena, "the names here are %s", strings_join(parser->arena, names, ", "));
  parser_list_items(parser, "const", &names);
  parser_fail(parser, name->location, "unknown name `%s`; %s", name->text,
              parser_suggest(parser, names, name->text, advice));
}
