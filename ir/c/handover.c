/* A call that stays may change a size or a pointer that the kernel relies on. Few do, so the kernel takes them to be
 * fixed, and looks at them after each such call. If one has changed, it saves its variables and leaves, and the
 * fallback goes on from there.
 *
 *   source        kernel                              fallback
 *
 *   while c {     while !left && c {                  while sought || c {
 *     S             S                                   if !sought { S }
 *     f()           f(); left = (any has changed)       if !sought { f() } else { restore; sought = 0 }
 *     T             if left { save } else { T }         T
 *   }             }                                   }
 *
 * What is handed over lies in a frame on the heap: the saved integers, of which the first says which call it was; the
 * saved reals; and the addresses of the guard's objects, which outlive it. The guard leaves the frame's address in
 * `scratch`, and the fallback frees it all. */
#include "ir/c/kernel.h"

enum { WORD_BYTES = 8 };

static bool is_site(const Handover *handover, const Stmt *stmt) {
  return stmt->kind == STMT_ASSIGN && map_get(&handover->sites, stmt->value);
}

static int count_sites(const Handover *handover, Block block) {
  int count = 0;
  FOR_EACH (stmt, block)
    count += is_site(handover, stmt) + count_sites(handover, stmt->body) + count_sites(handover, stmt->otherwise);
  return count;
}

/* Whether the kernel can leave at every site: not from a thread, nor with a reduction under way. */
static bool can_leave(const Handover *handover, Block block) {
  FOR_EACH (stmt, block) {
    bool shared = stmt->kind == STMT_OFFLOAD || stmt->loop.kind != LOOP_SERIAL || stmt->loop.reductions.count > 0;
    if (shared ? count_sites(handover, stmt->body) > 0
               : !can_leave(handover, stmt->body) || !can_leave(handover, stmt->otherwise))
      return false;
  }
  return true;
}

typedef struct {
  Arena *arena;
  SymbolList symbols; /* variables, and objects whose addresses are taken */
} Live;

static bool note_read(void *context, const Expr *expr) {
  Live *live = context;
  Role role = expr->symbol ? raw_symbol(expr->symbol)->role : ROLE_MEMORY;
  if (role == ROLE_VARIABLE || role == ROLE_FLAG || role == ROLE_STACK || role == ROLE_HEAP)
    symbols_add(live->arena, &live->symbols, expr->symbol);
  return true;
}

static SymbolList with_reads(Arena *arena, SymbolList symbols, const Expr *expr) {
  Live live = {arena, symbols_united(arena, symbols, (SymbolList){0})};
  visit_expr(&(Visitor){.expr = note_read, .context = &live}, expr);
  return live.symbols;
}

/* What is live before the block, given what is after it. Each site notes what is live after it. */
static SymbolList live_before(Arena *arena, const Handover *handover, Block block, SymbolList live) {
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = block.items[i];
    if (is_site(handover, stmt))
      ((Site *)map_get(&handover->sites, stmt->value))->live = live;
    if (stmt->kind == STMT_FOR) { /* the first pass finds what the next iteration reads */
      live = with_reads(arena, live, stmt->condition);
      live = symbols_united(arena, live, live_before(arena, handover, stmt->body, live));
    }
    if (stmt->kind != STMT_FOR || count_sites(handover, stmt->body) > 0)
      live = symbols_united(arena, live_before(arena, handover, stmt->body, live),
                            live_before(arena, handover, stmt->otherwise, live));
    if (stmt->target && stmt->target->operands.count > 0)
      live = with_reads(arena, live, stmt->target);
    else if (stmt->kind != STMT_FOR)
      symbols_remove(&live, stmt->target ? stmt->target->symbol : stmt->symbol);
    live = with_reads(arena, with_reads(arena, live, stmt->value), stmt->condition);
  }
  return live;
}

static Block with_exits(Arena *arena, Handover *handover, Block block, int *passed) {
  Block out = {0};
  FOR_EACH (stmt, block) {
    Block body = with_exits(arena, handover, stmt->body, passed);
    PUSH(arena, &out, stmt_with_blocks(arena, stmt, body, with_exits(arena, handover, stmt->otherwise, passed)));
    if (!is_site(handover, stmt))
      continue;
    Site *site = (Site *)map_get(&handover->sites, stmt->value);
    site->number = ++*passed;
    FOR_EACH (symbol, site->live)
      symbols_add(arena, &handover->saved, symbol);
    Stmt *jump = stmt_new(arena, STMT_RETURN, stmt->location);
    jump->symbol = handover->left;
    PUSH(arena, &out, stmt_if(arena, expr_read(arena, handover->left), block_of(arena, jump), (Block){0}));
  }
  return out;
}

