/* C output for kernels from C: the generated code, and then the user's own file. Each tuned function starts with a call
 * of its guard, and its own text remains as the fallback.
 *
 *   void f(int n, float *a) {  =>  void f(int n, float *a) { if (nestune_f_enter(n, (long)a, ...)) return;
 */
#include "backends/c/writer.h"
#include "backends/exports.h"
#include "ir/build.h"
#include "ir/c/interface.h"

#include <stdlib.h>
#include <string.h>

static const CInterface *interface_of(const Export *export) {
  return LAST(export->versions).code->interface;
}

static const char *own_name(Arena *arena, const Export *export, const char *role) {
  return arena_format(arena, "nestune_%s_%s", export->name, role);
}

static const char *write_raw(Writer *writer, const Expr *expr) {
  const Export *export = writer->context;
  if (expr->kind == EXPR_LOAD && expr->operands.count > 0 && expr->symbol->kind != SYMBOL_CONSTANT) {
    const char *alias = FORMAT(writer, "nestune_any_%s", scalar_name(expr->type.scalar));
    file_declare(writer->section->file, alias, "typedef %s %s __attribute__((may_alias));\n",
                 c_type(writer, expr->type), alias);
    return FORMAT(writer, "(*(const %s *)(%s))", alias, c_expr(writer, expr->operands.items[0]).text);
  }
  if (expr->kind != EXPR_CALL)
    return NULL;
  StringList arguments = {0};
  FOR_EACH (parameter, LAST(export->versions).code->parameters) {
    const char *text = c_expr(writer, expr->operands.items[parameter_index]).text;
    PUSH(writer->arena, &arguments, parameter->kind == SYMBOL_VALUE ? text : FORMAT(writer, "(void *)(%s)", text));
  }
  return FORMAT(writer, "(%s(%s), 0)", own_name(writer->arena, export, "kernel"),
                strings_join(writer->arena, arguments, ", "));
}

static void declare_effect(Writer *writer, const Effect *effect) {
  CText *file = writer->section->file;
  Arena *arena = writer->arena;
  StringList types = {0}, values = {0}, parameters = {0};
  FOR_EACH (parameter, effect->function.parameters)
    PUSH(arena, &parameters, FORMAT(writer, "%s %s", c_type(writer, parameter->type), parameter->name));
  const Symbol *const *next = effect->function.parameters.items;
  FOR_EACH (argument, effect->arguments) {
    bool number = !argument.string && !argument.stream;
    if (effect->fixed < 0 || argument_index < effect->fixed)
      PUSH(arena, &types, number ? c_type(writer, (*next)->type) : "const void *");
    const char *stream = argument.stream ? FORMAT(writer, "nestune_%s", argument.stream) : NULL;
    if (stream)
      file_declare(file, stream, "extern void *%s __asm__(\"%s\");\n", stream, argument.stream);
    PUSH(arena, &values, number ? (*next++)->name : stream ? stream : argument.string);
  }
  const char *listed =
      FORMAT(writer, "%s%s", types.count ? strings_join(arena, types, ", ") : "void", effect->fixed < 0 ? "" : ", ...");
  const char *callee = file_import(file, effect->returns ? "int" : "void", effect->callee, listed);
  file_declare(file, effect->function.name, "static long %s(%s) {\n  %s(%s);\n  return calls + 1;\n}\n",
               effect->function.name, strings_join(arena, parameters, ", "), callee, strings_join(arena, values, ", "));
}

/* The address of a global, as the end of the user's file can say it. The guard has its own copy of a constant. */
static const char *global_address(CText *file, const RawSymbol *global) {
  const char *name = global->symbol.name, *alias = arena_format(file->arena, "nestune_global_%s", name);
  if (global->constant)
    return "0";
  if (!global->visible)
    name = file_declare(file, alias, "extern char %s[] __asm__(\"%s\");\n", alias, name);
  return arena_format(file->arena, "(long)&%s", name);
}

/* Declares nestune_f_enter, and appends its definition, which adds the globals, to what follows the user's text. */
static void write_enter(Writer *writer, const Export *export, Text *tail) {
  Arena *arena = writer->arena;
  const RawFunction *raw = interface_of(export)->raw;
  StringList parameters = {0}, arguments = {0};
  FOR_EACH (parameter, raw->parameters) {
    PUSH(arena, &arguments, FORMAT(writer, "nestune_%d", parameter_index));
    PUSH(arena, &parameters, FORMAT(writer, "%s %s", c_type(writer, parameter->symbol.type), LAST(arguments)));
  }
  FOR_EACH (global, raw->globals)
    PUSH(arena, &arguments, global_address(writer->section->file, global));
  PUSH(arena, &parameters, "long nestune_scratch");
  PUSH(arena, &arguments, "nestune_scratch");
  const char *name = own_name(arena, export, "enter");
  const char *head = FORMAT(writer, "static _Bool %s(%s)", name, strings_join(arena, parameters, ", "));
  file_declare(writer->section->file, name, "%s;\n", head);
  text_append(tail, "\n%s {\n  return %s(%s);\n}\n", head, writer->name, strings_join(arena, arguments, ", "));
}

