#include "transforms/gpu/scratch.h"

/* One array's new home, and the subscript that picks the owner's slice: the first for a block, the last for a thread.
 */
typedef struct {
  const Symbol *from, *to;
  const Expr *owner;
} Slices;

static ExprList with_owner(Arena *arena, const Symbol *array, ExprList items, const Expr *owner) {
  ExprList all = {0};
  if (array->space == SPACE_SHARED)
    PUSH(arena, &all, owner);
  FOR_EACH (item, items)
    PUSH(arena, &all, item);
  if (array->space != SPACE_SHARED)
    PUSH(arena, &all, owner);
  return all;
}

static const Expr *access_slice(Rewriter *rewriter, const Expr *expr) {
  const Slices *slices = rewriter->context;
  if (expr->kind != EXPR_LOAD || expr->symbol != slices->from)
    return NULL;
  Expr *access = CLONE(rewriter->arena, Expr, rewrite_operands(rewriter, expr));
  access->symbol = slices->to;
  access->operands = with_owner(rewriter->arena, slices->from, access->operands, slices->owner);
  return access;
}

static bool drop_declaration(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->kind != STMT_VAR || stmt->symbol != ((const Slices *)rewriter->context)->from)
    return false;
  block_append(rewriter->arena, out, rewrite_block(rewriter, first_assignments(rewriter->arena, stmt)));
  return true;
}

static void move_array(Arena *arena, Launch *launch, const Symbol *array, Block *before) {
  const Expr *owners, *owner = grid_place(arena, launch->grid, &owners);
  if (array->space != SPACE_SHARED) {
    owners = index_op(arena, OP_MULTIPLY, owners, launch->threads);
    owner = expr_binary(arena, OP_ADD, index_op(arena, OP_MULTIPLY, owner, launch->threads),
                        expr_read(arena, launch->thread));
  }
  Symbol *home = CLONE(arena, Symbol, array);
  home->space = SPACE_DEFAULT;
  home->extents = with_owner(arena, array, array->extents, owners);
  PUSH(arena, before, stmt_var(arena, home, NULL));
  Rewriter rewriter = {
      .arena = arena, .expr = access_slice, .stmt = drop_declaration, .context = &(Slices){array, home, owner}};
  launch->body = rewrite_block(&rewriter, launch->body);
}

bool move_large_arrays(Arena *arena, Launch *launch, Block *before, Diagnostic *diagnostic) {
  SymbolList declared = block_effects(arena, block_of(arena, launch_stmt(arena, launch))).declared;
  launch->shared = (SymbolList){0};
  FOR_EACH (symbol, declared) {
    if (symbol->kind != SYMBOL_VARIABLE || fits_in_launch(symbol)) {
      if (symbol->space == SPACE_SHARED)
        PUSH(arena, &launch->shared, symbol);
      continue;
    }
    FOR_EACH (extent, symbol->extents)
      if (expr_uses_any(extent, declared) || expr_may_trap(extent) || symbol->extents.count == MAX_RANK)
        return refuse_launch(diagnostic, symbol->location,
                             "each thread or block would need its own `%s`, whose size must then be known before the "
                             "launch; offload the loops inside its scope instead",
                             symbol->name);
    move_array(arena, launch, symbol, before);
  }
  return true;
}
