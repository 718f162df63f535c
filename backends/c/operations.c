/* The macros for operations that C has no operator for.
 *
 * A macro first copies its arguments, which may be macros too. So that one macro can pass its copies to another, those
 * of scalars are x_ and y_, those of vectors a_, b_ and c_, and that of splat s_. A vector's macro gives another
 * vector's macro a further copy, r_. */
#include "backends/c/writer.h"
#include "backends/cpu.h"

#include <math.h>
#include <string.h>

static const char *const words[OP_COUNT] = {
    [OP_NEGATE] = "negate",
    [OP_ADD] = "add",
    [OP_SUBTRACT] = "subtract",
    [OP_MULTIPLY] = "multiply",
    [OP_DIVIDE] = "divide",
    [OP_REMAINDER] = "remainder",
    [OP_SHIFT_LEFT] = "shift_left",
    [OP_SHIFT_RIGHT] = "shift_right",
    [OP_EQUAL] = "equal",
    [OP_NOT_EQUAL] = "not_equal",
    [OP_LESS] = "less",
    [OP_LESS_EQUAL] = "less_equal",
    [OP_GREATER] = "greater",
    [OP_GREATER_EQUAL] = "greater_equal",
    [OP_SELECT] = "select",
};

const char *each_lane(Writer *writer, int lanes, const char *pattern, const char *separator) {
  Text text = {.arena = writer->arena};
  for (int lane = 0; lane < lanes; lane++) {
    const char *rest = pattern;
    text_append(&text, "%s", lane ? separator : "");
    for (const char *mark; (mark = strchr(rest, '@')); rest = mark + 1)
      text_append(&text, "%.*s%d", (int)(mark - rest), rest, lane);
    text_append(&text, "%s", rest);
  }
  return text_string(&text);
}

const char *x86_suffix(Writer *writer, Type type) {
  const Cpu *cpu = &writer->section->cpu;
  int size = scalar_bytes(type.scalar), bytes = size * type.lanes;
  if (cpu->instructions < ISA_AVX || !cpu_is_x86(cpu) || size < 4 || bytes < 16 || bytes > cpu->vector_bytes ||
      type.lanes != padded_lanes(type.lanes))
    return NULL;
  return FORMAT(writer, "p%c%.0d", size == 4 ? 's' : 'd', bytes == 16 ? 0 : 8 * bytes);
}

/* "(a, b) __extension__({ T x_ = (a), y_ = (b); result; })", with a copy named by each of `letters`. */
static const char *with_copies(Writer *writer, Type type, const char *letters, int count, const char *result) {
  Text text = {.arena = writer->arena};
  text_append(&text, "(%.*s) __extension__({ %s", 3 * count - 2, "a, b, c", c_type(writer, type));
  for (int i = 0; i < count; i++)
    text_append(&text, "%s %c_ = (%c)", i ? "," : "", letters[i], 'a' + i);
  return FORMAT(writer, "%s; %s; })", text_string(&text), result);
}

/* Signed arithmetic wraps by way of the unsigned type. Below int, C would promote that to a signed one again. */
static const char *wrapping(Writer *writer, Op op, Type type) {
  const char *own = c_type(writer, type), *spelling = op_info(op)->spelling;
  bool promoted = type.lanes == 1 && scalar_bytes(type.scalar) < 4;
  const char *plain = promoted ? "unsigned" : c_type(writer, unsigned_type(writer, type));
  int mask = 8 * scalar_bytes(type.scalar) - 1;
  switch (op) {
  case OP_NEGATE: return FORMAT(writer, "(a) ((%s)-(%s)(a))", own, plain);
  case OP_SHIFT_LEFT: return FORMAT(writer, "(a, b) ((%s)((%s)(a) << ((%s)(b) & %d)))", own, plain, plain, mask);
  case OP_SHIFT_RIGHT: return FORMAT(writer, "(a, b) ((%s)((%s)(a) >> ((%s)(b) & %d)))", own, own, own, mask);
  default: return FORMAT(writer, "(a, b) ((%s)((%s)(a) %s (%s)(b)))", own, plain, spelling, plain);
  }
}

