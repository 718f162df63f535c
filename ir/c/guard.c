/* Builds the code that turns a call of the C function into a call of its kernel. Each test nests what follows it, so
 * nothing is read before it is known to be there. */
#include "ir/c/kernel.h"

/* Below this, the guard's own arithmetic cannot wrap. */
#define MAX_INDEX (INT64_C(1) << 40)
/* The size of an array that nobody needs to know. */
enum { UNMEASURED_SIZE = 1 << 30 };
#define POINTER_BYTES INT64_C(8)

/* The bytes of one parameter. */
typedef struct {
  Object *object;
  const char *name;
  const Expr *start, *end;
  bool written;
} Span;

typedef struct {
  Import *import;
  Arena *arena;
  const Function *kernel;
  Block *out;
  Map addresses; /* by object, and by the kernel's reference */
  Map present;
  LIST(Span) spans;
  Block *holder, frees; /* the block that allocates the lent objects, and how it must end */
  const Expr *frame;    /* of a kernel that may leave */
  Prober prober;
} Builder;

static void emit(Builder *builder, const Stmt *stmt) {
  PUSH(builder->arena, builder->out, stmt);
}

static void require(Builder *builder, const Expr *condition) {
  if (!condition)
    return;
  Stmt *test = stmt_if(builder->arena, condition, (Block){0}, (Block){0});
  emit(builder, test);
  builder->out = &test->body;
}

static const Expr *bound_to(Builder *builder, const char *name, const Expr *value) {
  value = expr_guard_divisors(builder->arena, value);
  return value->operands.count == 0 ? value : block_bind(builder->arena, builder->out, name, value);
}

static const Expr *is_not_null(Arena *arena, const Expr *address) {
  return expr_binary(arena, OP_NOT_EQUAL, address, expr_index(arena, 0));
}

static const Expr *load_pointer(Arena *arena, const Expr *address) {
  return raw_load(arena, ctype_number(SCALAR_I64), address, NOWHERE);
}

static const Prober *prober_of(Builder *builder) {
  Arena *arena = builder->arena;
  Prober *prober = &builder->prober;
  if (prober->readable)
    return prober;
  prober->readable = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "readable", TYPE_BOOL));
  prober->page = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "page", TYPE_INDEX));
  emit(builder, stmt_var(arena, prober->readable->symbol, expr_bool(arena, true)));
  emit(builder,
       stmt_var(arena, prober->page->symbol, page_of(arena, expr_read(arena, builder->import->interface->scratch))));
  return prober;
}

static void require_readable(Builder *builder, const Expr *doubtful, Block probes) {
  emit(builder, stmt_if(builder->arena, doubtful, probes, (Block){0}));
  require(builder, builder->prober.readable);
}

/* The value of a scalar in memory. */
static const Expr *load_cell(Builder *builder, Object *object, const CType *type, const Expr *address) {
  Arena *arena = builder->arena;
  const Object *outermost = outermost_object(object);
  bool behind_pointer = outermost->kind != OBJECT_ROOT ||
                        (outermost->origin->role == ROLE_PARAMETER && outermost->origin->type->kind == CTYPE_POINTER);
  if (behind_pointer && may_skip_reads(builder->import)) {
    const Expr *bytes = expr_index(arena, scalar_bytes(type->scalar));
    emit(builder, probe_bytes(arena, prober_of(builder), address, bytes));
    require(builder, builder->prober.readable);
  }
  return raw_load(arena, type, address, NOWHERE);
}

static const Expr *address_of(Builder *builder, Object *object);

static void require_present(Builder *builder, Object *object) {
  object = outermost_object(object);
  bool nullable = object->kind != OBJECT_ROOT || object->origin->type->kind == CTYPE_POINTER;
  if (!nullable || map_get(&builder->present, object) ||
      (object->kind == OBJECT_ROOT && object->origin->role == ROLE_GLOBAL))
    return;
  map_put(&builder->present, object, object);
  require(builder, is_not_null(builder->arena, address_of(builder, object)));
}

static const Expr *address_of(Builder *builder, Object *object) {
  Arena *arena = builder->arena;
  const Expr *address = map_get(&builder->addresses, object);
  if (address)
    return address;
  if (object->kind == OBJECT_ROOT)
    return expr_read(arena, &object->origin->symbol);
  require_present(builder, object->parent);
  address = address_of(builder, object->parent);
  address =
      object->kind == OBJECT_FIELD
          ? index_sum(arena, address, 0, NULL, object->origin->offset)
          : bound_to(builder, object->base.name, load_cell(builder, object->parent, ctype_number(SCALAR_I64), address));
  map_put(&builder->addresses, object, address);
  return address;
}

