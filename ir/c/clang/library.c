/* The library functions that become IR. */
#if HAVE_LIBCLANG
#include <errno.h>
#include <math.h>
#include <string.h>

#include "ir/c/clang/translator.h"
#include "ir/simplify.h"

static Operand argument(const Call *call, int position) {
  if (position >= clang_Cursor_getNumArguments(call->cursor))
    refuse_node(call->translator, call->cursor, "`%s` lacks an argument; include its header", call->name);
  return translate_value(call->translator, clang_Cursor_getArgument(call->cursor, position));
}

static const Expr *argument_as(const Call *call, int position, Scalar scalar) {
  return convert_to(call->translator, scalar, argument(call, position).value);
}

static Operand result(const Call *call, const Expr *value) {
  Scalar scalar = scalar_of(clang_getCursorType(call->cursor));
  return scalar == SCALAR_VOID ? NO_OPERAND : as_operand(convert_to(call->translator, scalar, value));
}

/* Whether the call is of libm's `name`, in either precision. */
static bool is_math(const Call *call, const char *name, Scalar *scalar) {
  size_t length = strlen(name);
  if (strncmp(call->name, name, length) != 0 || (call->name[length] && !strings_equal(call->name + length, "f")))
    return false;
  *scalar = call->name[length] ? SCALAR_F32 : SCALAR_F64;
  return true;
}

static const Expr *translate_math(const Call *call) {
  static const struct {
    const char *name;
    Op op;
  } others[] = {{"fabs", OP_ABS},      {"nearbyint", OP_RINT}, {"lround", OP_ROUND},
                {"llround", OP_ROUND}, {"lrint", OP_RINT},     {"llrint", OP_RINT}};
  Arena *arena = call->translator->arena;
  Scalar scalar = SCALAR_VOID;
  Op op = OP_FMA;
  while (op < OP_RANDOM && !is_math(call, op_info(op)->spelling, &scalar))
    op++;
  for (int i = 0; i < COUNT_OF(others); i++)
    if (is_math(call, others[i].name, &scalar))
      op = others[i].op;
  if (scalar == SCALAR_VOID)
    return NULL;
  ExprList operands = {0};
  for (int i = 0; i < op_info(op)->arity; i++)
    PUSH(arena, &operands, argument_as(call, i, scalar));
  return expr_op(arena, op, operands);
}

static const Expr *translate_float_test(const Call *call) {
  Arena *arena = call->translator->arena;
  const Expr *x = argument(call, 0).value, *zero = expr_number(arena, x->type, 0);
  const Expr *infinity = expr_literal(arena, x->type.scalar, (Value){.real = INFINITY});
  if (call_named(call, "isnan"))
    return expr_binary(arena, OP_NOT_EQUAL, x, x);
  if (call_named(call, "signbit"))
    return expr_binary(arena, OP_LESS, expr_binary(arena, OP_COPYSIGN, infinity, x), zero);
  const Expr *test =
      expr_binary(arena, call_named(call, "isfinite") ? OP_LESS : OP_EQUAL, expr_unary(arena, OP_ABS, x), infinity);
  if (!call_named(call, "isinf_sign"))
    return test;
  return expr_ternary(arena, OP_SELECT, test, expr_binary(arena, OP_COPYSIGN, expr_number(arena, x->type, 1), x), zero);
}

/* The pointer as it was before it became a `void *`. */
static Operand typed_pointer(const Call *call, int position) {
  Arena *arena = call->translator->arena;
  CXCursor cursor = bare_cursor(arena, clang_Cursor_getArgument(call->cursor, position));
  while (cursor.kind == CXCursor_CStyleCastExpr)
    cursor = bare_cursor(arena, LAST(operands_of(arena, cursor)));
  Operand pointer = translate_value(call->translator, cursor);
  const CType *element = pointer.type->element;
  while (element && element->kind == CTYPE_ARRAY)
    element = element->element;
  if (!element || element->kind == CTYPE_VOID)
    refuse_node(call->translator, cursor, "`%s` needs to know the elements' type; pass a typed pointer", call->name);
  return snapshot(call->translator, "pointer", (Operand){ctype_pointer(arena, element), pointer.value});
}

static Operand allocate(const Call *call, const CType *element, const Expr *bytes) {
  Arena *arena = call->translator->arena;
  RawSymbol *object = raw_symbol_new(arena, ROLE_HEAP, "heap", element, call->location);
  object->per_thread = call->translator->constructs.in_team;
  Stmt *declaration = stmt_var(arena, &object->symbol, bytes);
  declaration->undefined = !call_named(call, "calloc");
  emit_raw(call->translator, declaration);
  return (Operand){ctype_pointer(arena, element), expr_read(arena, &object->symbol)};
}

static void deallocate(const Call *call, Operand pointer) {
  emit_raw(call->translator, raw_free(call->translator->arena, pointer.value, call->location));
}

static Operand translate_allocation(const Call *call) {
  Arena *arena = call->translator->arena;
  const Expr *bytes = argument_as(call, call_named(call, "aligned_alloc memalign") ? 1 : 0, SCALAR_I64);
  if (call_named(call, "calloc"))
    bytes = expr_binary(arena, OP_MULTIPLY, bytes, argument_as(call, 1, SCALAR_I64));
  return allocate(call, ctype_number(SCALAR_VOID), bytes);
}

static Operand translate_posix_allocation(const Call *call) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  Operand pointer = allocate(call, ctype_number(SCALAR_VOID), argument_as(call, 2, SCALAR_I64));
  assign_operand(translator, call->cursor, element_of(translator, call->cursor, typed_pointer(call, 0), NULL), pointer);
  const Expr *succeeded = convert_to(translator, SCALAR_BOOL, pointer.value);
  return result(call, expr_ternary(arena, OP_SELECT, succeeded, expr_index(arena, 0), expr_index(arena, ENOMEM)));
}

