/* Calls. A helper is inlined, and a library function becomes IR where it can. Any other call stays as it is. */
#if HAVE_LIBCLANG
#include <string.h>

#include "ir/c/clang/translator.h"

/* The C library's functions that reach the program's memory only through their arguments. */
static const char *const ENDING = "abort exit _Exit __assert_fail";
static const char *const PRINTING = "printf fprintf puts fputs putchar putc fputc fwrite fflush perror";
static const char *const READING =
    "fopen fclose ftell fseek ferror feof getenv strlen strcmp strncmp memcmp atoi atol atof clock difftime sleep "
    "usleep "
    "rand srand random srandom drand48 lrand48 mrand48 srand48 omp_get_wtime omp_get_wtick omp_get_max_threads "
    "omp_get_num_procs ldexp ldexpf scalbn scalbnf ilogb ilogbf logb logbf exp10 exp10f fdim fdimf remainder "
    "remainderf "
    "nextafter nextafterf j0 j1 jn y0 y1 yn";
static const char *const WRITING =
    "sprintf snprintf strcpy strncpy strcat fread fscanf sscanf fgets time clock_gettime gettimeofday getrusage rand_r "
    "erand48 frexp frexpf modf modff sincos sincosf remquo remquof";

bool call_named(const Call *call, const char *names) {
  return strstr(arena_format(call->translator->arena, " %s ", names),
                arena_format(call->translator->arena, " %s ", call->name)) != NULL;
}

static bool is_in_library(CXCursor callee) {
  return callee.kind == CXCursor_FunctionDecl && clang_Location_isInSystemHeader(clang_getCursorLocation(callee));
}

static bool has_attribute(Arena *arena, CXCursor callee, enum CXCursorKind kind) {
  return callee.kind == CXCursor_FunctionDecl && descendants_of(arena, callee, kind).count > 0;
}

static void check_callable(const Call *call, CXCursor callee) {
  Translator *translator = call->translator;
  if (strncmp(call->name, "omp_", strlen("omp_")) == 0 && !call_named(call, READING))
    refuse_node(
        translator, call->cursor,
        "`%s` depends on the threads, which tune chooses anew; share work with `#pragma omp for`, and move other "
        "OpenMP calls to the caller",
        call->name);
  bool built_in = call->built_in || strncmp(call->name, "__sync_", strlen("__sync_")) == 0 ||
                  (is_in_library(callee) && clang_getCursorLinkage(callee) != CXLinkage_External);
  if (callee.kind == CXCursor_FunctionDecl &&
      (built_in || call_named(call, "alloca realloc setjmp _setjmp __sigsetjmp fork vfork fesetround fesetenv")))
    refuse_node(translator, call->cursor,
                "a kernel cannot call `%s`; move the call to the caller, or write what it does in plain C", call->name);
}

static void describe_callee(const Call *call, CXCursor callee, RawCall *kept) {
  Arena *arena = call->translator->arena;
  CXType type = clang_getCanonicalType(clang_getCursorType(operands_of(arena, call->cursor).items[0]));
  type = type.kind == CXType_Pointer ? clang_getPointeeType(type) : type;
  kept->callee = call->name;
  kept->fixed =
      clang_isFunctionTypeVariadic(type) && type.kind == CXType_FunctionProto ? clang_getNumArgTypes(type) : -1;
  bool reads =
      has_attribute(arena, callee, CXCursor_ConstAttr) ||
      (is_in_library(callee) && (call_named(call, ENDING) || call_named(call, PRINTING) || call_named(call, READING)));
  kept->confined = reads || (is_in_library(callee) && call_named(call, WRITING));
  kept->writes = !reads && !has_attribute(arena, callee, CXCursor_PureAttr);
}

static void add_operand(Arena *arena, Expr *call, Function *function, const char *name, const Expr *value) {
  PUSH(arena, &call->operands, value);
  PUSH(arena, &function->parameters, symbol_new(arena, SYMBOL_VALUE, name, value->type));
}

