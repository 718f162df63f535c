#include "ir/text.h"
#include "tests/gpu/stand_in/ptx.h"

#include <ctype.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A variable, a register, or numbered registers such as %r<9>. */
typedef struct {
  const char *name;
  Operand operand;
  bool numbered;
} Name;

typedef struct {
  Ptx *ptx;
  Arena *arena;
  const char *at;
  const char *unknown; /* the first name that meant nothing */
  LIST(Name) names;    /* the latest wins */
  StringList labels;
  NumberList places; /* of the labels */
} Reader;

static bool is_word(char letter) {
  return isalnum((unsigned char)letter) || (letter && strchr("_.$%", letter));
}

static char peek(Reader *reader) {
  while (isspace((unsigned char)*reader->at) || strncmp(reader->at, "//", 2) == 0)
    reader->at += *reader->at == '/' ? strcspn(reader->at, "\n") : 1;
  return *reader->at;
}

static bool accept(Reader *reader, char sign) {
  bool found = peek(reader) == sign;
  reader->at += found;
  return found;
}

/* Or else one sign. */
static const char *next_word(Reader *reader) {
  int length = peek(reader) != 0;
  while (is_word(*reader->at) && is_word(reader->at[length]))
    length++;
  reader->at += length;
  return arena_format(reader->arena, "%.*s", length, reader->at - length);
}

static uint64_t next_number(Reader *reader) {
  bool negative = accept(reader, '-');
  const char *word = next_word(reader);
  bool is_float = word[0] == '0' && word[1] && strchr("fFdD", word[1]);
  uint64_t value = is_float ? strtoull(word + 2, NULL, 16) : strtoull(word, NULL, 0);
  return negative ? -value : value;
}

static bool read_type(const char *word, PtxType *type) {
  if (strings_equal(word, "pred"))
    *type = (PtxType){'b', 1};
  else if (word[0] && strchr("subf", word[0]) && isdigit((unsigned char)word[1]))
    *type = (PtxType){word[0], (int)strtol(word + 1, NULL, 10)};
  else
    return false;
  return true;
}

static Routine *routine_of(const Reader *reader) {
  return &LAST(reader->ptx->routines);
}

static uint64_t reserve(int *used, int bytes, int alignment) {
  int start = (*used + alignment - 1) / alignment * alignment;
  *used = start + bytes;
  return (uint64_t)start;
}

/* [.align N] .type name [[count]] [= values] */
static Operand read_variable(Reader *reader, Base base) {
  PtxType type = {'b', 8};
  int alignment = 0;
  while (peek(reader) == '.') {
    const char *word = next_word(reader);
    if (!read_type(word + 1, &type) && strings_equal(word, ".align"))
      alignment = (int)next_number(reader);
  }
  Name name = {.name = next_word(reader), .operand = {.base = base, .bytes = type.bits / 8}};
  alignment = alignment > name.operand.bytes ? alignment : name.operand.bytes; /* after .ptr it is the target's */
  if (accept(reader, '[')) {
    name.operand.bytes *= (int)next_number(reader);
    accept(reader, ']');
  }
  if (base == BASE_NONE) {
    char *data = arena_allocate(reader->arena, (size_t)name.operand.bytes + 16);
    name.operand.offset = (uintptr_t)data;
    for (bool more = accept(reader, '='); more; more = accept(reader, ','), data += type.bits / 8) {
      accept(reader, '{');
      memcpy(data, &(uint64_t){next_number(reader)}, (size_t)type.bits / 8);
    }
  } else {
    int *used = base == BASE_SHARED ? &reader->ptx->shared_bytes : &routine_of(reader)->frame_bytes;
    name.operand.offset = reserve(used, name.operand.bytes, alignment);
  }
  PUSH(reader->arena, &reader->names, name);
  return name.operand;
}

/* .type name [<count>], ... */
static void read_registers(Reader *reader) {
  next_word(reader);
  do {
    Name name = {.name = next_word(reader), .operand = {BASE_REGISTER, routine_of(reader)->slots}};
    name.numbered = accept(reader, '<');
    routine_of(reader)->slots += name.numbered ? (int)next_number(reader) : 1;
    accept(reader, '>');
    PUSH(reader->arena, &reader->names, name);
  } while (accept(reader, ','));
}

