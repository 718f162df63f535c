/* Expressions. Side effects become statements before the one that is being translated. libclang makes every conversion
 * between numbers explicit, but the types of pointers are our own, as only those know their run-time extents. */
#if HAVE_LIBCLANG
#include <string.h>

#include "ir/c/clang/translator.h"
#include "ir/simplify.h"

Operand as_operand(const Expr *value) {
  return (Operand){ctype_number(value->type.scalar), value};
}

static bool is_cast_from(const Expr *expr, Scalar scalar) {
  return expr_is_op(expr, OP_CAST) && expr->operands.items[0]->type.scalar == scalar;
}

const Expr *convert_to(Translator *translator, Scalar scalar, const Expr *value) {
  Arena *arena = translator->arena;
  if (is_cast_from(value, SCALAR_BOOL))
    value = value->operands.items[0];
  const Expr *result = scalar == SCALAR_BOOL && value->type.scalar != SCALAR_BOOL
                           ? expr_binary(arena, OP_NOT_EQUAL, value, expr_number(arena, value->type, 0))
                           : expr_cast(arena, scalar, value);
  return value->kind == EXPR_LITERAL ? simplify_expr(arena, result) : result;
}

bool translate_constant(Translator *translator, CXCursor cursor, Operand *constant) {
  Scalar scalar = scalar_of(clang_getCursorType(cursor));
  CXEvalResult result = scalar == SCALAR_VOID ? NULL : clang_Cursor_Evaluate(cursor);
  if (!result)
    return false;
  CXEvalResultKind kind = clang_EvalResult_getKind(result);
  Value value = {0};
  if (kind == CXEval_Float)
    value.real = clang_EvalResult_getAsDouble(result);
  else if (kind == CXEval_Int)
    value.integer = clang_EvalResult_getAsLongLong(result);
  clang_EvalResult_dispose(result);
  Expr *literal = expr_literal(translator->arena, scalar, value);
  literal->location = location_of(translator, cursor);
  *constant = as_operand(literal);
  return kind == CXEval_Float || kind == CXEval_Int;
}

Operand constant_of(Translator *translator, CXCursor cursor) {
  Operand constant;
  if (!translate_constant(translator, cursor, &constant))
    refuse_node(translator, cursor, "this kind of expression cannot be imported; write it in standard C");
  return constant;
}

Operand translate_value(Translator *translator, CXCursor cursor) {
  Operand operand = translate_expr(translator, cursor);
  if (usable_type(translator, cursor, operand.type)->kind == CTYPE_ARRAY)
    operand.type = ctype_pointer(translator->arena, operand.type->element);
  return operand;
}

const Expr *translate_condition(Translator *translator, CXCursor cursor) {
  return convert_to(translator, SCALAR_BOOL, translate_value(translator, cursor).value);
}

static Operand truth(Translator *translator, const Expr *condition) {
  return as_operand(expr_cast(translator->arena, SCALAR_I32, condition));
}

static Op op_for(enum CXBinaryOperatorKind kind) {
  switch (kind) {
  case CXBinaryOperator_Mul:
  case CXBinaryOperator_MulAssign: return OP_MULTIPLY;
  case CXBinaryOperator_Div:
  case CXBinaryOperator_DivAssign: return OP_DIVIDE;
  case CXBinaryOperator_Rem:
  case CXBinaryOperator_RemAssign: return OP_REMAINDER;
  case CXBinaryOperator_Add:
  case CXBinaryOperator_AddAssign: return OP_ADD;
  case CXBinaryOperator_Sub:
  case CXBinaryOperator_SubAssign: return OP_SUBTRACT;
  case CXBinaryOperator_Shl:
  case CXBinaryOperator_ShlAssign: return OP_SHIFT_LEFT;
  case CXBinaryOperator_Shr:
  case CXBinaryOperator_ShrAssign: return OP_SHIFT_RIGHT;
  case CXBinaryOperator_And:
  case CXBinaryOperator_AndAssign: return OP_BIT_AND;
  case CXBinaryOperator_Xor:
  case CXBinaryOperator_XorAssign: return OP_BIT_XOR;
  case CXBinaryOperator_Or:
  case CXBinaryOperator_OrAssign: return OP_BIT_OR;
  case CXBinaryOperator_LT: return OP_LESS;
  case CXBinaryOperator_GT: return OP_GREATER;
  case CXBinaryOperator_LE: return OP_LESS_EQUAL;
  case CXBinaryOperator_GE: return OP_GREATER_EQUAL;
  case CXBinaryOperator_EQ: return OP_EQUAL;
  default: return OP_NOT_EQUAL;
  }
}

