/* C output for kernels from C: the generated code, and then the user's own file. Each tuned function starts with a call
 * of the code that replaces it, so that its own text, which stays, never runs.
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

/* On another architecture the call has no number, so it fails, and the source order runs. */
static const char *write_probe(Writer *writer, const Expr *probe) {
  CText *file = writer->section->file;
  const char *number = file_declare(file, "NESTUNE_SIGPROCMASK",
                                    "#if defined(__x86_64__)\n#define NESTUNE_SIGPROCMASK %d\n"
                                    "#elif defined(__aarch64__)\n#define NESTUNE_SIGPROCMASK %d\n"
                                    "#else\n#define NESTUNE_SIGPROCMASK (-1)\n#endif\n",
                                    PROBE_NUMBER_X86, PROBE_NUMBER_AARCH64);
  const char *call = file_import(file, "long", probe->callee->name, "long, ...");
  return FORMAT(writer, "%s(%s, -1l, (long)(%s), 0l, 8l)", call, number, c_expr(writer, probe->operands.items[0]).text);
}

static const char *write_raw(Writer *writer, const Expr *expr) {
  const Export *export = writer->context;
  if (expr->kind == EXPR_LOAD && expr->operands.count > 0 && expr->symbol->kind != SYMBOL_CONSTANT) {
    const char *alias = FORMAT(writer, "nestune_any_%s", scalar_name(expr->type.scalar));
    file_declare(writer->section->file, alias, "typedef %s %s __attribute__((may_alias));\n",
                 c_type(writer, expr->type), alias);
    return FORMAT(writer, "(*(%s *)(%s))", alias, c_expr(writer, expr->operands.items[0]).text);
  }
  if (raw_is_errno_address(expr))
    return FORMAT(writer, "((long)%s())", file_import(writer->section->file, "int *", expr->callee->name, "void"));
  if (raw_is_probe(expr))
    return write_probe(writer, expr);
  if (expr->kind != EXPR_CALL || expr->callee != interface_of(export)->call)
    return NULL;
  StringList arguments = {0};
  FOR_EACH (parameter, LAST(export->versions).code->parameters) {
    const char *text = c_expr(writer, expr->operands.items[parameter_index]).text;
    PUSH(writer->arena, &arguments, parameter->kind == SYMBOL_VALUE ? text : FORMAT(writer, "(void *)(%s)", text));
  }
  return FORMAT(writer, "(%s(%s), 0)", own_name(writer->arena, export, "kernel"),
                strings_join(writer->arena, arguments, ", "));
}

static void write_object(Writer *writer, const Stmt *stmt) {
  const char *bytes = c_expr(writer, stmt->value).text, *name = writer_declare(writer, stmt->symbol)->own_name;
  if (raw_symbol(stmt->symbol)->role == ROLE_STACK) {
    c_line(writer, "char nestune_%1$s_bytes[%2$s > 0 ? %2$s : 1] __attribute__((aligned(64)));", name,
           FORMAT(writer, "(%s)", bytes));
    c_line(writer, "const long %1$s = (long)nestune_%1$s_bytes;", name);
    return;
  }
  c_line(writer, "const long %s = (long)%s(64, %s);", name,
         file_import(writer->section->file, "void *", "memalign", "unsigned long, unsigned long"), bytes);
  if (!stmt->undefined)
    c_line(writer, "if (%1$s) __builtin_memset((void *)%1$s, 0, %2$s);", name, bytes);
}

static bool write_raw_statement(Writer *writer, const Stmt *stmt) {
  if (raw_is_object(stmt))
    write_object(writer, stmt);
  else if (raw_is_free(stmt))
    c_line(writer, "__builtin_free((void *)(%s));", c_expr(writer, stmt->value).text);
  else if (stmt->kind == STMT_ASSIGN && stmt->target->operands.count > 0)
    c_line(writer, "%s = %s;", c_expr(writer, stmt->target).text, c_expr(writer, stmt->value).text);
  else
    return false;
  return true;
}