static Symbol *table_new(Arena *arena, const char *name, Scalar scalar, int count) {
  Symbol *table = symbol_new(arena, SYMBOL_REFERENCE, name, SCALAR_TYPE(scalar));
  table->direction = DIRECTION_INOUT;
  PUSH(arena, &table->extents, expr_index(arena, count));
  return table;
}

const RawFunction *plan_handover(Arena *arena, Handover *handover, const RawFunction *source) {
  if (!can_leave(handover, source->body) || count_sites(handover, source->body) != (int)handover->sites.count)
    return NULL;
  live_before(arena, handover, source->body, (SymbolList){(const Symbol **)&source->result, source->result != NULL, 0});
  handover->source = source->body;
  handover->left = &raw_symbol_new(arena, ROLE_FLAG, "left", ctype_number(SCALAR_BOOL), source->location)->symbol;
  PUSH(arena, &handover->saved, handover->left); /* its place holds the site's number */
  Stmt *whole = stmt_new(arena, STMT_BLOCK, source->location);
  whole->symbol = handover->left;
  whole->body = with_exits(arena, handover, source->body, &(int){0});
  handover->integers = table_new(arena, "saved", SCALAR_I64, handover->saved.count);
  handover->reals = table_new(arena, "saved_reals", SCALAR_F64, handover->saved.count);
  RawFunction *leaving = CLONE(arena, RawFunction, source);
  leaving->body = raw_remove_jumps(arena, block_of(arena, whole));
  return leaving;
}

const Expr *saved_place(Arena *arena, const Handover *handover, const Symbol *symbol) {
  ExprList position = {0};
  FOR_EACH (saved, handover->saved)
    if (saved == symbol)
      PUSH(arena, &position, expr_index(arena, saved_index));
  return expr_load(arena, scalar_is_float(symbol->type.scalar) ? handover->reals : handover->integers, position);
}

const Expr *frame_address(Arena *arena, const Handover *handover, const Expr *frame, FramePart part, int64_t position) {
  return index_sum(arena, frame, 0, NULL, WORD_BYTES * ((int64_t)part * handover->saved.count + position));
}

typedef struct {
  Arena *arena;
  const Handover *handover;
  const Expr *frame;
  const Expr *sought; /* the number of the site to go on from, and 0 once it is reached */
  int passed;         /* sites so far */
} Resumer;

static const Expr *frame_word(const Resumer *resumer, FramePart part, int64_t position) {
  return raw_load(resumer->arena, ctype_number(part == FRAME_REALS ? SCALAR_F64 : SCALAR_I64),
                  frame_address(resumer->arena, resumer->handover, resumer->frame, part, position), NOWHERE);
}

static const Expr *saved_value(const Resumer *resumer, const Symbol *symbol) {
  const Expr *position = LAST(saved_place(resumer->arena, resumer->handover, symbol)->operands);
  FramePart part = scalar_is_float(symbol->type.scalar) ? FRAME_REALS : FRAME_INTEGERS;
  return expr_cast(resumer->arena, symbol->type.scalar, frame_word(resumer, part, position->value.integer));
}

static const Expr *nonzero(Arena *arena, const Expr *value) {
  return expr_binary(arena, OP_NOT_EQUAL, value, expr_index(arena, 0));
}

static const Expr *if_seeking(const Resumer *resumer, const Expr *yes, const Expr *no) {
  return expr_ternary(resumer->arena, OP_SELECT, nonzero(resumer->arena, resumer->sought), yes, no);
}

/* Also true once the site is reached. */
static const Expr *site_is_passed(const Resumer *resumer) {
  return expr_binary(resumer->arena, OP_LESS_EQUAL, resumer->sought, expr_index(resumer->arena, resumer->passed));
}

/* On the way to the site, the object is the guard's. */
static void redeclare(const Resumer *resumer, const Stmt *stmt, Block *out) {
  Arena *arena = resumer->arena;
  Stmt *own = CLONE(arena, Stmt, stmt);
  own->symbol = &((RawSymbol *)CLONE(arena, RawSymbol, raw_symbol(stmt->symbol)))->symbol;
  if (stmt->value->kind != EXPR_LITERAL)
    own->value = if_seeking(resumer, expr_index(arena, 0), stmt->value);
  PUSH(arena, out, own);
  const Expr *address = expr_read(arena, own->symbol);
  if (raw_symbol(stmt->symbol)->role == ROLE_HEAP)
    PUSH(arena, out,
         stmt_if(arena, nonzero(arena, resumer->sought), block_of(arena, raw_free(arena, address, NOWHERE)),
                 (Block){0}));
  if (symbols_contain(resumer->handover->saved, stmt->symbol))
    address = if_seeking(resumer, saved_value(resumer, stmt->symbol), address);
  PUSH(arena, out, stmt_let(arena, stmt->symbol, address));
}