static Scalar promoted(Scalar scalar) {
  return scalar_bytes(scalar) < 4 ? SCALAR_I32 : scalar;
}

/* C's usual arithmetic conversions. */
static Scalar common_scalar(Scalar a, Scalar b) {
  a = promoted(a), b = promoted(b);
  if (scalar_is_float(a) != scalar_is_float(b))
    return scalar_is_float(a) ? a : b;
  if (scalar_bytes(a) != scalar_bytes(b))
    return scalar_bytes(a) > scalar_bytes(b) ? a : b;
  return scalar_is_signed(a) ? b : a;
}

static Operand pointer_arithmetic(Translator *translator, CXCursor cursor, Op op, Operand left, Operand right) {
  Arena *arena = translator->arena;
  if (left.type->kind != CTYPE_POINTER)
    return pointer_arithmetic(translator, cursor, op, right, left);
  const Expr *bytes = type_bytes(translator, cursor, left.type->element);
  if (right.type->kind == CTYPE_POINTER)
    return as_operand(expr_mark_lossless(
        expr_binary(arena, OP_DIVIDE, expr_binary(arena, OP_SUBTRACT, left.value, right.value), bytes)));
  const Expr *offset = expr_binary(arena, OP_MULTIPLY, convert_to(translator, SCALAR_I64, right.value), bytes);
  return (Operand){left.type, expr_binary(arena, op, left.value, offset)};
}

static Operand arithmetic(Translator *translator, CXCursor cursor, Op op, Operand left, Operand right) {
  if (!op_info(op)->compares && (left.type->handle || right.type->handle))
    refuse_node(translator, cursor,
                "what this points to is private to its library, so it cannot move; pass it on as it is");
  if (!op_info(op)->compares && (left.type->kind == CTYPE_POINTER || right.type->kind == CTYPE_POINTER))
    return pointer_arithmetic(translator, cursor, op, left, right);
  Scalar scalar = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT ? promoted(left.type->scalar)
                                                              : common_scalar(left.type->scalar, right.type->scalar);
  Expr *result = expr_binary(translator->arena, op, convert_to(translator, scalar, left.value),
                             convert_to(translator, scalar, right.value));
  result->location = location_of(translator, cursor);
  return op_info(op)->compares ? truth(translator, result) : as_operand(result);
}

/* Stores the value, and gives what was stored if that is `used`. */
static Operand store(Translator *translator, CXCursor cursor, Operand target, Operand value, bool used) {
  if (!used || !ctype_is_scalar(target.type) || target.value->operands.count == 0) {
    assign_operand(translator, cursor, target, value);
    return target;
  }
  value =
      snapshot(translator, "value", (Operand){target.type, convert_to(translator, target.type->scalar, value.value)});
  assign_operand(translator, cursor, target, value);
  return value;
}

static Operand translate_assignment(Translator *translator, CXCursor cursor, CursorList operands, bool used) {
  Operand value = translate_value(translator, operands.items[1]);
  Operand target = translate_value(translator, operands.items[0]);
  if (cursor.kind == CXCursor_CompoundAssignOperator)
    value = arithmetic(translator, cursor, op_for(clang_getCursorBinaryOperatorKind(cursor)), target, value);
  return store(translator, cursor, target, value, used);
}

/* Translates what C evaluates only on a condition. */
static Operand translate_into(Translator *translator, CXCursor cursor, Block *block) {
  Block *outer = translator->out;
  translator->out = block;
  Operand operand = translate_value(translator, cursor);
  translator->out = outer;
  return operand;
}

static void assign_within(Translator *translator, CXCursor cursor, Block *block, Operand target, Operand value) {
  Block *outer = translator->out;
  translator->out = block;
  assign_operand(translator, cursor, target, value);
  translator->out = outer;
}