/* The assembly is empty. It keeps the compiler from seeing that `reached` goes unused. */
static void declare_call(Writer *writer, const RawCall *call) {
  Arena *arena = writer->arena;
  const Function *function = &call->function;
  StringList types = {0}, values = {0}, parameters = {0};
  FOR_EACH (parameter, function->parameters) {
    PUSH(arena, &parameters, FORMAT(writer, "%s %s", c_type(writer, parameter->type), parameter->name));
    if (parameter_index == 0 || parameter == LAST(function->parameters))
      continue;
    PUSH(arena, &values, parameter->name);
    if (call->fixed < 0 || parameter_index <= call->fixed)
      PUSH(arena, &types, c_type(writer, parameter->type));
  }
  if (call->fixed >= 0 || types.count == 0)
    PUSH(arena, &types, call->fixed >= 0 ? "..." : "void");
  const char *result = c_type(writer, function->result->type);
  file_declare(
      writer->section->file, function->name,
      "static __attribute__((noinline)) %s %s(%s) {\n  __asm__ volatile(\"\" : : \"r\"(reached) : \"memory\");\n"
      "  return ((%s (*)(%s))callee)(%s)%s;\n}\n",
      result, function->name, strings_join(arena, parameters, ", "), call->returns ? result : "void",
      strings_join(arena, types, ", "), strings_join(arena, values, ", "), call->returns ? "" : ", 0");
}

/* `static _Bool name(parameters)`, which returns `ran`. */
static const char *write_raw_function(CText *file, const Export *export, const Function *function, const Cpu *cpu,
                                      const char *role) {
  Section *section = section_begin(file, function, cpu, true);
  Writer *writer = writer_begin(section, own_name(file->arena, export, role));
  writer->hook = write_raw;
  writer->statement_hook = write_raw_statement;
  writer->context = (void *)export;
  writer->in_parallel = true; /* so that a pragma's loop runs in source order */
  FOR_EACH (call, interface_of(export)->raw->calls)
    declare_call(writer, call);
  StringList parameters = {0};
  FOR_EACH (parameter, function->parameters)
    PUSH(file->arena, &parameters, writer_parameter(writer, parameter, false));
  const char *ran = writer_declare(writer, interface_of(export)->ran)->own_name;
  c_line(writer, "_Bool %s = %d;", ran, !strings_equal(role, "guard"));
  c_block(writer, function->body);
  c_line(writer, "return %s;", ran);
  writer_end(writer, FORMAT(writer, "static %s_Bool", section_target(section)), parameters);
  section_end(section);
  return writer->name;
}

static const char *declare_copy(CText *file, const RawSymbol *global, const char *name) {
  const unsigned char *contents = global->contents;
  int64_t length = global->bytes;
  while (length > 0 && contents[length - 1] == 0)
    length--;
  Text text = {.arena = file->arena};
  for (int64_t i = 0; i < length; i++) {
    bool plain = contents[i] >= ' ' && contents[i] <= '~' && !strchr("\"\\?", contents[i]);
    text_append(&text, plain ? "%c" : "\\%03o", contents[i]);
  }
  return file_declare(file, name, "static %schar %s[%lld] __attribute__((aligned(64))) = \"%s\";\n",
                      global->constant ? "const " : "", name, (long long)global->bytes + 1, text_string(&text));
}

/* The address of a global, as the end of the user's file can say it. */
static const char *global_address(CText *file, const RawSymbol *global, const char *alias) {
  const char *name = global->symbol.name;
  if (!global->visible && raw_is_copyable(global)) {
    name = declare_copy(file, global, alias);
  } else if (!global->visible && !global->internal) {
    name = file_declare(file, alias,
                        global->type->kind == CTYPE_VOID ? "void %s(void) __asm__(\"%s\");\n"
                                                         : "extern char %s[] __asm__(\"%s\");\n",
                        alias, global->link_name);
  } else if (!global->visible) {
    file->failed = true;
    fail(file->diagnostic, FAILURE_INPUT, global->symbol.location, "%s", raw_sharing_problem(file->arena, global));
  }
  return arena_format(file->arena, "(long)&%s", name);
}

