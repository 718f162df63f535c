/* Storage: variables, objects in memory, their parts, and how they are assigned and initialised. */
#if HAVE_LIBCLANG
#include "ir/c/clang/translator.h"

enum { MAX_UNROLLED_ELEMENTS = 8 };

static const Expr *located(Translator *translator, const Symbol *symbol, Location location) {
  Expr *read = expr_read(translator->arena, symbol);
  read->location = location;
  return read;
}

Operand operand_at(Translator *translator, const CType *type, const Expr *address, Location location) {
  return (Operand){type, ctype_is_scalar(type) ? raw_load(translator->arena, type, address, location) : address};
}

static Operand operand_for(Translator *translator, const RawSymbol *raw, Location location) {
  const Expr *read = located(translator, &raw->symbol, location);
  return raw->role == ROLE_VARIABLE ? (Operand){raw->type, read} : operand_at(translator, raw->type, read, location);
}

static RawSymbol *storage_new(Translator *translator, const char *name, const CType *type, bool in_memory,
                              Location location) {
  Arena *arena = translator->arena;
  in_memory |= !ctype_is_scalar(type);
  RawSymbol *raw = raw_symbol_new(arena, in_memory ? ROLE_STACK : ROLE_VARIABLE, name, type, location);
  raw->per_thread = translator->constructs.in_team;
  Stmt *declaration = stmt_var(arena, &raw->symbol, in_memory ? ctype_bytes(arena, type) : NULL);
  declaration->undefined = true;
  emit_raw(translator, declaration);
  return raw;
}

Operand variable_new(Translator *translator, const char *name, const CType *type, Location location) {
  return operand_for(translator, storage_new(translator, name, type, false, location), location);
}

Operand snapshot(Translator *translator, const char *name, Operand value) {
  Operand copy = variable_new(translator, name, value.type, value.value->location);
  emit_raw(translator, stmt_assign(translator->arena, copy.value, value.value));
  return copy;
}

Operand declare_variable(Translator *translator, CXCursor declaration, const CType *type) {
  type_bytes(translator, declaration, type);
  Location location = location_of(translator, declaration);
  RawSymbol *raw = storage_new(translator, cursor_name(translator->arena, declaration), type,
                               cursors_contain(translator->frame->address_taken, declaration), location);
  PUSH(translator->arena, &translator->meanings, (Meaning){.cursor = declaration, .symbol = raw});
  return operand_for(translator, raw, location);
}

void translate_declaration(Translator *translator, CXCursor declaration) {
  if (declaration.kind == CXCursor_TypedefDecl)
    PUSH(translator->arena, &translator->meanings,
         (Meaning){.cursor = declaration, .type = written_type(translator, declaration)});
  if (declaration.kind != CXCursor_VarDecl || clang_Cursor_hasVarDeclGlobalStorage(declaration))
    return;
  CursorList parts = children_of(translator->arena, declaration);
  FOR_EACH (part, parts) {
    if (part.kind != CXCursor_UnexposedAttr)
      continue;
    CXToken *token = clang_getToken(clang_Cursor_getTranslationUnit(part), clang_getCursorLocation(part));
    CXTranslationUnit unit = clang_Cursor_getTranslationUnit(part);
    const char *word = token ? take_string(translator->arena, clang_getTokenSpelling(unit, *token)) : "";
    clang_disposeTokens(unit, token, token != NULL);
    if (strings_equal(word, "cleanup") || strings_equal(word, "__cleanup__"))
      refuse_node(translator, part, "the `cleanup` attribute cannot be imported; call the function yourself");
  }
  Operand variable = declare_variable(translator, declaration, written_type(translator, declaration));
  CXCursor initialiser = clang_Cursor_getVarDeclInitializer(declaration);
  if (!clang_Cursor_isNull(initialiser))
    initialise(translator, variable, initialiser);
}

