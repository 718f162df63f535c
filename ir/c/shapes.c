/* Gives each indexed object arrays whose extents hold all its accesses. */
#include "ir/c/kernel.h"

enum { RANGE_ROUNDS = 3, MAX_RENESTINGS = 4 };

typedef struct {
  const Symbol *symbol;
  const Expr *value;
  const Scope *scope;
} Definition;

typedef struct {
  Import *import;
  Arena *arena;
  Solver *solver;
  Diagnostic *diagnostic;
  FlatAccessList accesses;
  LIST(Definition) definitions; /* of integer variables and lets */
  Map stores;                   /* the loads that are targets */
  Map views, subscripts;        /* by load */
  RenestingList renestings;
} Shaper;

static void gather_access(void *context, const Scope *scope, const Expr *expr) {
  Shaper *shaper = context;
  const Object *object = expr->kind == EXPR_LOAD ? object_with_memory(&shaper->import->raiser, expr->symbol) : NULL;
  if (object && (!shaper->import->raiser.for_setup || is_constant(object) || (is_local(object) && !object->holder)))
    PUSH(shaper->arena, &shaper->accesses, (FlatAccess){.load = expr, .scope = scope});
}

static void gather_definition(void *context, const Scope *scope, const Stmt *stmt) {
  Shaper *shaper = context;
  const Symbol *defined = stmt->kind == STMT_ASSIGN ? stmt->target->symbol : stmt->symbol;
  if (stmt->kind == STMT_ASSIGN)
    map_put(&shaper->stores, stmt->target, stmt);
  if (defined && defined->kind != SYMBOL_REFERENCE && scalar_is_integer(defined->type.scalar) &&
      stmt->kind != STMT_FOR && !stmt->undefined)
    PUSH(shaper->arena, &shaper->definitions,
         (Definition){defined, stmt->value ? stmt->value : expr_index(shaper->arena, 0), scope});
}

static bool is_in_subscript(const Shaper *shaper, const Symbol *symbol, int depth) {
  FOR_EACH (access, shaper->accesses) {
    if (expr_uses(access.load->operands.items[0], symbol))
      return true;
    for (const Scope *scope = access.scope; scope; scope = scope->outer)
      if (expr_uses(scope->counter.least, symbol) || expr_uses(scope->counter.greatest, symbol))
        return true;
  }
  FOR_EACH (definition, shaper->definitions)
    if (depth > 0 && definition.symbol != symbol && expr_uses(definition.value, symbol) &&
        is_in_subscript(shaper, definition.symbol, depth - 1))
      return true;
  return false;
}

/* A variable lies between the bounds of all that is assigned to it, as the index of a pivot does. */
static void bound_variables(Shaper *shaper) {
  Solver *solver = shaper->solver;
  SymbolList variables = {0};
  FOR_EACH (definition, shaper->definitions)
    if (!symbols_contain(variables, definition.symbol) && is_in_subscript(shaper, definition.symbol, RANGE_ROUNDS - 1))
      PUSH(shaper->arena, &variables, definition.symbol);
  solver->data = (IntervalList){0};
  for (int round = 0; round < RANGE_ROUNDS; round++) {
    IntervalList found = {0};
    FOR_EACH (variable, variables) {
      const Expr *ends[2] = {0};
      for (BoundSide side = BOUND_LOWER; side <= BOUND_UPPER; side++) {
        FOR_EACH (definition, shaper->definitions) {
          if (definition.symbol != variable)
            continue;
          const Expr *end =
              bound_of(solver, definition.scope, widen(solver, definition.scope, definition.value), side, false);
          ends[side] =
              end ? index_extreme(shaper->arena, side == BOUND_LOWER ? OP_MIN : OP_MAX, ends[side], end) : NULL;
          if (!end)
            break;
        }
      }
      PUSH(shaper->arena, &found, (Interval){variable, ends[BOUND_LOWER], ends[BOUND_UPPER]});
    }
    solver->data = found;
  }
}

static const CType *record_in(const Object *object) {
  const CType *type = object->element;
  while (type->kind == CTYPE_ARRAY)
    type = type->element;
  return type->kind == CTYPE_STRUCT && type->bytes > 0 ? type : NULL;
}

int64_t offset_in_record(Arena *arena, const Object *object, const Expr *offset) {
  const CType *record = record_in(object);
  return record ? (linear_of(arena, offset).constant % record->bytes + record->bytes) % record->bytes : 0;
}

/* Whether all the numbers in it are of one type, which is `*scalar` unless that starts as SCALAR_VOID. */
static bool is_uniform(const CType *type, Scalar *scalar) {
  if (type->kind == CTYPE_ARRAY)
    return is_uniform(type->element, scalar);
  FOR_EACH (field, type->fields)
    if (!is_uniform(field->type, scalar))
      return false;
  if (type->kind == CTYPE_NUMBER && *scalar == SCALAR_VOID)
    *scalar = type->scalar;
  return type->kind == CTYPE_STRUCT || (type->kind == CTYPE_NUMBER && type->scalar == *scalar);
}

