/* Loads and stores in C. Arrays are flat, and a vector access is a macro such as load_f64x4(address), whose name says
 * how the lanes lie and whether a mask follows. */
#include "ir/access.h"
#include "backends/c/writer.h"
#include "backends/cpu.h"
#include "backends/dense.h"
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* From adjacent to every fourth, a layout's number is its stride. */
typedef enum {
  LANES_REVERSED,
  LANES_ADJACENT,
  LANES_EVERY_2,
  LANES_EVERY_3,
  LANES_EVERY_4,
  LANES_STRIDED,
  LANES_INDEXED
} Layout;

static const char *const layout_words[] = {"_reversed", "", "_every_2", "_every_3", "_every_4", "_strided", "_indexed"};
/* Where lane @ lies, after the address p_. */
static const char *const layout_places[] = {"p_[-@]",    "p_[@]",      "p_[2 * @]", "p_[3 * @]",
                                            "p_[4 * @]", "p_[@ * i_]", "p_[i_[@]]"};

typedef struct {
  Type type;
  Layout layout;
  bool masked, stores, streamed;
} Move;

static bool is_zero(const Expr *expr) {
  int64_t value;
  return expr_is_integer(expr, &value) && value == 0;
}

/* Row-major, in so many lanes. */
static const Expr *flatten(Arena *arena, const Symbol *symbol, ExprList subscripts, int lanes) {
  const Expr *offset = expr_index(arena, 0);
  FOR_EACH (subscript, subscripts) {
    const Expr *extent = symbol->extents.items[subscript_index];
    if (subscript->type.lanes < lanes)
      subscript = expr_splat(arena, subscript, lanes);
    if (is_zero(offset)) {
      offset = subscript;
      continue;
    }
    offset = expr_binary(arena, OP_MULTIPLY, offset, lanes > 1 ? expr_splat(arena, extent, lanes) : extent);
    offset = is_zero(subscript) ? offset : expr_binary(arena, OP_ADD, offset, subscript);
  }
  return offset;
}

/* The last subscript's constant is added last, so that neighbours visibly share the rest of their address. */
static const Expr *offset_of(Arena *arena, const Symbol *symbol, ExprList subscripts) {
  const Expr *last = LAST(subscripts);
  int64_t constant;
  if (!(expr_is_op(last, OP_ADD) || expr_is_op(last, OP_SUBTRACT)) ||
      !expr_is_integer(LAST(last->operands), &constant) || constant != (int32_t)constant)
    return flatten(arena, symbol, subscripts, 1);
  subscripts.items = arena_copy(arena, subscripts.items, subscripts.count * sizeof(const Expr *));
  LAST(subscripts) = last->operands.items[0];
  return expr_binary(arena, last->op, offset_of(arena, symbol, subscripts), LAST(last->operands));
}

static const char *element(Writer *writer, const Symbol *symbol, ExprList subscripts) {
  const char *offset = c_index(writer, offset_of(writer->arena, symbol, subscripts)).text;
  return FORMAT(writer, "%s[%s]", writer_find(writer, symbol).code.text, offset);
}

static const char *vector_at(Writer *writer, Move move, int distance) {
  const char *address = distance ? FORMAT(writer, "(p_ %c %d)", distance < 0 ? '-' : '+', abs(distance)) : "p_";
  return FORMAT(writer, "*(%s%s *)%s", move.stores ? "" : "const ", c_type(writer, move.type), address);
}

static const char *reversed(Writer *writer, const char *vector, int lanes) {
  int picks[MAX_LANES];
  for (int lane = 0; lane < lanes; lane++)
    picks[lane] = lanes - 1 - lane;
  return c_shuffle(writer, vector, vector, picks, lanes);
}

/* AVX shuffles quickly only within each half of a register, and gcc does not keep to that by itself. Two loads of half
 * a register hold the lanes of each half. */
static const char *load_thirds_by_halves(Writer *writer, Move move) {
  int lanes = move.type.lanes, half = lanes / 2, last = 2 * half - 2, picks[MAX_LANES];
  Move part = {.type = {move.type.scalar, half}};
  const char *pairs[2];
  for (int i = 0; i < 2; i++)
    pairs[i] = FORMAT(writer, "__builtin_shufflevector(%s, %s, %s)", vector_at(writer, part, i * last),
                      vector_at(writer, part, i * last + 3 * half), each_lane(writer, lanes, "@", ", "));
  for (int lane = 0; lane < lanes; lane++) {
    int position = lane % half * 3;
    picks[lane] = lane / half * half + (position < half ? position : lanes + position - last);
  }
  return c_shuffle(writer, pairs[0], pairs[1], picks, lanes);
}

