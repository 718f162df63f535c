/* Threads, barriers and memory. Every address is one of the host's. */
#include "tests/gpu/stand_in/ptx.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

enum { ILLEGAL_ADDRESS = 700, ILLEGAL_INSTRUCTION = 715, MISALIGNED_ADDRESS = 716, LAUNCH_FAILED = 719 };
enum { GARBAGE = 0xa5, FRAME_ALIGNMENT = 64, FINISHED = -1 };

typedef struct {
  const Ptx *ptx;
  const Routine *routine;
  uint64_t *registers;
  char *frame, *shared;
  int next; /* instruction, or FINISHED */
  unsigned fault;
} Thread;

static char *aligned_bytes(Arena *arena, int bytes) {
  char *start = arena_allocate(arena, (size_t)bytes + FRAME_ALIGNMENT);
  return start + -(uintptr_t)start % FRAME_ALIGNMENT;
}

static Thread thread_new(Arena *arena, const Ptx *ptx, const Routine *routine, char *shared) {
  return (Thread){.ptx = ptx,
                  .routine = routine,
                  .registers = NEW_ARRAY(arena, uint64_t, routine->slots),
                  .frame = aligned_bytes(arena, routine->frame_bytes),
                  .shared = shared};
}

static void fault(Thread *thread, unsigned code, const char *cause) {
  (void)fprintf(stderr, "stand-in: %s in %s, thread %d\n", cause, thread->routine->name,
                (int)thread->registers[SLOT_THREAD]);
  thread->fault = code;
  thread->next = FINISHED;
}

static uint64_t value_of(const Thread *thread, Operand operand) {
  switch (operand.base) {
  case BASE_REGISTER: return operand.offset + thread->registers[operand.slot];
  case BASE_FRAME: return operand.offset + (uintptr_t)thread->frame;
  case BASE_SHARED: return operand.offset + (uintptr_t)thread->shared;
  default: return operand.offset;
  }
}