static const char *integer_division(Writer *writer, Op op, Type type) {
  const char *own = c_type(writer, type), *result = op == OP_REMAINDER ? "x_ % y_" : "x_ / y_";
  if (scalar_is_signed(type.scalar) && op == OP_FLOOR_DIVIDE)
    return FORMAT(writer, "(%s)(x_ < 0 ? ~(~x_ / y_) : x_ / y_)", own);
  if (scalar_is_signed(type.scalar))
    result = FORMAT(writer, "y_ == -1 ? %s : %s",
                    op == OP_REMAINDER ? "0" : FORMAT(writer, "%s(x_)", operation_name(writer, OP_NEGATE, type, type)),
                    result);
  return FORMAT(writer, "if (!y_) __builtin_trap(); (%s)(%s)", own, result);
}

/* The reals from which on a cast gives the type's greatest value, and down from which its least. */
typedef struct {
  const char *above, *below, *greatest, *least;
} Limits;

static Limits limits_of(Writer *writer, Scalar to, Scalar from) {
  bool is_signed = scalar_is_signed(to);
  int bits = 8 * scalar_bytes(to) - is_signed;
  int64_t greatest = (int64_t)(UINT64_MAX >> (64 - bits));
  return (Limits){c_literal(writer->arena, from, (Value){.real = ldexp(1, bits)}),
                  c_literal(writer->arena, from, (Value){.real = is_signed ? -ldexp(1, bits) : 0}),
                  c_literal(writer->arena, to, (Value){.integer = greatest}),
                  c_literal(writer->arena, to, (Value){.integer = is_signed ? ~greatest : 0})};
}

static const char *scalar_result(Writer *writer, Op op, Type type, Type from) {
  const char *own = c_type(writer, type);
  switch (op) {
  case OP_MIN: return "x_ < y_ ? x_ : y_";
  case OP_MAX: return "x_ > y_ ? x_ : y_";
  case OP_FMIN: return "x_ < y_ || y_ != y_ ? x_ : y_";
  case OP_FMAX: return "x_ > y_ || y_ != y_ ? x_ : y_";
  case OP_ABS: return FORMAT(writer, "x_ < 0 ? %s(x_) : x_", operation_name(writer, OP_NEGATE, type, type));
  case OP_CAST: {
    Limits limits = limits_of(writer, type.scalar, from.scalar);
    return FORMAT(writer, "(%s)(x_ >= %s ? %s : x_ > %s ? (%s)x_ : x_ == x_ ? %s : 0)", own, limits.above,
                  limits.greatest, limits.below, own, limits.least);
  }
  default: return integer_division(writer, op, type);
  }
}

static const char *lane_by_lane(Writer *writer, Op op, Type type, Type from) {
  const char *name = operation_name(writer, op, SCALAR_TYPE(type.scalar), SCALAR_TYPE(from.scalar));
  const char *lane = FORMAT(writer, "%s(%.*s)", name, 7 * op_info(op)->arity - 2, "a_[@], b_[@], c_[@]");
  return FORMAT(writer, "(%s){%s}", c_type(writer, type), each_lane(writer, type.lanes, lane, ", "));
}

static const char *integer_extremum(Writer *writer, Op op, Type type) {
  int bits = 8 * scalar_bytes(type.scalar) * type.lanes;
  if (scalar_bytes(type.scalar) != 4 || !x86_suffix(writer, type) || writer->section->cpu.instructions < ISA_AVX2)
    return NULL;
  const char *plain = c_type(writer, signed_type(writer, type));
  return FORMAT(writer, "(%s)__builtin_ia32_p%s%cd%d%s((%s)a_, (%s)b_%s)", c_type(writer, type), op_info(op)->spelling,
                scalar_is_signed(type.scalar) ? 's' : 'u', bits, bits == 512 ? "_mask" : "", plain, plain,
                bits == 512 ? FORMAT(writer, ", (%s)a_, -1", plain) : "");
}

/* gcc does not reliably find these instructions in code that works lane by lane. */
static const char *gcc_builtin(Writer *writer, Op op, Type type) {
  if ((op == OP_MIN || op == OP_MAX) && scalar_is_integer(type.scalar))
    return integer_extremum(writer, op, type);
  const char *suffix = scalar_is_float(type.scalar) ? x86_suffix(writer, type) : NULL;
  bool has =
      op == OP_MIN || op == OP_MAX || op == OP_SQRT || (op == OP_FMA && writer->section->cpu.instructions >= ISA_AVX2);
  if (!suffix || !has)
    return NULL;
  bool wide = strstr(suffix, "512");
  return FORMAT(writer, "__builtin_ia32_%s%s%s(%.*s%s%s)", op == OP_FMA ? "vfmadd" : op_info(op)->spelling, suffix,
                wide ? "_mask" : "", 4 * op_info(op)->arity - 2, "a_, b_, c_", wide && op != OP_FMA ? ", a_" : "",
                wide ? ", -1, 4" : "");
}