static const char *load_dense(Writer *writer, Move move) {
  int size = scalar_bytes(move.type.scalar);
  if (move.layout == 3 && size >= 4 && size * move.type.lanes == 32 && writer->section->cpu.vector_bytes == 32)
    return load_thirds_by_halves(writer, move);
  const char *result = NULL;
  DensePartList parts = dense_parts(writer->arena, move.type.lanes, (int)move.layout);
  FOR_EACH (part, parts) {
    const char *vector = vector_at(writer, move, part.start);
    result = result ? c_shuffle(writer, result, vector, part.picks, move.type.lanes) : vector;
  }
  return result;
}

/* AVX-512 masks lanes of any size, if they fill a register. Such a move takes its mask as bits. */
static bool has_mask_register(const Writer *writer, Move move) {
  const Cpu *cpu = &writer->section->cpu;
  int bytes = scalar_bytes(move.type.scalar) * move.type.lanes;
  return move.masked && cpu->has_masks && move.layout == LANES_ADJACENT && move.type.scalar != SCALAR_BOOL &&
         move.type.lanes == padded_lanes(move.type.lanes) && bytes >= 16 && bytes <= cpu->vector_bytes;
}

static const char *with_mask_register(Writer *writer, Move move) {
  static const char *const kinds[] = {[1] = "dquqi", [2] = "dquhi", [4] = "ups", [8] = "upd"};
  static const char *const elements[] = {[1] = "char", [2] = "short", [4] = "float", [8] = "double"};
  int size = scalar_bytes(move.type.scalar), bytes = size * move.type.lanes;
  const char *vector = FORMAT(writer, "%s __attribute__((vector_size(%d)))", elements[size], bytes);
  const char *name = FORMAT(writer, "%s%d_mask", kinds[size], 8 * bytes);
  return move.stores ? FORMAT(writer, "__builtin_ia32_store%s((void *)p_, (%s)v_, m_)", name, vector)
                     : FORMAT(writer, "(%s)__builtin_ia32_load%s((const void *)p_, (%s){0}, m_)",
                              c_type(writer, move.type), name, vector);
}

/* AVX masks lanes of 4 and 8 bytes. NULL for others. */
static const char *with_mask_vector(Writer *writer, Move move) {
  const char *suffix = x86_suffix(writer, move.type);
  if (!suffix)
    return NULL;
  Type real = {scalar_bytes(move.type.scalar) == 4 ? SCALAR_F32 : SCALAR_F64, move.type.lanes};
  const char *mask = vector_converted(writer, "m_", (Type){SCALAR_BOOL, real.lanes}, signed_type(writer, real));
  if (real.scalar == SCALAR_F64) /* long long is another type than long */
    mask = FORMAT(writer, "(long long __attribute__((vector_size(%d))))%s", 8 * real.lanes, mask);
  return move.stores
             ? FORMAT(writer, "__builtin_ia32_maskstore%s((void *)p_, %s, (%s)v_)", suffix, mask, c_type(writer, real))
             : FORMAT(writer, "(%s)__builtin_ia32_maskload%s((const void *)p_, %s)", c_type(writer, move.type), suffix,
                      mask);
}

/* x86 streams a whole vector only to an aligned address, and to any other 16 or 8 bytes at a time. Each
 * word's register is then cleared: clang may write a mask to its low half next, which would wait for the whole vector.
 */
