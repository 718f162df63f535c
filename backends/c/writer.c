/* Sections, functions, names and types of the C output. */
#include "backends/c/writer.h"

#include "backends/cpu.h"
#include "ir/walk.h"

enum { PARAMETERS_WIDTH = 100, CONSTANTS_PER_LINE = 6 };

Section *section_begin(CText *file, const Function *source, const Cpu *cpu, bool last) {
  Section *section = NEW(file->arena, Section);
  *section = (Section){.file = file,
                       .source = source,
                       .cpu = *cpu,
                       .scheduling = scheduling_of(source),
                       .storage = storage_plan(file->arena, source, last),
                       .moderate = moderate_values(file->arena, source),
                       .macros = {.arena = file->arena},
                       .functions = {.arena = file->arena}};
  return section;
}

static bool is_wide_weave(const Expr *expr) {
  return expr_is_op(expr, OP_WEAVE) && expr->type.lanes >= 8;
}

static bool is_slide(const Expr *expr) {
  return expr_is_op(expr, OP_SLIDE);
}

static void keep_gcc_to_the_schedule(const Section *section, Text *code) {
  Block body = section->source->body;
  bool transposes = block_has_part(body, is_wide_weave), diagonal = transposes && block_has_part(body, is_slide);
  /* These would reorder a register tile or its stores. Diagonals spill in any order, and less in gcc's own. */
  text_append(code, "#pragma GCC optimize(\"no-tree-reassoc,no-predictive-commoning%s\")\n",
              diagonal ? "" : ",no-tree-ter,no-schedule-insns2");
  if (section->reorders)
    text_append(code, "#pragma GCC optimize(\"schedule-insns,sched-pressure\")\n");
  /* A short loop is slow across two lines of the cache. */
  text_append(code, "#pragma GCC optimize(\"align-loops=32\")\n");
  /* gcc has too few registers left for the addresses on both sides of a choice that a counter makes. */
  text_append(code, "#pragma GCC optimize(\"split-loops\")\n");
  /* A large transposed tile has too many rows for each to have its address in a register. That outweighs the simpler
   * addresses of the other loops, except in diagonals and with AVX-512. */
  if (transposes && !diagonal && section->cpu.vector_bytes < 64)
    text_append(code, "#pragma GCC optimize(\"no-ivopts\")\n");
}

/* The pragmas decide the rounding, whatever the command line says. */
void section_end(Section *section) {
  Text *code = &section->file->code;
  bool fast = section->source->fp == FP_FAST;
  text_append(code, "#ifdef __clang__\n#pragma float_control(precise, on, push)\n#pragma clang fp %s\n",
              fast ? "contract(fast) reassociate(on)" : "contract(off)");
  /* clang knows a library function by its symbol, under any name in C. */
  if (section->exact_calls.count)
    text_append(code, "#pragma clang attribute push(__attribute__((no_builtin(\"%s\"))), apply_to = function)\n",
                strings_join(code->arena, section->exact_calls, "\", \""));
  text_append(code, "#else\n");
  Scheduling scheduling = section->scheduling;
  text_append(
      code, "#pragma GCC push_options\n#pragma GCC optimize(\"O%d,no-fast-math,no-math-errno,no-trapping-math,%s\")\n",
      scheduling == SCHEDULED_FULLY ? 2 : 3,
      fast ? "associative-math,reciprocal-math,no-signed-zeros,fp-contract=fast" : "fp-contract=off");
  if (scheduling != SCHEDULED_NOWHERE)
    keep_gcc_to_the_schedule(section, code);
  text_append(code, "#endif\n");
  text_append(code, "%s%s\n", text_string(&section->macros), text_string(&section->functions));
  FOR_EACH (name, section->macro_names)
    text_append(code, "#undef %s\n", name);
  text_append(code, "#ifdef __clang__\n%s#pragma float_control(pop)\n#else\n#pragma GCC pop_options\n#endif\n",
              section->exact_calls.count ? "#pragma clang attribute pop\n" : "");
}

/* clang orders instructions for the CPU that it tunes for, and spills a register tile if that is not the object's. It
 * rejects a name that is newer than itself. */