/* Declares nestune_f_enter, and starts its definition, which follows the user's text. Gives what it passes on. */
static const char *begin_enter(CText *file, const Export *export, Text *tail) {
  Arena *arena = file->arena;
  const RawFunction *raw = interface_of(export)->raw;
  StringList parameters = {0}, arguments = {0};
  FOR_EACH (parameter, raw->parameters) {
    PUSH(arena, &arguments, arena_format(arena, "nestune_%d", parameter_index));
    PUSH(arena, &parameters,
         arena_format(arena, "%s %s", c_type(&(Writer){0}, parameter->symbol.type), LAST(arguments)));
  }
  FOR_EACH (global, raw->globals)
    PUSH(arena, &arguments,
         global_address(file, global,
                        own_name(arena, export, arena_format(arena, "%s_%d", global->symbol.name, global_index))));
  PUSH(arena, &parameters, "long nestune_scratch");
  PUSH(arena, &arguments, "nestune_scratch");
  const char *name = own_name(arena, export, "enter");
  const char *head = arena_format(arena, "static _Bool %s(%s)", name, strings_join(arena, parameters, ", "));
  file_declare(file, name, "%s;\n", head);
  text_append(tail, "\n%s {\n", head);
  return strings_join(arena, arguments, ", ");
}

static void write_entry(CText *file, const Export *export, Text *tail) {
  Arena *arena = file->arena;
  const char *arguments = begin_enter(file, export, tail);
  const Function *guard = c_guard(arena, interface_of(export), export_needs_sizes(export));
  text_append(&file->code, "\n/* Runs the tuned %s, and returns 1, if its assumptions hold for this call. */\n",
              export->name);
  text_append(tail, "  if (%s(%s))\n    return 1;\n", write_raw_function(file, export, guard, &file->base, "guard"),
              arguments);
  const Function *fallback = c_fallback(arena, LAST(export->versions).code);
  text_append(&file->code, "\n/* %s as its source has it, on addresses, and rounding as the tuned code does. */\n",
              export->name);
  Cpu fused;
  if (fallback_wants_cpu(arena, fallback, &file->base, &fused)) {
    text_append(&file->code, "#ifdef __x86_64__\n");
    const char *name = write_raw_function(file, export, fallback, &fused, "source_fma");
    text_append(&file->code, "#endif\n");
    text_append(tail, "#ifdef __x86_64__\n  if (%s() >= %d)\n    return %s(%s);\n#endif\n", runtime_cpu_word(file),
                cpu_word(fused.instructions), name, arguments);
  }
  text_append(tail, "  return %s(%s);\n}\n", write_raw_function(file, export, fallback, &file->base, "source"),
              arguments);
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
                               kind == CTYPE_NUMBER && !parameter->type->handle ? ""
                               : kind == CTYPE_STRUCT                           ? "(long)&"
                                                                                : "(long)",
                               name));
  }
  PUSH(arena, &arguments, "(long)&nestune_scratch");
  return arena_format(arena,
                      "\n  union { long nestune_word; %s nestune_result; } nestune_scratch = {0};\n"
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

/* Appends the source from one offset to another, as the lines that they were, for messages and for __LINE__. */
static void copy_source(Text *text, const Source *source, int64_t from, int64_t to) {
  int line = 1;
  for (int64_t i = 0; i < from; i++)
    line += source->text[i] == '\n';
  const char *name = comment_from(text->arena, basename(source->path));
  text_append(text, "#line %d \"%.*s\"\n%.*s", line, (int)strcspn(name, "\""), name, (int)(to - from),
              source->text + from);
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
    write_entry(file, export, &tail);
  }
  const char *generated = c_file_end(file);
  const Source *source = interface_of(exports.items)->source;
  if (!generated)
    return NULL;
  text_append(&text, "%s\n/* The source, with a call of the code above at the start of each tuned function. */\n",
              generated);
  text_append(&text, "#pragma GCC diagnostic ignored \"-Wunknown-pragmas\" /* such as scop */\n");
  define_macros(&text, interface_of(exports.items)->flags);
  int64_t copied = 0;
  FOR_EACH (export, exports) {
    int64_t offset = interface_of(&export)->raw->body_offset;
    copy_source(&text, source, copied, offset);
    text_append(&text, "%s", first_statement(arena, &export));
    copied = offset;
  }
  copy_source(&text, source, copied, (int64_t)strlen(source->text));
  text_append(&text, "\n%s", text_string(&tail));
  return text_string(&text);
}
