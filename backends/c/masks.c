/* Masks as integers. In C a mask is a vector of 0 and -1, but tests and AVX-512's masked moves take its bits. */
#include "backends/c/writer.h"
#include "backends/cpu.h"
#include "ir/walk.h"

#include <inttypes.h>

MaskBits mask_bits(Writer *writer, const char *mask, int lanes) {
  const Cpu *cpu = &writer->section->cpu;
  Type stored = signed_type(writer, (Type){SCALAR_BOOL, lanes});
  int size = scalar_bytes(stored.scalar), bytes = size * padded_lanes(lanes);
  if (!cpu_is_x86(cpu) || cpu->instructions < (bytes > 16 ? ISA_AVX2 : ISA_SSE4) || bytes > cpu->vector_bytes)
    return (MaskBits){0};
  const char *name = FORMAT(writer, "pmovmskb%d", 8 * bytes), *element = "char";
  MaskBits bits = {.spacing = size};
  if (cpu->has_masks) {
    name = FORMAT(writer, "cvt%c2mask%d", x86_lane(stored).letter, 8 * bytes);
    element = x86_lane(stored).type;
    bits.spacing = 1;
  }
  bits.all = UINT64_MAX >> (64 - lanes * bits.spacing);
  bits.text = FORMAT(writer, "(__builtin_ia32_%s((%s __attribute__((vector_size(%d))))%s) & 0x%" PRIx64 "ul)", name,
                     element, bytes, mask, bits.all);
  return bits;
}

const char *any_lane(Writer *writer, const char *mask, int lanes) {
  const char *bits = mask_bits(writer, mask, lanes).text;
  return bits ? FORMAT(writer, "%s != 0", bits)
              : FORMAT(writer, "(%s) != 0", each_lane(writer, lanes, FORMAT(writer, "%s[@]", mask), " | "));
}

/* The macro that compares two vectors into a mask register. NULL if they do not fill a vector register. */
static const char *comparison_bits_name(Writer *writer, Op op, Type type) {
  static const int predicates[] = {[OP_EQUAL] = 0,     [OP_LESS] = 1,           [OP_LESS_EQUAL] = 2,
                                   [OP_NOT_EQUAL] = 4, [OP_GREATER_EQUAL] = 13, [OP_GREATER] = 14};
  int bytes = scalar_bytes(type.scalar) * type.lanes;
  if (type.scalar == SCALAR_BOOL || bytes < 16 || bytes > writer->section->cpu.vector_bytes)
    return NULL;
  bool real = scalar_is_float(type.scalar);
  const char *builtin =
      real ? FORMAT(writer, "cmpp%c", type.scalar == SCALAR_F32 ? 's' : 'd')
           : FORMAT(writer, "%scmp%c", scalar_is_signed(type.scalar) ? "" : "u", x86_lane(type).letter);
  const char *vector =
      real ? c_type(writer, type) : FORMAT(writer, "%s __attribute__((vector_size(%d)))", x86_lane(type).type, bytes);
  /* Integers have only the first eight predicates, as they are never unordered. */
  return writer_macro(writer,
                      FORMAT(writer, "bits_%s", operation_name(writer, op, (Type){SCALAR_BOOL, type.lanes}, type)),
                      FORMAT(writer, "(a, b) __builtin_ia32_%s%d_mask((%s)(a), (%s)(b), %d, -1%s)", builtin, 8 * bytes,
                             vector, vector, predicates[op] % (real ? 16 : 8), real && bytes == 64 ? ", 4" : ""));
}

const char *c_named_mask_register(Writer *writer, const Expr *mask) {
  return mask->kind == EXPR_NAME ? writer_find(writer, mask->symbol).bits : NULL;
}

const char *c_mask_register(Writer *writer, const Expr *mask) {
  if (c_named_mask_register(writer, mask))
    return c_named_mask_register(writer, mask);
  const Expr *const *operands = mask->operands.items;
  if (expr_is_op(mask, OP_AND) || expr_is_op(mask, OP_OR)) {
    const char *left = c_mask_register(writer, operands[0]), *right = c_mask_register(writer, operands[1]);
    return FORMAT(writer, "(%s %c %s)", left, mask->op == OP_AND ? '&' : '|', right);
  }
  bool compares = mask->kind == EXPR_OP && op_info(mask->op)->compares;
  const char *name = compares ? comparison_bits_name(writer, mask->op, operands[0]->type) : NULL;
  if (name) {
    const char *left = c_expr(writer, operands[0]).text, *right = c_expr(writer, operands[1]).text;
    return FORMAT(writer, "%s(%s, %s)", name, left, right);
  }
  name = writer_macro(writer, FORMAT(writer, "bits_%s", type_suffix(writer, mask->type)),
                      FORMAT(writer, "(a) %s", mask_bits(writer, "(a)", mask->type.lanes).text));
  return FORMAT(writer, "%s(%s)", name, c_expr(writer, mask).text);
}

/* gcc would turn a comparison's bits into a vector and back, and it hoists no comparison out of a branch. */
void c_name_mask_register(Writer *writer, Name *name) {
  const Expr *mask = name->definition;
  if (mask->type.scalar != SCALAR_BOOL || mask->type.lanes == 1 || !writer->section->cpu.has_masks ||
      mask->type.lanes != padded_lanes(mask->type.lanes) || !mask_bits(writer, "", mask->type.lanes).text ||
      !expr_is_pure(mask))
    return;
  const char *bits = c_mask_register(writer, mask);
  name->bits = c_fresh_name(&writer->taken, FORMAT(writer, "%s_bits", name->own_name));
  c_line(writer, "const __auto_type %s = %s;", name->bits, bits);
}