static void add_scalar_span(Builder *builder, Object *object) {
  const Expr *address = address_of(builder, object);
  const Expr *end = index_sum(builder->arena, address, 0, NULL, scalar_bytes(object->cell->type->scalar));
  PUSH(builder->arena, &builder->spans, (Span){object, object->base.name, address, end, object->written});
}

static void bind_cells(Builder *builder, SymbolKind kind) {
  Arena *arena = builder->arena;
  FOR_EACH (object, builder->import->raiser.objects) {
    const Symbol *cell = scalar_of_object(object);
    if (kind == SYMBOL_REFERENCE && symbols_contain(builder->kernel->parameters, object->witness)) {
      require_present(builder, object);
      map_put(&builder->addresses, object->witness, address_of(builder, object));
    }
    if (!symbols_contain(builder->kernel->parameters, cell) || cell->kind != kind)
      continue;
    const Expr *address = address_of(builder, object);
    if (!cell->optional)
      require_present(builder, object);
    if (kind == SYMBOL_VALUE)
      emit(builder,
           stmt_let(arena, cell,
                    expr_cast(arena, cell->type.scalar, load_cell(builder, object, object->cell->type, address))));
    map_put(&builder->addresses, cell, address);
    add_scalar_span(builder, object);
  }
}

static void bind_values(Builder *builder) {
  Arena *arena = builder->arena;
  const Raiser *raiser = &builder->import->raiser;
  FOR_EACH (raw, raiser->function->parameters) {
    const Symbol *parameter = map_get(&raiser->parameters, raw);
    if (parameter)
      emit(builder,
           stmt_let(arena, parameter, expr_cast(arena, parameter->type.scalar, expr_read(arena, &raw->symbol))));
  }
  bind_cells(builder, SYMBOL_VALUE);
}

static void require_compared_pointers(Builder *builder) {
  FOR_EACH (object, builder->import->assumed_present)
    require_present(builder, object);
  FOR_EACH (pair, builder->import->raiser.distinct) {
    const Expr *first = address_of(builder, pair.first);
    require(builder, expr_binary(builder->arena, OP_NOT_EQUAL, first, address_of(builder, pair.second)));
  }
}

static const Expr *allocate(Builder *builder, Role role, const char *name, const Expr *bytes) {
  Arena *arena = builder->arena;
  Stmt *declaration = stmt_var(arena, &raw_symbol_new(arena, role, name, NULL, NOWHERE)->symbol, bytes);
  declaration->undefined = role == ROLE_STACK;
  emit(builder, declaration);
  return expr_read(arena, declaration->symbol);
}

static void allocate_lent_objects(Builder *builder) {
  Arena *arena = builder->arena;
  const Expr *allocated = NULL;
  Handover *handover = builder->import->raiser.handover;
  builder->holder = builder->out;
  FOR_EACH (object, builder->import->raiser.objects) {
    if (!object->lent || !is_allocated(object) || !object->bytes)
      continue;
    /* The source may never reach the declaration of an array that no stack could hold. */
    bool on_stack = object->origin->role == ROLE_STACK && object->bytes->kind == EXPR_LITERAL && !handover;
    const Expr *address = allocate(builder, on_stack ? ROLE_STACK : ROLE_HEAP, object->base.name,
                                   expr_guard_divisors(arena, object->bytes));
    map_put(&builder->addresses, object, address);
    if (on_stack)
      continue;
    allocated = expr_join(arena, OP_AND, allocated, is_not_null(arena, address));
    PUSH(arena, &builder->frees, raw_free(arena, address, NOWHERE));
  }
  if (handover) {
    handover->objects = builder->frees.count;
    builder->frame = allocate(builder, ROLE_HEAP, "frame",
                              frame_address(arena, handover, expr_index(arena, 0), FRAME_OBJECTS, handover->objects));
    allocated = expr_join(arena, OP_AND, allocated, is_not_null(arena, builder->frame));
    PUSH(arena, &builder->frees, raw_free(arena, builder->frame, NOWHERE));
    map_put(&builder->addresses, handover->integers, frame_address(arena, handover, builder->frame, FRAME_INTEGERS, 0));
    map_put(&builder->addresses, handover->reals, frame_address(arena, handover, builder->frame, FRAME_REALS, 0));
  }
  require(builder, allocated);
}