static const Expr *translate_argument(const Call *call, RawCall *kept, int position) {
  CXCursor cursor = clang_Cursor_getArgument(call->cursor, position);
  Operand argument = translate_value(call->translator, cursor);
  if (!ctype_is_scalar(argument.type))
    refuse_node(call->translator, cursor,
                "`%s` has no source here, and cannot take a struct by value; give the file that defines it with --link "
                "FILE.c, or pass a pointer",
                call->name);
  PUSH(call->translator->arena, &kept->arguments, argument.type);
  return scalar_bytes(argument.type->scalar) < 4 ? convert_to(call->translator, SCALAR_I32, argument.value)
                                                 : argument.value;
}

/* A pointer that it returns can be tested and passed on. */
static const CType *result_type(const Call *call) {
  Translator *translator = call->translator;
  const CType *type = usable_type(translator, call->cursor, plain_type(translator, clang_getCursorType(call->cursor)));
  if (type->kind == CTYPE_STRUCT)
    refuse_node(
        translator, call->cursor,
        "`%s` has no source here, and cannot return a struct; give the file that defines it with --link FILE.c, "
        "or pass it a pointer",
        call->name);
  return type;
}

/* A region runs once, so what its calls make for each thread, such as a workspace, exists only once. */
static void note_call_in_team(const Constructs *constructs) {
  if (constructs->has_called && !constructs->serialised)
    *constructs->has_called = true;
  else if (constructs->has_called && *constructs->has_called)
    *constructs->serialised = "its calls may need what an earlier one made for each thread";
}

static Operand keep_call(const Call *call, CXCursor callee) {
  note_call_in_team(&call->translator->constructs);
  Translator *translator = call->translator;
  Arena *arena = translator->arena;
  const CType *type = result_type(call);
  RawCall *kept = NEW(arena, RawCall);
  describe_callee(call, callee, kept);
  kept->returns = type->kind != CTYPE_VOID;
  Scalar scalar = !kept->returns ? SCALAR_I32 : type->scalar == SCALAR_BOOL ? SCALAR_U8 : type->scalar;
  Function *function = &kept->function;
  *function = (Function){.kind = FUNCTION_FUNC, .external = true, .location = call->location};
  function->result = symbol_new(arena, SYMBOL_VARIABLE, "result", SCALAR_TYPE(scalar));
  Stmt *leave = stmt_new(arena, STMT_RETURN, call->location);
  leave->value = expr_number(arena, function->result->type, 1);
  function->body = block_of(arena, leave);

  Expr *expr = NEW(arena, Expr);
  *expr = (Expr){.kind = EXPR_CALL, .type = function->result->type, .location = call->location, .callee = function};
  add_operand(arena, expr, function, "callee",
              translate_value(translator, operands_of(arena, call->cursor).items[0]).value);
  for (int i = 0; i < clang_Cursor_getNumArguments(call->cursor); i++)
    add_operand(arena, expr, function, arena_format(arena, "x%d", i + 1), translate_argument(call, kept, i));
  add_operand(arena, expr, function, "reached", expr_index(arena, 0));
  PUSH(arena, &translator->function->calls, kept);
  function->name = arena_format(arena, "nestune_%s_%s_%d", translator->function->name, call->name,
                                translator->function->calls.count);
  const Expr *result = snapshot(translator, call->name, as_operand(expr)).value;
  return kept->returns ? (Operand){type, convert_to(translator, type->scalar, result)} : NO_OPERAND;
}

/* A setup has nothing to call, and only printing can be left out of it. */
static Operand leave_out(const Call *call) {
  if (!call_named(call, PRINTING) && !call_named(call, ENDING))
    refuse_node(
        call->translator, call->cursor,
        "an --init function cannot call `%s`, which has no source here; give the file that defines it with --link "
        "FILE.c, or give the data with --input",
        call->name);
  for (int i = 0; i < clang_Cursor_getNumArguments(call->cursor); i++)
    translate_for_effect(call->translator, clang_Cursor_getArgument(call->cursor, i));
  return NO_OPERAND;
}

