/* A function's frame: the kernel's own, and those of the helpers that are inlined into it. */
#if HAVE_LIBCLANG
#include <string.h>

#include "ir/c/clang/translator.h"

enum { MAX_DEPTH = 600, MAX_NODES = 400000, MAX_SUBSTITUTED_SIZE = 300 };

static _Noreturn void escape(Translator *translator, Location location, const char *message) {
  fail(translator->diagnostic, FAILURE_INPUT, location, "%s", message);
  longjmp(translator->escape, 1);
}

void refuse_at(Translator *translator, Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(translator->arena, format, arguments);
  va_end(arguments);
  escape(translator, location, message);
}

void refuse_node(Translator *translator, CXCursor cursor, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(translator->arena, format, arguments);
  va_end(arguments);
  escape(translator, location_of(translator, cursor), message);
}

void refuse_again(Translator *translator, const Diagnostic *refusal) {
  *translator->diagnostic = *refusal;
  longjmp(translator->escape, 1);
}

bool try_call(Translator *translator, CallTranslation *way, CXCursor call, CXCursor callee, Operand *value) {
  Translator *before = CLONE(translator->arena, Translator, translator);
  const RawFunction function = *translator->function;
  const Frame frame = *translator->frame;
  const Block out = *translator->out;
  if (!setjmp(translator->escape)) {
    *value = way(translator, call, callee);
    memcpy(translator->escape, before->escape, sizeof(jmp_buf));
    return true;
  }
  before->nodes = translator->nodes; /* which bounds the work of all attempts */
  before->recursive = translator->recursive;
  *translator = *before;
  *translator->function = function;
  *translator->frame = frame;
  *translator->out = out;
  return false;
}

void give_notice(Translator *translator, Location location, const char *text) {
  const char *line = arena_format(translator->arena, "%s:%d: %s", location.source->path, location.line, text);
  if (strings_find(translator->function->notices, line) < 0)
    PUSH(translator->arena, &translator->function->notices, line);
}

void emit_raw(Translator *translator, const Stmt *stmt) {
  PUSH(translator->arena, translator->out, stmt);
}

void enter_node(Translator *translator, CXCursor cursor) {
  if (++translator->depth > MAX_DEPTH)
    refuse_node(translator, cursor, "this is nested more than %d deep; split it with variables", MAX_DEPTH);
  if (++translator->nodes > MAX_NODES)
    refuse_node(translator, cursor, "with its helpers inlined, the function has over %d parts; tune a smaller one",
                MAX_NODES);
}

static Frame frame_for(Translator *translator, CXCursor function) {
  Arena *arena = translator->arena;
  if (takes_any_arguments(function))
    refuse_node(translator, function, "a function with `...` cannot be imported; give it fixed parameters");
  Frame frame = {.caller = translator->frame, .function = function, .result = NO_OPERAND};
  frame.returning = label_new(translator, "returned");
  frame.pragmas = pragmas_within(translator, function);
  CursorList unary = descendants_of(arena, function, CXCursor_UnaryOperator);
  FOR_EACH (operation, unary) {
    if (clang_getCursorUnaryOperatorKind(operation) != CXUnaryOperator_AddrOf)
      continue;
    CXCursor operand = bare_cursor(arena, operands_of(arena, operation).items[0]);
    if (operand.kind == CXCursor_DeclRefExpr)
      PUSH(arena, &frame.address_taken, clang_getCursorReferenced(operand));
  }
  if (!cursors_contain(translator->translated, function))
    PUSH(arena, &translator->translated, function);
  return frame;
}

static void declare_result(Translator *translator, Frame *frame) {
  const CType *type = plain_type(translator, clang_getCursorResultType(frame->function));
  if (usable_type(translator, frame->function, type)->kind != CTYPE_VOID)
    frame->result = variable_new(translator, "result", type, location_of(translator, frame->function));
}

static Block translate_body(Translator *translator, const Frame *frame) {
  Block body = {0}, *outer = translator->out;
  CursorList parts = children_of(translator->arena, frame->function);
  translator->out = &body;
  FOR_EACH (part, parts)
    if (part.kind == CXCursor_CompoundStmt)
      translate_statement(translator, part);
  translator->out = outer;
  return body;
}

/* A helper that only returns an expression becomes that expression, so that min(), clamp() and index() cost nothing and
 * hide nothing. NULL for any other. */
static const Expr *as_expression(Arena *arena, const Frame *frame, Block entry, Block body) {
  if (!frame->result.value || !ctype_is_scalar(frame->result.type) || body.count != 2 ||
      body.items[0]->kind != STMT_ASSIGN || body.items[0]->target != frame->result.value)
    return NULL;
  Rewriter rewriter = {.arena = arena};
  FOR_EACH (stmt, entry) {
    if (raw_is_object(stmt))
      return NULL;
    if (stmt->kind == STMT_ASSIGN)
      rewriter_bind(&rewriter, stmt->target->symbol, rewrite_expr(&rewriter, stmt->value));
  }
  const Expr *value = rewrite_expr(&rewriter, body.items[0]->value);
  return expr_size(value) <= MAX_SUBSTITUTED_SIZE ? value : NULL;
}