static void fill_address_table(Builder *builder) {
  Arena *arena = builder->arena;
  const Raiser *raiser = &builder->import->raiser;
  if (!symbols_contain(builder->kernel->parameters, raiser->calls))
    return;
  const Expr *table = allocate(builder, ROLE_STACK, raiser->calls->name,
                               index_product(arena, raiser->calls->extents.items[0], expr_index(arena, POINTER_BYTES)));
  map_put(&builder->addresses, raiser->calls, table);
  FOR_EACH (object, raiser->addressed) {
    const Expr *address = address_of(builder, object);
    emit(builder,
         stmt_assign(arena, load_pointer(arena, index_sum(arena, table, 0, NULL, POINTER_BYTES * object_index)),
                     address));
  }
}

static bool collect_range(void *context, const Stmt *stmt) {
  Builder *ranges = context;
  if (stmt->kind == STMT_FOR)
    emit(ranges, stmt_if(ranges->arena, stmt->value, (Block){0}, (Block){0}));
  return true;
}

static bool is_index(Builder *builder, const Symbol *parameter) {
  Block ranges = {0};
  visit_block(&(Visitor){.stmt = collect_range, .context = &(Builder){.arena = builder->arena, .out = &ranges}},
              builder->kernel->body);
  bool used = block_uses(ranges, parameter);
  FOR_EACH (assumption, builder->kernel->assumptions)
    used |= expr_uses(assumption, parameter);
  FOR_EACH (view, builder->import->views)
    used |= expr_uses(view->last_row, parameter) || expr_uses(view->offset, parameter) ||
            expr_uses(row_length(builder->arena, view->symbol), parameter);
  return used;
}

static const Expr *is_modest(Arena *arena, const Expr *index) {
  return expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS, expr_index(arena, -MAX_INDEX), index),
                     expr_binary(arena, OP_LESS, index, expr_index(arena, MAX_INDEX)));
}

static void require_modest_indices(Builder *builder) {
  const Expr *modest = NULL;
  FOR_EACH (parameter, builder->kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE && parameter->type.scalar == SCALAR_I64 && !parameter->inferred &&
        is_index(builder, parameter))
      modest =
          expr_join(builder->arena, OP_AND, modest, is_modest(builder->arena, expr_read(builder->arena, parameter)));
  require(builder, modest);
}

/* One level of a `double **` or `double ***`: the subscripts that the source uses, and the distance between them. */
typedef struct {
  const Symbol *stride;
  const Expr *first, *last;
} Level;
typedef LIST(Level) LevelList; /* outermost first */

/* The pointer at these subscripts, or 0 if there is no table for it. */
static const Expr *row_at(Arena *arena, const Expr *table, const Expr *const *subscripts, int count) {
  for (int i = 0; i < count; i++) {
    const Expr *pointer = load_pointer(arena, index_sum(arena, table, POINTER_BYTES, subscripts[i], 0));
    table = i == 0 ? pointer : expr_ternary(arena, OP_SELECT, is_not_null(arena, table), pointer, expr_index(arena, 0));
  }
  return table;
}

/* In bytes from the row whose subscripts are 0. */
static const Expr *row_offset(Arena *arena, const View *view, LevelList levels, const Expr *const *subscripts) {
  const Expr *offset = expr_index(arena, 0);
  FOR_EACH (level, levels)
    offset =
        index_product(arena, index_sum(arena, offset, 1, subscripts[level_index], 0), expr_read(arena, level.stride));
  return index_product(arena, offset, expr_index(arena, scalar_bytes(view->symbol->type.scalar)));
}

static Level bind_level(Builder *builder, const Object *rows, Dimension used) {
  Arena *arena = builder->arena;
  Level level = {rows->stride, bound_to(builder, "first", index_sum(arena, used.first, -1, used.shift, 0)), NULL};
  level.last = bound_to(builder, "last", index_sum(arena, used.last, -1, used.shift, 0));
  require(builder, expr_binary(arena, OP_LESS_EQUAL, level.first, level.last));
  return level;
}

