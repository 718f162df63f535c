/* Finds pragmas among a file's tokens, as the syntax tree has none, and splits them into clauses. */
#if HAVE_LIBCLANG
#include <ctype.h>
#include <string.h>

#include "ir/c/clang/translator.h"
#include "ir/map.h"

size_t bracketed_length(const char *text) {
  size_t length = 0;
  for (int depth = 0; text[length];) {
    char character = text[length++];
    depth += (character == '(' || character == '[') - (character == ')' || character == ']');
    if (depth == 0)
      break;
  }
  return length;
}

static const char *trimmed(Arena *arena, const char *start, const char *end) {
  while (start < end && isspace((unsigned char)*start))
    start++;
  while (end > start && isspace((unsigned char)end[-1]))
    end--;
  return arena_format(arena, "%.*s", (int)(end - start), start);
}

static size_t word_length(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]) || text[length] == '_')
    length++;
  return length;
}

Pragma pragma_parse(Arena *arena, const char *text, Location location) {
  Pragma pragma = {.location = location};
  while (*text) {
    const char *end = text + word_length(text);
    size_t length = bracketed_length(text);
    if (end > text)
      PUSH(arena, &pragma.items, (Clause){trimmed(arena, text, end), NULL});
    else if (*text == '(' && length > 1 && pragma.items.count > 0)
      LAST(pragma.items).argument = trimmed(arena, text + 1, text + length - 1);
    text = end > text ? end : *text == '(' ? text + length : text + 1;
  }
  return pragma;
}

const Clause *pragma_item(const Pragma *pragma, const char *name) {
  for (int i = 0; i < pragma->items.count; i++)
    if (strings_equal(pragma->items.items[i].name, name))
      return &pragma->items.items[i];
  return NULL;
}

bool has_any(Translator *translator, const Pragma *pragma, const char *names) {
  Pragma wanted = pragma_parse(translator->arena, names, NOWHERE);
  FOR_EACH (item, wanted.items)
    if (pragma_item(pragma, item.name))
      return true;
  return false;
}

bool is_family(const Pragma *pragma, const char *family) {
  return strings_equal(pragma->items.items[0].name, family);
}

bool is_one_of(Translator *translator, const Clause *clause, const char *names) {
  return has_any(translator, &(Pragma){.items = {(Clause *)clause, 1, 0}}, names);
}

StringList split_arguments(Arena *arena, const char *text) {
  StringList pieces = {0};
  while (text && *text) {
    const char *end = text;
    while (*end && *end != ',')
      end += *end == '(' || *end == '[' ? bracketed_length(end) : 1;
    PUSH(arena, &pieces, trimmed(arena, text, end));
    text = end + (*end == ',');
  }
  return pieces;
}

StringList listed_variables(Arena *arena, const char *argument) {
  StringList pieces = split_arguments(arena, argument), names = {0};
  FOR_EACH (piece, pieces) {
    const char *end = piece + strcspn(piece, "["), *colon = memrchr(piece, ':', (size_t)(end - piece));
    PUSH(arena, &names, trimmed(arena, colon ? colon + 1 : piece, end));
  }
  return names;
}

bool lists_variable(Arena *arena, const Pragma *pragma, const char *clause, const char *name) {
  FOR_EACH (item, pragma->items)
    if (strings_equal(item.name, clause) && strings_find(listed_variables(arena, item.argument), name) >= 0)
      return true;
  return false;
}

typedef struct {
  const char *text;
  CXSourceLocation place;
} Token;
typedef LIST(Token) TokenList;

static TokenList tokens_of(Arena *arena, CXTranslationUnit unit, CXSourceRange range) {
  CXToken *tokens;
  unsigned count;
  TokenList list = {0};
  clang_tokenize(unit, range, &tokens, &count);
  for (unsigned i = 0; i < count; i++)
    if (clang_getTokenKind(tokens[i]) != CXToken_Comment)
      PUSH(arena, &list,
           (Token){take_string(arena, clang_getTokenSpelling(unit, tokens[i])),
                   clang_getTokenLocation(unit, tokens[i])});
  clang_disposeTokens(unit, tokens, count);
  return list;
}

static unsigned end_of_line(const char *text, unsigned offset) {
  for (; text[offset] && text[offset] != '\n'; offset++) {
    const char *comment_end = strncmp(text + offset, "/*", 2) == 0 ? strstr(text + offset + 2, "*/") : NULL;
    if (comment_end)
      offset = (unsigned)(comment_end - text) + 1;
    else if (text[offset] == '\\')
      offset += strncmp(text + offset + 1, "\r\n", 2) == 0 ? 2 : text[offset + 1] == '\n';
  }
  return offset;
}

