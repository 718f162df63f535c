/* Runs PTX on the CPU, slowly, so that the tests reach the very code that a driver would be given. It knows the
 * instructions that LLVM makes for us, as NVIDIA's PTX manual defines them. Approximate ones are exact here. */
#pragma once

#include "ir/arena.h"

/* clang-format off */
#define PTX_OPCODES(X) \
  X(mov) X(cvta) X(cvt) X(ld) X(st) X(atom) X(setp) X(selp) X(bra) X(bar) X(call) X(ret) X(exit) X(trap) \
  X(add) X(sub) X(mul) X(mad) X(div) X(rem) X(neg) X(abs) X(min) X(max) \
  X(and) X(or) X(xor) X(not) X(shl) X(shr) X(shf) X(bfe) X(bfi) X(prmt) X(clz) X(popc) \
  X(fma) X(sqrt) X(rsqrt) X(rcp) X(ex2) X(lg2) X(sin) X(cos) X(copysign)
/* clang-format on */
#define PTX_ENUMERATOR(name) PTX_##name,
typedef enum { PTX_OPCODES(PTX_ENUMERATOR) PTX_UNKNOWN } Opcode;

typedef struct {
  char kind; /* s, u, b or f; a predicate is one bit */
  int bits;
} PtxType;

/* An operand is `offset` added to one of these. */
typedef enum { BASE_NONE, BASE_REGISTER, BASE_FRAME, BASE_SHARED } Base;

typedef struct {
  Base base;
  int slot; /* of a register */
  uint64_t offset;
  int bytes; /* of a variable */
} Operand;

/* Every routine's first registers. */
enum { SLOT_SINK, SLOT_THREAD, SLOT_BLOCK_X, SLOT_BLOCK_Y, SLOT_BLOCK_Z, FIXED_SLOTS };
/* A comparison is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

typedef struct {
  const char *name; /* such as ld.global.v4.f32 */
  Opcode opcode, atomic;
  PtxType type, source;            /* the second is cvt's */
  int lanes, comparison, rounding; /* the last is a mode of fenv.h */
  bool to_whole, flushes, saturates, high, wide, left;
  Base space; /* BASE_NONE for global memory */
  Operand guard;
  bool negated;
  LIST(Operand) operands; /* those in braces or parentheses count one by one */
  int group;              /* where the first braces start, or -1 */
  const char *label;      /* of a branch or a call */
  int target;             /* the instruction or the routine that it names */
} Instruction;

/* A kernel or a function. Its frame holds its parameters, those of its calls, and its local arrays. */
typedef struct {
  const char *name;
  LIST(Operand) parameters; /* a function's result comes first */
  LIST(Instruction) code;
  int slots, frame_bytes, most_threads;
} Routine;

typedef struct {
  Arena *arena; /* which holds it */
  LIST(Routine) routines;
  int capability; /* that it needs, such as 90 */
  int shared_bytes;
} Ptx;

/* NULL, with the reason on standard error, if the text is beyond it. */
Ptx *ptx_read(const char *text);
/* The routine's index, or -1. */
int ptx_find(const Ptx *ptx, const char *name);

/* Runs the blocks one by one, and their threads in turn from one barrier to the next, both from last to first.
 * Returns 0, or the driver's code for a fault, whose cause goes to standard error. */
unsigned ptx_launch(const Ptx *ptx, const Routine *kernel, const unsigned *blocks, int threads, void **arguments);

/* The result of an instruction that only computes. False if it is not one. */
bool ptx_compute(const Instruction *instruction, Opcode opcode, const uint64_t *inputs, uint64_t *result);
/* The type's bits of a value, extended to 64. */
uint64_t ptx_extend(PtxType type, uint64_t value);