static const char *picked(Writer *writer, Type type, const char *mask, const char *chosen, const char *otherwise) {
  const char *bits = c_type(writer, signed_type(writer, type));
  return FORMAT(writer, "(%s)(((%s)%s & %s) | ((%s)%s & ~%s))", c_type(writer, type), bits, chosen, mask, bits,
                otherwise, mask);
}

const char *c_splat(Writer *writer, Type type, const char *scalar) {
  return FORMAT(writer, "%s(%s)", operation_name(writer, OP_SPLAT, type, type), scalar);
}

/* Integers of so many bytes, with the type's sign. */
static Type resized(Type type, int bytes) {
  static const Scalar with_sign[] = {[1] = SCALAR_I8, [2] = SCALAR_I16, [4] = SCALAR_I32, [8] = SCALAR_I64};
  static const Scalar without_sign[] = {[1] = SCALAR_U8, [2] = SCALAR_U16, [4] = SCALAR_U32, [8] = SCALAR_U64};
  return (Type){(scalar_is_signed(type.scalar) ? with_sign : without_sign)[bytes], type.lanes};
}

X86Lane x86_lane(Type type) {
  static const X86Lane lanes[] = {
      [1] = {'b', "char"}, [2] = {'w', "short"}, [4] = {'d', "int"}, [8] = {'q', "long long"}};
  return lanes[scalar_bytes(type.scalar)];
}

/* `for_gcc` gives the low part of each lane of `a`. */
static const char *low_parts(Writer *writer, const char *value, Type from, Type to, const char *for_gcc) {
  const char *name = FORMAT(writer, "low_%s_of_%s", scalar_name(to.scalar), type_suffix(writer, from));
  const char *definition =
      FORMAT(writer, "(a) NESTUNE_GCC(%s, __builtin_convertvector(a, %s))", for_gcc, c_type(writer, to));
  return FORMAT(writer, "%s(%s)", writer_macro(writer, name, definition), value);
}

/* Without AVX-512, gcc narrows a mask in many steps, where a shuffle of its low parts takes few. */
static const char *narrowed(Writer *writer, const char *value, Type from, Type to) {
  int ratio = scalar_bytes(from.scalar) / scalar_bytes(to.scalar);
  const char *parts = c_type(writer, (Type){to.scalar, ratio * from.lanes});
  const char *picks = each_lane(writer, from.lanes, FORMAT(writer, "%d * @", ratio), ", ");
  return low_parts(writer, value, from, to,
                   FORMAT(writer, "__builtin_shufflevector((%s)(a), (%s){0}, %s)", parts, parts, picks));
}

/* With AVX-512 one instruction narrows integers by any ratio, where gcc would shuffle once for each halving. */
static const char *truncated(Writer *writer, const char *value, Type from, Type to) {
  int bytes = scalar_bytes(from.scalar) * from.lanes;
  const char *builtin = FORMAT(writer,
                               "(%s)__builtin_ia32_pmov%c%c%d_mask((%s __attribute__((vector_size(%d))))(a), "
                               "(%s __attribute__((vector_size(%d)))){0}, -1)",
                               c_type(writer, to), x86_lane(from).letter, x86_lane(to).letter, 8 * bytes,
                               x86_lane(from).type, bytes, x86_lane(to).type, scalar_bytes(to.scalar) * to.lanes);
  return low_parts(writer, value, from, to, builtin);
}