static bool is_skipped(const CXSourceRangeList *skipped, unsigned offset) {
  for (unsigned i = 0; i < skipped->count; i++)
    if (offset_of(clang_getRangeStart(skipped->ranges[i])) <= offset &&
        offset < offset_of(clang_getRangeEnd(skipped->ranges[i])))
      return true;
  return false;
}

typedef struct {
  Arena *arena;
  CXTranslationUnit unit;
  CursorList macros;
  Map undefined; /* the names that are, at this point of the file */
  CXFile file;
  unsigned offset; /* of the token at hand */
} Scan;

static bool stands_later(const Scan *scan, CXCursor definition) {
  CXFile file;
  unsigned offset;
  clang_getFileLocation(clang_getCursorLocation(definition), &file, NULL, NULL, &offset);
  return clang_File_isEqual(file, scan->file) && offset > scan->offset;
}

/* The tokens of the macro's definition, after its name. Its `items` are NULL if it is no macro. */
static TokenList macro_text(Scan *scan, const char *name) {
  if ((!isalpha((unsigned char)name[0]) && name[0] != '_') || map_get(&scan->undefined, name))
    return (TokenList){0};
  if (scan->macros.count == 0) {
    CursorList all = children_of(scan->arena, clang_getTranslationUnitCursor(scan->unit));
    FOR_EACH (cursor, all)
      if (cursor.kind == CXCursor_MacroDefinition && !clang_Location_isInSystemHeader(clang_getCursorLocation(cursor)))
        PUSH(scan->arena, &scan->macros, cursor);
  }
  for (int i = scan->macros.count - 1; i >= 0; i--) {
    CXString spelling = clang_getCursorSpelling(scan->macros.items[i]);
    bool same = strings_equal(clang_getCString(spelling), name) && !stands_later(scan, scan->macros.items[i]);
    clang_disposeString(spelling);
    TokenList tokens =
        same ? tokens_of(scan->arena, scan->unit, clang_getCursorExtent(scan->macros.items[i])) : (TokenList){0};
    if (tokens.count > 0)
      return (TokenList){tokens.items + 1, tokens.count - 1, 0};
  }
  return (TokenList){0};
}

/* The operand of a _Pragma that the tokens start with, if it is a literal. */
static const char *operator_text(Arena *arena, TokenList tokens, int at) {
  if (!strings_equal(tokens.items[at].text, "_Pragma") || at + 2 >= tokens.count || tokens.items[at + 2].text[0] != '"')
    return NULL;
  return trimmed(arena, tokens.items[at + 2].text + 1, strrchr(tokens.items[at + 2].text, '"'));
}

static bool hides_pragma(Scan *scan, const char *name, StringList *seen) {
  if (strings_equal(name, "_Pragma") || strings_find(*seen, name) >= 0)
    return strings_equal(name, "_Pragma");
  PUSH(scan->arena, seen, name);
  TokenList tokens = macro_text(scan, name);
  FOR_EACH (token, tokens)
    if (hides_pragma(scan, token.text, seen))
      return true;
  return false;
}

/* The text of the pragma that a macro stands for, as in OMP(parallel for). "hidden" if it holds more than that. */
static const char *expanded_text(Scan *scan, TokenList tokens, int at, const char *text) {
  if (!hides_pragma(scan, tokens.items[at].text, &(StringList){0}))
    return NULL;
  TokenList definition = macro_text(scan, tokens.items[at].text);
  if (definition.count == 4 && operator_text(scan->arena, definition, 0))
    return operator_text(scan->arena, definition, 0);
  bool quotes_argument = definition.count == 8 && strings_equal(definition.items[3].text, "_Pragma") &&
                         strings_equal(definition.items[5].text, "#") && at + 1 < tokens.count;
  if (!quotes_argument)
    return "hidden";
  text += offset_of(tokens.items[at + 1].place);
  return trimmed(scan->arena, text + 1, text + bracketed_length(text) - 1);
}

static const char *joined(Arena *arena, TokenList tokens) {
  StringList words = {0};
  FOR_EACH (token, tokens)
    PUSH(arena, &words, token.text);
  return strings_join(arena, words, " ");
}

static bool takes_arguments(TokenList definition) {
  if (definition.count == 0 || !strings_equal(definition.items[0].text, "("))
    return false;
  const Token *name = definition.items - 1;
  return offset_of(definition.items[0].place) == offset_of(name->place) + strlen(name->text);
}

