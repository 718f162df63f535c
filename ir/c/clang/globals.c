/* What has an address before the kernel runs: variables with static storage, strings and functions. */
#if HAVE_LIBCLANG
#include <stdlib.h>
#include <string.h>

#include "ir/c/clang/translator.h"
#include "ir/simplify.h"

/* Runs the stores of an initialiser to a global at address 0. Its loops only store zeros. */
static bool run_stores(Arena *arena, Block stores, char *contents) {
  FOR_EACH (stmt, stores) {
    if (stmt->kind != STMT_ASSIGN || stmt->target->operands.count == 0)
      continue;
    const Expr *value = simplify_expr(arena, stmt->value);
    int64_t offset;
    if (value->kind != EXPR_LITERAL)
      return false;
    if (expr_is_integer(simplify_expr(arena, stmt->target->operands.items[0]), &offset))
      value_store(value->type.scalar, contents + offset, 0, value->value);
    else if (value->value.integer != 0)
      return false;
  }
  return true;
}

static bool is_plain(Arena *arena, CXCursor initialiser) {
  CursorList references = descendants_of(arena, initialiser, CXCursor_DeclRefExpr);
  FOR_EACH (reference, references)
    if (scalar_of(clang_getCursorType(reference)) == SCALAR_VOID &&
        clang_getCursorType(reference).kind != CXType_Unexposed)
      return false;
  return descendants_of(arena, initialiser, CXCursor_StringLiteral).count == 0 &&
         descendants_of(arena, initialiser, CXCursor_CompoundLiteralExpr).count == 0;
}

/* Inverts clang's spelling of a string, which uses only these escapes. */
static const char *string_contents(Translator *translator, CXCursor literal) {
  static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
  const char *spelling = cursor_name(translator->arena, literal);
  if (spelling[0] != '"')
    refuse_node(translator, literal, "a string with a prefix cannot be imported; write a plain one");
  size_t room = (size_t)clang_Type_getSizeOf(clang_getCursorType(literal)) + strlen(spelling);
  char *text = arena_allocate(translator->arena, room), *end = text;
  for (const char *next = spelling + 1; next[1]; next++) {
    bool escaped = *next == '\\';
    next += escaped;
    const char *letter = escaped ? strchr(letters, *next) : NULL;
    if (escaped && *next >= '0' && *next <= '7') {
      *end++ = (char)((next[0] - '0') * 64 + (next[1] - '0') * 8 + next[2] - '0');
      next += 2;
    } else {
      *end++ = *(letter ? meanings + (letter - letters) : next);
    }
  }
  return text;
}

static void find_contents(Translator *translator, RawSymbol *global, CXCursor definition) {
  Arena *arena = translator->arena;
  CXCursor initialiser = clang_Cursor_getVarDeclInitializer(definition);
  global->bytes = clang_Type_getSizeOf(clang_getCursorType(definition));
  if (global->bytes < 0 || (!clang_Cursor_isNull(initialiser) && !is_plain(arena, initialiser)))
    return;
  if (initialiser.kind == CXCursor_StringLiteral) {
    global->contents = string_contents(translator, initialiser);
    return;
  }
  char *contents = calloc(1, (size_t)global->bytes + 1);
  if (!contents)
    refuse_node(translator, definition, "there is no memory for `%s`; make it smaller", global->symbol.name);
  arena_defer(arena, free, contents);
  Block stores = {0}, *outer = translator->out;
  translator->out = &stores;
  if (!clang_Cursor_isNull(initialiser))
    initialise(translator, operand_at(translator, global->type, expr_index(arena, 0), NOWHERE), initialiser);
  translator->out = outer;
  if (run_stores(arena, stores, contents))
    global->contents = contents;
}

static void check_shareable(Translator *translator, CXCursor reference, CXCursor declaration) {
  Arena *arena = translator->arena;
  const char *name = cursor_name(arena, declaration);
  bool per_thread = clang_getCursorTLSKind(declaration) != CXTLS_None;
  PragmaList pragmas = pragmas_around(translator, declaration);
  FOR_EACH (pragma, pragmas)
    per_thread |= lists_variable(arena, &pragma, "threadprivate", name);
  if (per_thread)
    refuse_node(translator, reference,
                "each thread has its own `%s`, which a new schedule would change; pass it as a parameter", name);
}

/* A tentative definition, as in `double a[9];`, counts. */
static CXCursor find_definition(CXCursor declaration) {
  CXCursor definition = clang_getCursorDefinition(declaration);
  if (clang_Cursor_isNull(definition) && !clang_Cursor_hasVarDeclExternalStorage(declaration))
    return declaration;
  return definition;
}

static void describe_variable(Translator *translator, RawSymbol *global, CXCursor reference, CXCursor declaration) {
  check_shareable(translator, reference, declaration);
  CXCursor definition = find_definition(declaration);
  CXType type = clang_getCursorType(clang_Cursor_isNull(definition) ? declaration : definition);
  global->type = plain_type(translator, type);
  global->read_only = is_const(type);
  if (!clang_Cursor_isNull(definition))
    find_contents(translator, global, definition);
  global->constant = global->read_only && global->contents;
}