/* gcc converts in vectors only to the same size, or to the next one of the same kind. Any real must be in range. */
const char *vector_converted(Writer *writer, const char *value, Type from, Type to) {
  bool is_mask = from.scalar == SCALAR_BOOL;
  from = is_mask ? signed_type(writer, from) : from;
  to = to.scalar == SCALAR_BOOL ? signed_type(writer, to) : to;
  int from_bytes = scalar_bytes(from.scalar), to_bytes = scalar_bytes(to.scalar);
  if (is_mask && to_bytes < from_bytes && writer->section->cpu.instructions == ISA_AVX2 && x86_suffix(writer, from))
    return narrowed(writer, value, from, to);
  const Cpu *cpu = &writer->section->cpu;
  if (cpu->has_masks && scalar_is_integer(from.scalar) && scalar_is_integer(to.scalar) && to_bytes < from_bytes &&
      to.lanes == padded_lanes(to.lanes) && to_bytes * to.lanes >= 16 && from_bytes * from.lanes <= cpu->vector_bytes)
    return truncated(writer, value, from, to);
  Type next = to;
  if (scalar_is_float(from.scalar) && scalar_is_integer(to.scalar) && to_bytes < 4)
    next.scalar = SCALAR_I32;
  else if (scalar_is_integer(from.scalar) && (scalar_is_float(to.scalar) ? from_bytes < 4 : to_bytes > 2 * from_bytes))
    next = from_bytes == 2 && scalar_is_float(to.scalar) ? (Type){SCALAR_I32, to.lanes} : resized(from, 2 * from_bytes);
  else if (scalar_is_integer(from.scalar) && scalar_is_integer(to.scalar) && 2 * to_bytes < from_bytes)
    next = resized(from, from_bytes / 2);
  if (from.scalar != next.scalar)
    value = FORMAT(writer, "__builtin_convertvector(%s, %s)", value, c_type(writer, next));
  return next.scalar == to.scalar ? value : vector_converted(writer, value, next, to);
}

/* Of a comparison between vectors of that type. */
static const char *mask_of(Writer *writer, const char *comparison, Type operands, Type result) {
  Type bits = signed_type(writer, operands);
  return vector_converted(writer, FORMAT(writer, "(%s)(%s)", c_type(writer, bits), comparison), bits, result);
}

/* For a type whose limits are reals too. `max` turns NaN into the least, so for a signed type it is cleared first. */
static const char *clamped(Writer *writer, Type type, Type from, Type result) {
  Limits limits = limits_of(writer, type.scalar, from.scalar);
  const char *own = c_type(writer, from), *bits = c_type(writer, signed_type(writer, from));
  const char *number =
      scalar_is_signed(type.scalar) ? FORMAT(writer, "(%s)((%s)a_ & (%s)(a_ == a_))", own, bits, bits) : "a_";
  const char *raised =
      FORMAT(writer, "%s(r_, %s)", operation_name(writer, OP_MAX, from, from), c_splat(writer, from, limits.least));
  const char *inside = FORMAT(writer, "%s(%s, %s)", operation_name(writer, OP_MIN, from, from), raised,
                              c_splat(writer, from, limits.greatest));
  return FORMAT(writer, "%s r_ = %s; %s", own, number, vector_converted(writer, inside, from, result));
}

const char *promoted_cast_name(Writer *writer, Type type, Type from) {
  const char *result = clamped(writer, type, from, (Type){SCALAR_I32, type.lanes});
  return writer_macro(writer,
                      FORMAT(writer, "promoted_%s_from_%s", scalar_name(type.scalar), type_suffix(writer, from)),
                      with_copies(writer, from, "a", 1, result));
}

/* Only reals that are in range reach the conversion. */
static const char *saturated(Writer *writer, Type type, Type from) {
  Limits limits = limits_of(writer, type.scalar, from.scalar);
  const char *bits = c_type(writer, signed_type(writer, from));
  const char *inside = FORMAT(writer, "(%s)((%s)a_ & (%s)(a_ < %s) & (%s)(a_ > %s))", c_type(writer, from), bits, bits,
                              limits.above, bits, limits.below);
  const char *above = mask_of(writer, FORMAT(writer, "a_ >= %s", limits.above), from, type);
  const char *below = mask_of(writer, FORMAT(writer, "a_ <= %s", limits.below), from, type);
  return FORMAT(writer, "%s | (%s & %s) | (%s & %s)", vector_converted(writer, inside, from, type), above,
                c_splat(writer, type, limits.greatest), below, c_splat(writer, type, limits.least));
}

/* From __builtin_convertvector, gcc would widen each half of the vector by itself. */
static bool widens_at_once(const Writer *writer, Type type, Type from) {
  bool same_kind = scalar_is_float(type.scalar) == scalar_is_float(from.scalar) && from.scalar != SCALAR_BOOL;
  return (same_kind || from.scalar == SCALAR_I32) && scalar_bytes(type.scalar) > scalar_bytes(from.scalar) &&
         scalar_bytes(type.scalar) * type.lanes <= writer->section->cpu.vector_bytes;
}