static const char *streamed_vector(Writer *writer, int bytes) {
  const char *word = writer_macro(
      writer, "stream_word",
      "(address, a) __extension__({ long long x_ = (a); "
      "__asm__(\"movnti {%1, %0|%0, %1}; xor %k1, %k1\" : \"=m\"(*(char (*)[8])(address)), \"+&r\"(x_)); })");
  const char *whole = FORMAT(writer,
                             "NESTUNE_GCC(__builtin_ia32_movntdq%.0d((words_ *)(void *)p_, w_), "
                             "__builtin_nontemporal_store(w_, (words_ *)(void *)p_))",
                             bytes == 16 ? 0 : 8 * bytes);
  const char *pair =
      "NESTUNE_GCC(__builtin_ia32_movntdq((pair_ *)(void *)p_ + @, ((pair_){w_[2 * @], w_[2 * @ + 1]})), "
      "__builtin_nontemporal_store(((pair_){w_[2 * @], w_[2 * @ + 1]}), (pair_ *)(void *)p_ + @))";
  return FORMAT(writer,
                "typedef long long words_ __attribute__((vector_size(%d))), pair_ __attribute__((vector_size(16))); "
                "words_ w_ = (words_)v_; if ((unsigned long)p_ %% %d == 0) %s; "
                "else if ((unsigned long)p_ %% 16 == 0) { %s; } else { %s; }",
                bytes, bytes, whole, each_lane(writer, bytes / 16, pair, "; "),
                each_lane(writer, bytes / 8, FORMAT(writer, "%s((char *)p_ + 8 * @, w_[@])", word), "; "));
}

/* NULL if the lanes must move one by one. */
static const char *whole_vectors(Writer *writer, Move move) {
  int lanes = move.type.lanes;
  if (move.type.scalar == SCALAR_BOOL || lanes != padded_lanes(lanes) || (move.masked && move.layout != LANES_ADJACENT))
    return NULL;
  if (move.masked)
    return (has_mask_register(writer, move) ? with_mask_register : with_mask_vector)(writer, move);
  int bytes = scalar_bytes(move.type.scalar) * lanes;
  if (move.streamed && move.layout == LANES_ADJACENT && bytes >= 16 && bytes <= writer->section->cpu.vector_bytes)
    return streamed_vector(writer, bytes);
  if (move.layout == LANES_REVERSED) {
    const char *vector = vector_at(writer, move, 1 - lanes);
    return move.stores ? FORMAT(writer, "%s = %s", vector, reversed(writer, "v_", lanes))
                       : reversed(writer, vector, lanes);
  }
  if (move.stores)
    return move.layout == LANES_ADJACENT ? FORMAT(writer, "%s = v_", vector_at(writer, move, 0)) : NULL;
  return move.layout < LANES_STRIDED ? load_dense(writer, move) : NULL;
}

static const char *loaded_lane(Writer *writer, Move move) {
  return FORMAT(writer, "%s%s", move.type.scalar == SCALAR_BOOL ? "-" : "", layout_places[move.layout]);
}

static const char *stored_lane(Writer *writer, Move move) {
  return FORMAT(writer, "%s = v_[@]", layout_places[move.layout]);
}

static const char *move_body(Writer *writer, Move move);

/* Most masks have all their lanes set, or none. Adjacent lanes load so quickly that a test for all would not pay. */
static const char *masked_lanes(Writer *writer, Move move) {
  int lanes = move.type.lanes;
  const char *lane = move.stores ? stored_lane(writer, move) : FORMAT(writer, "v_[@] = %s", loaded_lane(writer, move));
  MaskBits bits = mask_bits(writer, "m_", lanes);
  const char *test = bits.text ? FORMAT(writer, "k_ & 1ul << @ * %d", bits.spacing) : "m_[@]";
  const char *moves = FORMAT(writer, "if (%s) { %s }", bits.text ? "k_" : any_lane(writer, "m_", lanes),
                             each_lane(writer, lanes, FORMAT(writer, "if (%s) %s;", test, lane), " "));
  move.masked = false;
  if (bits.text && (move.stores || move.layout != LANES_ADJACENT))
    moves = FORMAT(writer, "if (k_ == 0x%" PRIx64 "ul) { %s%s; } else %s", bits.all,
                   move.stores ? "" : "v_ = ", move_body(writer, move), moves);
  if (bits.text)
    moves = FORMAT(writer, "unsigned long k_ = %s; %s", bits.text, moves);
  return move.stores ? moves : FORMAT(writer, "%s v_ = {0}; %s v_", c_type(writer, move.type), moves);
}