static void write_guard(CText *file, const Export *export, Text *tail) {
  Arena *arena = file->arena;
  const CInterface *interface = interface_of(export);
  Function *guard = NEW(arena, Function);
  guard->parameters = c_guard_parameters(arena, interface);
  PUSH(arena, &guard->body, stmt_let(arena, interface->sizes_matter, expr_bool(arena, export_needs_sizes(export))));
  block_append(arena, &guard->body, interface->guard);
  Section *section = section_begin(file, guard, &file->base, true);
  Writer *writer = writer_begin(section, own_name(arena, export, "guard"));
  writer->hook = write_raw;
  writer->context = (void *)export;
  StringList parameters = {0};
  FOR_EACH (parameter, guard->parameters)
    PUSH(arena, &parameters, writer_parameter(writer, parameter, false));
  const char *ran = writer_declare(writer, interface->ran)->own_name;
  c_line(writer, "_Bool %s = 0;", ran);
  c_block(writer, guard->body);
  c_line(writer, "return %s;", ran);
  writer_end(writer, "static _Bool", parameters);
  FOR_EACH (effect, interface->raw->effects)
    declare_effect(writer, effect);
  write_enter(writer, export, tail);
  text_append(&file->code, "\n/* Runs the tuned %s, and returns 1, if its assumptions hold for this call. */\n",
              export->name);
  section_end(section);
}

static const char *first_statement(Arena *arena, const Export *export) {
  const RawFunction *raw = interface_of(export)->raw;
  StringList arguments = {0};
  FOR_EACH (parameter, raw->parameters) {
    const char *name = parameter->symbol.name;
    CTypeKind kind = parameter->type->kind;
    PUSH(arena, &arguments,
         !*name ? "0"
                : arena_format(arena, "%s%s",
                               kind == CTYPE_NUMBER   ? ""
                               : kind == CTYPE_STRUCT ? "(long)&"
                                                      : "(long)",
                               name));
  }
  PUSH(arena, &arguments, "(long)&nestune_scratch");
  return arena_format(arena,
                      "\n  union { long nestune_words[2]; %s nestune_result; } nestune_scratch = {{0}};\n"
                      "  if (%s(%s))\n    return%s;\n",
                      c_type(&(Writer){0}, raw->result ? raw->result->type : TYPE_INDEX),
                      own_name(arena, export, "enter"), strings_join(arena, arguments, ", "),
                      raw->result ? " nestune_scratch.nestune_result" : "");
}

static int by_position(const void *a, const void *b) {
  int64_t first = interface_of(a)->raw->body_offset, second = interface_of(b)->raw->body_offset;
  return (first > second) - (first < second);
}

/* The file must mean what it meant when it was imported. */
static void define_macros(Text *text, StringList flags) {
  for (int i = 0; i < flags.count; i++) {
    const char *flag = flags.items[i];
    if (strncmp(flag, "-D", 2) != 0 && strncmp(flag, "-U", 2) != 0)
      continue;
    const char *name = flag[2] || i + 1 == flags.count ? flag + 2 : flags.items[++i], *equals = strchrnul(name, '=');
    text_append(text, "#undef %.*s\n", (int)strcspn(name, "(="), name);
    if (flag[1] == 'D')
      text_append(text, "#define %.*s %s\n", (int)(equals - name), name, *equals ? equals + 1 : "1");
  }
}

const char *c_splice(CText *file, ExportList exports) {
  Arena *arena = file->arena;
  Text tail = {.arena = arena}, text = {.arena = arena};
  exports.items = arena_copy(arena, exports.items, (size_t)exports.count * sizeof(Export));
  qsort(exports.items, (size_t)exports.count, sizeof(Export), by_position);
  for (const Export *export = exports.items; export <= &LAST(exports); export ++) {
    if (interface_of(export)->raw->body_offset < 0) {
      fail(file->diagnostic, FAILURE_INPUT, interface_of(export)->raw->location,
           "the body of `%s` is in a macro or a header, where it cannot be replaced; write a .o", export->name);
      return NULL;
    }
    if (!c_write_export(file, export, "static void", own_name(arena, export, "kernel")))
      return NULL;
    write_guard(file, export, &tail);
  }
  const char *generated = c_file_end(file), *source = interface_of(exports.items)->source->text;
  if (!generated)
    return NULL;
  text_append(&text, "%s\n/* The source, with a call of the code above at the start of each tuned function. */\n",
              generated);
  define_macros(&text, interface_of(exports.items)->flags);
  int64_t copied = 0;
  FOR_EACH (export, exports) {
    int64_t offset = interface_of(&export)->raw->body_offset;
    text_append(&text, "%.*s%s", (int)(offset - copied), source + copied, first_statement(arena, &export));
    copied = offset;
  }
  text_append(&text, "%s\n%s", source + copied, text_string(&tail));
  return text_string(&text);
}
