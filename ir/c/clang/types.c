/* C types. libclang does not say how long a variable-length array is, but the declaration that spells it has the
 * expressions as children, the outermost last. */
#if HAVE_LIBCLANG
#include <stdio.h>
#include <string.h>

#include "ir/c/clang/translator.h"

/* The extents still to be used, for a type that is being read from the outside in. */
typedef struct {
  Translator *translator;
  CursorList extents;
} Reader;

static const CType *read_type(Reader *reader, CXType type);

Scalar scalar_of(CXType type) {
  type = clang_getCanonicalType(type);
  switch (type.kind) {
  case CXType_Bool: return SCALAR_BOOL;
  case CXType_Char_S:
  case CXType_SChar: return SCALAR_I8;
  case CXType_Short: return SCALAR_I16;
  case CXType_Int: return SCALAR_I32;
  case CXType_Long:
  case CXType_LongLong: return SCALAR_I64;
  case CXType_Char_U:
  case CXType_UChar: return SCALAR_U8;
  case CXType_UShort: return SCALAR_U16;
  case CXType_UInt: return SCALAR_U32;
  case CXType_ULong:
  case CXType_ULongLong: return SCALAR_U64;
  case CXType_Float: return SCALAR_F32;
  case CXType_Double: return SCALAR_F64;
  case CXType_Enum: return scalar_of(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)));
  default: return SCALAR_VOID;
  }
}

bool is_const(CXType type) {
  type = clang_getCanonicalType(type);
  CXType element = clang_getArrayElementType(type);
  return clang_isConstQualifiedType(type) || (element.kind != CXType_Invalid && is_const(element));
}

static const CType *unsupported(Arena *arena, const char *problem) {
  CType *type = NEW(arena, CType);
  *type = (CType){.kind = CTYPE_OTHER, .problem = problem};
  return type;
}

static const char *problem_with(Arena *arena, CXType type) {
  const char *spelling = take_string(arena, clang_getTypeSpelling(type));
  switch (strstr(spelling, "__bf16") ? CXType_BFloat16 : clang_getCanonicalType(type).kind) { /* it is unexposed */
  case CXType_Complex: return "complex numbers are not supported yet; keep the real and imaginary parts apart";
  case CXType_Half:
  case CXType_Float16:
  case CXType_BFloat16: return "16-bit floats are not supported yet; use float";
  case CXType_LongDouble:
  case CXType_Float128: return arena_format(arena, "`%s` is not supported; use double", spelling);
  case CXType_Vector:
  case CXType_ExtVector: return "vector types cannot be imported; write the plain loop, and tune will vectorize it";
  default:
    return arena_format(arena, "the type `%s` is not supported; use plain numbers, arrays and structs", spelling);
  }
}

static const Meaning *meaning_in(MeaningList meanings, CXCursor cursor) {
  for (int i = meanings.count - 1; i >= 0; i--)
    if (clang_equalCursors(meanings.items[i].cursor, cursor))
      return &meanings.items[i];
  return NULL;
}

typedef struct {
  Translator *translator;
  CType *record;
} Fields;

static enum CXVisitorResult read_field(CXCursor cursor, CXClientData data) {
  Translator *translator = ((Fields *)data)->translator;
  Arena *arena = translator->arena;
  CXType declared = clang_getCursorType(cursor);
  const CType *type = plain_type(translator, declared);
  int64_t offset = clang_Cursor_getOffsetOfField(cursor) / 8, alignment = clang_Type_getAlignOf(declared);
  if (clang_Cursor_isBitField(cursor))
    type = unsupported(arena, "bit-fields cannot be imported; use a whole integer");
  else if (alignment > 0 && offset % alignment != 0)
    type = unsupported(arena, "a packed field cannot be imported; give it its natural alignment");
  RawSymbol *field = raw_symbol_new(arena, ROLE_FIELD, cursor_name(arena, cursor), type, NOWHERE);
  field->offset = offset;
  field->record = ((Fields *)data)->record;
  PUSH(arena, &((Fields *)data)->record->fields, field);
  return CXVisit_Continue;
}

static const CType *read_record(Translator *translator, CXType type) {
  CXCursor declaration = clang_getTypeDeclaration(type);
  const Meaning *known = meaning_in(translator->records, declaration);
  if (known)
    return known->type;
  if (declaration.kind == CXCursor_UnionDecl)
    return unsupported(translator->arena, "unions cannot be imported; use a struct");
  if (clang_Type_getSizeOf(type) < 0)
    return unsupported(translator->arena, "this struct has no definition here; include the header that defines it");
  CType *record = NEW(translator->arena, CType);
  *record = (CType){.kind = CTYPE_STRUCT, .bytes = clang_Type_getSizeOf(type)};
  PUSH(translator->arena, &translator->records, (Meaning){.cursor = declaration, .type = record});
  clang_Type_visitFields(type, read_field, &(Fields){translator, record});
  return record;
}

static const CType *read_array(Reader *reader, CXType type) {
  Translator *translator = reader->translator;
  CType *array = NEW(translator->arena, CType);
  array->kind = CTYPE_ARRAY;
  if (type.kind == CXType_ConstantArray)
    array->count = expr_index(translator->arena, clang_getArraySize(type));
  if (type.kind != CXType_IncompleteArray && reader->extents.count > 0) {
    CXCursor extent = reader->extents.items[--reader->extents.count];
    if (type.kind == CXType_VariableArray) {
      Operand count = as_operand(convert_to(translator, SCALAR_I64, translate_value(translator, extent).value));
      array->count = snapshot(translator, "extent", count).value;
    }
  }
  array->element = read_type(reader, clang_getArrayElementType(type));
  return array;
}

static bool is_function(CXType type) {
  return type.kind == CXType_FunctionProto || type.kind == CXType_FunctionNoProto;
}