static Operand translate_logical(Translator *translator, CXCursor cursor, Op op, CursorList operands) {
  Arena *arena = translator->arena;
  const Expr *left = translate_condition(translator, operands.items[0]);
  Block effects = {0};
  const Expr *right =
      convert_to(translator, SCALAR_BOOL, translate_into(translator, operands.items[1], &effects).value);
  if (effects.count == 0)
    return truth(translator, expr_binary(arena, op, left, right));
  Operand result = snapshot(translator, "holds", as_operand(left));
  assign_within(translator, cursor, &effects, result, as_operand(right));
  emit_raw(translator,
           stmt_if(arena, op == OP_AND ? result.value : expr_unary(arena, OP_NOT, result.value), effects, (Block){0}));
  return truth(translator, result.value);
}

static Operand translate_choice(Translator *translator, CXCursor cursor, CursorList operands) {
  Arena *arena = translator->arena;
  const Expr *condition = translate_condition(translator, operands.items[0]);
  Block first = {0}, second = {0};
  Operand yes = translate_into(translator, operands.items[1], &first);
  Operand no = translate_into(translator, operands.items[2], &second);
  bool vague = yes.type->kind != CTYPE_POINTER || yes.type->element->kind == CTYPE_VOID;
  Operand result = {vague && no.type->kind == CTYPE_POINTER ? no.type : yes.type, NULL};
  if (!yes.value || !no.value) {
    result = NO_OPERAND;
  } else if (first.count == 0 && second.count == 0 && ctype_is_scalar(result.type)) {
    result.value = expr_ternary(arena, OP_SELECT, condition, convert_to(translator, result.type->scalar, yes.value),
                                convert_to(translator, result.type->scalar, no.value));
    return result;
  } else {
    result = variable_new(translator, "chosen", result.type, location_of(translator, cursor));
    assign_within(translator, cursor, &first, result, yes);
    assign_within(translator, cursor, &second, result, no);
  }
  emit_raw(translator, stmt_if(arena, condition, first, second));
  return result;
}

static Operand translate_binary(Translator *translator, CXCursor cursor, CursorList operands, bool used) {
  enum CXBinaryOperatorKind kind = clang_getCursorBinaryOperatorKind(cursor);
  if (kind == CXBinaryOperator_Assign || cursor.kind == CXCursor_CompoundAssignOperator)
    return translate_assignment(translator, cursor, operands, used);
  if (kind == CXBinaryOperator_LAnd || kind == CXBinaryOperator_LOr)
    return translate_logical(translator, cursor, kind == CXBinaryOperator_LAnd ? OP_AND : OP_OR, operands);
  if (kind == CXBinaryOperator_Comma) {
    translate_for_effect(translator, operands.items[0]);
    if (used)
      return translate_value(translator, operands.items[1]);
    translate_for_effect(translator, operands.items[1]);
    return NO_OPERAND;
  }
  Operand left = translate_value(translator, operands.items[0]);
  return arithmetic(translator, cursor, op_for(kind), left, translate_value(translator, operands.items[1]));
}

static Operand translate_step(Translator *translator, CXCursor cursor, Operand target, Op op, bool after, bool used) {
  Operand one = as_operand(expr_number(translator->arena, SCALAR_TYPE(SCALAR_I32), 1));
  Operand before = after && used
                       ? snapshot(translator, target.value->operands.count ? "old" : target.value->symbol->name, target)
                       : target;
  Operand stored = store(translator, cursor, target, arithmetic(translator, cursor, op, target, one), used && !after);
  return after ? before : stored;
}

