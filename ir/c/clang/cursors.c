/* Small questions about libclang's cursors. */
#if HAVE_LIBCLANG
#include "ir/c/clang/translator.h"

const char *take_string(Arena *arena, CXString string) {
  const char *text = clang_getCString(string);
  text = arena_format(arena, "%s", text ? text : "");
  clang_disposeString(string);
  return text;
}

const char *cursor_name(Arena *arena, CXCursor cursor) {
  return take_string(arena, clang_getCursorSpelling(cursor));
}

typedef struct {
  Arena *arena;
  bool deep; /* if not, it takes the children of every kind */
  enum CXCursorKind kind;
  CursorList found;
} Collection;

static enum CXChildVisitResult collect(CXCursor cursor, CXCursor parent, CXClientData data) {
  (void)parent;
  Collection *collection = data;
  if (!collection->deep || cursor.kind == collection->kind)
    PUSH(collection->arena, &collection->found, cursor);
  return collection->deep ? CXChildVisit_Recurse : CXChildVisit_Continue;
}

CursorList descendants_of(Arena *arena, CXCursor cursor, enum CXCursorKind kind) {
  Collection collection = {.arena = arena, .deep = true, .kind = kind};
  clang_visitChildren(cursor, collect, &collection);
  return collection.found;
}

CursorList children_of(Arena *arena, CXCursor cursor) {
  Collection collection = {.arena = arena};
  clang_visitChildren(cursor, collect, &collection);
  return collection.found;
}

CursorList operands_of(Arena *arena, CXCursor cursor) {
  CursorList children = children_of(arena, cursor), operands = {0};
  FOR_EACH (child, children)
    if (clang_isExpression(child.kind))
      PUSH(arena, &operands, child);
  return operands;
}

CXCursor bare_cursor(Arena *arena, CXCursor cursor) {
  while (cursor.kind == CXCursor_ParenExpr || cursor.kind == CXCursor_UnexposedExpr) {
    CursorList children = children_of(arena, cursor);
    if (children.count != 1)
      break;
    cursor = children.items[0];
  }
  return cursor;
}

bool cursors_contain(CursorList cursors, CXCursor cursor) {
  FOR_EACH (other, cursors)
    if (clang_equalCursors(other, cursor))
      return true;
  return false;
}

bool is_loop_statement(CXCursor cursor) {
  return cursor.kind == CXCursor_ForStmt || cursor.kind == CXCursor_WhileStmt || cursor.kind == CXCursor_DoStmt;
}

bool takes_any_arguments(CXCursor function) {
  return clang_Cursor_isVariadic(function) && clang_getCursorType(function).kind == CXType_FunctionProto;
}

unsigned offset_of(CXSourceLocation location) {
  unsigned offset;
  clang_getExpansionLocation(location, NULL, NULL, NULL, &offset);
  return offset;
}

unsigned start_of(CXCursor cursor) {
  return offset_of(clang_getRangeStart(clang_getCursorExtent(cursor)));
}

CXCursor definition_of(Arena *arena, const CFile *file, CXCursor function) {
  CXCursor definition = clang_getCursorDefinition(function);
  if (!clang_Cursor_isNull(definition) && !clang_Location_isInSystemHeader(clang_getCursorLocation(definition)))
    return definition;
  const char *name = cursor_name(arena, function);
  FOR_EACH (other, file->functions)
    if (clang_getCursorLinkage(other) == CXLinkage_External && strings_equal(cursor_name(arena, other), name))
      return other;
  return clang_getNullCursor();
}

static Document *document_of(Translator *translator, CXTranslationUnit unit, CXFile file) {
  FOR_EACH (document, translator->documents)
    if (document->file == file)
      return document;
  Arena *arena = translator->arena;
  size_t size = 0;
  const char *text = file ? clang_getFileContents(unit, file, &size) : NULL;
  Source *source = NEW(arena, Source);
  source->path = take_string(arena, clang_getFileName(file));
  source->text = arena_format(arena, "%.*s", (int)size, text ? text : "");
  Document *document = NEW(arena, Document);
  *document = (Document){.file = file, .source = source};
  PUSH(arena, &translator->documents, document);
  return document;
}

Document *document_at(Translator *translator, CXCursor cursor) {
  CXFile file;
  clang_getExpansionLocation(clang_getCursorLocation(cursor), &file, NULL, NULL, NULL);
  return document_of(translator, clang_Cursor_getTranslationUnit(cursor), file);
}

Location location_in(Translator *translator, CXTranslationUnit unit, CXSourceLocation place) {
  CXFile file;
  unsigned line, column;
  clang_getExpansionLocation(place, &file, &line, &column, NULL);
  return file ? (Location){document_of(translator, unit, file)->source, (int)line, (int)column} : NOWHERE;
}

Location location_of(Translator *translator, CXCursor cursor) {
  return location_in(translator, clang_Cursor_getTranslationUnit(cursor), clang_getCursorLocation(cursor));
}
#endif
