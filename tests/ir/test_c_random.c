/* Random kernels, printed as C in random styles, against the C compiler's own build of that text.
 * C_CASES=first,count chooses the seeds of the programs. */
#include "ir/map.h"
#include "ir/random.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "tests/ir/c_programs.h"
#include "tests/random/kernel.h"

enum { KERNELS_IN_PROGRAM = 20, CALLS = 4 };

static const char *const PRELUDE = "#include <math.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
                                   "#define MAX(a, b) ((a) > (b) ? (a) : (b))\n"
                                   "static long lesser(long a, long b) { if (a < b) return a; return b; }\n"
                                   "static long floor_divide(long a, long b) { return a / b - (a % b < 0); }\n"
                                   "static double tame(double x) { return x > -100 && x < 100 ? x : 0; }\n"
                                   "static double uniform(void) { return rand() / 2147483648.0; }\n";

typedef struct {
  Arena *arena;
  Text text;
  uint64_t *seed;
  Map names;
  int count;
  bool flat;
} Writer;

static bool toss(Writer *writer) {
  return random_below(writer->seed, 2);
}

static const char *type_text(Writer *writer, Scalar scalar) {
  if (!scalar_is_integer(scalar))
    return scalar == SCALAR_BOOL ? "_Bool" : scalar == SCALAR_F32 ? "float" : "double";
  return arena_format(writer->arena, "%sint%d_t", scalar_is_signed(scalar) ? "" : "u", 8 * scalar_bytes(scalar));
}

static const char *name(Writer *writer, const Symbol *symbol) {
  if (!map_get(&writer->names, symbol))
    map_put(&writer->names, symbol, arena_format(writer->arena, "%s_%d", symbol->name, writer->count++));
  return map_get(&writer->names, symbol);
}

static const char *text_of(Writer *writer, const Expr *expr);

static const char *element_text(Writer *writer, const Expr *load) {
  Arena *arena = writer->arena;
  bool reference = load->symbol->kind == SYMBOL_REFERENCE;
  const char *subscripts = NULL, *array = name(writer, load->symbol);
  FOR_EACH (subscript, load->operands) {
    const char *text = text_of(writer, subscript);
    if (!subscripts)
      subscripts = text;
    else if (writer->flat && reference)
      subscripts = arena_format(arena, "(%s) * %s + %s", subscripts,
                                text_of(writer, load->symbol->extents.items[subscript_index]), text);
    else
      subscripts = arena_format(arena, "%s][%s", subscripts, text);
  }
  return subscripts ? arena_format(arena, "%s[%s]", array, subscripts)
                    : arena_format(arena, reference ? "(*%s)" : "%s", array);
}

static const char *operation_text(Writer *writer, const Expr *expr) {
  Arena *arena = writer->arena;
  const OpInfo *info = op_info(expr->op);
  Scalar scalar = expr->type.scalar;
  const char *x[] = {"", "", ""};
  FOR_EACH (operand, expr->operands)
    x[operand_index] = text_of(writer, operand);
  StringList operands = {x, expr->operands.count, 0};
  switch (expr->op) {
  case OP_RANDOM: return "uniform()";
  case OP_SELECT: return arena_format(arena, "(%s ? %s : %s)", x[0], x[1], x[2]);
  case OP_CAST:
    if (scalar_is_integer(scalar) && scalar_is_float(expr->operands.items[0]->type.scalar))
      return arena_format(arena, "(int)tame(%s)", x[0]);
    return arena_format(arena, "(%s)%s", type_text(writer, scalar), x[0]);
  case OP_MIN:
    return arena_format(arena, scalar == SCALAR_I64 ? "lesser(%1$s, %2$s)" : "(%1$s < %2$s ? %1$s : %2$s)", x[0], x[1]);
  case OP_MAX: return arena_format(arena, "MAX(%s, %s)", x[0], x[1]);
  case OP_ABS: return arena_format(arena, scalar_is_float(scalar) ? "fabs(%s)" : "labs(%s)", x[0]);
  case OP_SHIFT_LEFT:
  case OP_SHIFT_RIGHT: return arena_format(arena, "(%s %s (%s & 7))", x[0], info->spelling, x[1]);
  default: break;
  }
  if (info->precedence == 0)
    return arena_format(arena, "%s%s(%s)", info->spelling, scalar == SCALAR_F32 ? "f" : "",
                        strings_join(arena, operands, ", "));
  return info->arity == 1 ? arena_format(arena, "(%s %s)", info->spelling, x[0])
                          : arena_format(arena, "(%s %s %s)", x[0], info->spelling, x[1]);
}