Operand variable_named(Translator *translator, CXCursor reference) {
  CXCursor declaration = clang_getCursorReferenced(reference);
  for (int i = translator->meanings.count - 1; i >= 0; i--)
    if (clang_equalCursors(translator->meanings.items[i].cursor, declaration))
      return operand_for(translator, translator->meanings.items[i].symbol, location_of(translator, reference));
  if (declaration.kind == CXCursor_FunctionDecl)
    return function_named(translator, reference, declaration);
  if (clang_Cursor_hasVarDeclGlobalStorage(declaration) != 1)
    refuse_node(translator, reference, "a jump passes over this variable's declaration; declare it earlier");
  return global_named(translator, reference, declaration);
}

Operand field_of(Translator *translator, Operand record, const RawSymbol *field, Location location) {
  Expr *address = expr_binary(translator->arena, OP_ADD, record.value, expr_index(translator->arena, field->offset));
  address->symbol = &field->symbol;
  return operand_at(translator, field->type, address, location);
}

Operand element_of(Translator *translator, CXCursor cursor, Operand base, const Expr *index) {
  Arena *arena = translator->arena;
  const CType *type = base.type->element;
  if (!type)
    refuse_node(translator, cursor, "what this points to is private to its library; pass the pointer to that instead");
  const Expr *bytes = type_bytes(translator, cursor, type), *address = base.value;
  if (index)
    address = expr_binary(arena, OP_ADD, address,
                          expr_binary(arena, OP_MULTIPLY, convert_to(translator, SCALAR_I64, index), bytes));
  return operand_at(translator, type, address, location_of(translator, cursor));
}

const Expr *repeat_begin(Translator *translator, Repetition *repetition, const char *name, const Expr *count,
                         Location location) {
  Expr *zero = expr_index(translator->arena, 0);
  zero->location = location;
  *repetition = (Repetition){.outer = translator->out};
  repetition->count = snapshot(translator, "count", as_operand(count)).value;
  repetition->counter = snapshot(translator, name, as_operand(zero));
  translator->out = &repetition->body;
  return repetition->counter.value;
}

void repeat_end(Translator *translator, Repetition *repetition) {
  Arena *arena = translator->arena;
  const Expr *counter = repetition->counter.value;
  emit_raw(translator, stmt_assign(arena, counter, expr_binary(arena, OP_ADD, counter, expr_index(arena, 1))));
  Stmt *loop = raw_loop(translator, counter->symbol->name, expr_binary(arena, OP_LESS, counter, repetition->count),
                        counter->location);
  loop->body = repetition->body;
  translator->out = repetition->outer;
  emit_raw(translator, loop);
}

/* Of zeros, if `source` has no value. */
static void copy(Translator *translator, CXCursor cursor, Operand target, Operand source);

static void copy_element(Translator *translator, CXCursor cursor, Operand target, Operand source, const Expr *index) {
  copy(translator, cursor, element_of(translator, cursor, target, index),
       source.value ? element_of(translator, cursor, source, index) : source);
}

static void copy(Translator *translator, CXCursor cursor, Operand target, Operand source) {
  Arena *arena = translator->arena;
  const CType *type = usable_type(translator, cursor, target.type);
  Location location = location_of(translator, cursor);
  int64_t count = 0;
  if (ctype_is_scalar(type)) {
    const Expr *value = convert_to(translator, type->scalar, source.value ? source.value : expr_index(arena, 0));
    emit_raw(translator, stmt_assign(arena, target.value, value));
  } else if (type->kind == CTYPE_STRUCT) {
    FOR_EACH (field, type->fields)
      copy(translator, cursor, field_of(translator, target, field, location),
           source.value ? field_of(translator, source, field, location) : source);
  } else if (!type->count || (expr_is_integer(type->count, &count) && count <= MAX_UNROLLED_ELEMENTS)) {
    for (int64_t i = 0; i < count; i++)
      copy_element(translator, cursor, target, source, expr_index(arena, i));
  } else {
    Repetition repetition;
    copy_element(translator, cursor, target, source,
                 repeat_begin(translator, &repetition, "each", type->count, location));
    repeat_end(translator, &repetition);
  }
}

/* Storing one field could move the others, as in `node = nodes[node.next]`. */
static Operand held_in_place(Translator *translator, const char *name, Operand whole) {
  if (!expr_is_pure(whole.value))
    whole.value =
        snapshot(translator, name, (Operand){ctype_pointer(translator->arena, whole.type), whole.value}).value;
  return whole;
}