/* Narrows the view to the largest field around the offset that holds numbers of one type. */
static void find_field(Arena *arena, View *view, const char **name, const CType *record, int64_t offset) {
  FOR_EACH (field, record->fields) {
    const Expr *bytes = ctype_bytes(arena, field->type);
    if (!bytes || offset < field->offset || offset >= field->offset + bytes->value.integer)
      continue;
    *name = arena_format(arena, "%s.%s", *name, field->symbol.name);
    view->field_offset += field->offset;
    view->field_bytes = bytes->value.integer;
    if (!is_uniform(field->type, &(Scalar){SCALAR_VOID}))
      find_field(arena, view, name, field->type, offset - field->offset);
    return;
  }
}

static View *view_for(Shaper *shaper, const Expr *load) {
  Arena *arena = shaper->arena;
  View wanted = {.object = object_with_memory(&shaper->import->raiser, load->symbol)};
  const CType *record = record_in(wanted.object);
  const char *name = wanted.object->base.name;
  if (record && !is_uniform(record, &(Scalar){SCALAR_VOID}))
    find_field(arena, &wanted, &name, record, offset_in_record(arena, wanted.object, load->operands.items[0]));
  FOR_EACH (view, shaper->import->views) {
    bool apart = view->field_offset != wanted.field_offset && view->field_bytes > 0 && wanted.field_bytes > 0;
    if (view->object != wanted.object || apart)
      continue;
    if (types_equal(view->symbol->type, load->type) && view->field_bytes == wanted.field_bytes)
      return view;
    fail(shaper->diagnostic, FAILURE_INPUT, load->location,
         "`%s` is accessed both as %s and as %s; use one type, and count memcpy's and memset's bytes with sizeof", name,
         scalar_name(view->symbol->type.scalar), scalar_name(load->type.scalar));
    return NULL;
  }
  wanted.symbol = symbol_new(arena, SYMBOL_REFERENCE, name, load->type);
  wanted.symbol->location = wanted.object->base.location;
  PUSH(arena, &shaper->import->views, CLONE(arena, View, &wanted));
  return LAST(shaper->import->views);
}

const Expr *row_length(Arena *arena, const Symbol *array) {
  const Expr *length = expr_index(arena, 1);
  for (int d = 1; d < array->extents.count; d++)
    length = index_product(arena, length, array->extents.items[d]);
  return length;
}

const Expr *rows_in(Solver *solver, const Symbol *array, const Expr *bytes) {
  Arena *arena = solver->arena;
  const Expr *row = index_product(arena, row_length(arena, array), expr_index(arena, scalar_bytes(array->type.scalar)));
  const Expr *exact = divide_exactly(solver, bytes, row);
  row = index_extreme(arena, OP_MAX, row, expr_index(arena, 1));
  return exact ? exact : expr_binary(arena, OP_FLOOR_DIVIDE, index_sum(arena, bytes, 1, row, -1), row);
}

static const Expr *bound_row(Solver *solver, const FlatAccess *access, BoundSide side, bool blind) {
  solver->blind = blind;
  const Expr *end = bound_of(solver, access->scope, polynomial_expr(solver, access->rest), side, false);
  solver->blind = false;
  return end;
}

/* Sets the view's rows from its accesses' outermost subscripts, and gives the last that it would use whatever the data.
 * False if some have no bounds. */
static bool bound_rows(Shaper *shaper, View *view, const Rows *rows, const Expr **certain) {
  Solver *solver = shaper->solver;
  Arena *arena = shaper->arena;
  const Expr *zero = expr_index(arena, 0);
  bool bounded = true;
  *certain = NULL;
  FOR_EACH (access, rows->accesses) {
    const Expr *least = bound_row(solver, &access, BOUND_LOWER, false);
    const Expr *greatest = bound_row(solver, &access, BOUND_UPPER, false);
    if (least && !assume(solver, least)) {
      least = bound_row(solver, &access, BOUND_LOWER, true); /* a signed char is no reason to look before the array */
      if (least && !assume(solver, least))
        view->row_shift = index_extreme(arena, OP_MAX, view->row_shift, index_sum(arena, zero, -1, least, 0));
    }
    bounded &= least && greatest;
    view->first_row = index_extreme(arena, OP_MIN, view->first_row, least);
    view->last_row = index_extreme(arena, OP_MAX, view->last_row, greatest);
    if (greatest && bound_row(solver, &access, BOUND_UPPER, true))
      *certain = index_extreme(arena, OP_MAX, *certain, greatest);
  }
  view->first_row = bounded ? index_sum(arena, view->first_row, 1, view->row_shift, 0) : zero;
  view->last_row = view->last_row ? index_sum(arena, view->last_row, 1, view->row_shift, 0) : NULL;
  *certain = *certain ? index_sum(arena, *certain, 1, view->row_shift, 0) : NULL;
  return bounded;
}