static Call call_at(Translator *translator, CXCursor cursor, CXCursor callee) {
  Arena *arena = translator->arena;
  Call call = {translator, cursor, cursor_name(arena, callee), location_of(translator, cursor), false};
  if (!call.name[0])
    call.name = "function";
  call.built_in = strncmp(call.name, "__builtin_", strlen("__builtin_")) == 0;
  if (call.built_in)
    call.name += strlen("__builtin_");
  if (strncmp(call.name, "__tg_", strlen("__tg_")) == 0) { /* <tgmath.h> has chosen by the first argument's type */
    bool single = scalar_of(clang_getCursorType(clang_Cursor_getArgument(cursor, 0))) == SCALAR_F32;
    call.name = arena_format(arena, "%s%s", call.name + strlen("__tg_"), single ? "f" : "");
  }
  return call;
}

static Operand call_as_it_is(Translator *translator, CXCursor cursor, CXCursor callee) {
  Call call = call_at(translator, cursor, callee);
  check_callable(&call, callee);
  Operand value = translator->for_setup ? leave_out(&call) : keep_call(&call, callee);
  if (is_in_library(callee) && call_named(&call, ENDING)) {
    const Frame *outermost = translator->frame;
    while (outermost->caller)
      outermost = outermost->caller;
    emit_jump(translator, outermost->returning);
  } else if (!translator->for_setup && strings_find(translator->function->callees, call.name) < 0) {
    PUSH(translator->arena, &translator->function->callees, call.name);
  }
  return value;
}

/* Of a function that calls itself, the outermost call is the one to stay. */
static bool within_recursion(const Translator *translator) {
  for (const Frame *frame = translator->frame; frame; frame = frame->caller)
    if (clang_equalCursors(frame->function, translator->recursive))
      return true;
  return false;
}

/* A helper that cannot be inlined stays a call. Not so in a team, whose threads it might depend on. */
static Operand call_helper(Translator *translator, CXCursor cursor, CXCursor callee, CXCursor definition) {
  Operand value = NO_OPERAND;
  if (translator->for_setup || translator->constructs.in_team)
    return inline_call(translator, cursor, definition);
  if (try_call(translator, inline_call, cursor, definition, &value))
    return value;
  const Diagnostic *refusal = CLONE(translator->arena, Diagnostic, translator->diagnostic);
  if (within_recursion(translator) || !try_call(translator, call_as_it_is, cursor, callee, &value))
    refuse_again(translator, refusal);
  translator->recursive = clang_getNullCursor();
  *translator->diagnostic = (Diagnostic){0};
  give_notice(translator, location_of(translator, definition),
              arena_format(translator->arena, "`%s` is not inlined, so its loops are not tuned: %s",
                           cursor_name(translator->arena, definition), refusal->message));
  return value;
}

Operand translate_call(Translator *translator, CXCursor cursor) {
  Arena *arena = translator->arena;
  CXCursor callee = bare_cursor(arena, operands_of(arena, cursor).items[0]);
  if (callee.kind == CXCursor_UnaryOperator && clang_getCursorUnaryOperatorKind(callee) == CXUnaryOperator_Deref)
    callee = bare_cursor(arena, operands_of(arena, callee).items[0]);
  callee = callee.kind == CXCursor_CallExpr ? clang_getNullCursor() : clang_getCursorReferenced(callee);
  bool direct = callee.kind == CXCursor_FunctionDecl;
  CXCursor definition = direct ? definition_of(arena, translator->file, callee) : clang_getNullCursor();
  bool defined = !clang_Cursor_isNull(definition);
  if (defined && !takes_any_arguments(definition))
    return call_helper(translator, cursor, callee, definition);
  Call call = call_at(translator, cursor, callee);
  Operand value = NO_OPERAND;
  return direct && !defined && translate_library_call(&call, &value) ? value
                                                                     : call_as_it_is(translator, cursor, callee);
}
#endif