/* [(result)] name (parameters) */
static void read_signature(Reader *reader) {
  PUSH(reader->arena, &reader->ptx->routines, (Routine){.slots = FIXED_SLOTS, .most_threads = 1024});
  while (peek(reader) && !strchr("{;", peek(reader))) {
    const char *word = next_word(reader);
    if (strings_equal(word, ".param"))
      PUSH(reader->arena, &routine_of(reader)->parameters, read_variable(reader, BASE_FRAME));
    else if (strings_equal(word, ".maxntid"))
      routine_of(reader)->most_threads = (int)next_number(reader);
    else if (isalpha((unsigned char)*word) || *word == '_')
      routine_of(reader)->name = word;
  }
}

static void read_directive(Reader *reader, const char *word) {
  if (strings_equal(word, ".entry") || strings_equal(word, ".func"))
    read_signature(reader);
  else if (strings_equal(word, ".reg"))
    read_registers(reader);
  else if (strings_equal(word, ".global") || strings_equal(word, ".const"))
    read_variable(reader, BASE_NONE);
  else if (strings_equal(word, ".shared"))
    read_variable(reader, BASE_SHARED);
  else if (strings_equal(word, ".local") || strings_equal(word, ".param"))
    read_variable(reader, BASE_FRAME);
  else if (strings_equal(word, ".target"))
    reader->ptx->capability = (int)strtol(next_word(reader) + strlen("sm_"), NULL, 10);
  else if (strings_equal(word, ".extern"))
    reader->unknown = word;
  else if (!strings_equal(word, ".visible"))
    reader->at += strcspn(reader->at, "\n");
}

static bool look_up(const Reader *reader, const char *word, Operand *operand) {
  for (int i = reader->names.count - 1; i >= 0; i--) {
    const Name *name = &reader->names.items[i];
    size_t length = strlen(name->name);
    if (strncmp(word, name->name, length) != 0 ||
        (name->numbered ? !isdigit((unsigned char)word[length]) : word[length]))
      continue;
    *operand = name->operand;
    operand->slot += (int)strtol(word + length, NULL, 10);
    return true;
  }
  return false;
}

static void read_operands(Reader *reader, Instruction *instruction) {
  while (peek(reader) && !accept(reader, ';')) {
    Operand operand = {0};
    if (accept(reader, '+')) {
      LAST(instruction->operands).offset += next_number(reader);
    } else if (peek(reader) == '-' || isdigit((unsigned char)peek(reader))) {
      PUSH(reader->arena, &instruction->operands, (Operand){.offset = next_number(reader)});
    } else if (!is_word(peek(reader))) {
      if (*next_word(reader) == '{' && instruction->group < 0)
        instruction->group = instruction->operands.count;
    } else {
      const char *word = next_word(reader);
      if (look_up(reader, word, &operand))
        PUSH(reader->arena, &instruction->operands, operand);
      else if (instruction->opcode == PTX_bra || instruction->opcode == PTX_call)
        instruction->label = word;
      else
        reader->unknown = word;
    }
  }
}

static int find_word(const char *const *words, int count, const char *word) {
  return strings_find((StringList){(const char **)words, count, 0}, word);
}

static Opcode opcode_of(const char *word) {
#define PTX_NAME(name) #name,
  static const char *const names[] = {PTX_OPCODES(PTX_NAME)};
  int index = find_word(names, COUNT_OF(names), word);
  return index < 0 ? PTX_UNKNOWN : (Opcode)index;
}