static const Expr *count_through(Arena *arena, const Expr *last) {
  ExprList lasts = {0};
  const Expr *count = NULL;
  expr_flatten(arena, last, OP_MAX, &lasts);
  FOR_EACH (each, lasts)
    count = index_extreme(arena, OP_MAX, count, index_sum(arena, each, 0, NULL, 1));
  return count;
}

/* Data may not reach the bound that its type allows, as in counts[label[i]], so that bound is never the extent. */
static const Expr *outer_extent(Shaper *shaper, View *view, const Rows *rows) {
  Arena *arena = shaper->arena;
  const Object *object = view->object;
  const Expr *certain, *declared = object->bytes ? rows_in(shaper->solver, view->symbol, object->bytes) : NULL;
  if (!rows->may_shift)
    return declared;
  view->bounded = bound_rows(shaper, view, rows, &certain);
  view->symbol->inferred = !declared || (object->element->kind != CTYPE_ARRAY && rows->dimensions.count > 0);
  if (view->bounded && certain && exprs_equal(index_extreme(arena, OP_MAX, certain, view->last_row), certain))
    view->last_row = certain;
  else if (declared)
    view->last_row = index_extreme(arena, OP_MAX, index_sum(arena, declared, 1, view->row_shift, -1), certain);
  else
    view->size = symbol_new(arena, SYMBOL_VALUE, arena_format(arena, "%s.size", view->symbol->name), TYPE_INDEX);
  if (!view->size) {
    view->bounded = true;
    return count_through(arena, index_extreme(arena, OP_MAX,
                                              declared ? index_sum(arena, declared, 1, view->row_shift, -1) : NULL,
                                              view->last_row));
  }
  view->size->location = view->symbol->location;
  view->size->inferred = true;
  if (!view->bounded)
    view->last_row = index_sum(arena, expr_read(arena, view->size), 0, NULL, -1);
  return expr_read(arena, view->size);
}

static bool find_rows(Shaper *shaper, View *view, Rows *rows) {
  Arena *arena = shaper->arena;
  const Object *object = view->object;
  const Expr *size = expr_index(arena, scalar_bytes(view->symbol->type.scalar));
  bool apart = true;
  for (const Object *level = object; level->kind == OBJECT_ROWS; level = level->parent)
    apart &= rows_split_exactly(rows, expr_read(arena, level->stride), expr_read(arena, level->stride), false);
  if (object->kind == OBJECT_ROWS)
    return apart;
  ExprList declared = {0};
  FOR_EACH (bytes, object->row_bytes)
    if (divide_exactly(shaper->solver, bytes, size))
      PUSH(arena, &declared, divide_exactly(shaper->solver, bytes, size));
  rows->may_shift &= view->field_bytes == 0;
  if (view->field_bytes > 0 &&
      !rows_split_exactly(rows, expr_index(arena, record_in(object)->bytes / size->value.integer),
                          expr_index(arena, view->field_bytes / size->value.integer), true))
    return false;
  rows->may_shift = !is_local(object) && !is_constant(object);
  rows_find(rows, declared, is_constant(object));
  return true;
}

static void finish_view(Shaper *shaper, View *view, Rows *rows) {
  Arena *arena = shaper->arena;
  Symbol *symbol = view->symbol;
  const Expr *stride = expr_index(arena, 1), *shift = view->row_shift = view->last_in_row = expr_index(arena, 0);
  PUSH(arena, &symbol->extents, stride);
  view->inner = rows->dimensions;
  FOR_EACH (dimension, view->inner) {
    PUSH(arena, &symbol->extents,
         expr_guard_divisors(arena, view->inner.items[view->inner.count - 1 - dimension_index].extent));
    shift = index_sum(arena, shift, 1, index_product(arena, stride, dimension.shift), 0);
    view->last_in_row = index_sum(arena, view->last_in_row, 1, index_product(arena, stride, dimension.last), 0);
    stride = index_product(arena, stride, dimension.extent);
  }
  symbol->extents.items[0] = expr_guard_divisors(arena, outer_extent(shaper, view, rows));
  shift = index_sum(arena, shift, 1, index_product(arena, stride, view->row_shift), 0);
  view->offset = index_sum(arena, expr_index(arena, view->field_offset), -scalar_bytes(symbol->type.scalar), shift, 0);
  symbol->direction = view->written || view->object->changer ? DIRECTION_INOUT : DIRECTION_IN;
  symbol->optional = view->object->tested && exprs_equal(view->offset, expr_index(arena, 0));
  FOR_EACH (access, rows->accesses) {
    ExprList *subscripts = NEW(arena, ExprList);
    PUSH(arena, subscripts, index_sum(arena, polynomial_expr(shaper->solver, access.rest), 1, view->row_shift, 0));
    for (int d = access.subscripts.count - 1; d >= 0; d--)
      PUSH(arena, subscripts, access.subscripts.items[d]);
    map_put(&shaper->subscripts, access.load, subscripts);
  }
}