void assign_operand(Translator *translator, CXCursor cursor, Operand target, Operand value) {
  if (!ctype_is_scalar(target.type)) {
    target = held_in_place(translator, "target", target);
    value = held_in_place(translator, "source", value);
  }
  copy(translator, cursor, target, value);
}

void assign_zero(Translator *translator, CXCursor cursor, Operand target) {
  copy(translator, cursor, target, NO_OPERAND);
}

/* The initialisers of one pair of braces that are still to be placed. */
typedef struct {
  CursorList items;
  int next;
} Initialisers;

static bool is_designated(CXCursor item) {
  return item.kind == CXCursor_UnexposedExpr && clang_getCursorType(item).kind == CXType_Void;
}

static int64_t part_count(const CType *type) {
  int64_t count = type->fields.count;
  if (type->kind == CTYPE_ARRAY && !(type->count && expr_is_integer(type->count, &count)))
    return 0;
  return count;
}

static Operand part_of(Translator *translator, CXCursor cursor, Operand whole, int64_t position) {
  if (whole.type->kind == CTYPE_ARRAY)
    return element_of(translator, cursor, whole, expr_index(translator->arena, position));
  return field_of(translator, whole, whole.type->fields.items[position], location_of(translator, cursor));
}

static int64_t designated_position(Translator *translator, const CType *type, CursorList designation) {
  CXCursor designator = designation.items[0];
  Operand index;
  if (designation.count == 2 && type->kind == CTYPE_ARRAY && translate_constant(translator, designator, &index))
    return index.value->value.integer;
  FOR_EACH (field, type->fields)
    if (designation.count == 2 && strings_equal(field->symbol.name, cursor_name(translator->arena, designator)))
      return field_index;
  refuse_node(translator, designator, "only one designator at a time can be imported; nest braces for the rest");
}

static void place_parts(Translator *translator, Operand whole, Initialisers *list, bool braced);

static void place(Translator *translator, Operand part, Initialisers *list) {
  CXCursor item = list->items.items[list->next];
  bool record = clang_getCanonicalType(clang_getCursorType(item)).kind == CXType_Record;
  if (ctype_is_scalar(usable_type(translator, item, part.type)) || item.kind == CXCursor_InitListExpr ||
      (record && part.type->kind == CTYPE_STRUCT)) {
    list->next++;
    initialise(translator, part, item);
  } else {
    place_parts(translator, part, list, false);
  }
}

static void place_parts(Translator *translator, Operand whole, Initialisers *list, bool braced) {
  for (int64_t position = 0; list->next < list->items.count; position++) {
    CXCursor item = list->items.items[list->next];
    if (is_designated(item)) {
      if (!braced)
        return;
      CursorList designation = children_of(translator->arena, item);
      position = designated_position(translator, whole.type, designation);
      list->items.items[list->next] = LAST(designation);
    }
    if (position >= part_count(whole.type))
      return;
    place(translator, part_of(translator, item, whole, position), list);
  }
}

static bool gives_every_part(const CType *type, CursorList items) {
  FOR_EACH (item, items) {
    const CType *part = type->kind == CTYPE_ARRAY         ? type->element
                        : item_index < type->fields.count ? type->fields.items[item_index]->type
                                                          : type;
    if (is_designated(item) || (!ctype_is_scalar(part) && item.kind != CXCursor_InitListExpr))
      return false;
  }
  return items.count > 0 && items.count >= part_count(type);
}

void initialise(Translator *translator, Operand target, CXCursor initialiser) {
  if (initialiser.kind != CXCursor_InitListExpr) {
    assign_operand(translator, initialiser, target, translate_value(translator, initialiser));
    return;
  }
  Initialisers list = {children_of(translator->arena, initialiser), 0};
  if (!gives_every_part(target.type, list.items))
    assign_zero(translator, initialiser, target);
  if (!ctype_is_scalar(target.type))
    place_parts(translator, target, &list, true);
  else if (list.items.count > 0)
    initialise(translator, target, list.items.items[0]);
}
#endif