static Operand translate_unary(Translator *translator, CXCursor cursor, CXCursor child, bool used) {
  Arena *arena = translator->arena;
  enum CXUnaryOperatorKind kind = clang_getCursorUnaryOperatorKind(cursor);
  if (kind == CXUnaryOperator_LNot)
    return truth(translator, expr_unary(arena, OP_NOT, translate_condition(translator, child)));
  Operand operand = (kind == CXUnaryOperator_AddrOf ? translate_expr : translate_value)(translator, child);
  bool function = clang_getCanonicalType(clang_getCursorType(child)).kind != CXType_Pointer;
  if (operand.type->handle && kind == CXUnaryOperator_AddrOf && function)
    return operand;
  if (operand.type->handle && kind == CXUnaryOperator_Deref &&
      clang_getCanonicalType(clang_getCursorType(cursor)).kind != CXType_Record)
    return operand;
  switch (kind) {
  case CXUnaryOperator_PostInc: return translate_step(translator, cursor, operand, OP_ADD, true, used);
  case CXUnaryOperator_PostDec: return translate_step(translator, cursor, operand, OP_SUBTRACT, true, used);
  case CXUnaryOperator_PreInc: return translate_step(translator, cursor, operand, OP_ADD, false, used);
  case CXUnaryOperator_PreDec: return translate_step(translator, cursor, operand, OP_SUBTRACT, false, used);
  case CXUnaryOperator_AddrOf:
    return (Operand){ctype_pointer(arena, operand.type),
                     ctype_is_scalar(operand.type) ? operand.value->operands.items[0] : operand.value};
  case CXUnaryOperator_Deref: return element_of(translator, cursor, operand, NULL);
  case CXUnaryOperator_Minus: return as_operand(expr_unary(arena, OP_NEGATE, operand.value));
  case CXUnaryOperator_Not: return as_operand(expr_unary(arena, OP_COMPLEMENT, operand.value));
  case CXUnaryOperator_Plus:
  case CXUnaryOperator_Extension: return operand;
  default:
    refuse_node(translator, cursor, "complex numbers are not supported yet; keep the real and imaginary parts apart");
  }
}

static Operand translate_subscript(Translator *translator, CXCursor cursor, CursorList operands) {
  Operand base = translate_value(translator, operands.items[0]), index = translate_value(translator, operands.items[1]);
  if (index.type->kind == CTYPE_POINTER)
    return element_of(translator, cursor, index, base.value);
  return element_of(translator, cursor, base, index.value);
}

/* Looks inside anonymous structs too. */
static Operand find_field(Translator *translator, Operand record, const char *name, Location location) {
  FOR_EACH (field, record.type->fields)
    if (strings_equal(field->symbol.name, name))
      return field_of(translator, record, field, location);
  FOR_EACH (field, record.type->fields) {
    bool anonymous = !field->symbol.name[0] || strchr(field->symbol.name, '(');
    Operand inner =
        anonymous ? find_field(translator, field_of(translator, record, field, location), name, location) : NO_OPERAND;
    if (inner.value)
      return inner;
  }
  return NO_OPERAND;
}

static Operand translate_member(Translator *translator, CXCursor cursor, CXCursor base) {
  Operand record = translate_value(translator, base);
  if (record.type->kind != CTYPE_STRUCT)
    record = element_of(translator, cursor, record, NULL);
  const char *name = cursor_name(translator->arena, clang_getCursorReferenced(cursor));
  Operand field = find_field(translator, record, name, location_of(translator, cursor));
  if (!field.value)
    refuse_node(translator, cursor, "unions cannot be imported; use a struct");
  usable_type(translator, cursor, field.type);
  return field;
}

static Operand translate_cast(Translator *translator, CXCursor cursor, CXCursor child) {
  const CType *type = usable_type(translator, cursor, written_type(translator, cursor));
  if (type->kind == CTYPE_VOID) {
    translate_for_effect(translator, child);
    return NO_OPERAND;
  }
  Operand operand = translate_value(translator, child);
  return ctype_is_scalar(type) ? (Operand){type, convert_to(translator, type->scalar, operand.value)} : operand;
}

/* An implicit conversion, or something that libclang does not expose. */
static Operand translate_implicit(Translator *translator, CXCursor cursor, CursorList operands) {
  Operand operand;
  CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
  CXCursor source = clang_getCursorReferenced(bare_cursor(translator->arena, cursor));
  if (bare_cursor(translator->arena, cursor).kind == CXCursor_DeclRefExpr &&
      clang_Cursor_hasVarDeclGlobalStorage(source) == 1 && translate_constant(translator, cursor, &operand))
    return operand;
  bool conversion = children_of(translator->arena, cursor).count == 1 && operands.count == 1 &&
                    clang_equalRanges(clang_getCursorExtent(cursor), clang_getCursorExtent(operands.items[0]));
  if (!conversion)
    return constant_of(translator, cursor);
  if (scalar_of(type) == SCALAR_VOID && type.kind != CXType_Pointer && type.kind != CXType_Record &&
      clang_getArrayElementType(type).kind == CXType_Invalid)
    usable_type(translator, cursor, plain_type(translator, type));
  operand = translate_value(translator, operands.items[0]);
  return scalar_of(type) == SCALAR_VOID ? operand : as_operand(convert_to(translator, scalar_of(type), operand.value));
}

