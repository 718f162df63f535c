#include "transforms/realise/cells.h"

#include "transforms/realise/passes.h"

#include <stdlib.h>
#include <string.h>

/* Finding equal loads takes quadratic time. */
enum { MAX_TOUCHES = 2048 };

typedef struct {
  Arena *arena;
  const Symbol *counter;
  SymbolList declared;
  SymbolList obscured; /* arrays with stores that are not touches */
  Cover cover;
} Surveyor;

static bool is_near(int64_t distance) {
  return distance > -INT32_MAX && distance < INT32_MAX;
}

static Spot spot_at(const Family *family, const int64_t *distances) {
  Spot spot = {.position = distances[family->axis] * family->strides[family->axis]};
  for (int i = 0; i < family->first->operands.count; i++)
    spot.line[i] = distances[i] - spot.position * family->strides[i];
  return spot;
}

/* False unless the counter, and nothing else, moves the access. A single element counts as lying along its row. */
static bool describe_family(const Surveyor *surveyor, const Expr *access, Family *family) {
  if (access->operands.count == 0 || access->mask || access->type.scalar == SCALAR_BOOL ||
      !expr_uses(access, surveyor->counter) || expr_uses_any(access, surveyor->declared))
    return false;
  *family = (Family){.first = access, .axis = -1};
  family->strides[access->operands.count - 1] = access->type.lanes == 1;
  int64_t shifts[MAX_RANK] = {0};
  FOR_EACH (subscript, access->operands) {
    int64_t *stride = &family->strides[subscript_index], *shift = &shifts[subscript_index];
    bool regular = subscript->type.lanes == 1 ||
                   (expr_is_op(subscript, OP_RAMP) && expr_is_integer(LAST(subscript->operands), stride));
    if (!regular || !is_near(*stride) || !expr_is_total(subscript) ||
        !linear_split(surveyor->arena, expr_ramp_start(subscript), surveyor->counter, shift, NULL) || !is_near(*shift))
      return false;
    family->axis = family->axis < 0 && llabs(*stride) == 1 ? subscript_index : family->axis;
  }
  if (family->axis >= 0)
    family->shift = spot_at(family, shifts);
  return family->axis >= 0;
}

static bool find_spot(Arena *arena, const Family *own, const Family *family, Spot *spot) {
  const Expr *access = own->first, *first = family->first;
  if (access->symbol != first->symbol || access->type.lanes != first->type.lanes ||
      memcmp(own->strides, family->strides, sizeof own->strides) != 0)
    return false;
  int64_t distances[MAX_RANK] = {0};
  FOR_EACH (subscript, access->operands)
    if (!linear_difference(arena, expr_ramp_start(subscript), expr_ramp_start(first->operands.items[subscript_index]),
                           &distances[subscript_index]) ||
        !is_near(distances[subscript_index]))
      return false;
  *spot = spot_at(family, distances);
  return true;
}

static bool add_touch(Surveyor *surveyor, const Expr *access, bool stores) {
  Cover *cover = &surveyor->cover;
  Family own;
  if (!describe_family(surveyor, access, &own))
    return false;
  Spot spot = {0};
  int family = 0;
  while (family < cover->families.count && !find_spot(surveyor->arena, &own, &cover->families.items[family], &spot))
    family++;
  if (family == cover->families.count)
    PUSH(surveyor->arena, &cover->families, own);
  spot.family = family;
  PUSH(surveyor->arena, &cover->touches, (Touch){spot, access, stores, .cell = -1});
  return true;
}

static void note_loads(Surveyor *surveyor, const Expr *expr) {
  if (expr->kind == EXPR_LOAD)
    add_touch(surveyor, expr, false);
  FOR_EACH (operand, expr->operands)
    if (operand_index == 0 || !expr_is_lazy(expr))
      note_loads(surveyor, operand);
}

bool is_straight(const Stmt *stmt) {
  return (stmt->kind == STMT_LET || stmt->kind == STMT_VAR || stmt->kind == STMT_ASSIGN) && stmt->value &&
         !expr_has_effect(stmt->value);
}

static void note_statement(Surveyor *surveyor, const Stmt *stmt) {
  bool seen = is_straight(stmt) && surveyor->cover.touches.count < MAX_TOUCHES;
  if (seen)
    note_loads(surveyor, stmt->value);
  if (seen && (stmt->kind != STMT_ASSIGN || add_touch(surveyor, stmt->target, true)))
    return;
  SymbolList written = block_effects(surveyor->arena, block_of(surveyor->arena, stmt)).written;
  FOR_EACH (symbol, written)
    symbols_add(surveyor->arena, &surveyor->obscured, symbol);
}

static int compare_lines(const Spot *a, const Spot *b) {
  return memcmp(a, b, offsetof(Spot, position));
}

static int compare_touches(const void *first, const void *second) {
  const Spot *a = &((const Touch *)first)->spot, *b = &((const Touch *)second)->spot;
  return compare_lines(a, b) ? compare_lines(a, b) : (a->position > b->position) - (a->position < b->position);
}