static const char *vector_cast(Writer *writer, Type type, Type from) {
  if (type.scalar == SCALAR_BOOL)
    return mask_of(writer, "a_ != 0", from, type);
  if (scalar_is_float(from.scalar) && scalar_is_integer(type.scalar))
    return scalar_bytes(type.scalar) < scalar_bytes(from.scalar) ? clamped(writer, type, from, type)
                                                                 : saturated(writer, type, from);
  const char *converted = vector_converted(writer, from.scalar == SCALAR_BOOL ? "-a_" : "a_", from, type);
  if (!widens_at_once(writer, type, from))
    return converted;
  const char *lanes = FORMAT(writer, "NESTUNE_GCC(((%s){%s}), %s)", c_type(writer, type),
                             each_lane(writer, type.lanes, "a_[@]", ", "), converted);
  /* Unless it is held, gcc may take a vector of small integers apart. */
  const char *whole = scalar_bytes(from.scalar) < 4 ? held_in_register(writer, "a_", from, FOR_GCC) : "a_";
  return strings_equal(whole, "a_") ? lanes : FORMAT(writer, "a_ = %s; %s", whole, lanes);
}

static const char *portable_result(Writer *writer, Op op, Type type, Type from) {
  const Section *section = writer->section;
  const char *bits = c_type(writer, signed_type(writer, from));
  int bytes = type.lanes * scalar_bytes(type.scalar);
  if (op_info(op)->compares)
    return mask_of(writer, FORMAT(writer, "a_ %s b_", op_info(op)->spelling), from, type);
  if (op == OP_CAST)
    return vector_cast(writer, type, from);
  if (op == OP_ANY)
    return any_lane(writer, "a_", from.lanes);
  if ((op == OP_MIN || op == OP_MAX) && scalar_is_float(type.scalar))
    return FORMAT(writer, "%s c_ = (%s)(a_ %c b_); %s", bits, bits, op == OP_MIN ? '<' : '>',
                  picked(writer, type, "c_", "a_", "b_"));
  if (op == OP_ABS && scalar_is_float(type.scalar))
    return FORMAT(writer, "(%s)((%s)a_ & ~(%s)%s)", c_type(writer, type), bits, bits, c_splat(writer, type, "-0.0"));
  if (section->source->fp == FP_FAST && cpu_has_vector_math(&section->cpu, op) && bytes >= 16 &&
      bytes <= section->cpu.vector_bytes && type.lanes == padded_lanes(type.lanes))
    return fast_vector_function(writer, op, type);
  return lane_by_lane(writer, op, type, from);
}

static const char *vector_result(Writer *writer, Op op, Type type, Type from) {
  const char *portable = portable_result(writer, op, type, from), *builtin = gcc_builtin(writer, op, type);
  if (op == OP_FMA || op == OP_SQRT)
    portable = FORMAT(writer, "NESTUNE_ELEMENTWISE(__builtin_elementwise_%s(%s), (%s))", op_info(op)->spelling,
                      op == OP_FMA ? "a_, b_, c_" : "a_", portable);
  return builtin ? FORMAT(writer, "NESTUNE_GCC(%s, %s)", builtin, portable) : portable;
}

static const char *vector_definition(Writer *writer, Op op, Type type, Type from) {
  const char *own = c_type(writer, type);
  Type element = SCALAR_TYPE(type.scalar);
  if (op == OP_SPLAT)
    return with_copies(writer, element, "s", 1,
                       FORMAT(writer, "(%s){%s}", own,
                              each_lane(writer, type.lanes, type.scalar == SCALAR_BOOL ? "-s_" : "s_", ", ")));
  if (op == OP_RAMP) {
    Type plain = unsigned_type(writer, type);
    return FORMAT(writer, "(a, b) ((%s)(%s + (%s){%s} * %s))", own, c_splat(writer, plain, "a"), c_type(writer, plain),
                  each_lane(writer, type.lanes, "@", ", "), c_splat(writer, plain, "b"));
  }
  if (op == OP_SELECT) {
    Type bits = signed_type(writer, type);
    return FORMAT(writer, "(mask, a, b) __extension__({ %s m_ = %s; %s; })", c_type(writer, bits),
                  vector_converted(writer, "(mask)", (Type){SCALAR_BOOL, type.lanes}, bits),
                  picked(writer, type, "m_", "(a)", "(b)"));
  }
  return with_copies(writer, from, "abc", op_info(op)->arity, vector_result(writer, op, type, from));
}