static Operand translate_size(Translator *translator, CXCursor cursor, CursorList operands) {
  Operand size;
  if (translate_constant(translator, cursor, &size))
    return size;
  bool of_value = operands.count == 1 && scalar_of(clang_getCursorType(operands.items[0])) == SCALAR_VOID;
  const Expr *bytes = of_value ? type_bytes(translator, cursor, translate_expr(translator, operands.items[0]).type)
                               : spelled_bytes(translator, cursor);
  return as_operand(convert_to(translator, SCALAR_U64, bytes));
}

static Operand translate_statement_expr(Translator *translator, CXCursor cursor) {
  CursorList statements = children_of(translator->arena, children_of(translator->arena, cursor).items[0]);
  FOR_EACH (statement, statements) {
    if (statement_index == statements.count - 1 && clang_isExpression(statement.kind))
      return translate_value(translator, statement);
    translate_statement(translator, statement);
  }
  return NO_OPERAND;
}

static Operand translate_reference(Translator *translator, CXCursor cursor) {
  Operand constant;
  if (clang_getCursorReferenced(cursor).kind == CXCursor_EnumConstantDecl &&
      translate_constant(translator, cursor, &constant))
    return constant;
  return variable_named(translator, cursor);
}

static Operand translate_any(Translator *translator, CXCursor cursor, bool used) {
  CursorList operands = operands_of(translator->arena, cursor);
  Operand operand;
  switch (cursor.kind) {
  case CXCursor_IntegerLiteral:
  case CXCursor_FloatingLiteral:
  case CXCursor_CharacterLiteral:
  case CXCursor_ImaginaryLiteral:
  case CXCursor_CXXBoolLiteralExpr:
    usable_type(translator, cursor, plain_type(translator, clang_getCursorType(cursor)));
    return constant_of(translator, cursor);
  case CXCursor_ParenExpr: return translate_any(translator, operands.items[0], used);
  case CXCursor_UnexposedExpr: return translate_implicit(translator, cursor, operands);
  case CXCursor_DeclRefExpr: return translate_reference(translator, cursor);
  case CXCursor_ArraySubscriptExpr: return translate_subscript(translator, cursor, operands);
  case CXCursor_MemberRefExpr: return translate_member(translator, cursor, operands.items[0]);
  case CXCursor_UnaryOperator: return translate_unary(translator, cursor, operands.items[0], used);
  case CXCursor_BinaryOperator:
  case CXCursor_CompoundAssignOperator: return translate_binary(translator, cursor, operands, used);
  case CXCursor_ConditionalOperator: return translate_choice(translator, cursor, operands);
  case CXCursor_CStyleCastExpr: return translate_cast(translator, cursor, LAST(operands));
  case CXCursor_UnaryExpr: return translate_size(translator, cursor, operands);
  case CXCursor_CallExpr: return translate_call(translator, cursor);
  case CXCursor_StmtExpr: return translate_statement_expr(translator, cursor);
  case CXCursor_CompoundLiteralExpr: {
    const CType *type = usable_type(translator, cursor, written_type(translator, cursor));
    operand = variable_new(translator, "literal", type, location_of(translator, cursor));
    initialise(translator, operand, LAST(operands));
    return operand;
  }
  case CXCursor_StringLiteral: return translate_string(translator, cursor);
  default: refuse_node(translator, cursor, "this kind of expression cannot be imported; write it with plain operators");
  }
}

Operand translate_expr(Translator *translator, CXCursor cursor) {
  enter_node(translator, cursor);
  Operand operand = translate_any(translator, cursor, true);
  translator->depth--;
  if (!operand.value && clang_getCanonicalType(clang_getCursorType(cursor)).kind != CXType_Void)
    refuse_node(translator, cursor, "this call's result cannot be used in a kernel; call it as a statement of its own");
  return operand;
}

void translate_for_effect(Translator *translator, CXCursor cursor) {
  enter_node(translator, cursor);
  translate_any(translator, cursor, false);
  translator->depth--;
}
#endif
