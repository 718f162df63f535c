#include "ir/c/kernel.h"

typedef struct {
  Arena *arena;
  Map mentioned; /* by a statement that stays */
} Sweeper;

typedef struct {
  Sweeper *sweeper;
  SymbolList *live;
} Uses;

static Block sweep_block(Sweeper *sweeper, Block block, SymbolList *live);

static bool note_use(void *context, const Expr *expr) {
  Uses *uses = context;
  if (expr->symbol && expr->operands.count == 0) {
    symbols_add(uses->sweeper->arena, uses->live, expr->symbol);
    map_put(&uses->sweeper->mentioned, expr->symbol, expr);
  }
  return true;
}

static void use(Sweeper *sweeper, SymbolList *live, const Expr *expr) {
  visit_expr(&(Visitor){.expr = note_use, .context = &(Uses){sweeper, live}}, expr);
}

SymbolList symbols_united(Arena *arena, SymbolList a, SymbolList b) {
  SymbolList both = {arena_copy(arena, a.items, (size_t)a.count * sizeof(Symbol *)), a.count, a.count};
  FOR_EACH (symbol, b)
    symbols_add(arena, &both, symbol);
  return both;
}

bool symbols_remove(SymbolList *symbols, const Symbol *symbol) {
  for (int i = 0; i < symbols->count; i++) {
    if (symbols->items[i] == symbol) {
      symbols->items[i] = symbols->items[--symbols->count];
      return true;
    }
  }
  return false;
}

static Block with_own_temporaries(Arena *arena, Block body, SymbolList carried) {
  Effects effects = block_effects(arena, body);
  Rewriter rewriter = {.arena = arena};
  Block own = {0};
  FOR_EACH (symbol, effects.written) {
    if (symbol->kind != SYMBOL_VARIABLE || symbol->extents.count > 0 || symbols_contain(carried, symbol))
      continue;
    const Symbol *copy = CLONE(arena, Symbol, symbol);
    rewriter_rename(&rewriter, symbol, copy);
    PUSH(arena, &own, stmt_var(arena, copy, NULL));
  }
  block_append(arena, &own, rewrite_block(&rewriter, body));
  return own;
}

static const Stmt *sweep_loop(Sweeper *sweeper, Stmt *loop, SymbolList *live) {
  Arena *arena = sweeper->arena;
  Block body = loop->body;
  SymbolList head = symbols_united(arena, *live, (SymbolList){0});
  use(sweeper, &head, loop->condition);
  for (int known = -1; known < head.count;) {
    SymbolList inside = symbols_united(arena, head, (SymbolList){0});
    known = head.count;
    loop->body = sweep_block(sweeper, body, &inside);
    symbols_remove(&inside, loop->symbol);
    head = symbols_united(arena, head, inside);
  }
  /* A body that only decides when to stop has no effect. */
  SymbolList written = block_effects(arena, loop->body).written;
  bool matters = false;
  FOR_EACH (symbol, written)
    matters |= symbol->kind != SYMBOL_VARIABLE || symbol->extents.count > 0 || symbols_contain(*live, symbol);
  if (!matters)
    return NULL;
  if (loop->loop.kind != LOOP_SERIAL)
    loop->body = with_own_temporaries(arena, loop->body, head);
  *live = head;
  symbols_remove(live, loop->symbol);
  use(sweeper, live, loop->value);
  return loop;
}

static const Stmt *sweep_declaration(Sweeper *sweeper, const Stmt *stmt, SymbolList *live) {
  bool scalar = stmt->symbol->kind != SYMBOL_REFERENCE && stmt->symbol->extents.count == 0;
  bool read = symbols_remove(live, stmt->symbol);
  if (scalar && !read && (stmt->kind == STMT_LET || !map_get(&sweeper->mentioned, stmt->symbol)))
    return NULL;
  use(sweeper, live, stmt->value);
  FOR_EACH (extent, stmt->symbol->extents)
    use(sweeper, live, extent);
  return stmt;
}

static bool calls_matter(const Sweeper *sweeper, const Stmt *stmt, SymbolList live) {
  if (stmt->value->kind != EXPR_CALL)
    return false;
  SymbolList written = block_effects(sweeper->arena, block_of(sweeper->arena, stmt)).written;
  FOR_EACH (symbol, written)
    if (symbols_contain(live, symbol))
      return true;
  return false;
}

