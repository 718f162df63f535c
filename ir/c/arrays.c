/* Puts the arrays that shapes.c has found in place of each object's `memory`. */
#include "ir/c/kernel.h"
#include "ir/interpret.h"
#include "ir/simplify.h"

enum { MAX_CONSTANT_ELEMENTS = 1 << 20 };

typedef struct {
  Import *import;
  Arena *arena;
  const Map *views, *subscripts;
} Placer;

static const Expr *literal_elements(Arena *arena, const Symbol *array, int dimension, const char **next,
                                    const char *end) {
  Scalar scalar = array->type.scalar;
  if (dimension == array->extents.count) {
    *next += scalar_bytes(scalar);
    return expr_literal(arena, scalar, *next <= end ? value_load(scalar, *next, -1) : (Value){0});
  }
  Expr *list = NEW(arena, Expr);
  *list = (Expr){
      .kind = EXPR_ARRAY, .type = array->type, .rank = array->extents.count - dimension, .location = array->location};
  for (int64_t i = 0; i < array->extents.items[dimension]->value.integer; i++)
    PUSH(arena, &list->operands, literal_elements(arena, array, dimension + 1, next, end));
  return list;
}

static void make_constant(Arena *arena, View *view) {
  Symbol *symbol = view->symbol;
  for (int d = 0; d < symbol->extents.count; d++)
    symbol->extents.items[d] = simplify_expr(arena, symbol->extents.items[d]);
  const char *contents = initial_contents(view->object), *next = contents + view->field_offset;
  *symbol = (Symbol){.kind = SYMBOL_CONSTANT,
                     .name = symbol->name,
                     .location = symbol->location,
                     .type = symbol->type,
                     .extents = symbol->extents};
  symbol->initial = literal_elements(arena, symbol, 0, &next, contents + view->object->bytes->value.integer);
}

static const Expr *presence_of(Placer *placer, const Expr *present, Object *object) {
  const Symbol *symbol =
      object->cell && !object->indexed && object->cell->symbol.optional ? &object->cell->symbol : NULL;
  FOR_EACH (view, placer->import->views)
    if (view->object == object && view->symbol->optional)
      symbol = view->symbol;
  if (!symbol || placer->import->raiser.for_setup) {
    PUSH(placer->arena, &placer->import->assumed_present, object);
    return expr_bool(placer->arena, true);
  }
  Expr *copy = CLONE(placer->arena, Expr, present);
  copy->symbol = symbol;
  return copy;
}

static const Expr *addresses_of(Placer *placer, const Expr *address, const Object *object) {
  const Expr *sum = expr_index(placer->arena, 0);
  FOR_EACH (view, placer->import->views) {
    Expr *own = CLONE(placer->arena, Expr, address);
    own->symbol = view->symbol;
    sum = view->object == object ? index_sum(placer->arena, sum, 1, own, 0) : sum;
  }
  return sum;
}

static const Expr *replace_access(Rewriter *rewriter, const Expr *expr) {
  Placer *placer = rewriter->context;
  if (expr->kind == EXPR_PRESENT)
    return presence_of(placer, expr, object_with_memory(&placer->import->raiser, expr->symbol));
  if (expr->kind == EXPR_ADDRESS && object_with_memory(&placer->import->raiser, expr->symbol))
    return addresses_of(placer, expr, object_with_memory(&placer->import->raiser, expr->symbol));
  const ExprList *found = map_get(placer->subscripts, expr);
  if (!found)
    return NULL;
  ExprList subscripts = {0};
  FOR_EACH (subscript, *found)
    PUSH(rewriter->arena, &subscripts, rewrite_expr(rewriter, subscript));
  Expr *load = expr_load(rewriter->arena, ((View *)map_get(placer->views, expr))->symbol, subscripts);
  load->location = expr->location;
  return load;
}

static void declare_local(Placer *placer, View *view, const Stmt *stmt, Block *out) {
  Arena *arena = placer->arena;
  Symbol *symbol = symbol_new(arena, SYMBOL_VARIABLE, view->symbol->name, view->symbol->type);
  symbol->location = view->symbol->location;
  FOR_EACH (extent, view->symbol->extents)
    PUSH(arena, &symbol->extents,
         extent_index ? extent : rows_in(&placer->import->raiser.solver, view->symbol, stmt->value));
  view->symbol = symbol;
  Stmt *declaration = stmt_var(arena, symbol, NULL);
  declaration->undefined = stmt->undefined;
  PUSH(arena, out, declaration);
}

static void clear_lent(Arena *arena, const Symbol *array, Block *out) {
  ExprList ranges = {0};
  FOR_EACH (extent, array->extents)
    PUSH(arena, &ranges, expr_range(arena, expr_index(arena, 0), extent));
  PUSH(arena, out, stmt_assign(arena, expr_load(arena, array, ranges), expr_number(arena, array->type, 0)));
}

static bool replace_memory(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Placer *placer = rewriter->context;
  if (stmt->kind == STMT_VAR && object_with_memory(&placer->import->raiser, stmt->symbol)) {
    FOR_EACH (view, placer->import->views) {
      if (&view->object->memory == stmt->symbol && is_local(view->object))
        declare_local(placer, view, stmt, out);
      else if (&view->object->memory == stmt->symbol && !stmt->undefined)
        clear_lent(placer->arena, view->symbol, out);
    }
    return true;
  }
  Stmt *copy = rewrite_children(rewriter, stmt);
  for (int i = 0; i < copy->loop.reductions.count; i++)
    FOR_EACH (view, placer->import->views)
      if (copy->loop.reductions.items[i].symbol == &view->object->memory)
        copy->loop.reductions.items[i].symbol = view->symbol;
  PUSH(rewriter->arena, out, copy);
  return true;
}

bool place_arrays(Import *import, const Map *views, const Map *subscripts, Diagnostic *diagnostic) {
  Arena *arena = import->arena;
  Placer placer = {import, arena, views, subscripts};
  FOR_EACH (view, import->views) {
    if (!is_constant(view->object))
      continue;
    if (view->object->bytes->value.integer / scalar_bytes(view->symbol->type.scalar) > MAX_CONSTANT_ELEMENTS)
      return fail(diagnostic, FAILURE_INPUT, view->symbol->location,
                  "a const array may have at most %d elements; drop `const`", MAX_CONSTANT_ELEMENTS);
    make_constant(arena, view);
    if (!(view->symbol->contents = interpret_constant(arena, view->symbol, diagnostic))) /* the guard may read it */
      return false;
  }
  Rewriter rewriter = {.arena = arena, .expr = replace_access, .stmt = replace_memory, .context = &placer};
  import->body = rewrite_block(&rewriter, import->body);
  return true;
}