static const char *text_of(Writer *writer, const Expr *expr) {
  Arena *arena = writer->arena;
  Scalar scalar = expr->type.scalar;
  switch (expr->kind) {
  case EXPR_LITERAL:
    if (scalar_is_float(scalar))
      return arena_format(arena, "(%a%s)", expr->value.real, scalar == SCALAR_F32 ? "f" : "");
    return arena_format(arena, "(%lld)", (long long)expr->value.integer);
  case EXPR_NAME: return name(writer, expr->symbol);
  case EXPR_PRESENT: return arena_format(arena, "(%s != NULL)", name(writer, expr->symbol));
  case EXPR_LOAD: return element_text(writer, expr);
  default:
    if (scalar == SCALAR_I64 || scalar == SCALAR_BOOL)
      return operation_text(writer, expr);
    return arena_format(arena, "(%s)%s", type_text(writer, scalar), operation_text(writer, expr));
  }
}

static const char *extents_text(Writer *writer, const Symbol *symbol) {
  const char *text = "";
  FOR_EACH (extent, symbol->extents)
    text = arena_format(writer->arena, "%s[%s]", text, text_of(writer, extent));
  return text;
}

static const char *count_text(Writer *writer, const Symbol *symbol) {
  const char *text = "1";
  FOR_EACH (extent, symbol->extents)
    text = arena_format(writer->arena, "%s * MAX(%s, 0)", text, text_of(writer, extent));
  return text;
}

static void write_block(Writer *writer, Block block);

/* As a `for`, a `while`, a `do`, or an endless loop with `break`. */
static void write_loop(Writer *writer, const Stmt *loop) {
  Arena *arena = writer->arena;
  const Expr *const *range = loop->value->operands.items;
  const char *counter = name(writer, loop->symbol), *step = text_of(writer, range[RANGE_STEP]);
  const char *hi = text_of(writer, range[RANGE_HI]), *equal = loop->value->inclusive ? "=" : "";
  text_append(&writer->text, "{ %s %s = %s;\n", toss(writer) ? "int" : "long", counter,
              text_of(writer, range[RANGE_LO]));
  if (!expr_is_pure(range[RANGE_HI])) {
    text_append(&writer->text, "long %s_end = %s;\n", counter, hi);
    hi = arena_format(arena, "%s_end", counter);
  }
  const char *up = arena_format(arena, "%s <%s %s", counter, equal, hi),
             *down = arena_format(arena, "%s >%s %s", counter, equal, hi);
  int64_t literal;
  const char *test = expr_is_integer(range[RANGE_STEP], &literal) && literal
                         ? (literal > 0 ? up : down)
                         : arena_format(arena, "(%s > 0 ? %s : %s < 0 && %s)", step, up, step, down);
  const char *condition = loop->condition ? text_of(writer, loop->condition) : "1";
  int style = (int)random_below(writer->seed, 4);
  if (style == 0)
    text_append(&writer->text, "while (%s && %s) {\n", test, condition);
  else if (style == 1 && loop->condition)
    text_append(&writer->text, "for (; %s; %s += %s) { if (!%s) break;\n", test, counter, step, condition);
  else if (style == 2 && !loop->condition)
    text_append(&writer->text, "if (%s) do {\n", test);
  else
    text_append(&writer->text, "for (; %s && %s; %s += %s) {\n", test, condition, counter, step);
  write_block(writer, loop->body);
  if (style == 2 && !loop->condition)
    text_append(&writer->text, "} while (%s += %s, %s);\n", counter, step, test);
  else
    text_append(&writer->text, "%s }\n", style == 0 ? arena_format(arena, "%s += %s;", counter, step) : "");
  if (loop->target)
    text_append(&writer->text, "%s = %s;\n", text_of(writer, loop->target), counter);
  text_append(&writer->text, "}\n");
}

static void write_declaration(Writer *writer, const Stmt *stmt) {
  const char *variable = name(writer, stmt->symbol), *type = type_text(writer, stmt->symbol->type.scalar);
  const char *value = stmt->value ? text_of(writer, stmt->value) : "0";
  if (stmt->symbol->extents.count == 0) {
    text_append(&writer->text, "%s %s = %s;\n", type, variable, value);
    return;
  }
  text_append(&writer->text, "%s %s", type, variable);
  FOR_EACH (extent, stmt->symbol->extents)
    text_append(&writer->text, "[%s + 1]", text_of(writer, extent));
  text_append(&writer->text, ";\nfor (size_t e = 0; e < sizeof %s / sizeof(%s); e++) ((%s *)%s)[e] = %s;\n", variable,
              type, type, variable, value);
}

static void write_block(Writer *writer, Block block) {
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_FOR) {
      write_loop(writer, stmt);
    } else if (stmt->kind == STMT_ASSIGN) {
      text_append(&writer->text, "%s = %s;\n", text_of(writer, stmt->target), text_of(writer, stmt->value));
    } else if (stmt->kind == STMT_IF) {
      text_append(&writer->text, "if (%s) {\n", text_of(writer, stmt->condition));
      write_block(writer, stmt->body);
      text_append(&writer->text, "} else {\n");
      write_block(writer, stmt->otherwise);
      text_append(&writer->text, "}\n");
    } else {
      write_declaration(writer, stmt);
    }
  }
}