/* Whether a pointer to it can only be passed on. A linked file may define a struct that this one does not. */
static bool is_sealed(const Translator *translator, CXType type) {
  type = clang_getCanonicalType(type);
  if (type.kind != CXType_Record)
    return is_function(type);
  const char *name = cursor_name(translator->arena, clang_getTypeDeclaration(type));
  return strings_equal(name, "_IO_FILE") ||
         (clang_Type_getSizeOf(type) < 0 && strings_find(translator->file->structs, name) < 0);
}

static const CType *read_type(Reader *reader, CXType type) {
  Translator *translator = reader->translator;
  CXType canonical = clang_getCanonicalType(type);
  if (clang_isVolatileQualifiedType(canonical))
    return unsupported(translator->arena, "volatile accesses cannot be reordered or tuned; drop `volatile`");
  if (scalar_of(type) != SCALAR_VOID || canonical.kind == CXType_Void)
    return ctype_number(scalar_of(type));
  if (is_function(canonical) ||
      (canonical.kind == CXType_Pointer && is_sealed(translator, clang_getPointeeType(canonical))))
    return ctype_handle();
  switch (type.kind) {
  case CXType_Pointer: {
    CType *pointer = CLONE(translator->arena, CType, ctype_pointer(translator->arena, NULL));
    pointer->element = read_type(reader, clang_getPointeeType(type));
    pointer->restricted = clang_isRestrictQualifiedType(type);
    pointer->read_only = is_const(clang_getPointeeType(type));
    return pointer;
  }
  case CXType_ConstantArray:
  case CXType_VariableArray:
  case CXType_IncompleteArray: return read_array(reader, type);
  case CXType_Record: return read_record(translator, canonical);
  default: break;
  }
  const Meaning *local = meaning_in(translator->meanings, clang_getTypeDeclaration(type));
  if (local && local->type)
    return local->type;
  if (canonical.kind != type.kind)
    return plain_type(translator, canonical);
  return unsupported(translator->arena, problem_with(translator->arena, type));
}

const CType *plain_type(Translator *translator, CXType type) {
  return read_type(&(Reader){translator, {0}}, type);
}

const CType *written_type(Translator *translator, CXCursor cursor) {
  Arena *arena = translator->arena;
  Reader reader = {translator, operands_of(arena, cursor)};
  if (clang_isExpression(cursor.kind) || !clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(cursor)))
    reader.extents.count--;
  CXType written =
      cursor.kind == CXCursor_TypedefDecl ? clang_getTypedefDeclUnderlyingType(cursor) : clang_getCursorType(cursor);
  const CType *type = read_type(&reader, written);
  if (cursor.kind != CXCursor_ParmDecl || type->kind != CTYPE_ARRAY)
    return type;
  CType *pointer = CLONE(arena, CType, ctype_pointer(arena, type->element));
  pointer->count = type->count;
  pointer->read_only = is_const(written);
  const char *bracket = strchr(take_string(arena, clang_getTypeSpelling(written)), '[');
  const char *keyword = bracket ? strstr(bracket, "restrict") : NULL;
  pointer->restricted = keyword && strchr("[ ", keyword[-1]) && strchr("] ", keyword[strlen("restrict")]);
  return pointer;
}

const CType *usable_type(Translator *translator, CXCursor cursor, const CType *type) {
  if (type->kind == CTYPE_OTHER)
    refuse_node(translator, cursor, "%s", type->problem);
  if (type->kind == CTYPE_ARRAY)
    usable_type(translator, cursor, type->element);
  return type;
}

const Expr *type_bytes(Translator *translator, CXCursor cursor, const CType *type) {
  const Expr *bytes = ctype_bytes(translator->arena, usable_type(translator, cursor, type));
  if (!bytes)
    refuse_node(translator, cursor,
                "the size of this array is not known here; write its extents out in its declaration");
  return bytes;
}

/* libclang does not give the type inside a sizeof, but for a name of the user's. 0 if the text does not tell. */
static int64_t element_bytes(Arena *arena, CXCursor size, const char *text) {
  static const struct {
    const char *spelling;
    int bytes;
  } types[] = {{"double", 8}, {"float", 4}, {"long", 8}, {"int", 4}, {"unsigned", 4}, {"short", 2}, {"char", 1}};
  CXCursor first = children_of(arena, size).items[0];
  if (strchr(text, '*') || first.kind == CXCursor_TypeRef)
    return strchr(text, '*') ? (int64_t)sizeof(void *) : clang_Type_getSizeOf(clang_getCursorType(first));
  for (int i = 0; i < COUNT_OF(types); i++)
    if (strings_equal(text, types[i].spelling))
      return types[i].bytes;
  return 0;
}

const Expr *spelled_bytes(Translator *translator, CXCursor size) {
  Arena *arena = translator->arena;
  const char *text = document_at(translator, size)->source->text + start_of(size);
  char element[64] = "";
  int length = 0, rank = 0;
  int64_t each = sscanf(text, "sizeof ( %63[^[()]%n", element, &length) == 1 && text[length] == '['
                     ? element_bytes(arena, size, element)
                     : 0;
  for (text += length; *text == '['; rank++)
    text += bracketed_length(text);
  CursorList extents = operands_of(arena, size);
  if (each <= 0 || *text != ')' || rank > extents.count)
    refuse_node(translator, size,
                "the size of this variable-length type cannot be imported; write n * sizeof(element)");
  const Expr *bytes = expr_index(arena, each);
  for (int i = 0; i < rank; i++)
    bytes = expr_binary(arena, OP_MULTIPLY, bytes,
                        convert_to(translator, SCALAR_I64, translate_value(translator, extents.items[i]).value));
  return bytes;
}
#endif
