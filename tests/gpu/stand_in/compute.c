/* The arithmetic of PTX. Inputs come as the bits in their registers. */
#include "tests/gpu/stand_in/ptx.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>

uint64_t ptx_extend(PtxType type, uint64_t value) {
  int spare = 64 - type.bits;
  return type.kind == 's' ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static __int128 integer_of(PtxType type, uint64_t bits) {
  return type.kind == 's' ? (__int128)(int64_t)ptx_extend(type, bits) : (__int128)ptx_extend(type, bits);
}

static double real_of(const Instruction *instruction, PtxType type, uint64_t bits) {
  float narrow;
  double broad;
  memcpy(&narrow, &bits, sizeof narrow);
  memcpy(&broad, &bits, sizeof broad);
  return type.bits == 64 ? broad : instruction->flushes && fabsf(narrow) < FLT_MIN ? copysign(0, narrow) : narrow;
}

/* Unlike an x86, a GPU has one f32 NaN, and it is positive. */
static uint64_t bits_of(const Instruction *instruction, double value) {
  uint64_t bits = 0;
  value = instruction->saturates ? fmin(fmax(value, 0), 1) : value;
  if (instruction->type.bits == 64)
    memcpy(&bits, &value, sizeof value);
  else if (isnan(value))
    bits = INT32_MAX;
  else
    memcpy(&bits, &(float){(float)(instruction->flushes && fabs(value) < FLT_MIN ? copysign(0, value) : value)}, 4);
  return bits;
}

/* An f32 sum, product, quotient or root that is rounded to f64 first still comes out right. */
static bool compute_real(const Instruction *instruction, Opcode opcode, const uint64_t *inputs, uint64_t *result) {
  PtxType type = instruction->type;
  double a = real_of(instruction, type, inputs[0]), b = real_of(instruction, type, inputs[1]),
         c = real_of(instruction, type, inputs[2]), value;
  switch (opcode) {
  case PTX_add: value = a + b; break;
  case PTX_sub: value = a - b; break;
  case PTX_mul: value = a * b; break;
  case PTX_div: value = a / b; break;
  case PTX_fma: value = type.bits == 64 ? fma(a, b, c) : fmaf((float)a, (float)b, (float)c); break;
  case PTX_neg: value = -a; break;
  case PTX_abs: value = fabs(a); break;
  case PTX_min: value = a == b && signbit(a) ? a : a == b ? b : fmin(a, b); break;
  case PTX_max: value = a == b && signbit(a) ? b : a == b ? a : fmax(a, b); break;
  case PTX_sqrt: value = sqrt(a); break;
  case PTX_rsqrt: value = 1 / sqrt(a); break;
  case PTX_rcp: value = 1 / a; break;
  case PTX_ex2: value = exp2(a); break;
  case PTX_lg2: value = log2(a); break;
  case PTX_sin: value = sin(a); break;
  case PTX_cos: value = cos(a); break;
  case PTX_copysign: value = copysign(b, a); break;
  default: return false;
  }
  *result = bits_of(instruction, value);
  return true;
}

static uint64_t extract_field(PtxType type, uint64_t value, int start, int length) {
  uint64_t rest = (uint64_t)(integer_of(type, value) >> (start < 64 ? start : 64));
  return length == 0 ? 0 : ptx_extend((PtxType){type.kind, length < 64 ? length : 64}, rest);
}

static uint64_t permute_bytes(uint64_t bytes, uint64_t picks) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, picks >>= 4) {
    uint64_t byte = bytes >> 8 * (picks & 7) & 0xff;
    result |= (picks & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static bool compute_integer(const Instruction *instruction, Opcode opcode, const uint64_t *inputs, uint64_t *result) {
  PtxType type = instruction->type;
  __int128 a = integer_of(type, inputs[0]), b = integer_of(type, inputs[1]), value;
  uint64_t product = (uint64_t)((unsigned __int128)a * (unsigned __int128)b >> (instruction->high ? type.bits : 0));
  uint64_t pair = inputs[1] << 32 | (uint32_t)inputs[0], field;
  int shift = (uint32_t)inputs[1] < 64 ? (int)inputs[1] : 64;
  switch (opcode) {
  case PTX_add: value = a + b; break;
  case PTX_sub: value = a - b; break;
  case PTX_mul: value = product; break;
  case PTX_mad: value = product + inputs[2]; break;
  case PTX_div: value = b ? a / b : -1; break;
  case PTX_rem: value = b ? a % b : -1; break;
  case PTX_neg: value = -a; break;
  case PTX_abs: value = a < 0 ? -a : a; break;
  case PTX_min: value = a < b ? a : b; break;
  case PTX_max: value = a > b ? a : b; break;
  case PTX_and: value = a & b; break;
  case PTX_or: value = a | b; break;
  case PTX_xor: value = a ^ b; break;
  case PTX_not: value = ~a; break;
  case PTX_shl: value = (__int128)((unsigned __int128)a << shift); break;
  case PTX_shr: value = a >> shift; break;
  case PTX_shf: value = instruction->left ? pair << (inputs[2] & 31) >> 32 : pair >> (inputs[2] & 31); break;
  case PTX_bfe: value = extract_field(type, inputs[0], (uint8_t)inputs[1], (uint8_t)inputs[2]); break;
  case PTX_bfi:
    field = extract_field((PtxType){'u', 64}, UINT64_MAX, 0, (uint8_t)inputs[3]) << (inputs[2] & 63);
    value = (inputs[0] << (inputs[2] & 63) & field) | (inputs[1] & ~field);
    break;
  case PTX_prmt: value = permute_bytes(pair, inputs[2]); break;
  case PTX_clz: value = a ? __builtin_clzll((uint64_t)a) - (64 - type.bits) : type.bits; break;
  case PTX_popc: value = __builtin_popcountll((uint64_t)a); break;
  default: return false;
  }
  *result = (uint64_t)value;
  return true;
}

static bool compare(const Instruction *instruction, const uint64_t *inputs) {
  PtxType type = instruction->type;
  if (type.kind != 'f') {
    __int128 a = integer_of(type, inputs[0]), b = integer_of(type, inputs[1]);
    return instruction->comparison & (a < b ? LESS : a == b ? EQUAL : GREATER);
  }
  double a = real_of(instruction, type, inputs[0]), b = real_of(instruction, type, inputs[1]);
  return instruction->comparison & (a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED);
}

static uint64_t convert(const Instruction *instruction, uint64_t input) {
  PtxType to = instruction->type, from = instruction->source;
  if (from.kind != 'f') {
    __int128 integer = integer_of(from, input);
    return to.kind != 'f' ? ptx_extend(to, (uint64_t)integer)
                          : bits_of(instruction, to.bits == 64 ? (double)integer : (float)integer);
  }
  double value = real_of(instruction, from, input);
  value = instruction->to_whole ? nearbyint(value) : value;
  if (to.kind == 'f')
    return bits_of(instruction, value);
  if (isnan(value))
    return from.bits == 64 || to.bits == 64 ? (uint64_t)1 << (to.bits - 1) : 0;
  __int128 end = (__int128)1 << (to.bits - (to.kind == 's')), least = to.kind == 's' ? -end : 0;
  return (uint64_t)(value >= (double)end ? end - 1 : value < (double)least ? least : (__int128)value);
}

static bool compute(const Instruction *instruction, Opcode opcode, const uint64_t *inputs, uint64_t *result) {
  switch (opcode) {
  case PTX_cvta: *result = inputs[0]; return true;
  case PTX_cvt: *result = convert(instruction, inputs[0]); return true;
  case PTX_setp: *result = compare(instruction, inputs); return true;
  case PTX_selp: *result = inputs[2] & 1 ? inputs[0] : inputs[1]; return true;
  default: return (instruction->type.kind == 'f' ? compute_real : compute_integer)(instruction, opcode, inputs, result);
  }
}

bool ptx_compute(const Instruction *instruction, Opcode opcode, const uint64_t *inputs, uint64_t *result) {
  if (instruction->rounding == FE_TONEAREST)
    return compute(instruction, opcode, inputs, result);
  fesetround(instruction->rounding);
  bool known = compute(instruction, opcode, inputs, result);
  fesetround(FE_TONEAREST);
  return known;
}