static const Stmt *sweep(Sweeper *sweeper, const Stmt *stmt, SymbolList *live) {
  if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR)
    return sweep_declaration(sweeper, stmt, live);
  if (stmt->kind == STMT_ASSIGN) {
    if (stmt->target->operands.count == 0 && !symbols_remove(live, stmt->target->symbol) &&
        !calls_matter(sweeper, stmt, *live))
      return NULL;
    map_put(&sweeper->mentioned, stmt->target->symbol, stmt);
    FOR_EACH (subscript, stmt->target->operands)
      use(sweeper, live, subscript);
    use(sweeper, live, stmt->value);
    return stmt;
  }
  Stmt *copy = CLONE(sweeper->arena, Stmt, stmt);
  if (stmt->kind == STMT_FOR)
    return sweep_loop(sweeper, copy, live);
  SymbolList otherwise = symbols_united(sweeper->arena, *live, (SymbolList){0});
  copy->body = sweep_block(sweeper, stmt->body, live);
  copy->otherwise = sweep_block(sweeper, stmt->otherwise, &otherwise);
  if (stmt->kind == STMT_IF)
    *live = symbols_united(sweeper->arena, *live, otherwise);
  if (copy->body.count == 0 && copy->otherwise.count == 0)
    return NULL;
  use(sweeper, live, stmt->condition);
  if (copy->body.count > 0)
    return copy;
  const Expr *test = stmt->condition;
  test = expr_is_op(test, OP_NOT) ? test->operands.items[0] : expr_unary(sweeper->arena, OP_NOT, test);
  return stmt_if(sweeper->arena, test, copy->otherwise, (Block){0});
}

static Block sweep_block(Sweeper *sweeper, Block block, SymbolList *live) {
  const Stmt **kept = NEW_ARRAY(sweeper->arena, const Stmt *, block.count + 1);
  int first = block.count;
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = sweep(sweeper, block.items[i], live);
    if (stmt)
      kept[--first] = stmt;
  }
  return (Block){kept + first, block.count - first, 0};
}

Block drop_dead_code(Arena *arena, Block block, SymbolList live) {
  live = symbols_united(arena, live, (SymbolList){0});
  return sweep_block(&(Sweeper){arena, {.arena = arena}}, block, &live);
}

typedef struct {
  const Symbol *symbol;
  int count;
} Mentions;

static bool count_mention(void *context, const Expr *expr) {
  Mentions *mentions = context;
  mentions->count += expr->symbol == mentions->symbol;
  return true;
}

static int mentions_in(Block block, const Symbol *symbol) {
  Mentions mentions = {symbol, 0};
  visit_block(&(Visitor){.expr = count_mention, .context = &mentions}, block);
  return mentions.count;
}

static Block from(Block block, int position) {
  return (Block){block.items + position, block.count - position, 0};
}

/* Finds the assignment that comes before all the variable's other mentions, and is the only one. */
static const Stmt *only_assignment(Arena *arena, Block block, const Symbol *variable) {
  FOR_EACH (stmt, block) {
    Block alone = {&stmt, 1, 0}, rest = from(block, stmt_index + 1);
    int mentions = mentions_in(alone, variable);
    if (mentions == 0)
      continue;
    if (stmt->kind == STMT_ASSIGN)
      return stmt->target->symbol == variable && mentions == 1 && stmt->value->kind != EXPR_CALL &&
                     !symbols_contain(block_effects(arena, rest).written, variable)
                 ? stmt
                 : NULL;
    if (block_uses(rest, variable))
      return NULL;
    Block side = mentions_in(stmt->body, variable) == mentions ? stmt->body : stmt->otherwise;
    return mentions_in(side, variable) == mentions ? only_assignment(arena, side, variable) : NULL;
  }
  return NULL;
}

static bool bind_statement(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Map *single = rewriter->context;
  if (stmt->kind == STMT_VAR && map_get(single, stmt))
    return true;
  if (stmt->kind != STMT_LET && !map_get(single, stmt))
    return false;
  const Symbol *symbol = stmt->kind == STMT_LET ? stmt->symbol : stmt->target->symbol;
  const Expr *value = rewrite_expr(rewriter, stmt->value);
  bool alias = value->kind == EXPR_NAME || value->kind == EXPR_LITERAL;
  rewriter_bind(rewriter, symbol, alias ? value : block_bind(rewriter->arena, out, symbol->name, value));
  return true;
}

/* Copies each declaration, as one may be shared by scopes that use it differently. */
static Block find_single(Arena *arena, Block block, Map *single) {
  Block copies = {0};
  FOR_EACH (stmt, block)
    PUSH(arena, &copies,
         stmt_with_blocks(arena, stmt, find_single(arena, stmt->body, single),
                          find_single(arena, stmt->otherwise, single)));
  FOR_EACH (stmt, copies) {
    bool scalar = stmt->kind == STMT_VAR && stmt->symbol->kind == SYMBOL_VARIABLE && stmt->symbol->extents.count == 0;
    const Stmt *assignment = scalar ? only_assignment(arena, from(copies, stmt_index + 1), stmt->symbol) : NULL;
    if (assignment) {
      map_put(single, stmt, stmt);
      map_put(single, assignment, stmt);
    }
  }
  return copies;
}

Block bind_single_assignments(Arena *arena, Block block) {
  Map single = {.arena = arena};
  block = find_single(arena, block, &single);
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = bind_statement, .context = &single}, block);
}