/* False if the modifier might matter and is not understood. */
static bool read_modifier(Instruction *instruction, const char *word) {
  static const char *const comparisons[] = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                            "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
  static const char *const roundings[] = {"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"};
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  static const char *const flags[] = {"ftz", "sat", "hi", "wide", "l"};
  static const char *const idle[] = {"global", "nc", "to", "uni", "sync", "lo", "approx", "full", "r", "wrap"};
  bool *fields[] = {&instruction->flushes, &instruction->saturates, &instruction->high, &instruction->wide,
                    &instruction->left};
  int index;
  if (read_type(word, instruction->type.bits ? &instruction->source : &instruction->type))
    return true;
  if ((index = find_word(comparisons, COUNT_OF(comparisons), word)) >= 0) {
    instruction->comparison = index;
  } else if ((index = find_word(roundings, COUNT_OF(roundings), word)) >= 0) {
    instruction->rounding = modes[index % COUNT_OF(modes)];
    instruction->to_whole = index >= COUNT_OF(modes);
  } else if ((index = find_word(flags, COUNT_OF(flags), word)) >= 0) {
    *fields[index] = true;
  } else if (strings_equal(word, "v2") || strings_equal(word, "v4")) {
    instruction->lanes = word[1] - '0';
  } else if (strings_equal(word, "shared") || strings_equal(word, "local") || strings_equal(word, "param")) {
    instruction->space = *word == 's' ? BASE_SHARED : BASE_FRAME;
  } else if (instruction->opcode == PTX_atom && opcode_of(word) != PTX_UNKNOWN) {
    instruction->atomic = opcode_of(word);
  } else {
    return find_word(idle, COUNT_OF(idle), word) >= 0;
  }
  return true;
}

/* One that is not understood is a fault only if it runs. */
static void read_instruction(Reader *reader, const char *word) {
  Instruction instruction = {.lanes = 1, .rounding = FE_TONEAREST, .group = -1, .guard.offset = 1};
  if (*word == '@') {
    instruction.negated = accept(reader, '!');
    look_up(reader, next_word(reader), &instruction.guard);
    word = next_word(reader);
  }
  instruction.name = word;
  char *rest = arena_format(reader->arena, "%s", word);
  instruction.opcode = opcode_of(strsep(&rest, "."));
  while (rest)
    if (!read_modifier(&instruction, strsep(&rest, ".")))
      instruction.opcode = PTX_UNKNOWN;
  read_operands(reader, &instruction);
  PUSH(reader->arena, &routine_of(reader)->code, instruction);
}

int ptx_find(const Ptx *ptx, const char *name) {
  FOR_EACH (routine, ptx->routines)
    if (routine.code.count > 0 && strings_equal(routine.name, name))
      return routine_index;
  return -1;
}

static void resolve(Reader *reader, Instruction *instruction) {
  int label = strings_find(reader->labels, instruction->label);
  instruction->target = label >= 0 ? (int)reader->places.items[label] : ptx_find(reader->ptx, instruction->label);
  if (instruction->target < 0)
    reader->unknown = instruction->label;
}

Ptx *ptx_read(const char *text) {
  static const char *const fixed[FIXED_SLOTS] = {"_", "%tid.x", "%ctaid.x", "%ctaid.y", "%ctaid.z"};
  Arena *arena = arena_create();
  Reader reader = {.ptx = CLONE(arena, Ptx, &(Ptx){.arena = arena}), .arena = arena, .at = text};
  for (int slot = 0; slot < FIXED_SLOTS; slot++)
    PUSH(arena, &reader.names, (Name){.name = fixed[slot], .operand = {BASE_REGISTER, slot}});
  while (peek(&reader)) {
    const char *word = next_word(&reader);
    if (*word == '.') {
      read_directive(&reader, word);
    } else if (accept(&reader, ':')) {
      PUSH(arena, &reader.labels, word);
      PUSH(arena, &reader.places, routine_of(&reader)->code.count);
    } else if (*word == '@' || is_word(*word)) {
      read_instruction(&reader, word);
    }
  }
  FOR_EACH (routine, reader.ptx->routines)
    for (int i = 0; i < routine.code.count; i++)
      if (routine.code.items[i].label)
        resolve(&reader, &routine.code.items[i]);
  if (!reader.unknown)
    return reader.ptx;
  (void)fprintf(stderr, "stand-in: the PTX uses '%s', which it does not define\n", reader.unknown);
  arena_destroy(arena);
  return NULL;
}
