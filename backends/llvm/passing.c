#include "backends/llvm/passing.h"

enum { X86_INTEGER_REGISTERS = 6, X86_FLOAT_REGISTERS = 8, MAX_FLOAT_MEMBERS = 4 };

/* What decides how a struct is passed. */
typedef struct {
  bool integer_in[2]; /* each eight bytes */
  Scalar scalar;      /* of all its members, or SCALAR_COUNT if they differ */
  bool unknown;
} Members;

static void survey(const CType *type, int64_t offset, Members *members) {
  int64_t count = type->kind == CTYPE_ARRAY && type->count ? type->count->value.integer : 0;
  for (int64_t i = 0; i < count && i < 16; i++)
    survey(type->element,
           offset +
               i * (type->element->kind == CTYPE_STRUCT ? type->element->bytes : scalar_bytes(type->element->scalar)),
           members);
  FOR_EACH (field, type->fields)
    survey(field->type, offset + field->offset, members);
  members->unknown |= type->kind == CTYPE_OTHER || (count > 0 && type->element->kind == CTYPE_ARRAY && offset < 16);
  if (!ctype_is_scalar(type))
    return;
  members->scalar = members->scalar == SCALAR_VOID || members->scalar == type->scalar ? type->scalar : SCALAR_COUNT;
  if (offset < 16)
    members->integer_in[offset / 8] |= !scalar_is_float(type->scalar);
}

static Passing pass_struct(Unit *unit, const CType *type, Registers *used) {
  Members members = {0};
  survey(type, 0, &members);
  bool arm = unit->cpu->instructions == ISA_NEON,
       floats = members.scalar != SCALAR_COUNT && scalar_is_float(members.scalar);
  LLVMTypeRef word = unit_type(unit, TYPE_INDEX);
  Passing passing = {{LLVMPointerTypeInContext(unit->context, 0)}, 1, true, !arm, members.unknown && type->bytes <= 32};
  int words = (int)((type->bytes + 7) / 8);
  if (arm && floats && type->bytes / scalar_bytes(members.scalar) <= MAX_FLOAT_MEMBERS)
    return (Passing){{LLVMArrayType2(unit_type(unit, SCALAR_TYPE(members.scalar)),
                                     (uint64_t)(type->bytes / scalar_bytes(members.scalar)))},
                     1,
                     .unknown = passing.unknown};
  if (type->bytes > 16)
    return passing;
  if (arm)
    return (Passing){{LLVMArrayType2(word, (uint64_t)words)}, 1, .unknown = passing.unknown};
  int integers = members.integer_in[0] + members.integer_in[1];
  if (used->integers + integers > X86_INTEGER_REGISTERS && integers > 0)
    return passing;
  if (used->floats + words - integers > X86_FLOAT_REGISTERS && words > integers)
    return passing;
  used->integers += integers;
  used->floats += words - integers;
  passing = (Passing){.count = words, .unknown = passing.unknown};
  for (int i = 0; i < words; i++)
    passing.types[i] = members.integer_in[i] ? word : unit_type(unit, SCALAR_TYPE(SCALAR_F64));
  return passing;
}

Passing passing_of(Unit *unit, const CType *type, Registers *used) {
  if (type->kind == CTYPE_STRUCT)
    return pass_struct(unit, type, used);
  ++*(scalar_is_float(type->scalar) ? &used->floats : &used->integers);
  bool pointer = type->kind == CTYPE_POINTER;
  return (Passing){{pointer ? LLVMPointerTypeInContext(unit->context, 0) : unit_type(unit, SCALAR_TYPE(type->scalar))},
                   1,
                   .indirect = pointer};
}
