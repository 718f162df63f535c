/* Math functions. Unless the mode is FP_FAST, results have the bits of libm's scalar functions. */
#include "backends/c/writer.h"
#include "backends/cpu.h"
#include "backends/exponential.h"

#include <math.h>

/* Even in a caller without built-ins, clang's vectorizers know these by their symbols. A power then becomes a product,
 * and a sine and cosine become one call. For the others, a further jump would cost a sixth of their time. */
static const char *unrecognised(Writer *writer, Op op, const char *function, const char *real) {
  if (op != OP_POW && op != OP_SIN && op != OP_COS)
    return function;
  int arity = op_info(op)->arity;
  const char *name = FORMAT(writer, "%s_as_is", function);
  const char *parameters = arity == 1 ? FORMAT(writer, "%s a", real) : FORMAT(writer, "%s a, %s b", real, real);
  return file_declare(writer->section->file, name,
                      "#ifdef __clang__\nstatic __attribute__((const, noinline, no_builtin)) %s %s(%s) {\n"
                      "  return %s(%.*s);\n}\n#else\n#define %s %s\n#endif\n",
                      real, name, parameters, function, 3 * arity - 2, "a, b", name, function);
}

/* A compiler would fold its built-in function with another libm, or turn pow into products. */
const char *library_function(Writer *writer, Op op, Type type) {
  const char *name =
      FORMAT(writer, "%s%s", op == OP_ABS ? "fabs" : op_info(op)->spelling, type.scalar == SCALAR_F32 ? "f" : "");
  if (op < OP_FMOD)
    return FORMAT(writer, "__builtin_%s", name);
  const char *real = c_type(writer, type);
  const char *parameters = op_info(op)->arity == 1 ? real : FORMAT(writer, "%s, %s", real, real);
  const char *result = FORMAT(writer, "__attribute__((const)) %s", real);
  Section *section = writer->section;
  if (section->source->fp != FP_FAST) {
    if (strings_find(section->exact_calls, name) < 0)
      PUSH(writer->arena, &section->exact_calls, name);
    return unrecognised(writer, op, file_import(section->file, result, name, parameters), real);
  }
  if (!cpu_has_vector_math(&section->cpu, op))
    return file_import(section->file, result, name, parameters);
  const char *alias = FORMAT(writer, "nestune_fast_%s", name);
  return file_declare(section->file, alias, "extern NESTUNE_SIMD %s %s(%s) __asm__(\"%s\");\n", result, alias,
                      parameters, name);
}

static const char *vector_library_call(Writer *writer, Op op, Type type) {
  Section *section = writer->section;
  const char *name = cpu_vector_math(writer->arena, &section->cpu, op, type);
  const char *vector = FORMAT(writer, "nestune_%s", c_type(writer, type));
  int arity = op_info(op)->arity;
  file_declare(section->file, name, "#ifdef __x86_64__\nextern %s__attribute__((const)) %s %s(%s%s%s);\n#endif\n",
               section_target(section), vector, name, vector, arity > 1 ? ", " : "", arity > 1 ? vector : "");
  return FORMAT(writer, "%s(%.*s)", name, 4 * arity - 2, "a_, b_");
}

static const char *real_vector(Writer *writer, Type type, double value) {
  const char *literal = c_literal(writer->arena, type.scalar, value_normalise(type.scalar, (Value){.real = value}));
  return c_splat(writer, type, literal);
}

static const char *exponential_result(Writer *writer, const Exponential *exponential, Type type) {
  const char *fma = operation_name(writer, OP_FMA, type, type);
  char letter = type.scalar == SCALAR_F32 ? 's' : 'd';
  Text text = {.arena = writer->arena};
  text_append(&text, "%s r_ = a_, k_, p_; r_ = %s(%s, r_); ", c_type(writer, type),
              operation_name(writer, OP_MAX, type, type), real_vector(writer, type, exponential->least));
  text_append(&text, "r_ = %s(%s, r_); ", operation_name(writer, OP_MIN, type, type),
              real_vector(writer, type, exponential->greatest));
  text_append(&text, "k_ = __builtin_ia32_rndscalep%c_mask(r_ * %s, 8, r_, -1, 4); ", letter,
              real_vector(writer, type, M_LOG2E));
  for (int i = 0; i < COUNT_OF(exponential->ln2); i++)
    text_append(&text, "r_ = %s(k_, %s, r_); ", fma, real_vector(writer, type, -exponential->ln2[i]));
  text_append(&text, "p_ = %s; ", real_vector(writer, type, exponential_term(exponential->degree)));
  for (int power = exponential->degree - 1; power >= 0; power--)
    text_append(&text, "p_ = %s(p_, r_, %s); ", fma, real_vector(writer, type, exponential_term(power)));
  text_append(&text, "__builtin_ia32_scalefp%c512_mask(p_, k_, p_, -1, 4)", letter);
  return text_string(&text);
}

const char *fast_vector_function(Writer *writer, Op op, Type type) {
  const Exponential *exponential = exponential_in_line(&writer->section->cpu, op, type);
  return exponential ? exponential_result(writer, exponential, type) : vector_library_call(writer, op, type);
}