/* NULL after a fault. An access beyond the end of device memory meets an unreadable page instead. */
static char *locate(Thread *thread, const Instruction *instruction, Operand operand) {
  uint64_t address = value_of(thread, operand), bytes = (uint64_t)(instruction->lanes * instruction->type.bits / 8);
  uint64_t offset = address - value_of(thread, (Operand){.base = instruction->space});
  uint64_t size =
      (uint64_t)(instruction->space == BASE_SHARED ? thread->ptx->shared_bytes : thread->routine->frame_bytes);
  if (address % bytes != 0)
    fault(thread, MISALIGNED_ADDRESS, "a misaligned address");
  else if (instruction->space != BASE_NONE && (offset >= size || offset + bytes > size))
    fault(thread, ILLEGAL_ADDRESS, "an address outside shared or local memory");
  return thread->fault ? NULL : (char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t load(PtxType type, const char *address) {
  uint64_t value = 0;
  memcpy(&value, address, (size_t)type.bits / 8);
  return ptx_extend(type, value);
}

static void access_memory(Thread *thread, const Instruction *instruction) {
  const Operand *operands = instruction->operands.items;
  bool stores = instruction->opcode == PTX_st;
  size_t bytes = (size_t)instruction->type.bits / 8;
  char *address = locate(thread, instruction, operands[stores ? 0 : instruction->lanes]);
  for (int lane = 0; address && lane < instruction->lanes; lane++, address += bytes)
    if (stores)
      memcpy(address, &(uint64_t){value_of(thread, operands[lane + 1])}, bytes);
    else
      thread->registers[operands[lane].slot] = load(instruction->type, address);
}

static void update_memory(Thread *thread, const Instruction *instruction) {
  const Operand *operands = instruction->operands.items;
  char *address = locate(thread, instruction, operands[1]);
  if (!address)
    return;
  uint64_t inputs[4] = {load(instruction->type, address), value_of(thread, operands[2])}, result;
  if (ptx_compute(instruction, instruction->atomic, inputs, &result))
    memcpy(address, &result, (size_t)instruction->type.bits / 8);
  else
    fault(thread, ILLEGAL_INSTRUCTION, instruction->name);
  thread->registers[operands[0].slot] = inputs[0];
}

/* Braces on either side hold the parts of the other, lowest first. */
static void move(Thread *thread, const Instruction *instruction) {
  const Operand *operands = instruction->operands.items;
  int parts = instruction->operands.count - 1;
  PtxType part = {'b', instruction->type.bits / parts};
  uint64_t whole = instruction->group == 0 ? value_of(thread, operands[parts]) : 0;
  for (int i = 0; i < parts; i++)
    if (instruction->group == 0)
      thread->registers[operands[i].slot] = ptx_extend(part, whole >> i * part.bits);
    else
      whole |= ptx_extend(part, value_of(thread, operands[i + 1])) << i * part.bits;
  if (instruction->group != 0)
    thread->registers[operands[0].slot] = whole;
}

static void compute(Thread *thread, const Instruction *instruction) {
  uint64_t inputs[4] = {0};
  for (int i = 1; i < instruction->operands.count && i <= COUNT_OF(inputs); i++)
    inputs[i - 1] = value_of(thread, instruction->operands.items[i]);
  if (instruction->opcode == PTX_UNKNOWN ||
      !ptx_compute(instruction, instruction->opcode, inputs, &thread->registers[instruction->operands.items[0].slot]))
    fault(thread, ILLEGAL_INSTRUCTION, instruction->name);
}

static void run_to_barrier(Thread *thread);

/* The result is passed like a parameter, and all of them are copied both ways. */
static void call(Thread *thread, const Instruction *instruction) {
  Arena *arena = arena_create();
  Thread callee = thread_new(arena, thread->ptx, &thread->ptx->routines.items[instruction->target], thread->shared);
  const Operand *arguments = instruction->operands.items;
  FOR_EACH (parameter, callee.routine->parameters)
    memcpy(callee.frame + parameter.offset, thread->frame + arguments[parameter_index].offset, (size_t)parameter.bytes);
  run_to_barrier(&callee);
  FOR_EACH (parameter, callee.routine->parameters)
    memcpy(thread->frame + arguments[parameter_index].offset, callee.frame + parameter.offset, (size_t)parameter.bytes);
  thread->fault = callee.fault;
  arena_destroy(arena);
}

static void run_to_barrier(Thread *thread) {
  while (thread->next != FINISHED && !thread->fault) {
    const Instruction *instruction = &thread->routine->code.items[thread->next++];
    if ((value_of(thread, instruction->guard) & 1) == instruction->negated)
      continue;
    switch (instruction->opcode) {
    case PTX_bar: return;
    case PTX_bra: thread->next = instruction->target; break;
    case PTX_ret:
    case PTX_exit: thread->next = FINISHED; break;
    case PTX_trap: fault(thread, LAUNCH_FAILED, "a trap"); break;
    case PTX_call: call(thread, instruction); break;
    case PTX_ld:
    case PTX_st: access_memory(thread, instruction); break;
    case PTX_atom: update_memory(thread, instruction); break;
    case PTX_mov: move(thread, instruction); break;
    default: compute(thread, instruction);
    }
  }
}

static unsigned run_block(Thread *team, int threads) {
  do {
    for (Thread *thread = &team[threads - 1]; thread >= team; thread--) {
      run_to_barrier(thread);
      if (!thread->fault && thread->next != team[threads - 1].next)
        fault(thread, LAUNCH_FAILED, "a barrier that only some threads reach");
      if (thread->fault)
        return thread->fault;
    }
  } while (team->next != FINISHED);
  return 0;
}

static void start_thread(Thread *thread, int number, const unsigned *blocks, uint64_t block, void **arguments) {
  thread->next = 0;
  thread->registers[SLOT_THREAD] = (uint64_t)number;
  for (int axis = 0; axis < 3; block /= blocks[axis++])
    thread->registers[SLOT_BLOCK_X + axis] = block % blocks[axis];
  memset(thread->frame, GARBAGE, (size_t)thread->routine->frame_bytes);
  FOR_EACH (parameter, thread->routine->parameters)
    memcpy(thread->frame + parameter.offset, arguments[parameter_index], (size_t)parameter.bytes);
}

unsigned ptx_launch(const Ptx *ptx, const Routine *kernel, const unsigned *blocks, int threads, void **arguments) {
  Arena *arena = arena_create();
  char *shared = aligned_bytes(arena, ptx->shared_bytes);
  Thread *team = NEW_ARRAY(arena, Thread, threads);
  for (int i = 0; i < threads; i++)
    team[i] = thread_new(arena, ptx, kernel, shared);
  int host_rounding = fegetround();
  fesetround(FE_TONEAREST);
  unsigned status = 0;
  for (uint64_t block = (uint64_t)blocks[0] * blocks[1] * blocks[2]; status == 0 && block-- > 0;) {
    memset(shared, GARBAGE, (size_t)ptx->shared_bytes);
    for (int i = 0; i < threads; i++)
      start_thread(&team[i], i, blocks, block, arguments);
    status = run_block(team, threads);
  }
  fesetround(host_rounding);
  arena_destroy(arena);
  return status;
}