const char *section_target(const Section *section) {
  CText *file = section->file;
  const Cpu *cpu = &section->cpu;
  const char *features = strings_join(file->arena, cpu_features(file->arena, cpu->instructions), ",");
  if (!*features)
    return "";
  const char *name = arena_format(file->arena, "NESTUNE_FOR_%s", identifier_from(file->arena, cpu->name));
  const char *width = cpu->vector_bytes == 64 ? ", min_vector_width(512)" : "";
  file_declare(file, name,
               "#ifndef __clang__\n#define %s __attribute__((target(\"%s\")))\n"
               "#elif __clang_major__ < 19\n#define %s __attribute__((target(\"%s,tune=%s\")%s))\n"
               "#else\n#define %s __attribute__((target(\"%s,tune=%s\")%s))\n#endif\n",
               name, features, name, features, cpu->is_amd ? "znver3" : "skylake", width, name, features, cpu->name,
               width);
  return arena_format(file->arena, "%s ", name);
}

Writer *writer_begin(Section *section, const char *name) {
  Arena *arena = section->file->arena;
  Writer *writer = NEW(arena, Writer);
  *writer = (Writer){.section = section,
                     .arena = arena,
                     .name = name,
                     .text = {.arena = arena},
                     .depth = 1,
                     .taken = {.arena = arena, .by_text = true}};
  return writer;
}

void writer_end(Writer *writer, const char *head, StringList parameters) {
  Text *out = &writer->section->functions;
  size_t line = out->length;
  text_append(out, "\n%s %s(%s", head, writer->name, parameters.count ? "" : "void");
  FOR_EACH (parameter, parameters) {
    bool wraps = out->length - line > PARAMETERS_WIDTH;
    line = wraps ? out->length : line;
    text_append(out, "%s%s", parameter_index ? "," : "", wraps ? "\n   " : "");
    text_append(out, "%s%s", parameter_index || wraps ? " " : "", parameter);
  }
  text_append(out, ") {\n%s}\n", text_string(&writer->text));
}

void c_line(Writer *writer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *line = arena_vformat(writer->arena, format, arguments);
  va_end(arguments);
  text_append(&writer->text, "%*s%s\n", *line == '#' ? 0 : 2 * writer->depth, "", line);
}

const char *file_declare(CText *file, const char *name, const char *format, ...) {
  if (map_get(&file->declared, name))
    return name;
  map_put(&file->declared, name, name);
  va_list arguments;
  va_start(arguments, format);
  text_append(&file->declarations, "%s", arena_vformat(file->arena, format, arguments));
  va_end(arguments);
  return name;
}

const char *file_import(CText *file, const char *result, const char *name, const char *parameters) {
  const char *alias = arena_format(file->arena, "nestune_%s", name);
  return file_declare(file, alias, "extern %s %s(%s) __asm__(\"%s\");\n", result, alias, parameters, name);
}

const char *writer_macro(Writer *writer, const char *name, const char *definition) {
  Section *section = writer->section;
  if (strings_find(section->macro_names, name) < 0) {
    PUSH(writer->arena, &section->macro_names, name);
    text_append(&section->macros, "#define %s%s\n", name, definition);
  }
  return name;
}

Name *writer_declare(Writer *writer, const Symbol *symbol) {
  const char *name = c_fresh_name(&writer->taken, symbol->name);
  PUSH(writer->arena, &writer->names,
       (Name){.symbol = symbol, .code = code_primary(name, symbol->type), .own_name = name});
  return &LAST(writer->names);
}

static int64_t constant_elements(const Symbol *symbol) {
  int64_t count = 1;
  FOR_EACH (extent, symbol->extents)
    count *= extent->value.integer < 0 ? 0 : extent->value.integer;
  return count;
}

static const char *define_constant(Writer *writer, const Symbol *symbol) {
  CText *file = writer->section->file;
  const char *name = map_get(&file->constants, symbol);
  if (name)
    return name;
  name = FORMAT(writer, "nestune_%s_%zu", identifier_from(writer->arena, symbol->name), file->constants.count);
  map_put(&file->constants, symbol, name);
  Text elements = {.arena = writer->arena};
  for (int64_t i = 0, count = constant_elements(symbol); i < count; i++)
    text_append(&elements, "%s%s,", i % CONSTANTS_PER_LINE ? " " : "\n    ",
                c_literal(writer->arena, symbol->type.scalar, value_load(symbol->type.scalar, symbol->contents, i)));
  return file_declare(file, name, "static const %s %s[] __attribute__((aligned(64))) = {%s};\n",
                      c_type(writer, symbol->type), name, elements.length ? text_string(&elements) : "0");
}

