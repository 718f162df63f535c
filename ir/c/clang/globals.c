/* Variables with static storage, and what they start as. */
#if HAVE_LIBCLANG
#include <stdlib.h>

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
         initialiser.kind != CXCursor_StringLiteral &&
         descendants_of(arena, initialiser, CXCursor_CompoundLiteralExpr).count == 0;
}

static void find_contents(Translator *translator, RawSymbol *global, CXCursor definition) {
  Arena *arena = translator->arena;
  CXCursor initialiser = clang_Cursor_getVarDeclInitializer(definition);
  global->bytes = clang_Type_getSizeOf(clang_getCursorType(definition));
  if (global->bytes < 0 || (!clang_Cursor_isNull(initialiser) && !is_plain(arena, initialiser)))
    return;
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

static RawSymbol *global_new(Translator *translator, CXCursor reference, CXCursor declaration) {
  Arena *arena = translator->arena;
  check_shareable(translator, reference, declaration);
  CXCursor definition = find_definition(declaration);
  CXType type = clang_getCursorType(clang_Cursor_isNull(definition) ? declaration : definition);
  RawSymbol *global = raw_symbol_new(arena, ROLE_GLOBAL, cursor_name(arena, declaration),
                                     usable_type(translator, reference, plain_type(translator, type)),
                                     location_of(translator, declaration));
  global->internal = clang_getCursorLinkage(declaration) != CXLinkage_External;
  if (!clang_Cursor_isNull(definition))
    find_contents(translator, global, definition);
  global->constant = is_const(type) && global->contents;
  if (!global->constant && clang_getCursorLinkage(declaration) == CXLinkage_NoLinkage)
    refuse_node(translator, declaration,
                "a static variable inside a function cannot be imported; move `%s` to file scope", global->symbol.name);
  if (!global->constant && clang_Cursor_getTranslationUnit(declaration) != translator->file->units.items[0]) {
    if (global->internal)
      refuse_node(translator, declaration, "`%s` cannot be reached from the kernel's file; drop its `static`",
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

Operand global_named(Translator *translator, CXCursor reference, CXCursor declaration) {
  Arena *arena = translator->arena;
  RawSymbol *global = known_global(translator, declaration);
  if (!global) {
    global = global_new(translator, reference, declaration);
    PUSH(arena, &translator->globals, (Meaning){.cursor = clang_getCanonicalCursor(declaration), .symbol = global});
    PUSH(arena, &translator->function->globals, global);
  }
  global->visible |= clang_getCursorLexicalParent(declaration).kind == CXCursor_TranslationUnit &&
                     clang_Cursor_getTranslationUnit(declaration) == translator->file->units.items[0];
  return operand_at(translator, global->type, expr_read(arena, &global->symbol), location_of(translator, reference));
}

void find_other_users(Translator *translator) {
  Arena *arena = translator->arena;
  for (int i = 0; translator->globals.count > 0 && i < translator->file->functions.count; i++) {
    CXCursor function = translator->file->functions.items[i];
    bool own = cursors_contain(translator->translated, function) &&
               (clang_getCursorLinkage(function) != CXLinkage_External ||
                clang_equalCursors(function, translator->translated.items[0]));
    CursorList references = own ? (CursorList){0} : descendants_of(arena, function, CXCursor_DeclRefExpr);
    FOR_EACH (reference, references) {
      RawSymbol *global = known_global(translator, clang_getCursorReferenced(reference));
      if (global && !global->other_user)
        global->other_user = cursor_name(arena, function);
    }
  }
}
#endif
