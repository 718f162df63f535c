/* Calls: of helpers, and of the library functions whose meaning we know. */
#if HAVE_LIBCLANG
#include <errno.h>
#include <math.h>
#include <string.h>

#include "ir/c/clang/translator.h"
#include "ir/simplify.h"

typedef struct {
  Translator *translator;
  CXCursor cursor;
  const char *name; /* without any __builtin_ */
  Location location;
} Call;

static bool named(const Call *call, const char *names) {
  return strstr(arena_format(call->translator->arena, " %s ", names),
                arena_format(call->translator->arena, " %s ", call->name)) != NULL;
}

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
  if (named(call, "isnan"))
    return expr_binary(arena, OP_NOT_EQUAL, x, x);
  if (named(call, "signbit"))
    return expr_binary(arena, OP_LESS, expr_binary(arena, OP_COPYSIGN, infinity, x), zero);
  const Expr *test =
      expr_binary(arena, named(call, "isfinite") ? OP_LESS : OP_EQUAL, expr_unary(arena, OP_ABS, x), infinity);
  if (!named(call, "isinf_sign"))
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
  declaration->undefined = !named(call, "calloc");
  emit_raw(call->translator, declaration);
  return (Operand){ctype_pointer(arena, element), expr_read(arena, &object->symbol)};
}

static void deallocate(const Call *call, Operand pointer) {
  Arena *arena = call->translator->arena;
  emit_raw(call->translator,
           stmt_let(arena, &raw_symbol_new(arena, ROLE_FREED, "freed", NULL, call->location)->symbol, pointer.value));
}

static Operand translate_allocation(const Call *call) {
  Arena *arena = call->translator->arena;
  const Expr *bytes = argument_as(call, named(call, "aligned_alloc memalign") ? 1 : 0, SCALAR_I64);
  if (named(call, "calloc"))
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
  if (named(call, "memset")) {
    const Expr *byte = convert_to(translator, SCALAR_U64, argument_as(call, 1, SCALAR_U8));
    const Expr *ones = expr_literal(arena, SCALAR_U64, (Value){.integer = 0x0101010101010101});
    from = as_operand(simplify_expr(arena, expr_binary(arena, OP_MULTIPLY, byte, ones)));
    if (from.value->kind != EXPR_LITERAL)
      from = snapshot(translator, "pattern", from);
  } else {
    from = (Operand){to.type, typed_pointer(call, 1).value};
  }
  if (named(call, "memmove")) {
    Operand buffer = allocate(call, to.type->element, bytes);
    transfer_bytes(call, buffer, from, bytes);
    from = buffer;
  }
  transfer_bytes(call, to, from, bytes);
  if (named(call, "memmove"))
    deallocate(call, from);
  return to;
}

static EffectArgument effect_argument(const Call *call, CXCursor cursor, Effect *effect, ExprList *operands) {
  Arena *arena = call->translator->arena;
  if (scalar_of(clang_getCursorType(cursor)) != SCALAR_VOID) {
    const Expr *value = translate_value(call->translator, cursor).value;
    PUSH(arena, operands, value);
    const char *name = arena_format(arena, "x%d", operands->count);
    PUSH(arena, &effect->function.parameters, symbol_new(arena, SYMBOL_VALUE, name, value->type));
    return (EffectArgument){0};
  }
  cursor = bare_cursor(arena, cursor);
  if (cursor.kind == CXCursor_UnaryOperator && clang_getCursorUnaryOperatorKind(cursor) == CXUnaryOperator_Extension)
    cursor = bare_cursor(arena, operands_of(arena, cursor).items[0]);
  const char *text = cursor_name(arena, cursor);
  if (cursor.kind == CXCursor_StringLiteral && text[0] == '"')
    return (EffectArgument){.string = text};
  if (cursor.kind != CXCursor_DeclRefExpr || (!strings_equal(text, "stdout") && !strings_equal(text, "stderr")))
    refuse_node(
        call->translator, cursor,
        "a kernel can print only numbers and literal strings, to stdout or stderr; move this call to its caller");
  return (EffectArgument){.stream = text};
}

static void translate_effect(const Call *call) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  RawFunction *function = translator->function;
  CXType type = clang_getCursorType(clang_getCursorReferenced(call->cursor));
  Effect *effect = NEW(arena, Effect);
  effect->callee = call->name;
  effect->returns = scalar_of(clang_getResultType(type)) != SCALAR_VOID;
  effect->fixed = clang_isFunctionTypeVariadic(type) ? clang_getNumArgTypes(type) : -1;
  effect->function = (Function){.kind = FUNCTION_FUNC, .external = true, .location = call->location};
  effect->function.name = arena_format(arena, "nestune_%s_call%d", function->name, function->effects.count + 1);
  effect->function.result = symbol_new(arena, SYMBOL_VARIABLE, "result", TYPE_INDEX);
  ExprList operands = {0};
  for (int i = 0; i < clang_Cursor_getNumArguments(call->cursor); i++)
    PUSH(arena, &effect->arguments,
         effect_argument(call, clang_Cursor_getArgument(call->cursor, i), effect, &operands));
  PUSH(arena, &effect->function.parameters, symbol_new(arena, SYMBOL_VALUE, "calls", TYPE_INDEX));
  PUSH(arena, &operands, expr_index(arena, 0));
  const Expr *next =
      expr_binary(arena, OP_ADD, expr_read(arena, LAST(effect->function.parameters)), expr_index(arena, 1));
  Stmt *leave = stmt_new(arena, STMT_RETURN, call->location);
  leave->value = next;
  effect->function.body = block_of(arena, leave);
  if (translator->for_setup)
    return;
  PUSH(arena, &function->effects, effect);
  Expr *expr = NEW(arena, Expr);
  *expr = (Expr){.kind = EXPR_CALL,
                 .type = TYPE_INDEX,
                 .location = call->location,
                 .callee = &effect->function,
                 .operands = operands};
  emit_raw(translator,
           stmt_let(arena, &raw_symbol_new(arena, ROLE_EFFECT, "called", NULL, call->location)->symbol, expr));
}