static const Stmt *restoration(const Resumer *resumer, const Stmt *call) {
  Arena *arena = resumer->arena;
  Block restore = {0};
  FOR_EACH (symbol, ((const Site *)map_get(&resumer->handover->sites, call->value))->live)
    if (symbol->kind == SYMBOL_VARIABLE)
      PUSH(arena, &restore, stmt_assign(arena, expr_read(arena, symbol), saved_value(resumer, symbol)));
  PUSH(arena, &restore, stmt_assign(arena, resumer->sought, expr_index(arena, 0)));
  return stmt_if(arena, nonzero(arena, resumer->sought), restore, block_of(arena, call));
}

static Block resumable(Resumer *resumer, Block block);

static const Stmt *entered(Resumer *resumer, const Stmt *stmt) {
  Stmt *copy = CLONE(resumer->arena, Stmt, stmt);
  copy->body = resumable(resumer, stmt->body);
  copy->condition = if_seeking(resumer, site_is_passed(resumer), stmt->condition);
  copy->otherwise = resumable(resumer, stmt->otherwise);
  return copy;
}

static Block resumable(Resumer *resumer, Block block) {
  Arena *arena = resumer->arena;
  Block out = {0};
  int last = resumer->passed + count_sites(resumer->handover, block);
  FOR_EACH (stmt, block) {
    if (resumer->passed == last || (stmt->kind == STMT_VAR && !raw_is_object(stmt))) {
      PUSH(arena, &out, stmt);
    } else if (raw_is_object(stmt)) {
      redeclare(resumer, stmt, &out);
    } else {
      if (is_site(resumer->handover, stmt))
        resumer->passed++, stmt = restoration(resumer, stmt);
      else if (count_sites(resumer->handover, block_of(arena, stmt)) > 0)
        stmt = entered(resumer, stmt);
      PUSH(arena, &out, stmt_if(arena, site_is_passed(resumer), block_of(arena, stmt), (Block){0}));
    }
  }
  return out;
}

/* The guard's objects are freed together, at the end. */
static bool spare_the_guards(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Resumer *resumer = rewriter->context;
  Arena *arena = resumer->arena;
  if (!raw_is_free(stmt))
    return false;
  const Expr *theirs = expr_bool(arena, false);
  for (int i = 0; i < resumer->handover->objects; i++)
    theirs = expr_binary(arena, OP_OR, theirs,
                         expr_binary(arena, OP_EQUAL, stmt->value, frame_word(resumer, FRAME_OBJECTS, i)));
  theirs = expr_binary(arena, OP_AND, nonzero(arena, resumer->frame), theirs);
  PUSH(arena, out, stmt_if(arena, expr_unary(arena, OP_NOT, theirs), block_of(arena, stmt), (Block){0}));
  return true;
}

Block resumable_source(Arena *arena, const Handover *handover, const Symbol *scratch) {
  Block out = {0}, frees = {0};
  Resumer resumer = {.arena = arena, .handover = handover};
  resumer.frame =
      block_bind(arena, &out, "frame", raw_load(arena, ctype_number(SCALAR_I64), expr_read(arena, scratch), NOWHERE));
  resumer.sought = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "sought", TYPE_INDEX));
  PUSH(arena, &out,
       stmt_var(arena, resumer.sought->symbol,
                expr_ternary(arena, OP_SELECT, nonzero(arena, resumer.frame), frame_word(&resumer, FRAME_INTEGERS, 0),
                             resumer.frame)));
  Rewriter sparing = {.arena = arena, .stmt = spare_the_guards, .context = &resumer};
  block_append(arena, &out, rewrite_block(&sparing, resumable(&resumer, handover->source)));
  for (int i = 0; i < handover->objects; i++)
    PUSH(arena, &frees, raw_free(arena, frame_word(&resumer, FRAME_OBJECTS, i), NOWHERE));
  PUSH(arena, &frees, raw_free(arena, resumer.frame, NOWHERE));
  PUSH(arena, &out, stmt_if(arena, nonzero(arena, resumer.frame), frees, (Block){0}));
  return out;
}
