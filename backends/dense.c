#include "backends/dense.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"

enum { MAX_GROUP_STATEMENTS = 256 }; /* from a group's first store to its last, which bounds the search */

/* Several vectors are shuffled one after another into the first. This is what `lane` picks at that step, if it wants
 * the lane `wanted` of the vector `source`. */
static int chained_pick(int lanes, int step, int lane, int source, int wanted) {
  if (source == step)
    return lanes + wanted;
  return step == 1 && source == 0 ? wanted : lane;
}

DensePartList dense_parts(Arena *arena, int lanes, int stride) {
  DensePartList parts = {0};
  int span = (lanes - 1) * stride + 1;
  for (int covered = 0; covered < span; covered += lanes) {
    DensePart part = {.start = covered + lanes <= span ? covered : span - lanes};
    for (int lane = 0; lane < lanes; lane++) {
      int position = lane * stride, source = position / lanes;
      part.picks[lane] = chained_pick(lanes, parts.count, lane, source, source ? position - part.start : position);
    }
    PUSH(arena, &parts, part);
  }
  return parts;
}

/* Lane l of an access is element first + l * stride of the row that its first `depth` subscripts name. */
typedef struct {
  const Expr *access;
  int depth;
  Linear first;
  int64_t stride;
} Place;

/* False unless the access has such a place, with small gaps. A row takes in a last extent that is a small literal. */
static bool find_place(Arena *arena, const Expr *access, Place *place) {
  int rank = access->operands.count;
  int64_t width = 1, stride;
  const Expr *last = LAST(access->operands);
  bool short_rows = rank > 1 && last->type.lanes == 1 && expr_is_integer(LAST(access->symbol->extents), &width);
  int depth = rank - 1 - short_rows;
  const Expr *ramp = access->operands.items[depth];
  if (!expr_is_op(ramp, OP_RAMP) || !expr_is_integer(LAST(ramp->operands), &stride) || width < 1 || stride < 1 ||
      stride > MAX_DENSE_STRIDE / width || stride * width == 1)
    return false;
  FOR_EACH (subscript, access->operands)
    if (!expr_is_pure(subscript) || (subscript_index != depth && subscript->type.lanes > 1))
      return false;
  Linear within = short_rows ? linear_of(arena, last) : (Linear){0};
  *place = (Place){access, depth, linear_add(arena, within, width, linear_of(arena, ramp->operands.items[0])),
                   stride * width};
  return true;
}

/* Whether `b` starts a known distance after `a`, in whichever rows they are, and has the same lanes. */
static bool find_distance(Arena *arena, const Place *a, const Place *b, int64_t *distance) {
  Linear difference = linear_add(arena, b->first, -1, a->first);
  *distance = difference.constant;
  return a->depth == b->depth && a->stride == b->stride && a->access->type.lanes == b->access->type.lanes &&
         difference.terms.count == 0;
}

static bool are_apart(Arena *arena, const Place *a, const Place *b) {
  int64_t distance, reach = a->stride * a->access->type.lanes;
  for (int i = 0; i < a->depth && i < b->depth; i++)
    if (linear_difference(arena, a->access->operands.items[i], b->access->operands.items[i], &distance) && distance)
      return true;
  return find_distance(arena, a, b, &distance) && (distance % a->stride || distance >= reach || distance <= -reach);
}

/* The stores to one row that have been found so far. They will wait for the last. */
typedef struct {
  Arena *arena;
  int count;
  Place places[MAX_DENSE_STRIDE];
  int positions[MAX_DENSE_STRIDE];   /* in the block */
  int64_t offsets[MAX_DENSE_STRIDE]; /* from the first found */
  int64_t least, greatest;           /* of those */
  bool blocked;                      /* by something that may touch what they store */
} Group;

static bool find_obstacle(void *context, const Expr *expr) {
  Group *group = context;
  Place place;
  group->blocked |= expr->kind == EXPR_CALL;
  if (expr->symbol == group->places[0].access->symbol) {
    group->blocked |= expr->kind != EXPR_LOAD || !find_place(group->arena, expr, &place);
    for (int i = 0; i < group->count && !group->blocked; i++)
      group->blocked = !are_apart(group->arena, &group->places[i], &place);
  }
  return !group->blocked;
}

static bool find_store(Arena *arena, const Stmt *stmt, Place *place) {
  const Expr *target = stmt->target;
  int lanes = stmt->kind == STMT_ASSIGN && target->operands.count && !target->mask ? target->type.lanes : 1;
  return lanes > 1 && !(lanes & (lanes - 1)) && target->type.scalar != SCALAR_BOOL && find_place(arena, target, place);
}

/* The store is known to be apart from those in the group. */
static void try_to_join(Group *group, const Place *place, int position) {
  const Place *first = &group->places[0];
  int64_t offset;
  if (place->access->symbol != first->access->symbol || !find_distance(group->arena, first, place, &offset) ||
      offset <= group->greatest - first->stride || offset >= group->least + first->stride)
    return;
  for (int i = 0; i < first->depth; i++)
    if (!exprs_equal(first->access->operands.items[i], place->access->operands.items[i]))
      return;
  group->least = offset < group->least ? offset : group->least;
  group->greatest = offset > group->greatest ? offset : group->greatest;
  group->places[group->count] = *place;
  group->positions[group->count] = position;
  group->offsets[group->count++] = offset;
}