/* Each is the distance from the first row to its neighbour. Gives that row. */
static const Expr *bind_strides(Builder *builder, const View *view, const Expr *table, LevelList levels) {
  Arena *arena = builder->arena;
  const Expr *subscripts[] = {levels.items[0].first, LAST(levels).first};
  const Expr *start = bound_to(builder, "start", row_at(arena, table, subscripts, levels.count));
  const Expr *unit = expr_index(arena, scalar_bytes(view->symbol->type.scalar));
  for (int i = levels.count - 1; i >= 0; i--) {
    Level level = levels.items[i];
    subscripts[i] = index_sum(arena, level.first, 0, NULL, 1);
    const Expr *gap = index_sum(arena, row_at(arena, table, subscripts, levels.count), -1, start, 0);
    subscripts[i] = level.first;
    const Expr *stride = expr_ternary(arena, OP_SELECT, expr_binary(arena, OP_LESS, level.first, level.last),
                                      expr_binary(arena, OP_DIVIDE, gap, unit),
                                      index_sum(arena, view->inner.items[levels.count - 1 - i].last, 0, NULL, 1));
    emit(builder, stmt_let(arena, level.stride, expr_guard_divisors(arena, stride)));
    require(builder, is_modest(arena, expr_read(arena, level.stride)));
    unit = index_product(arena, unit, expr_read(arena, level.stride));
  }
  return bound_to(builder, view->symbol->name,
                  index_sum(arena, start, -1, row_offset(arena, view, levels, subscripts), 0));
}

static const Stmt *probe_level(Builder *builder, const Expr *table, Level level) {
  Arena *arena = builder->arena;
  const Expr *count = index_sum(arena, level.last, -1, level.first, 1);
  return probe_bytes(arena, prober_of(builder), index_sum(arena, table, POINTER_BYTES, level.first, 0),
                     index_product(arena, count, expr_index(arena, POINTER_BYTES)));
}

static void require_tables(Builder *builder, const View *view, const Expr *table, LevelList levels) {
  Arena *arena = builder->arena;
  const Expr *doubtful = may_skip_rows(builder->import, builder->kernel, view->symbol);
  if (!doubtful)
    return;
  Level outer = levels.items[0];
  Block probes = block_of(arena, probe_level(builder, table, outer));
  if (levels.count > 1) {
    const Expr *plane = expr_read(arena, symbol_new(arena, SYMBOL_VALUE, "plane", TYPE_INDEX));
    Block body = {0};
    const Expr *rows = block_bind(arena, &body, "rows", row_at(arena, table, &plane, 1));
    PUSH(arena, &body, probe_level(builder, rows, LAST(levels)));
    Stmt *planes = stmt_for(arena, plane->symbol, outer.first, index_sum(arena, outer.last, 0, NULL, 1), body);
    planes->condition = builder->prober.readable;
    PUSH(arena, &probes, planes);
  }
  require_readable(builder, doubtful, probes);
}

/* The rows that the kernel uses must lie at equal distances. */
static void bind_rows(Builder *builder, const View *view) {
  Arena *arena = builder->arena;
  Object *rows = view->object, *outer = rows->parent->kind == OBJECT_ROWS ? rows->parent : rows;
  require_present(builder, outer->parent);
  const Expr *table = address_of(builder, outer->parent), *subscripts[2];
  LevelList levels = {0};
  PUSH(arena, &levels, bind_level(builder, outer, (Dimension){NULL, view->row_shift, view->first_row, view->last_row}));
  if (outer != rows)
    PUSH(arena, &levels, bind_level(builder, rows, LAST(view->inner)));
  require_tables(builder, view, table, levels);
  const Expr *base = bind_strides(builder, view, table, levels);
  const Expr *even = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "even", TYPE_BOOL));
  for (int i = 0; i < levels.count; i++)
    subscripts[i] = expr_read(arena, symbol_new(arena, SYMBOL_VALUE, "row", TYPE_INDEX));
  Stmt *test = stmt_assign(arena, even,
                           expr_binary(arena, OP_EQUAL, row_at(arena, table, subscripts, levels.count),
                                       index_sum(arena, base, 1, row_offset(arena, view, levels, subscripts), 0)));
  for (int i = levels.count - 1; i >= 0; i--) {
    test = stmt_for(arena, subscripts[i]->symbol, levels.items[i].first,
                    index_sum(arena, levels.items[i].last, 0, NULL, 1), block_of(arena, test));
    test->condition = even;
  }
  emit(builder, stmt_var(arena, even->symbol, expr_bool(arena, true)));
  emit(builder, test);
  require(builder, even);
  map_put(&builder->addresses, rows, base);
  PUSH(arena, &builder->spans,
       (Span){outer->parent, view->symbol->name, index_sum(arena, table, POINTER_BYTES, levels.items[0].first, 0),
              index_sum(arena, table, POINTER_BYTES, levels.items[0].last, POINTER_BYTES), false});
}