/* Replaces the macros without arguments, but for the `open` ones, whose text this is. */
static const char *with_macros_replaced(Scan *scan, const char *text, StringList open) {
  Text out = {.arena = scan->arena};
  while (*text) {
    int length = (int)word_length(text);
    const char *word = arena_format(scan->arena, "%.*s", length ? length : 1, text);
    text += strlen(word);
    TokenList definition = strings_find(open, word) < 0 ? macro_text(scan, word) : (TokenList){0};
    if (definition.items && !takes_arguments(definition)) {
      PUSH(scan->arena, &open, word);
      word = with_macros_replaced(scan, joined(scan->arena, definition), open);
      open.count--;
    }
    text_append(&out, "%s", word);
  }
  return text_string(&out);
}

/* One that stands for clauses, or for their variables. */
static const char *unreplaced_macro(Scan *scan, const Pragma *pragma) {
  FOR_EACH (item, pragma->items) {
    if (item.argument && takes_arguments(macro_text(scan, item.name)))
      return item.name;
    bool lists = strstr(item.name, "private") || strstr(item.name, "reduction") || strings_equal(item.name, "shared");
    StringList names = lists ? listed_variables(scan->arena, item.argument) : (StringList){0};
    FOR_EACH (name, names)
      if (strchr(name, '('))
        return arena_format(scan->arena, "%.*s", (int)word_length(name), name);
  }
  return NULL;
}

static void scan_document(Translator *translator, CXTranslationUnit unit, Document *document) {
  Arena *arena = translator->arena;
  const char *text = document->source->text;
  Scan scan = {.arena = arena, .unit = unit, .undefined = {.arena = arena, .by_text = true}, .file = document->file};
  TokenList tokens = tokens_of(arena, unit,
                               clang_getRange(clang_getLocationForOffset(unit, document->file, 0),
                                              clang_getLocationForOffset(unit, document->file, strlen(text))));
  CXSourceRangeList *skipped = clang_getSkippedRanges(unit, document->file);
  for (int i = 0, next = 1; i < tokens.count; i = next++) {
    CXSourceLocation place = tokens.items[i].place;
    unsigned offset = scan.offset = offset_of(place);
    const char *found = operator_text(arena, tokens, i);
    if (strings_equal(tokens.items[i].text, "#")) {
      for (unsigned end = end_of_line(text, offset); next < tokens.count && offset_of(tokens.items[next].place) < end;)
        next++;
      if (next > i + 2 && strings_equal(tokens.items[i + 1].text, "pragma"))
        found = joined(arena, (TokenList){tokens.items + i + 2, next - i - 2, 0});
      bool undefines = next > i + 2 && strings_equal(tokens.items[i + 1].text, "undef");
      if ((undefines || (next > i + 2 && strings_equal(tokens.items[i + 1].text, "define"))) &&
          !is_skipped(skipped, offset))
        map_put(&scan.undefined, tokens.items[i + 2].text, undefines ? &scan : NULL);
    } else if (!found && isalpha((unsigned char)tokens.items[i].text[tokens.items[i].text[0] == '_']) &&
               clang_getCursor(unit, place).kind == CXCursor_MacroExpansion) {
      found = expanded_text(&scan, tokens, i, text);
    }
    Pragma pragma = pragma_parse(arena, found ? with_macros_replaced(&scan, found, (StringList){0}) : "",
                                 found ? location_in(translator, unit, place) : NOWHERE);
    pragma.offset = offset;
    pragma.macro = unreplaced_macro(&scan, &pragma);
    if (pragma.items.count > 0 && !is_skipped(skipped, offset))
      PUSH(arena, &document->pragmas, pragma);
  }
  clang_disposeSourceRangeList(skipped);
}

PragmaList pragmas_around(Translator *translator, CXCursor cursor) {
  Document *document = document_at(translator, cursor);
  if (!document->scanned && document->file && !clang_Location_isInSystemHeader(clang_getCursorLocation(cursor)))
    scan_document(translator, clang_Cursor_getTranslationUnit(cursor), document);
  document->scanned = true;
  return document->pragmas;
}

PragmaList pragmas_within(Translator *translator, CXCursor function) {
  PragmaList all = pragmas_around(translator, function), within = {0};
  FOR_EACH (pragma, all)
    if (pragma.offset > start_of(function) &&
        pragma.offset < offset_of(clang_getRangeEnd(clang_getCursorExtent(function))))
      PUSH(translator->arena, &within, pragma);
  return within;
}
#endif