static RawSymbol *global_new(Translator *translator, CXCursor reference, CXCursor declaration) {
  Arena *arena = translator->arena;
  RawSymbol *global = raw_symbol_new(arena, ROLE_GLOBAL, cursor_name(arena, declaration), ctype_number(SCALAR_VOID),
                                     location_of(translator, declaration));
  global->internal = clang_getCursorLinkage(declaration) != CXLinkage_External;
  global->link_name = take_string(arena, clang_Cursor_getMangling(declaration));
  global->read_only = true;
  if (declaration.kind == CXCursor_VarDecl)
    describe_variable(translator, global, reference, declaration);
  if (!global->contents && clang_getCursorLinkage(declaration) == CXLinkage_NoLinkage)
    refuse_node(translator, declaration,
                "a static variable inside a function must start as plain numbers; move `%s` to file scope",
                global->symbol.name);
  if (!global->constant && clang_Cursor_getTranslationUnit(declaration) != translator->file->units.items[0]) {
    if (global->internal)
      refuse_node(translator, declaration,
                  "`%s` cannot be reached from the kernel's file; put it at file scope, without `static`",
                  global->symbol.name);
    global->contents = NULL;
  }
  return global;
}

static RawSymbol *known_global(Translator *translator, CXCursor declaration) {
  CXCursor canonical = clang_getCanonicalCursor(declaration);
  bool external = clang_getCursorLinkage(declaration) == CXLinkage_External;
  FOR_EACH (meaning, translator->globals)
    if (clang_equalCursors(meaning.cursor, canonical) ||
        (external && !meaning.symbol->internal &&
         strings_equal(meaning.symbol->symbol.name, cursor_name(translator->arena, declaration))))
      return meaning.symbol;
  return NULL;
}

static const Expr *global_address(Translator *translator, CXCursor reference, CXCursor declaration) {
  Arena *arena = translator->arena;
  RawSymbol *global = known_global(translator, declaration);
  if (!global) {
    global = global_new(translator, reference, declaration);
    PUSH(arena, &translator->globals, (Meaning){.cursor = clang_getCanonicalCursor(declaration), .symbol = global});
    PUSH(arena, &translator->function->globals, global);
  }
  global->visible |= clang_getCursorLexicalParent(declaration).kind == CXCursor_TranslationUnit &&
                     clang_Cursor_getTranslationUnit(declaration) == translator->file->units.items[0];
  return expr_read(arena, &global->symbol);
}

Operand global_named(Translator *translator, CXCursor reference, CXCursor declaration) {
  const Expr *address = global_address(translator, reference, declaration);
  return operand_at(translator, raw_symbol(address->symbol)->type, address, location_of(translator, reference));
}

Operand function_named(Translator *translator, CXCursor reference, CXCursor declaration) {
  PUSH(translator->arena, &translator->named, clang_getCursorDefinition(declaration));
  return (Operand){ctype_handle(), global_address(translator, reference, declaration)};
}

Operand translate_string(Translator *translator, CXCursor literal) {
  Arena *arena = translator->arena;
  CXType type = clang_getCursorType(literal);
  RawSymbol *string =
      raw_symbol_new(arena, ROLE_GLOBAL, "text", plain_type(translator, type), location_of(translator, literal));
  string->bytes = clang_Type_getSizeOf(type);
  string->contents = string_contents(translator, literal);
  string->constant = string->read_only = string->internal = true;
  PUSH(arena, &translator->function->globals, string);
  return (Operand){string->type, expr_read(arena, &string->symbol)};
}

/* A helper that `user` names can run without the kernel too. */
static void note_uses(Translator *translator, CXCursor user, const char *name, CursorList *seen) {
  Arena *arena = translator->arena;
  if (cursors_contain(*seen, user))
    return;
  PUSH(arena, seen, user);
  CursorList references = descendants_of(arena, user, CXCursor_DeclRefExpr);
  FOR_EACH (reference, references) {
    CXCursor used = clang_getCursorReferenced(reference), definition = clang_getCursorDefinition(used);
    RawSymbol *global = known_global(translator, used);
    if (global && !global->other_user)
      global->other_user = name;
    if (cursors_contain(translator->translated, definition))
      note_uses(translator, definition, name, seen);
  }
}

void find_other_users(Translator *translator) {
  Arena *arena = translator->arena;
  CursorList seen = {0};
  if (translator->globals.count == 0)
    return;
  PUSH(arena, &seen, translator->translated.items[0]);
  FOR_EACH (function, translator->file->functions)
    if (!cursors_contain(translator->translated, function) || cursors_contain(translator->named, function) ||
        clang_getCursorLinkage(function) == CXLinkage_External)
      note_uses(translator, function, cursor_name(arena, function), &seen);
  FOR_EACH (variable, translator->file->variables)
    note_uses(translator, variable, cursor_name(arena, variable), &seen);
}
#endif