/* The kernel watches those pointers of a table that bind_rows has tested. */
static void bind_table_witness(Builder *builder, const Object *table) {
  Arena *arena = builder->arena;
  const Expr *bytes = expr_index(arena, 0);
  FOR_EACH (span, builder->spans) {
    if (span.object == table) {
      map_put(&builder->addresses, table->witness, span.start);
      bytes = index_sum(arena, span.end, -1, span.start, 0);
    }
  }
  emit(builder, stmt_let(arena, table->witness->extents.items[0]->symbol,
                         expr_binary(arena, OP_DIVIDE, bytes, expr_index(arena, POINTER_BYTES))));
}

static void bind_address(Builder *builder, const View *view) {
  const Expr *address = index_sum(builder->arena, address_of(builder, view->object), 1, view->offset, 0);
  map_put(&builder->addresses, view->symbol, bound_to(builder, view->symbol->name, address));
}

static void add_span(Builder *builder, const View *view) {
  Arena *arena = builder->arena;
  const Expr *address = map_get(&builder->addresses, view->symbol), *row = row_length(arena, view->symbol);
  const Expr *elements = NULL;
  int64_t size = scalar_bytes(view->symbol->type.scalar);
  FOR_EACH (extent, view->symbol->extents)
    elements =
        expr_join(arena, OP_MULTIPLY, elements,
                  expr_cast(arena, SCALAR_F64, extent_index ? extent : expr_guard_divisors(arena, view->last_row)));
  if (view->symbol->extents.count > 1)
    require(builder, expr_binary(arena, OP_LESS, elements, expr_number(arena, elements->type, INT64_C(1) << 56)));
  const Expr *last = index_sum(arena, index_product(arena, view->last_row, row), 1, view->last_in_row, 0);
  const Expr *start =
      bound_to(builder, "start", index_sum(arena, address, size, index_product(arena, view->first_row, row), 0));
  const Expr *end = bound_to(builder, "end", index_sum(arena, address, size, last, size));
  PUSH(arena, &builder->spans, (Span){view->object, view->symbol->name, start, end, view->written});
}

static bool may_clash(Object *first, bool first_written, Object *second, bool second_written) {
  first = outermost_object(first), second = outermost_object(second);
  bool globals = first->kind == OBJECT_ROOT && second->kind == OBJECT_ROOT && first->origin->role == ROLE_GLOBAL &&
                 second->origin->role == ROLE_GLOBAL;
  return (first_written || second_written) && first != second && !globals && !first->restricted && !second->restricted;
}

/* Tests the spans from `from` on against all that come before them. */
static void require_apart(Builder *builder, int from) {
  Arena *arena = builder->arena;
  for (int i = from; i < builder->spans.count; i++) {
    const Expr *apart = NULL;
    for (int k = 0; k < i; k++) {
      Span a = builder->spans.items[i], b = builder->spans.items[k];
      if (may_clash(a.object, a.written, b.object, b.written))
        apart = expr_join(arena, OP_AND, apart,
                          expr_binary(arena, OP_OR, expr_binary(arena, OP_LESS_EQUAL, a.end, b.start),
                                      expr_binary(arena, OP_LESS_EQUAL, b.end, a.start)));
    }
    require(builder, apart);
  }
}

static const Expr *read_raw(Rewriter *rewriter, const Expr *expr) {
  Builder *builder = rewriter->context;
  Arena *arena = builder->arena;
  const Expr *address = expr->symbol && expr->kind != EXPR_NAME ? map_get(&builder->addresses, expr->symbol) : NULL;
  if (!address)
    return NULL;
  if (expr->kind == EXPR_PRESENT)
    return is_not_null(arena, address);
  const Expr *element = expr_index(arena, 0);
  FOR_EACH (subscript, expr->operands)
    element = index_sum(
        arena, rewrite_expr(rewriter, subscript), 1,
        subscript_index ? index_product(arena, element, expr->symbol->extents.items[subscript_index]) : NULL, 0);
  const Expr *offset = expr_binary(arena, OP_MULTIPLY, element, expr_index(arena, scalar_bytes(expr->type.scalar)));
  return raw_load(arena, ctype_number(expr->type.scalar), expr_binary(arena, OP_ADD, address, offset), NOWHERE);
}