Operand inline_call(Translator *translator, CXCursor call, CXCursor definition) {
  Arena *arena = translator->arena;
  for (const Frame *active = translator->frame; active; active = active->caller)
    if (clang_equalCursors(active->function, definition)) {
      translator->recursive = definition;
      refuse_node(translator, call, "`%s` is recursive; write it with loops", cursor_name(arena, call));
    }
  int count = clang_Cursor_getNumArguments(call);
  Frame frame = frame_for(translator, definition);
  if (count != clang_Cursor_getNumArguments(definition))
    refuse_node(translator, call, "`%s` is defined with other parameters; declare it as it is defined",
                cursor_name(arena, call));
  Operand *arguments = NEW_ARRAY(arena, Operand, count);
  for (int i = 0; i < count; i++)
    arguments[i] = translate_value(translator, clang_Cursor_getArgument(call, i));

  Block entry = {0}, *outer = translator->out;
  int known = translator->meanings.count;
  translator->frame = &frame;
  translator->out = &entry;
  for (int i = 0; i < count; i++) {
    CXCursor parameter = clang_Cursor_getArgument(definition, i);
    assign_operand(translator, call, declare_variable(translator, parameter, written_type(translator, parameter)),
                   arguments[i]);
  }
  declare_result(translator, &frame);
  translator->out = outer;
  Block body = translate_body(translator, &frame);
  translator->frame = frame.caller;
  translator->meanings.count = known;

  const Expr *value = as_expression(arena, &frame, entry, body);
  if (value)
    return (Operand){frame.result.type, value};
  block_append(arena, outer, entry);
  emit_labelled(translator, frame.returning, body);
  return frame.result;
}

static int64_t body_offset(Translator *translator, CXCursor definition) {
  CursorList parts = children_of(translator->arena, definition);
  const Source *source = document_at(translator, definition)->source;
  unsigned start = start_of(LAST(parts));
  return strings_equal(source->text, translator->file->source->text) && source->text[start] == '{' ? (int64_t)start + 1
                                                                                                   : -1;
}

static void translate_function(Translator *translator, CXCursor definition) {
  Arena *arena = translator->arena;
  RawFunction *function = translator->function;
  Block body = {0};
  Frame frame = frame_for(translator, definition);
  translator->frame = &frame;
  translator->out = &body;
  function->location = location_of(translator, definition);
  function->body_offset = body_offset(translator, definition);
  for (int i = 0; i < clang_Cursor_getNumArguments(definition); i++) {
    CXCursor declaration = clang_Cursor_getArgument(definition, i);
    const CType *type = usable_type(translator, declaration, written_type(translator, declaration));
    RawSymbol *parameter = raw_symbol_new(arena, ROLE_PARAMETER, cursor_name(arena, declaration), type,
                                          location_of(translator, declaration));
    PUSH(arena, &function->parameters, parameter);
    if (type->kind == CTYPE_STRUCT)
      PUSH(arena, &translator->meanings, (Meaning){.cursor = declaration, .symbol = parameter});
    else
      assign_operand(translator, declaration, declare_variable(translator, declaration, type),
                     (Operand){type, expr_read(arena, &parameter->symbol)});
  }
  declare_result(translator, &frame);
  if (frame.result.value && (frame.result.type->kind != CTYPE_NUMBER || frame.result.type->handle) &&
      !translator->for_setup)
    refuse_node(translator, definition, "a kernel can return only a number; pass a pointer for it to fill instead");
  if (frame.result.value && frame.result.type->kind == CTYPE_NUMBER)
    function->result = frame.result.value->symbol;
  emit_labelled(translator, frame.returning, translate_body(translator, &frame));
  function->body = raw_remove_jumps(arena, body);
  find_other_users(translator);
  translator->frame = NULL;
  translator->out = NULL;
}

static bool attempt(Translator *translator, CXCursor definition) {
  if (setjmp(translator->escape))
    return false;
  translate_function(translator, definition);
  return true;
}

const RawFunction *c_translate(Arena *arena, const CFile *file, const char *name, bool for_setup,
                               Diagnostic *diagnostic) {
  Translator translator = {.arena = arena, .file = file, .for_setup = for_setup, .diagnostic = diagnostic};
  translator.recursive = clang_getNullCursor();
  translator.function = NEW(arena, RawFunction);
  translator.function->name = name;
  FOR_EACH (function, file->functions)
    if (strings_equal(cursor_name(arena, function), name))
      return attempt(&translator, function) ? translator.function : NULL;
  const char *nearest = strings_nearest(file->names, name);
  fail(diagnostic, FAILURE_INPUT, (Location){.source = file->source}, "this file defines no function `%s`; %s", name,
       nearest ? arena_format(arena, "did you mean `%s`?", nearest)
               : arena_format(arena, "it has %s", file->names.count ? strings_join(arena, file->names, ", ") : "none"));
  return NULL;
}
#endif