/* Moves `edge`, where a cell should start, to where the array's stores do. False if they cannot all fill cells. */
static bool follow_stores(const Surveyor *surveyor, const Touch *first, int64_t *edge) {
  bool stored = false;
  FOR_EACH (touch, surveyor->cover.touches) {
    if (!touch.stores || touch.access->symbol != first->access->symbol)
      continue;
    if (touch.spot.family != first->spot.family ||
        (stored && (touch.spot.position - *edge) % touch.access->type.lanes != 0))
      return false;
    stored = true;
    *edge = touch.spot.position;
  }
  return !symbols_contain(surveyor->obscured, first->access->symbol);
}

/* Of touches that cover a stretch of one line without a gap. Only a whole cell can pass on what lies ahead. */
static void add_cells(Surveyor *surveyor, Touch *first, const Touch *last) {
  Cover *cover = &surveyor->cover;
  Cell cell = {first->spot, first->spot.position, last->spot.position};
  int64_t edge = cover->families.items[cell.spot.family].shift.position < 0 ? cell.least : cell.greatest;
  if (!follow_stores(surveyor, first, &edge))
    return;
  int lanes = first->access->type.lanes;
  cell.spot.position -= ((cell.least - edge) % lanes + lanes) % lanes;
  for (Touch *touch = first; touch <= last; touch++) {
    touch->cell = cover->cells.count + (int)((touch->spot.position - cell.spot.position) / lanes);
    touch->lane = (int)((touch->spot.position - cell.spot.position) % lanes);
  }
  for (; cell.spot.position < cell.greatest + lanes; cell.spot.position += lanes)
    PUSH(surveyor->arena, &cover->cells, cell);
}

Cover cover_iteration(Arena *arena, const Symbol *counter, Block body) {
  Surveyor surveyor = {arena, counter, .declared = block_effects(arena, body).declared};
  FOR_EACH (stmt, body)
    note_statement(&surveyor, stmt);
  Touch *touches = surveyor.cover.touches.items;
  int count = surveyor.cover.touches.count;
  if (count > 0)
    qsort(touches, (size_t)count, sizeof *touches, compare_touches);
  for (int first = 0, last = 0; last < count; last++) {
    const Spot *here = &touches[last].spot, *next = last + 1 < count ? &touches[last + 1].spot : NULL;
    if (next && compare_lines(here, next) == 0 && next->position - here->position <= touches[last].access->type.lanes)
      continue;
    add_cells(&surveyor, &touches[first], &touches[last]);
    first = last + 1;
  }
  return surveyor.cover;
}

bool family_crosses_rows(const Family *family) {
  return family->axis < family->first->operands.count - 1;
}

const Touch *cover_find(const Cover *cover, const Expr *access) {
  for (int i = 0; i < cover->touches.count; i++)
    if (cover->touches.items[i].cell >= 0 && exprs_equal(cover->touches.items[i].access, access))
      return &cover->touches.items[i];
  return NULL;
}

/* How many of its first lanes are idle, or the negative of how many of its last. */
static int idle_lanes(Cell cell) {
  int64_t position = cell.spot.position;
  return (int)((position < cell.least ? cell.least : position > cell.greatest ? cell.greatest : position) - position);
}

int cover_source(const Cover *cover, Cell cell) {
  Spot spot = cell.spot, shift = cover->families.items[spot.family].shift;
  for (int i = 0; i < MAX_RANK; i++)
    spot.line[i] += shift.line[i];
  spot.position += shift.position;
  int idle = idle_lanes(cell);
  FOR_EACH (other, cover->cells)
    if (memcmp(&other.spot, &spot, sizeof spot) == 0 && idle_lanes(other) * idle >= 0 &&
        abs(idle_lanes(other)) <= abs(idle))
      return other_index;
  return -1;
}

static const Expr *access_at(Arena *arena, const Family *family, Spot spot, int lanes) {
  ExprList subscripts = {0};
  FOR_EACH (subscript, family->first->operands) {
    int64_t stride = family->strides[subscript_index];
    const Expr *distance = expr_index(arena, spot.line[subscript_index] + spot.position * stride);
    const Expr *start = expr_binary(arena, OP_ADD, expr_ramp_start(subscript), distance);
    PUSH(arena, &subscripts, lanes > 1 && stride ? expr_ramp(arena, start, expr_index(arena, stride), lanes) : start);
  }
  Expr *access = expr_load(arena, family->first->symbol, subscripts);
  access->location = family->first->location;
  return access;
}

const Expr *cell_load(Arena *arena, const Cover *cover, Cell cell, const Symbol *counter, const Expr *iteration,
                      Block *out) {
  const Family *family = &cover->families.items[cell.spot.family];
  int lanes = family->first->type.lanes, idle = idle_lanes(cell);
  bool single = idle != 0 && abs(idle) == lanes - 1;
  cell.spot.position += single && idle < 0 ? 0 : idle;
  const Expr *access = access_at(arena, family, cell.spot, single ? 1 : lanes);
  const Expr *value =
      block_bind(arena, out, "loaded", simplify_expr(arena, expr_substitute(arena, access, counter, iteration)));
  if (idle == 0)
    return value;
  const Expr *turn = expr_index(arena, idle > 0 ? lanes - idle : -idle);
  return block_bind(arena, out, "placed",
                    single ? expr_splat(arena, value, lanes) : expr_ternary(arena, OP_SLIDE, value, value, turn));
}
