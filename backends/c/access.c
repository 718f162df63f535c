/* Loads and stores in C. Arrays are flat, and a vector access is a macro such as load_f64x4(address), whose name says
 * how the lanes lie and whether a mask follows. */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <string.h>

typedef enum { LANES_ADJACENT, LANES_REVERSED, LANES_ALTERNATE, LANES_STRIDED, LANES_INDEXED } Layout;

static const char *const layout_words[] = {"", "_reversed", "_alternate", "_strided", "_indexed"};
/* Where lane @ lies, after the address p_. */
static const char *const layout_places[] = {"p_[@]", "p_[-@]", "p_[2 * @]", "p_[@ * i_]", "p_[i_[@]]"};

typedef struct {
  Type type;
  Layout layout;
  bool masked, stores;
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

static const char *element(Writer *writer, const Symbol *symbol, ExprList subscripts) {
  const char *offset = c_index(writer, flatten(writer->arena, symbol, subscripts, 1)).text;
  return FORMAT(writer, "%s[%s]", writer_find(writer, symbol).code.text, offset);
}

static const char *shuffled(Writer *writer, const char *first, const char *second, int lanes, Layout layout) {
  Text text = {.arena = writer->arena};
  text_append(&text, "__builtin_shufflevector(%s, %s", first, second);
  for (int lane = 0; lane < lanes; lane++)
    text_append(&text, ", %d", layout == LANES_REVERSED ? lanes - 1 - lane : 2 * lane + (2 * lane >= lanes));
  return FORMAT(writer, "%s)", text_string(&text));
}

static const char *masked_instruction(Writer *writer, Move move, const char *suffix) {
  Type real = {scalar_bytes(move.type.scalar) == 4 ? SCALAR_F32 : SCALAR_F64, move.type.lanes};
  const char *own = c_type(writer, move.type), *vector = c_type(writer, real);
  const char *mask = vector_converted(writer, "m_", (Type){SCALAR_BOOL, real.lanes}, signed_type(writer, real));
  if (real.scalar == SCALAR_F64) /* long long is another type than long */
    mask = FORMAT(writer, "(long long __attribute__((vector_size(%d))))%s", 8 * real.lanes, mask);
  if (!strstr(suffix, "512"))
    return move.stores ? FORMAT(writer, "__builtin_ia32_maskstore%s((void *)p_, %s, (%s)v_)", suffix, mask, vector)
                       : FORMAT(writer, "(%s)__builtin_ia32_maskload%s((const void *)p_, %s)", own, suffix, mask);
  mask = FORMAT(writer, "__builtin_ia32_cvt%c2mask512(%s)", real.scalar == SCALAR_F32 ? 'd' : 'q', mask);
  return move.stores ? FORMAT(writer, "__builtin_ia32_storeu%s_mask((void *)p_, (%s)v_, %s)", suffix, vector, mask)
                     : FORMAT(writer, "(%s)__builtin_ia32_loadu%s_mask((const void *)p_, (%s){0}, %s)", own, suffix,
                              vector, mask);
}

/* NULL if the lanes must move one by one. */
static const char *whole_vectors(Writer *writer, Move move) {
  const char *own = c_type(writer, move.type), *suffix = x86_suffix(writer, move.type);
  int lanes = move.type.lanes;
  if (move.masked)
    return move.layout == LANES_ADJACENT && suffix ? masked_instruction(writer, move, suffix) : NULL;
  if (move.type.scalar == SCALAR_BOOL || lanes != padded_lanes(lanes))
    return NULL;
  const char *here = FORMAT(writer, "*(%s%s *)p_", move.stores ? "" : "const ", own);
  const char *there = FORMAT(writer, "*(%s%s *)(p_ %c %d)", move.stores ? "" : "const ", own,
                             move.layout == LANES_REVERSED ? '-' : '+', lanes - 1);
  if (move.layout == LANES_ADJACENT)
    return move.stores ? FORMAT(writer, "%s = v_", here) : here;
  if (move.layout == LANES_REVERSED)
    return move.stores ? FORMAT(writer, "%s = %s", there, shuffled(writer, "v_", "v_", lanes, move.layout))
                       : shuffled(writer, there, there, lanes, move.layout);
  return move.layout == LANES_ALTERNATE && !move.stores ? shuffled(writer, here, there, lanes, move.layout) : NULL;
}

static const char *single_lanes(Writer *writer, Move move) {
  const char *place = layout_places[move.layout], *own = c_type(writer, move.type);
  const char *value = FORMAT(writer, "%s%s", move.type.scalar == SCALAR_BOOL ? "-" : "", place);
  int lanes = move.type.lanes;
  if (!move.masked)
    return move.stores ? each_lane(writer, lanes, FORMAT(writer, "%s = v_[@]", place), "; ")
                       : FORMAT(writer, "(%s){%s}", own, each_lane(writer, lanes, value, ", "));
  const char *each =
      move.stores ? FORMAT(writer, "if (m_[@]) %s = v_[@];", place) : FORMAT(writer, "if (m_[@]) v_[@] = %s;", value);
  const char *moves =
      FORMAT(writer, "if (%s) { %s }", any_lane(writer, "m_", lanes), each_lane(writer, lanes, each, " "));
  return move.stores ? moves : FORMAT(writer, "%s v_ = {0}; %s v_", own, moves);
}

static void add_parameter(Text *parameters, Text *copies, const char *type, const char *name, char letter) {
  text_append(parameters, "%s%s", parameters->length ? ", " : "", name);
  text_append(copies, "%s%s%c_ = (%s); ", type, strchr(type, '*') ? "" : " ", letter, name);
}

static const char *move_name(Writer *writer, Move move) {
  const char *name = FORMAT(writer, "%s%s%s_%s", move.stores ? "store" : "load", layout_words[move.layout],
                            move.masked ? "_masked" : "", type_suffix(writer, move.type));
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
    add_parameter(&parameters, &copies, c_type(writer, (Type){SCALAR_BOOL, lanes}), "mask", 'm');
  if (move.stores)
    add_parameter(&parameters, &copies, c_type(writer, move.type), "value", 'v');
  const char *body = whole_vectors(writer, move);
  return writer_macro(writer, name,
                      FORMAT(writer, "(%s) __extension__({ %s%s; })", text_string(&parameters), text_string(&copies),
                             body ? body : single_lanes(writer, move)));
}

static Layout layout_of(const Expr *stride) {
  int64_t value = 0;
  expr_is_integer(stride, &value);
  switch (value) {
  case 1: return LANES_ADJACENT;
  case -1: return LANES_REVERSED;
  case 2: return LANES_ALTERNATE;
  default: return LANES_STRIDED;
  }
}

/* A load if `value` is NULL. */
static const char *move_vector(Writer *writer, const Expr *access, const Expr *value) {
  Arena *arena = writer->arena;
  ExprList bases = {0}, strides = {0};
  Ramp ramp;
  FOR_EACH (subscript, access->operands)
    if (find_ramp(writer_ramps(writer), subscript, &ramp)) {
      PUSH(arena, &bases, ramp.base);
      PUSH(arena, &strides, ramp.stride);
    }
  Move move = {access->type, LANES_INDEXED, access->mask != NULL, value != NULL};
  StringList arguments = {0};
  if (bases.count == access->operands.count) {
    const Expr *stride = flatten(arena, access->symbol, strides, 1);
    move.layout = layout_of(stride);
    PUSH(arena, &arguments, FORMAT(writer, "&%s", element(writer, access->symbol, bases)));
    if (move.layout == LANES_STRIDED)
      PUSH(arena, &arguments, c_index(writer, stride).text);
  } else {
    PUSH(arena, &arguments, writer_find(writer, access->symbol).code.text);
    PUSH(arena, &arguments, c_expr(writer, flatten(arena, access->symbol, access->operands, access->type.lanes)).text);
  }
  if (access->mask)
    PUSH(arena, &arguments, c_expr(writer, access->mask).text);
  if (value)
    PUSH(arena, &arguments, c_expr(writer, value).text);
  return FORMAT(writer, "%s(%s)", move_name(writer, move), strings_join(arena, arguments, ", "));
}

Code c_load(Writer *writer, const Expr *access) {
  if (!access->operands.count)
    return writer_find(writer, access->symbol).code;
  return code_primary(access->type.lanes > 1 ? move_vector(writer, access, NULL)
                                             : element(writer, access->symbol, access->operands),
                      access->type);
}

void c_store(Writer *writer, const Expr *access, const Expr *value) {
  if (access->operands.count && access->type.lanes > 1) {
    c_line(writer, "%s;", move_vector(writer, access, value));
    return;
  }
  const char *target = c_expr(writer, access).text;
  c_line(writer, "%s = %s;", target, c_expr(writer, value).text);
}