static const char *move_body(Writer *writer, Move move) {
  const char *whole = whole_vectors(writer, move);
  if (whole || move.masked)
    return whole ? whole : masked_lanes(writer, move);
  int lanes = move.type.lanes;
  return move.stores ? each_lane(writer, lanes, stored_lane(writer, move), "; ")
                     : FORMAT(writer, "(%s){%s}", c_type(writer, move.type),
                              each_lane(writer, lanes, loaded_lane(writer, move), ", "));
}

static void add_parameter(Text *parameters, Text *copies, const char *type, const char *name, char letter) {
  text_append(parameters, "%s%s", parameters->length ? ", " : "", name);
  text_append(copies, "%s%s%c_ = (%s); ", type, strchr(type, '*') ? "" : " ", letter, name);
}

static const char *move_name(Writer *writer, Move move) {
  const char *verb = move.streamed ? "stream" : move.stores ? "store" : "load";
  const char *name = FORMAT(writer, "%s%s%s_%s", verb, layout_words[move.layout], move.masked ? "_masked" : "",
                            type_suffix(writer, move.type));
  if (strings_find(writer->section->macro_names, name) >= 0)
    return name;
  Text parameters = {.arena = writer->arena}, copies = {.arena = writer->arena};
  int lanes = move.type.lanes;
  add_parameter(&parameters, &copies,
                FORMAT(writer, "%s%s *", move.stores ? "" : "const ", c_type(writer, SCALAR_TYPE(move.type.scalar))),
                "address", 'p');
  if (move.layout >= LANES_STRIDED)
    add_parameter(&parameters, &copies, c_type(writer, (Type){SCALAR_I64, move.layout == LANES_STRIDED ? 1 : lanes}),
                  move.layout == LANES_STRIDED ? "stride" : "offsets", 'i');
  if (move.masked)
    add_parameter(&parameters, &copies,
                  has_mask_register(writer, move) ? "unsigned long" : c_type(writer, (Type){SCALAR_BOOL, lanes}),
                  "mask", 'm');
  if (move.stores)
    add_parameter(&parameters, &copies, c_type(writer, move.type), "value", 'v');
  return writer_macro(writer, name,
                      FORMAT(writer, "(%s) __extension__({ %s%s; })", text_string(&parameters), text_string(&copies),
                             move_body(writer, move)));
}

static Layout layout_of(Arena *arena, const Expr *stride) {
  Linear linear = linear_of(arena, stride);
  int64_t value = linear.terms.count ? 0 : linear.constant;
  if (value == -1)
    return LANES_REVERSED;
  return value >= LANES_ADJACENT && value <= LANES_EVERY_4 ? (Layout)value : LANES_STRIDED;
}

static const char *first_lanes_name(Writer *writer, Type type, int lanes) {
  return writer_macro(writer, FORMAT(writer, "first_%d_%s", lanes, type_suffix(writer, type)),
                      FORMAT(writer, "(a) __extension__({ %s f_ = (a); __builtin_shufflevector(f_, f_, %s); })",
                             c_type(writer, type), each_lane(writer, lanes, "@", ", ")));
}

/* A load if `value` is NULL. */
static const char *move_vector(Writer *writer, const Expr *access, const Expr *value, bool streamed) {
  Arena *arena = writer->arena;
  ExprList bases = {0}, strides = {0};
  Ramp ramp;
  FOR_EACH (subscript, access->operands)
    if (find_ramp(writer_ramps(writer), subscript, &ramp)) {
      PUSH(arena, &bases, ramp.base);
      PUSH(arena, &strides, ramp.stride);
    }
  Move move = {access->type, LANES_INDEXED, access->mask != NULL, value != NULL, streamed};
  StringList arguments = {0};
  if (bases.count == access->operands.count) {
    const Expr *stride = flatten(arena, access->symbol, strides, 1);
    move.layout = layout_of(arena, stride);
    PUSH(arena, &arguments, FORMAT(writer, "&%s", element(writer, access->symbol, bases)));
    if (move.layout == LANES_STRIDED)
      PUSH(arena, &arguments, c_index(writer, stride).text);
  } else {
    PUSH(arena, &arguments, writer_find(writer, access->symbol).code.text);
    PUSH(arena, &arguments, c_expr(writer, flatten(arena, access->symbol, access->operands, access->type.lanes)).text);
  }
  int lanes = streamed && move.layout == LANES_ADJACENT ? streamable_lanes(access) : 0;
  const char *stored = value ? c_expr(writer, value).text : NULL;
  if (move.masked && lanes > 0) {
    stored = FORMAT(writer, "%s(%s)", first_lanes_name(writer, move.type, lanes), stored);
    move.type.lanes = lanes;
    move.masked = false;
  }
  if (move.masked)
    PUSH(arena, &arguments,
         has_mask_register(writer, move) ? c_mask_register(writer, access->mask) : c_expr(writer, access->mask).text);
  if (value)
    PUSH(arena, &arguments, stored);
  return FORMAT(writer, "%s(%s)", move_name(writer, move), strings_join(arena, arguments, ", "));
}