static bool shape_view(Shaper *shaper, View *view) {
  Solver *solver = shaper->solver;
  Rows rows = {.solver = solver, .renestings = &shaper->renestings, .may_shift = true};
  Location location = NOWHERE;
  FOR_EACH (access, shaper->accesses) {
    if (map_get(&shaper->views, access.load) != view)
      continue;
    location = access.load->location;
    const Expr *bytes = index_sum(shaper->arena, access.load->operands.items[0], 0, NULL, -view->field_offset);
    const Expr *element = divide_bytes(solver, bytes, scalar_bytes(view->symbol->type.scalar));
    if (!element)
      return fail(shaper->diagnostic, FAILURE_INPUT, location,
                  "this may fall between two elements of `%s`; step through it by elements, not by bytes",
                  view->symbol->name);
    access.rest = polynomial_of(solver, element);
    view->written |= map_get(&shaper->stores, access.load) != NULL;
    PUSH(shaper->arena, &rows.accesses, access);
  }
  bool found = find_rows(shaper, view, &rows);
  finish_view(shaper, view, &rows);
  if (view->object->kind == OBJECT_ROWS && (!found || view->size))
    return fail(shaper->diagnostic, FAILURE_INPUT, location,
                "the rows of `%s` are separate, and which parts of them are used depends on data; pass one block of "
                "memory, as `%s[rows][columns]`",
                view->symbol->name, view->symbol->name);
  return found || fail(shaper->diagnostic, FAILURE_INPUT, location,
                       "this may reach from `%s` into another field; name each field that you use", view->symbol->name);
}

static bool find_shapes(Shaper *shaper) {
  Arena *arena = shaper->arena;
  shaper->import->views = (ViewList){0};
  shaper->stores.arena = shaper->views.arena = shaper->subscripts.arena = arena;
  visit_scoped(&(ScopedVisitor){arena, gather_access, gather_definition, shaper}, NULL, shaper->import->body);
  bound_variables(shaper);
  FOR_EACH (access, shaper->accesses) {
    const View *view = view_for(shaper, access.load);
    if (!view)
      return false;
    map_put(&shaper->views, access.load, view);
  }
  FOR_EACH (view, shaper->import->views)
    if (!shape_view(shaper, view))
      return false;
  return true;
}

/* for k in 0 .. n * m { S(k) }  =>  for k in 0 .. n { for k2 in 0 .. m { S(k * m + k2) } } */
static bool renest(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Shaper *shaper = rewriter->context;
  Arena *arena = rewriter->arena;
  FOR_EACH (renesting, shaper->renestings) {
    if (stmt->kind != STMT_FOR || stmt->symbol != renesting.counter)
      continue;
    Stmt *outer = rewrite_children(rewriter, stmt);
    const Symbol *column = CLONE(arena, Symbol, stmt->symbol);
    const Expr *zero = expr_index(arena, 0),
               *rows = index_product(arena, expr_read(arena, stmt->symbol), renesting.extent);
    Block body =
        block_substitute(arena, outer->body, stmt->symbol, index_sum(arena, rows, 1, expr_read(arena, column), 0));
    outer->value = expr_range(arena, zero,
                              divide_exactly(shaper->solver, stmt->value->operands.items[RANGE_HI], renesting.extent));
    outer->body = block_of(arena, stmt_for(arena, column, zero, renesting.extent, body));
    PUSH(arena, &shaper->solver->margins, index_sum(arena, renesting.extent, 0, NULL, -1));
    PUSH(arena, out, outer);
    return true;
  }
  return false;
}

bool give_shapes(Import *import, Diagnostic *diagnostic) {
  Arena *arena = import->arena;
  Solver *solver = &import->raiser.solver;
  Shaper shaper;
  for (int round = 0;; round++) {
    int assumed = solver->margins.count;
    shaper = (Shaper){.import = import, .arena = arena, .solver = solver, .diagnostic = diagnostic};
    bool found = find_shapes(&shaper);
    if (shaper.renestings.count == 0 || round == MAX_RENESTINGS) {
      if (!found)
        return false;
      break;
    }
    solver->margins.count = assumed;
    import->body = rewrite_block(&(Rewriter){.arena = arena, .stmt = renest, .context = &shaper}, import->body);
  }
  return place_arrays(import, &shaper.views, &shaper.subscripts, diagnostic);
}
