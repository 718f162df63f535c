/* Cuts a loop into as many parts as its dependences allow. Pieces of its body that wait for each other stay together,
 * and the parts run in the order of the source unless one has to wait for a later one. */
#include "ir/text.h"
#include "search/normalise.h"
#include "transforms/describe.h"

enum { MAX_PIECES = 32 };

/* Neighbouring statements that no cut may part. */
typedef struct {
  NodeList statements;
  const Node *end; /* the statement or loop that a cut after it names */
  uint64_t awaits; /* a bit for itself and for each piece that it must wait for, directly or not */
  int part;        /* from 1 */
} Piece;
typedef LIST(Piece) PieceList;

static PieceList list_pieces(Arena *arena, const Node *loop, NodeList cuts) {
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  PieceList pieces = {0};
  Piece piece = {0};
  FOR_EACH (statement, statements) {
    PUSH(arena, &piece.statements, statement);
    FOR_EACH (cut, cuts)
      if (pieces.count + 1 < MAX_PIECES && statement_index + 1 < statements.count && node_within(statement, cut) &&
          !node_within(statements.items[statement_index + 1], cut))
        piece.end = cut;
    if (piece.end || statement_index + 1 == statements.count) {
      PUSH(arena, &pieces, piece);
      piece = (Piece){0};
    }
  }
  return pieces;
}

static bool piece_awaits(const Nest *nest, Piece later, Piece earlier, int depth) {
  FOR_EACH (target, later.statements)
    FOR_EACH (source, earlier.statements)
      if (node_awaits(nest, target, source, depth))
        return true;
  return false;
}

static bool has_bit(uint64_t bits, int bit) {
  return bits >> bit & 1;
}

/* What follows from the dependences found so far need not be asked. */
static void find_waits(const Nest *nest, PieceList pieces, int depth) {
  for (int i = 0; i < pieces.count; i++)
    pieces.items[i].awaits = 1ULL << i;
  for (int later = 0; later < pieces.count; later++)
    for (int earlier = pieces.count - 1; earlier >= 0; earlier--) {
      if (has_bit(pieces.items[later].awaits, earlier) ||
          !piece_awaits(nest, pieces.items[later], pieces.items[earlier], depth))
        continue;
      FOR_EACH (piece, pieces)
        if (has_bit(piece.awaits, later))
          pieces.items[piece_index].awaits |= pieces.items[earlier].awaits;
    }
}

/* Numbers the parts that the piece waits for, and then its own. */
static void number_parts(PieceList pieces, int index, int *parts) {
  Piece own = pieces.items[index];
  if (own.part)
    return;
  FOR_EACH (other, pieces)
    if (has_bit(own.awaits, other_index) && other.awaits != own.awaits)
      number_parts(pieces, other_index, parts);
  ++*parts;
  FOR_EACH (other, pieces)
    if (other.awaits == own.awaits)
      pieces.items[other_index].part = *parts;
}

static void try_fission(Builder *builder, const Node *loop, PieceList pieces) {
  Arena *arena = builder->arena;
  StringList after = {0};
  StringList parts = {0};
  bool in_order = true;
  FOR_EACH (piece, pieces) {
    int next = piece_index + 1 < pieces.count ? pieces.items[piece_index + 1].part : piece.part;
    in_order &= next >= piece.part;
    if (next != piece.part)
      PUSH(arena, &after, piece.end->handle);
    for (int i = 0; i < piece.statements.count; i++)
      PUSH(arena, &parts, arena_format(arena, "%d", piece.part));
  }
  /* A split leaves several statements with one name. */
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements)
    for (int i = 0; i < statement_index; i++)
      in_order &= !strings_equal(statements.items[i]->handle, statement->handle);
  if (after.count)
    builder_try(builder, "fission loop=%s %s=%s", loop->handle, in_order ? "after" : "parts",
                strings_join(arena, in_order ? after : parts, ","));
}

static StringList cut_loop(Builder *builder, const Node *loop, NodeList cuts) {
  PieceList pieces = list_pieces(builder->arena, loop, cuts);
  find_waits(builder->nest, pieces, node_depth(loop));
  for (int index = 0, parts = 0; index < pieces.count; index++)
    number_parts(pieces, index, &parts);
  try_fission(builder, loop, pieces);
  NodeList siblings = builder_node(builder, loop->parent)->children;
  StringList handles = {0};
  for (int index = 0; index <= siblings.count - loop->parent->children.count; index++)
    PUSH(builder->arena, &handles, siblings.items[node_position(loop) + index]->handle);
  return handles;
}

static void list_cuts(Arena *arena, const Node *loop, bool finest, NodeList *cuts) {
  if (loop->kind != NODE_LOOP || loop->pinned)
    return;
  FOR_EACH (child, loop->children) {
    list_cuts(arena, child, finest, cuts);
    if (child != LAST(loop->children) && child->handle &&
        (finest || child->kind != NODE_STATEMENT || loop->children.items[child_index + 1]->kind != NODE_STATEMENT))
      PUSH(arena, cuts, child);
  }
}

StringList distribute(Builder *builder, const char *handle, bool finest) {
  const Node *loop = builder_loop(builder, handle);
  NodeList cuts = {0};
  list_cuts(builder->arena, loop, finest, &cuts);
  return cut_loop(builder, loop, cuts);
}

StringList part_nests(Builder *builder, const char *handle) {
  const Node *loop = builder_loop(builder, handle);
  const Node *holder = loop;
  while (holder->children.count == 1 && holder->children.items[0]->kind == NODE_LOOP)
    holder = holder->children.items[0];
  NodeList cuts = {0};
  FOR_EACH (child, holder->children)
    if (child != LAST(holder->children) && child->kind == NODE_LOOP && child->handle &&
        holder->children.items[child_index + 1]->kind == NODE_LOOP)
      PUSH(builder->arena, &cuts, child);
  return cut_loop(builder, loop, cuts);
}