/* The name of something that the view might overlap, or NULL. */
static const char *clashing_with(const Builder *builder, const View *view) {
  FOR_EACH (span, builder->spans)
    if (may_clash(view->object, view->written, span.object, span.written))
      return span.name;
  FOR_EACH (other, builder->import->views)
    if (other->size && !other->bounded && may_clash(view->object, view->written, other->object, other->written))
      return other->symbol->name;
  return NULL;
}

static const View *view_of(const Builder *builder, const Symbol *array) {
  FOR_EACH (view, builder->import->views)
    if (view->symbol == array)
      return view;
  return NULL;
}

/* The inspector skips what the source skips, but it makes no calls, and one may end the program or change a size. */
static void require_sources(Builder *builder, const Expr *needed) {
  Arena *arena = builder->arena;
  Block probes = {0};
  if (builder->import->raiser.function->calls.count == 0)
    return;
  FOR_EACH (view, builder->import->views) {
    if (!block_uses(builder->import->interface->inspector, view->symbol))
      continue;
    FOR_EACH (span, builder->spans)
      if (span.object == view->object) {
        const Stmt *probe =
            probe_bytes(arena, prober_of(builder), span.start, index_sum(arena, span.end, -1, span.start, 0));
        PUSH(arena, &probes,
             stmt_if(arena, expr_binary(arena, OP_LESS, span.start, span.end), block_of(arena, probe), (Block){0}));
      }
  }
  if (probes.count > 0)
    require_readable(builder, needed, probes);
}

static bool measure(Builder *builder, const Symbol *least, Diagnostic *diagnostic) {
  Arena *arena = builder->arena;
  CInterface *interface = builder->import->interface;
  const Expr *needed = expr_read(arena, interface->sizes_matter),
             *sound = expr_binary(arena, OP_EQUAL, expr_read(arena, least), expr_index(arena, 0));
  Block inspection =
      rewrite_block(&(Rewriter){.arena = arena, .expr = read_raw, .context = builder}, interface->inspector);
  const Symbol *measured = symbol_new(arena, SYMBOL_VARIABLE, "measured", TYPE_BOOL);
  const Symbol **found = NEW_ARRAY(arena, const Symbol *, interface->sizes.count);
  FOR_EACH (size, interface->sizes) {
    const View *view = view_of(builder, size.array);
    const char *other = view->bounded ? NULL : clashing_with(builder, view);
    if (other && !size.greatest)
      return fail(
          diagnostic, FAILURE_INPUT, size.array->location,
          "how much of `%s` is used depends on what the function writes, so it cannot be tested for overlap with "
          "`%s`; declare it `restrict`, or with its extent, as `%s[n]`",
          size.array->name, other, size.array->name);
    if (other)
      needed = expr_bool(arena, true);
    found[size_index] = symbol_new(arena, SYMBOL_VARIABLE, size.size->name, TYPE_INDEX);
    emit(builder, stmt_var(arena, found[size_index], expr_index(arena, UNMEASURED_SIZE)));
    if (size.greatest)
      PUSH(arena, &inspection,
           stmt_assign(arena, expr_read(arena, found[size_index]),
                       index_sum(arena, expr_read(arena, size.greatest), 0, NULL, 1)));
    else
      sound = expr_binary(arena, OP_AND, sound, expr_unary(arena, OP_NOT, expr_read(arena, interface->sizes_matter)));
  }
  if (needed->kind == EXPR_LITERAL)
    PUSH(arena, &interface->notices,
         "each call first scans the subscripts that depend on data, to test for overlap, and no "
         "time shown counts that; `restrict` on the pointers avoids it");
  PUSH(arena, &inspection, stmt_assign(arena, expr_read(arena, measured), sound));
  require_sources(builder, needed);
  emit(builder, stmt_var(arena, measured, expr_bool(arena, true)));
  emit(builder, stmt_if(arena, needed, inspection, (Block){0}));
  require(builder, expr_read(arena, measured));
  int known = builder->spans.count;
  FOR_EACH (size, interface->sizes) {
    emit(builder, stmt_let(arena, size.size, expr_read(arena, found[size_index])));
    if (!view_of(builder, size.array)->bounded)
      add_span(builder, view_of(builder, size.array));
  }
  require_apart(builder, known);
  return true;
}