static bool translate_for_setup(const Call *call, Operand *value) {
  Arena *arena = call->translator->arena;
  const Expr *uniform = expr_nullary(arena, OP_RANDOM, SCALAR_TYPE(SCALAR_F64));
  if (named(call, "rand random lrand48 rand_r"))
    *value = snapshot(
        call->translator, "drawn",
        result(call, expr_binary(arena, OP_MULTIPLY, uniform, expr_number(arena, uniform->type, INT64_C(1) << 31))));
  else if (named(call, "drand48 erand48"))
    *value = snapshot(call->translator, "drawn", as_operand(uniform));
  else
    return named(call, "srand srandom srand48");
  return true;
}

/* False if it is not one that we know. */
static bool translate_known(const Call *call, Operand *value) {
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  const Expr *math = translate_math(call);
  if (math) {
    *value = result(call, math);
  } else if (named(call, "abs labs llabs imaxabs")) {
    *value = result(call, expr_unary(arena, OP_ABS, argument(call, 0).value));
  } else if (named(call, "isnan isinf isinf_sign isfinite signbit")) {
    *value = result(call, translate_float_test(call));
  } else if (named(call, "inf inff huge_val huge_valf nan nanf constant_p")) {
    return translate_constant(translator, call->cursor, value);
  } else if (named(call, "expect assume_aligned")) {
    *value = argument(call, 0);
  } else if (named(call, "malloc calloc aligned_alloc memalign")) {
    *value = translate_allocation(call);
  } else if (named(call, "posix_memalign")) {
    *value = translate_posix_allocation(call);
  } else if (named(call, "free")) {
    deallocate(call, argument(call, 0));
  } else if (named(call, "memset memcpy memmove")) {
    *value = translate_bytewise(call);
  } else if (named(call, "printf fprintf puts fputs putchar putc fputc fflush perror")) {
    translate_effect(call);
  } else if (named(call, "abort exit _Exit __assert_fail")) {
    translate_effect(call);
    const Frame *outermost = translator->frame;
    while (outermost->caller)
      outermost = outermost->caller;
    emit_jump(translator, outermost->returning);
  } else if (named(call, "prefetch")) {
    argument(call, 0);
  } else {
    return named(call, "assume unreachable") || (translator->for_setup && translate_for_setup(call, value));
  }
  return true;
}

Operand translate_call(Translator *translator, CXCursor cursor) {
  Arena *arena = translator->arena;
  CXCursor callee = clang_getCursorReferenced(cursor);
  if (callee.kind != CXCursor_FunctionDecl)
    refuse_node(translator, cursor, "function pointers cannot be imported; call the function by its name");
  CXCursor definition = definition_of(arena, translator->file, callee);
  if (!clang_Cursor_isNull(definition))
    return inline_call(translator, cursor, definition);
  Call call = {translator, cursor, cursor_name(arena, callee), location_of(translator, cursor)};
  if (strncmp(call.name, "__builtin_", strlen("__builtin_")) == 0)
    call.name += strlen("__builtin_");
  if (strncmp(call.name, "__tg_", strlen("__tg_")) == 0) { /* <tgmath.h> has chosen by the first argument's type */
    bool single = scalar_of(clang_getCursorType(clang_Cursor_getArgument(cursor, 0))) == SCALAR_F32;
    call.name = arena_format(arena, "%s%s", call.name + strlen("__tg_"), single ? "f" : "");
  }
  Operand value = NO_OPERAND;
  if (translate_known(&call, &value))
    return value;
  if (strncmp(call.name, "omp_", strlen("omp_")) == 0)
    refuse_node(
        translator, cursor,
        "`%s` depends on the threads, which tune chooses anew; share work with `#pragma omp for`, and move other "
        "OpenMP calls to the caller",
        call.name);
  if (clang_Location_isInSystemHeader(clang_getCursorLocation(callee)))
    refuse_node(translator, cursor,
                "`%s` is not among the library functions that a kernel can call; move the call to the "
                "caller, or define it in C",
                call.name);
  refuse_node(translator, cursor,
              "what `%s` reads and writes is unknown; give the file that defines it with --link FILE.c", call.name);
}
#endif