/* Copies from `from` if it is a pointer, and otherwise stores it in each element. */
static void transfer(const Call *call, Operand to, Operand from, const Expr *count) {
  Translator *translator = call->translator;
  Repetition repetition;
  const Expr *index = repeat_begin(translator, &repetition, call->name, count, call->location);
  Operand target = element_of(translator, call->cursor, to, index);
  if (from.type->kind == CTYPE_POINTER)
    assign_operand(translator, call->cursor, target, element_of(translator, call->cursor, from, index));
  else if (expr_is_integer(from.value, NULL) && from.value->value.integer == 0)
    assign_zero(translator, call->cursor, target);
  else if (target.type->kind == CTYPE_NUMBER && scalar_is_integer(target.type->scalar))
    assign_operand(translator, call->cursor, target, from);
  else
    refuse_node(translator, call->cursor, "memset can give these elements only zeros; write a loop");
  repeat_end(translator, &repetition);
}

static Operand bytes_after(const Call *call, Operand pointer, const Expr *offset) {
  Arena *arena = call->translator->arena;
  if (pointer.type->kind != CTYPE_POINTER)
    return pointer;
  return (Operand){ctype_pointer(arena, ctype_number(SCALAR_U8)), expr_binary(arena, OP_ADD, pointer.value, offset)};
}

/* Whole elements, and then any bytes that are left. */
static void transfer_bytes(const Call *call, Operand to, Operand from, const Expr *bytes) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  const Expr *size = type_bytes(translator, call->cursor, to.type->element);
  const Expr *count =
      snapshot(translator, "count", as_operand(expr_mark_lossless(expr_binary(arena, OP_DIVIDE, bytes, size)))).value;
  const Expr *left =
      snapshot(translator, "left", as_operand(expr_mark_lossless(expr_binary(arena, OP_REMAINDER, bytes, size)))).value;
  transfer(call, to, from, count);
  const Expr *done = expr_binary(arena, OP_MULTIPLY, count, size);
  Block tail = {0}, *outer = translator->out;
  translator->out = &tail;
  transfer(call, bytes_after(call, to, done), bytes_after(call, from, done), left);
  translator->out = outer;
  emit_raw(translator, stmt_if(arena, convert_to(translator, SCALAR_BOOL, left), tail, (Block){0}));
}

static Operand translate_bytewise(const Call *call) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  const Expr *bytes = argument_as(call, 2, SCALAR_I64);
  Operand to = typed_pointer(call, 0), from;
  if (call_named(call, "memset")) {
    const Expr *byte = convert_to(translator, SCALAR_U64, argument_as(call, 1, SCALAR_U8));
    const Expr *ones = expr_literal(arena, SCALAR_U64, (Value){.integer = 0x0101010101010101});
    from = as_operand(simplify_expr(arena, expr_binary(arena, OP_MULTIPLY, byte, ones)));
    if (from.value->kind != EXPR_LITERAL)
      from = snapshot(translator, "pattern", from);
  } else {
    from = (Operand){to.type, typed_pointer(call, 1).value};
  }
  if (call_named(call, "memmove")) {
    Operand buffer = allocate(call, to.type->element, bytes);
    transfer_bytes(call, buffer, from, bytes);
    from = buffer;
  }
  transfer_bytes(call, to, from, bytes);
  if (call_named(call, "memmove"))
    deallocate(call, from);
  return to;
}

static bool translate_for_setup(const Call *call, Operand *value) {
  Arena *arena = call->translator->arena;
  const Expr *uniform = expr_nullary(arena, OP_RANDOM, SCALAR_TYPE(SCALAR_F64));
  if (call_named(call, "rand random lrand48 rand_r"))
    *value = snapshot(
        call->translator, "drawn",
        result(call, expr_binary(arena, OP_MULTIPLY, uniform, expr_number(arena, uniform->type, INT64_C(1) << 31))));
  else if (call_named(call, "drand48 erand48"))
    *value = snapshot(call->translator, "drawn", as_operand(uniform));
  else
    return call_named(call, "srand srandom srand48");
  return true;
}

static bool translate_built_in(const Call *call, Operand *value) {
  if (call_named(call, "inf inff huge_val huge_valf constant_p"))
    return translate_constant(call->translator, call->cursor, value);
  if (!call_named(call, "expect assume_aligned prefetch"))
    return call_named(call, "assume unreachable");
  *value = argument(call, 0);
  return true;
}

bool translate_library_call(const Call *call, Operand *value) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  const Expr *math = translate_math(call);
  if (math) {
    *value = result(call, math);
  } else if (call_named(call, "abs labs llabs imaxabs")) {
    *value = result(call, expr_unary(arena, OP_ABS, argument(call, 0).value));
  } else if (call_named(call, "isnan isinf isinf_sign isfinite signbit")) {
    *value = result(call, translate_float_test(call));
  } else if (call_named(call, "nan nanf")) {
    return translate_constant(translator, call->cursor, value);
  } else if (call_named(call, "malloc calloc aligned_alloc memalign")) {
    *value = translate_allocation(call);
  } else if (call_named(call, "posix_memalign")) {
    *value = translate_posix_allocation(call);
  } else if (call_named(call, "free")) {
    deallocate(call, argument(call, 0));
  } else if (call_named(call, "memset memcpy memmove")) {
    *value = translate_bytewise(call);
  } else {
    return (call->built_in && translate_built_in(call, value)) ||
           (translator->for_setup && translate_for_setup(call, value));
  }
  return true;
}
#endif