const char *operation_name(Writer *writer, Op op, Type type, Type from) {
  bool vector = type.lanes > 1 || op == OP_ANY, real = scalar_is_float(type.scalar);
  bool extreme = (op == OP_FMIN || op == OP_FMAX) && cpu_is_x86(&writer->section->cpu); /* see llvm/math.c */
  if (!vector && real && !extreme && (op >= OP_FMA || op == OP_ABS))
    return library_function(writer, op, type);
  const char *name = op == OP_CAST ? FORMAT(writer, "%s_from", scalar_name(type.scalar))
                                   : (words[op] ? words[op] : op_info(op)->spelling);
  name = FORMAT(writer, "%s_%s", name, type_suffix(writer, op == OP_SPLAT || op == OP_RAMP ? type : from));
  if (strings_find(writer->section->macro_names, name) >= 0)
    return name;
  if (op <= OP_SHIFT_RIGHT && !op_divides(op))
    return writer_macro(writer, name, wrapping(writer, op, type));
  if (vector)
    return writer_macro(writer, name, vector_definition(writer, op, type, from));
  return writer_macro(writer, name,
                      with_copies(writer, from, "xy", op_info(op)->arity, scalar_result(writer, op, type, from)));
}

const char *root_name(Writer *writer, Type type) {
  Type vector = {type.scalar, 16 / scalar_bytes(type.scalar)};
  if (type.lanes > 1 || !writer->as_written || !x86_suffix(writer, vector))
    return operation_name(writer, OP_SQRT, type, type);
  return writer_macro(
      writer, FORMAT(writer, "root_%s", scalar_name(type.scalar)),
      FORMAT(writer, "(a) %s(%s)[0]", operation_name(writer, OP_SQRT, vector, vector), c_splat(writer, vector, "a")));
}

const char *rounded_name(Writer *writer, Type type) {
  return writer_macro(writer, FORMAT(writer, "rounded_%s", scalar_name(type.scalar)),
                      "(a) NESTUNE_GCC(__builtin_assoc_barrier(a), (a))");
}

const char *held_in_register(Writer *writer, const char *value, Type type, Compiler compiler) {
  int bytes = type.lanes == 1 ? 16 : scalar_bytes(type.scalar) * type.lanes;
  if (type.scalar == SCALAR_BOOL || bytes % 4 != 0 || !x86_suffix(writer, (Type){SCALAR_F32, bytes / 4}))
    return value;
  const char *hold = "__asm__(\"\" : \"+v\"(h_))";
  const char *result =
      FORMAT(writer, "NESTUNE_GCC(%s, %s); h_", compiler == FOR_GCC ? hold : "", compiler == FOR_GCC ? "" : hold);
  const char *name = FORMAT(writer, "%s_%s", compiler == FOR_GCC ? "held" : "hidden", type_suffix(writer, type));
  return FORMAT(writer, "%s(%s)", writer_macro(writer, name, with_copies(writer, type, "h", 1, result)), value);
}

/* Whether so many vectors are in scope that clang, left to reorder them, would spill its sums. */
static bool is_crowded(const Writer *writer) {
  enum { MANY_VECTORS = 32 };
  int vectors = 0;
  FOR_EACH (name, writer->names)
    vectors += name.symbol->type.lanes > 1;
  return vectors > MANY_VECTORS;
}

const char *accumulation_name(Writer *writer, Type type, bool subtracts) {
  const char *suffix = x86_suffix(writer, type);
  if (!suffix || writer->section->cpu.instructions < ISA_AVX2)
    return NULL;
  bool pinned = is_crowded(writer);
  const char *name = FORMAT(writer, "%s_product%s_%s", subtracts ? "subtract" : "add", pinned ? "_in_turn" : "",
                            type_suffix(writer, type));
  const char *own = c_type(writer, type);
  const char *instruction =
      FORMAT(writer, "vf%smadd231%.2s {%%2, %%1, %%0|%%0, %%1, %%2}", subtracts ? "n" : "", suffix);
  return writer_macro(
      writer, name,
      FORMAT(writer,
             "(sum, a, b, home) sum = NESTUNE_GCC(__extension__({ %s a_ = (a), b_ = (b); "
             "register %s r_ __asm__(home) = sum; __asm__(\"%s\" : \"+v\"(r_) : \"%%v\"(a_), \"vm\"(b_)); r_; }), "
             "%s(%s(a), b, sum))%s",
             own, own, instruction, operation_name(writer, OP_FMA, type, type), subtracts ? "-" : "",
             pinned ? "; NESTUNE_GCC(, __asm__(\"\" : \"+v\"(sum)))" : ""));
}