static void call_kernel(Builder *builder) {
  Arena *arena = builder->arena;
  CInterface *interface = builder->import->interface;
  const Raiser *raiser = &builder->import->raiser;
  Function *callee = NEW(arena, Function);
  *callee = (Function){.kind = FUNCTION_FUNC, .name = builder->kernel->name, .external = true};
  Expr *call = NEW(arena, Expr);
  *call = (Expr){.kind = EXPR_CALL, .type = TYPE_INDEX, .callee = interface->call = callee};
  FOR_EACH (parameter, builder->kernel->parameters) {
    const Expr *argument = map_get(&builder->addresses, parameter);
    if (parameter->kind == SYMBOL_VALUE)
      argument = expr_read(arena, parameter);
    else if (parameter == raiser->result)
      argument = expr_read(arena, interface->scratch);
    PUSH(arena, &call->operands, argument);
  }
  block_bind(arena, builder->out, "called", call);
  emit(builder, stmt_assign(arena, expr_read(arena, interface->ran), expr_bool(arena, true)));
}

/* If the kernel has left, the fallback gets the frame, and all that was to be freed. */
static void hand_over_if_left(Builder *builder, const Handover *handover) {
  Arena *arena = builder->arena;
  const CInterface *interface = builder->import->interface;
  const Expr *ran = expr_read(arena, interface->ran),
             *passed = load_pointer(arena, expr_read(arena, interface->scratch));
  require(builder, is_not_null(arena, load_pointer(arena, builder->frame)));
  for (int i = 0; i < handover->objects; i++)
    emit(builder,
         stmt_assign(arena, load_pointer(arena, frame_address(arena, handover, builder->frame, FRAME_OBJECTS, i)),
                     builder->frees.items[i]->value));
  emit(builder, stmt_assign(arena, passed, builder->frame));
  emit(builder, stmt_assign(arena, ran, expr_bool(arena, false)));
  const Expr *kept = expr_binary(arena, OP_OR, ran, expr_unary(arena, OP_NOT, is_not_null(arena, passed)));
  builder->frees = block_of(arena, stmt_if(arena, kept, builder->frees, (Block){0}));
}

bool build_guard(Import *import, const Function *kernel, Diagnostic *diagnostic) {
  Arena *arena = import->arena;
  CInterface *interface = import->interface;
  interface->ran = symbol_new(arena, SYMBOL_VARIABLE, "ran", TYPE_BOOL);
  interface->scratch = symbol_new(arena, SYMBOL_VALUE, "scratch", TYPE_INDEX);
  interface->sizes_matter = symbol_new(arena, SYMBOL_VALUE, "sizes_matter", TYPE_BOOL);
  Builder builder = {import, arena, kernel, &interface->guard, {.arena = arena}, {.arena = arena}, .holder = NULL};
  const Symbol *least;
  build_inspector(import, &least);
  bind_values(&builder);
  require_modest_indices(&builder);
  allocate_lent_objects(&builder);
  bind_cells(&builder, SYMBOL_REFERENCE);
  require_compared_pointers(&builder);
  fill_address_table(&builder);
  FOR_EACH (view, import->views)
    if (view->object->kind == OBJECT_ROWS)
      bind_rows(&builder, view);
  FOR_EACH (object, import->raiser.objects)
    if (object->indexed && symbols_contain(kernel->parameters, object->witness))
      bind_table_witness(&builder, object);
  FOR_EACH (assumption, kernel->assumptions)
    require(&builder, assumption);
  FOR_EACH (view, import->views) {
    if (is_local(view->object) || is_constant(view->object))
      continue;
    bind_address(&builder, view);
    if (view->bounded)
      add_span(&builder, view);
  }
  FOR_EACH (object, import->raiser.objects) /* the pointers that it has followed must stay as they are */
    if (object->kind == OBJECT_POINTEE && !object->parent->slot && map_get(&builder.addresses, object))
      add_scalar_span(&builder, object->parent);
  require_apart(&builder, 0);
  if (interface->sizes.count > 0 && !measure(&builder, least, diagnostic))
    return false;
  call_kernel(&builder);
  if (import->raiser.handover)
    hand_over_if_left(&builder, import->raiser.handover);
  block_append(arena, builder.holder, builder.frees);
  return true;
}