Name writer_find(Writer *writer, const Symbol *symbol) {
  for (int i = writer->names.count - 1; i >= 0; i--)
    if (writer->names.items[i].symbol == symbol)
      return writer->names.items[i];
  if (symbol->kind != SYMBOL_CONSTANT) {
    writer->section->file->failed = true;
    fail(writer->section->file->diagnostic, FAILURE_INTERNAL, symbol->location,
         "'%s' reached the back end outside its scope", symbol->name);
    return (Name){.symbol = symbol, .code = code_primary("0", symbol->type)};
  }
  const char *text = FORMAT(writer, "%s%s", define_constant(writer, symbol), symbol->extents.count ? "" : "[0]");
  return (Name){.symbol = symbol, .code = code_primary(text, symbol->type)};
}

void writer_forget(Writer *writer, int count) {
  for (; writer->names.count > count; writer->names.count--) {
    const char *identifiers[] = {LAST(writer->names).own_name, LAST(writer->names).bits};
    for (int i = 0; i < COUNT_OF(identifiers); i++)
      if (identifiers[i])
        map_put(&writer->taken, identifiers[i], NULL);
  }
}

/* A vector may be wider than the calling convention can pass. */
static bool is_indirect(const Symbol *symbol) {
  return !symbol->extents.count && (symbol->kind != SYMBOL_VALUE || symbol->type.lanes > 1);
}

const char *writer_parameter(Writer *writer, const Symbol *symbol, bool unaliased) {
  Name *name = writer_declare(writer, symbol);
  Symbol passed = *symbol;
  if (is_indirect(symbol)) {
    name->code.text = FORMAT(writer, "*%s", name->own_name);
    name->code.precedence = PRECEDENCE_UNARY;
    passed.direction = symbol->kind == SYMBOL_VALUE ? DIRECTION_IN : symbol->direction;
    passed.kind = SYMBOL_REFERENCE;
  }
  return c_parameter(writer->arena, &passed, c_type(writer, symbol->type), name->own_name, unaliased);
}

const char *writer_argument(Writer *writer, const Symbol *symbol) {
  const char *text = writer_find(writer, symbol).code.text;
  if (!is_indirect(symbol))
    return text;
  return *text == '*' ? text + 1 : FORMAT(writer, "&%s", text);
}

const Expr *writer_definition(Writer *writer, const Expr *expr) {
  const Expr *definition = expr->kind == EXPR_NAME ? writer_find(writer, expr->symbol).definition : NULL;
  return definition ? definition : expr;
}

static const Expr *definition_of(void *context, const Symbol *symbol) {
  return writer_find(context, symbol).definition;
}

RampFinder writer_ramps(Writer *writer) {
  return (RampFinder){writer->arena, definition_of, writer, writer->section->moderate};
}

int padded_lanes(int lanes) {
  int padded = 1;
  while (padded < lanes)
    padded *= 2;
  return padded;
}

/* A mask fills one register where it can, as the values that it governs usually do. */
Type signed_type(Writer *writer, Type type) {
  int bytes = scalar_bytes(type.scalar);
  if (type.scalar == SCALAR_BOOL)
    bytes = writer->section->cpu.vector_bytes / padded_lanes(type.lanes);
  Scalar scalar = SCALAR_I8;
  while (scalar < SCALAR_I64 && scalar_bytes(scalar) < bytes)
    scalar++;
  return (Type){scalar, type.lanes};
}

Type unsigned_type(Writer *writer, Type type) {
  return (Type){signed_type(writer, type).scalar - SCALAR_I8 + SCALAR_U8, type.lanes};
}

const char *type_suffix(Writer *writer, Type type) {
  return type.lanes > 1 ? FORMAT(writer, "%sx%d", scalar_name(type.scalar), type.lanes) : scalar_name(type.scalar);
}

const char *c_type(Writer *writer, Type type) {
  static const char *const scalars[SCALAR_COUNT] = {"void",     "_Bool",         "signed char",   "short",
                                                    "int",      "long",          "unsigned char", "unsigned short",
                                                    "unsigned", "unsigned long", "float",         "double"};
  if (type.lanes == 1)
    return scalars[type.scalar];
  Type stored = {type.scalar == SCALAR_BOOL ? signed_type(writer, type).scalar : type.scalar, padded_lanes(type.lanes)};
  const char *name = FORMAT(writer, "nestune_%s", type_suffix(writer, stored));
  int bytes = scalar_bytes(stored.scalar);
  file_declare(writer->section->file, name, "typedef %s %s __attribute__((vector_size(%d), aligned(%d)));\n",
               scalars[stored.scalar], name, bytes * stored.lanes, bytes);
  return writer_macro(writer, type_suffix(writer, type), FORMAT(writer, " %s", name));
}