static void write_function(Writer *writer, const Function *function, const char *head) {
  StringList parameters = {0};
  FOR_EACH (parameter, function->parameters) {
    const char *type = parameter_index < 3 && toss(writer) ? "int" : type_text(writer, parameter->type.scalar);
    bool pointer = parameter->kind == SYMBOL_REFERENCE && (writer->flat || parameter->extents.count == 0);
    PUSH(writer->arena, &parameters,
         arena_format(writer->arena, "%s %s%s%s", type, pointer ? "*restrict " : "", name(writer, parameter),
                      pointer ? "" : extents_text(writer, parameter)));
  }
  text_append(&writer->text, "%s(%s) {\n", head, strings_join(writer->arena, parameters, ", "));
  write_block(writer, function->body);
  text_append(&writer->text, "}\n");
}

static void write_call(Writer *writer, const Function *kernel, int number) {
  Arena *arena = writer->arena;
  const char *sizes = random_sizes(arena, writer->seed, 1);
  const Argument *arguments = arguments_from(arena, kernel, sizes);
  StringList texts = {0};
  text_append(&writer->text, "{\n");
  FOR_EACH (parameter, kernel->parameters) {
    const char *type = type_text(writer, parameter->type.scalar), *variable = name(writer, parameter);
    PUSH(arena, &texts, parameter->kind == SYMBOL_VALUE ? variable : arena_format(arena, "(void *)%s", variable));
    if (parameter->kind == SYMBOL_VALUE)
      text_append(&writer->text, "%s %s = %s;\n", type, variable,
                  text_of(writer, expr_literal(arena, parameter->type.scalar, arguments[parameter_index].value)));
    else
      text_append(&writer->text, "%1$s %2$s[%3$s + 1]; for (long e = 0; e <= %3$s; e++) %2$s[e] = %4$s;\n", type,
                  variable, count_text(writer, parameter),
                  scalar_is_float(parameter->type.scalar) ? "uniform()" : "rand() % 9");
  }
  if (kernel->setup)
    text_append(&writer->text, "fill_%d(%s);\n", number, strings_join(arena, texts, ", "));
  text_append(&writer->text, "k_%d(%s); printf(\"k_%d %s\");\n", number, strings_join(arena, texts, ", "), number,
              sizes);
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->direction > DIRECTION_IN)
      text_append(&writer->text,
                  "for (long e = 0; e <= %1$s; e++) printf(\" %%a\", %2$s[e] != %2$s[e] ? 0.0 : %2$s[e]);\n",
                  count_text(writer, parameter), name(writer, parameter));
  text_append(&writer->text, "puts(\"\"); }\n");
}

static const char *random_program(Arena *arena, uint64_t seed) {
  const unsigned features = WITH_EVERYTHING & ~(unsigned)(WITH_SECTIONS | WITH_CONTAINERS | WITH_REGIONS | WITH_LIBM);
  Writer writer = {arena, {.arena = arena}, &seed, {.arena = arena}, 0, false};
  const Function *kernels[KERNELS_IN_PROGRAM];
  text_append(&writer.text, "%s", PRELUDE);
  for (int i = 0; i < KERNELS_IN_PROGRAM; i++) {
    kernels[i] = kernel_from(arena, random_kernel(arena, &seed, features));
    writer.flat = toss(&writer);
    write_function(&writer, kernels[i], arena_format(arena, "__attribute__((weak)) void k_%d", i));
    if (kernels[i]->setup)
      write_function(&writer, kernels[i]->setup, arena_format(arena, "static void fill_%d", i));
  }
  text_append(&writer.text, "int main(void) {\n");
  for (int i = 0; i < KERNELS_IN_PROGRAM * CALLS; i++)
    write_call(&writer, kernels[i / CALLS], i / CALLS);
  text_append(&writer.text, "}\n");
  return text_string(&writer.text);
}

static void test_random_programs(void **state) {
  (void)state;
  long first = environment_number("C_CASES", 0, 1), count = environment_number("C_CASES", 1, 1);
  for (long seed = first; HAVE_LIBCLANG && seed < first + count; seed++) {
    Arena *arena = arena_create();
    print_message("seed %ld\n", seed);
    write_file("program.c", random_program(arena, (uint64_t)seed));
    const char *expected = output_of_original(arena);
    assert_same_lines(arena, expected, output_with_object(arena, import_kernels(arena, "k_", FP_STRICT)));
    arena_destroy(arena);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {FOLDER_TEST(test_random_programs)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