/* Whether the statement at `start` is the first of a whole group. Those with a replacement belong to another. */
static bool find_group(Arena *arena, Block block, int start, const Block *replacements, Group *group) {
  *group = (Group){.arena = arena, .count = 1, .positions = {start}};
  if (replacements[start].count || !find_store(arena, block.items[start], &group->places[0]))
    return false;
  int end = block.count < start + MAX_GROUP_STATEMENTS ? block.count : start + MAX_GROUP_STATEMENTS;
  for (int i = start + 1; i < end && group->count < group->places[0].stride && !group->blocked; i++) {
    Place place;
    visit_stmt(&(Visitor){.expr = find_obstacle, .context = group}, block.items[i]);
    if (!group->blocked && !replacements[i].count && find_store(arena, block.items[i], &place))
      try_to_join(group, &place, i);
  }
  return group->count == group->places[0].stride;
}

static const Expr *shuffled(Arena *arena, const Expr *first, const Expr *second, const int *picks) {
  Expr *shuffle = CLONE(arena, Expr, &((Expr){.kind = EXPR_ARRAY, .type = first->type}));
  PUSH(arena, &shuffle->operands, first);
  PUSH(arena, &shuffle->operands, second);
  for (int lane = 0; lane < first->type.lanes; lane++)
    PUSH(arena, &shuffle->operands, expr_index(arena, picks[lane]));
  return shuffle;
}

/* Of an odd number of vectors, each element has a lane of its own in what is stored. Once it is there, blends suffice.
 */
static const Expr *in_final_lanes(Arena *arena, const Expr *vector, int count, int offset) {
  int lanes = vector->type.lanes, picks[MAX_LANES] = {0};
  for (int lane = 0; lane < lanes; lane++)
    picks[(lane * count + offset) % lanes] = lane;
  return shuffled(arena, vector, vector, picks);
}

/* The elements from `start` on, of the vectors' lanes in turn. */
static const Expr *interleaved(Arena *arena, const Expr *const *vectors, int count, int start) {
  const Expr *result = vectors[0];
  int lanes = result->type.lanes, picks[MAX_LANES] = {0};
  for (int step = 1; step < count; step++) {
    for (int lane = 0; lane < lanes; lane++)
      picks[lane] = chained_pick(lanes, step, lane, (start + lane) % count, count % 2 ? lane : (start + lane) / count);
    result = shuffled(arena, result, vectors[step], picks);
  }
  return result;
}

/* The adjacent elements that lie `distance` after a place's first. They may run on past a short last extent. */
static const Expr *adjacent(Arena *arena, const Place *place, int64_t distance) {
  const Expr *access = place->access;
  ExprList subscripts = access->operands;
  subscripts.items = arena_copy(arena, subscripts.items, (size_t)subscripts.count * sizeof(const Expr *));
  subscripts.items[place->depth] = subscripts.items[place->depth]->operands.items[0];
  const Expr *start = expr_binary(arena, OP_ADD, LAST(subscripts), expr_index(arena, distance));
  LAST(subscripts) = expr_ramp(arena, start, expr_index(arena, 1), access->type.lanes);
  return expr_load(arena, access->symbol, subscripts);
}

static void replace_group(const Group *group, Block block, Block *replacements) {
  Arena *arena = group->arena;
  const Expr *values[MAX_DENSE_STRIDE] = {0};
  for (int i = 0; i < group->count; i++) {
    int position = group->positions[i], offset = (int)(group->offsets[i] - group->least);
    values[offset] = block_bind(arena, &replacements[position], "stored", block.items[position]->value);
    if (group->count % 2)
      values[offset] = block_bind(arena, &replacements[position], "placed",
                                  in_final_lanes(arena, values[offset], group->count, offset));
  }
  for (int i = 0, lanes = group->places[0].access->type.lanes; i < group->count; i++) {
    Stmt *store = CLONE(arena, Stmt, block.items[group->positions[i]]);
    store->target = adjacent(arena, &group->places[0], group->least + (int64_t)i * lanes);
    store->value = interleaved(arena, values, group->count, i * lanes);
    PUSH(arena, &replacements[group->positions[group->count - 1]], store);
  }
}

static Block interleave_block(Arena *arena, Block block) {
  Block *replacements = NEW_ARRAY(arena, Block, block.count), out = {0};
  FOR_EACH (stmt, block) {
    Group group;
    if (find_group(arena, block, stmt_index, replacements, &group))
      replace_group(&group, block, replacements);
    if (stmt->body.count || stmt->otherwise.count) {
      PUSH(
          arena, &out,
          stmt_with_blocks(arena, stmt, interleave_block(arena, stmt->body), interleave_block(arena, stmt->otherwise)));
    } else {
      block_append(arena, &out, replacements[stmt_index].count ? replacements[stmt_index] : block_of(arena, stmt));
    }
  }
  return out;
}

const Function *interleave_stores(Arena *arena, const Function *function) {
  return function_with_body(arena, function, interleave_block(arena, function->body));
}