bool is_array_load(const Expr *expr) {
  return expr->kind == EXPR_LOAD && expr->operands.count > 0;
}

Code c_load(Writer *writer, const Expr *access) {
  if (!access->operands.count)
    return writer_find(writer, access->symbol).code;
  return code_primary(access->type.lanes > 1 ? move_vector(writer, access, NULL, false)
                                             : element(writer, access->symbol, access->operands),
                      access->type);
}

/* The vector variables in scope take the registers in turn, from the last. */
static int home_of(const Writer *writer, const Symbol *variable) {
  int registers = writer->section->cpu.vector_registers, earlier = 0;
  for (int i = 0; i < writer->names.count && writer->names.items[i].symbol != variable; i++)
    earlier += writer->names.items[i].symbol->kind == SYMBOL_VARIABLE && writer->names.items[i].symbol->type.lanes > 1;
  return registers - 1 - earlier % registers;
}

/* Writes `sum = fma(a, b, sum)` for a vector variable, if that is the statement and it has a macro. */
static bool write_accumulation(Writer *writer, const Expr *sum, const Expr *value) {
  if (sum->type.lanes == 1 || !expr_is_op(value, OP_FMA) || !exprs_equal(sum, LAST(value->operands)))
    return false;
  /* Such sums spill less if they are finished one by one, which a compiler finds only if it may move them. */
  if (symbols_contain(writer->overfull, sum->symbol)) {
    writer->section->reorders = true;
    return false;
  }
  const Expr *factors[] = {value->operands.items[0], value->operands.items[1]};
  bool subtracts = false;
  for (int i = 0; i < COUNT_OF(factors); i++)
    if (expr_is_op(factors[i], OP_NEGATE)) {
      factors[i] = factors[i]->operands.items[0];
      subtracts = !subtracts;
    }
  const char *name = accumulation_name(writer, sum->type, subtracts);
  if (name) {
    const char *first = c_expr(writer, factors[0]).text, *second = c_expr(writer, factors[1]).text;
    c_line(writer, "%s(%s, %s, %s, \"ymm%d\");", name, c_expr(writer, sum).text, first, second,
           home_of(writer, sum->symbol));
  }
  return name != NULL;
}

/* Code for the oldest x86 is also that for any CPU. */
static bool can_stream(const Writer *writer) {
  const Cpu *cpu = &writer->section->cpu;
  return cpu_is_x86(cpu) && cpu->instructions > ISA_SSE2;
}

void c_store(Writer *writer, const Stmt *assignment) {
  const Expr *access = assignment->target, *value = assignment->value;
  if (access->operands.count && access->type.lanes > 1) {
    bool streamed = assignment->streamed && can_stream(writer);
    c_line(writer, "%s;", move_vector(writer, access, value, streamed));
    return;
  }
  if (write_accumulation(writer, access, value))
    return;
  const char *target = c_expr(writer, access).text, *source = c_expr(writer, value).text;
  bool tempts =
      access->operands.count ? expr_is_integer(LAST(access->operands), NULL) : expr_uses(value, access->symbol);
  if (writer->as_written && tempts && access->type.lanes == 1 && scalar_is_float(access->type.scalar))
    source = held_in_register(writer, source, access->type, FOR_CLANG);
  c_line(writer, "%s = %s;", target, source);
}

void c_prefetch(Writer *writer, const Expr *access) {
  c_line(writer, "__builtin_prefetch(&%s, 0, 2);", element(writer, access->symbol, access->operands));
}

void c_store_fence(Writer *writer, Block block) {
  if (can_stream(writer) && needs_store_fence(&writer->section->cpu, block))
    c_line(writer, "__builtin_ia32_sfence();");
}
