/* Which object an address lies in, and what reading or writing it means. */
#include <string.h>

#include "ir/c/raiser.h"

static void learn(Raiser *raiser, bool *fact) {
  raiser->learnt |= !*fact;
  *fact = true;
}

static Object *object_for(Raiser *raiser, ObjectKind kind, Object *parent, const RawSymbol *origin, const CType *type) {
  Arena *arena = raiser->arena;
  FOR_EACH (object, raiser->objects)
    if (object->kind == kind && object->parent == parent && object->origin == origin)
      return object;
  Object *object = NEW(arena, Object);
  *object = (Object){.kind = kind, .parent = parent, .origin = origin, .element = type};
  bool pointee = kind == OBJECT_POINTEE || (origin && origin->role == ROLE_PARAMETER && type->kind == CTYPE_POINTER);
  if (pointee || type->kind == CTYPE_ARRAY) {
    object->element = type->element;
    object->raw_count = type->count;
    object->restricted = type->restricted && kind == OBJECT_ROOT;
  }
  object->indexed =
      kind == OBJECT_ROWS || type->kind == CTYPE_ARRAY || object->raw_count || object->element->kind == CTYPE_ARRAY;
  object->base = (Symbol){.name = "lost", .type = TYPE_INDEX};
  if (kind != OBJECT_LOST)
    object->base = parent ? parent->base : origin->symbol;
  if (kind == OBJECT_FIELD && origin->symbol.name[0] && !strchr(origin->symbol.name, '('))
    object->base.name = arena_format(arena, "%s.%s", parent->base.name, origin->symbol.name);
  object->memory = (Symbol){.kind = SYMBOL_REFERENCE, .name = object->base.name, .type = TYPE_INDEX};
  PUSH(arena, &raiser->objects, object);
  map_put(&raiser->by_symbol, &object->base, object);
  map_put(&raiser->by_symbol, &object->memory, object);
  raiser->learnt |= is_local(object) && kind == OBJECT_FIELD;
  return object;
}

Object *root_object(Raiser *raiser, const RawSymbol *origin) {
  return object_for(raiser, OBJECT_ROOT, NULL, origin, origin->type);
}

const Expr *base_of(Raiser *raiser, Object *object) {
  return expr_read(raiser->arena, &object->base);
}

const Expr *lost_pointer(Raiser *raiser, Location location) {
  Expr *name = expr_read(raiser->arena, &object_for(raiser, OBJECT_LOST, NULL, NULL, ctype_number(SCALAR_VOID))->base);
  name->location = location;
  return name;
}

static Object *based_on(const Raiser *raiser, const Expr *expr) {
  Object *object = expr->kind == EXPR_NAME ? map_get(&raiser->by_symbol, expr->symbol) : NULL;
  return object && expr->symbol == &object->base ? object : NULL;
}

bool holds_base(const Raiser *raiser, const Expr *expr) {
  for (int i = 0; expr->kind == EXPR_OP && i < expr->operands.count; i++)
    if (holds_base(raiser, expr->operands.items[i]))
      return true;
  return based_on(raiser, expr);
}

static const Expr *part_of(Raiser *raiser, const Expr *address, bool base) {
  Arena *arena = raiser->arena;
  if (address->type.scalar != SCALAR_I64)
    return address;
  Linear linear = linear_of(arena, address);
  const Expr *part = expr_index(arena, base ? 0 : linear.constant);
  FOR_EACH (term, linear.terms) {
    const Expr *atom = term.atom;
    if (expr_is_op(atom, OP_SELECT) && pending_choice(raiser, atom)) {
      const Expr *yes = part_of(raiser, atom->operands.items[1], base),
                 *no = part_of(raiser, atom->operands.items[2], base);
      atom = exprs_equal(yes, no) ? yes : expr_ternary(arena, OP_SELECT, atom->operands.items[0], yes, no);
    } else if ((based_on(raiser, atom) != NULL) != base) {
      continue;
    }
    part = index_sum(arena, part, term.coefficient, atom, 0);
  }
  return part;
}

const Expr *base_part(Raiser *raiser, const Expr *address) {
  return part_of(raiser, address, true);
}

const Expr *offset_part(Raiser *raiser, const Expr *address) {
  return part_of(raiser, address, false);
}

Object *object_at(Raiser *raiser, const Expr *address) {
  Object *object = based_on(raiser, base_part(raiser, address));
  return object && object->kind != OBJECT_LOST ? object : NULL;
}

Object *outermost_object(Object *object) {
  return object->kind == OBJECT_FIELD ? outermost_object(object->parent) : object;
}

static const RawSymbol *root_of(const Object *object) {
  object = outermost_object((Object *)object);
  return object->kind == OBJECT_ROOT ? object->origin : NULL;
}

bool is_local(const Object *object) {
  return root_of(object) && (root_of(object)->role == ROLE_STACK || root_of(object)->role == ROLE_HEAP);
}

bool is_constant(const Object *object) {
  return root_of(object) && root_of(object)->constant;
}

const void *initial_contents(const Object *object) {
  if (object->kind != OBJECT_FIELD)
    return object->kind == OBJECT_ROOT ? object->origin->contents : NULL;
  const char *record = initial_contents(object->parent);
  return record ? record + object->origin->offset : NULL;
}

static void mark_indexed(Raiser *raiser, Object *object) {
  if (object->kind == OBJECT_FIELD && object->origin->type->kind != CTYPE_ARRAY)
    mark_indexed(raiser, object->parent); /* it reaches its neighbours */
  else if (raiser->probes == 0)
    learn(raiser, &object->indexed);
}

static bool is_zero(const Expr *expr) {
  return expr->kind == EXPR_LITERAL && expr->value.integer == 0;
}

const Expr *field_address(Raiser *raiser, const Expr *record, const RawSymbol *field) {
  record = widen(&raiser->solver, raiser->scope, record);
  Object *object = object_at(raiser, record);
  if (object && !object->indexed) {
    bool same_struct = !object->cell && (!object->record || object->record == field->record);
    if (same_struct && is_zero(offset_part(raiser, record))) {
      object->record = field->record;
      return base_of(raiser, object_for(raiser, OBJECT_FIELD, object, field, field->type));
    }
    mark_indexed(raiser, object);
  }
  if (object && object->element->kind == CTYPE_VOID)
    object->element = field->record;
  return index_sum(raiser->arena, record, 0, NULL, field->offset);
}

void make_parameter(Raiser *raiser, Symbol *symbol, Scalar scalar) {
  symbol->kind = SYMBOL_VALUE;
  symbol->type = scalar_is_integer(scalar) && scalar_bytes(scalar) >= 4 ? TYPE_INDEX : SCALAR_TYPE(scalar);
  symbols_add(raiser->arena, &raiser->solver.invariants, symbol);
}

const Expr *read_parameter(Raiser *raiser, const Symbol *symbol, Scalar scalar) {
  const Expr *name = expr_read(raiser->arena, symbol);
  return symbol->type.scalar == scalar ? name : narrow_losslessly(raiser->arena, scalar, name);
}

/* A scalar that the kernel only reads is passed by value, so that it can be a size. */
static Symbol *cell_of(Raiser *raiser, Object *object, const Expr *raw) {
  const CType *type = raw_symbol(raw->symbol)->type;
  if (!object->cell) {
    object->cell = raw_symbol_new(raiser->arena, ROLE_VARIABLE, object->base.name, type, object->base.location);
    map_put(&raiser->by_symbol, object->cell, object);
    raiser->learnt |= is_local(object);
  }
  Symbol *cell = &object->cell->symbol;
  if (object->cell->type->kind != type->kind || object->cell->type->scalar != type->scalar)
    note_defect(raiser, raw->location, "`%s` is used as two different types; convert its value instead", cell->name);
  if (is_local(object) || type->kind == CTYPE_POINTER)
    return cell;
  *cell = (Symbol){
      .kind = SYMBOL_REFERENCE, .name = cell->name, .location = cell->location, .type = SCALAR_TYPE(type->scalar)};
  if (object->written || object->tested) {
    cell->direction = object->written ? DIRECTION_INOUT : DIRECTION_IN;
    cell->optional = object->tested;
    return cell;
  }
  make_parameter(raiser, cell, type->scalar);
  if (initial_contents(object) && value_load(type->scalar, initial_contents(object), 0).integer != 0)
    cell->initial =
        expr_literal(raiser->arena, cell->type.scalar, value_load(type->scalar, initial_contents(object), 0));
  return cell;
}

static const Expr *raised_invariant(Raiser *raiser, const Expr *raw) {
  const Expr *value = raw ? widen(&raiser->solver, NULL, raise_expr(raiser, raw)) : NULL;
  return value && is_invariant(&raiser->solver, value) ? value : NULL;
}

/* A variable-length array's extents are variables, and they are set by the time that it is used. */
static void read_declared_sizes(Raiser *raiser, Object *object) {
  const Expr *each = ctype_bytes(raiser->arena, object->element);
  if (each && object->raw_count)
    object->bytes = raised_invariant(raiser, expr_binary(raiser->arena, OP_MULTIPLY, object->raw_count, each));
  else if (object->kind == OBJECT_ROOT && object->origin->role == ROLE_GLOBAL)
    object->bytes = raised_invariant(raiser, ctype_bytes(raiser->arena, object->origin->type));
  object->row_bytes.count = 0;
  for (const CType *type = object->element; type->kind == CTYPE_ARRAY || type->kind == CTYPE_STRUCT;
       type = type->element) {
    const Expr *bytes = raised_invariant(raiser, ctype_bytes(raiser->arena, type));
    if (bytes)
      PUSH(raiser->arena, &object->row_bytes, bytes);
    if (type->kind == CTYPE_STRUCT)
      break;
  }
}

static const Expr *element_at(Raiser *raiser, Object *object, const Expr *raw, const Expr *address) {
  const Expr *offset = offset_part(raiser, address);
  if (object && raiser->probes == 0)
    read_declared_sizes(raiser, object);
  Expr *load = expr_load(raiser->arena, &(object ? object : based_on(raiser, lost_pointer(raiser, NOWHERE)))->memory,
                         (ExprList){.items = &offset, .count = 1});
  load->type = raw->type;
  load->location = raw->location;
  return load;
}

/* Whether the access is to a whole object that is one scalar. */
static bool is_cell(Raiser *raiser, Object *object, const Expr *address) {
  if (!object || object->indexed)
    return false;
  if (is_zero(offset_part(raiser, address)) && !object->record)
    return true;
  mark_indexed(raiser, object);
  return false;
}

static const Expr *row_address(Raiser *raiser, Object *table, const Expr *raw, const Expr *address) {
  Arena *arena = raiser->arena;
  const CType *element = raw_symbol(raw->symbol)->type->element;
  const Expr *row = divide_bytes(&raiser->solver, offset_part(raiser, address), sizeof(void *));
  if (!row || table->element->kind != CTYPE_POINTER || element->kind != CTYPE_NUMBER || is_local(table) ||
      table->kind == OBJECT_ROWS) {
    note_defect(raiser, raw->location,
                "of arrays that hold pointers, only the caller's rows of numbers (`double **`) can be imported; "
                "use one block of memory with subscripts");
    return lost_pointer(raiser, raw->location);
  }
  Object *rows = object_for(raiser, OBJECT_ROWS, table, NULL, element);
  if (!rows->stride) {
    rows->stride = symbol_new(arena, SYMBOL_VALUE, arena_format(arena, "%s.stride", rows->base.name), TYPE_INDEX);
    rows->stride->location = rows->base.location;
    rows->stride->inferred = true;
  }
  make_parameter(raiser, rows->stride, SCALAR_I64);
  return index_sum(arena, base_of(raiser, rows), scalar_bytes(element->scalar),
                   index_product(arena, row, expr_read(arena, rows->stride)), 0);
}

const Expr *raise_load(Raiser *raiser, const Expr *raw, const Expr *address) {
  const CType *type = raw_symbol(raw->symbol)->type;
  address = widen(&raiser->solver, raiser->scope, address);
  Object *object = object_at(raiser, address);
  if (!is_cell(raiser, object, address)) {
    if (type->kind != CTYPE_POINTER)
      return element_at(raiser, object, raw, address);
    return object && object->indexed ? row_address(raiser, object, raw, address) : lost_pointer(raiser, raw->location);
  }
  if (is_constant(object) && type->kind == CTYPE_NUMBER)
    return expr_literal(raiser->arena, type->scalar, value_load(type->scalar, initial_contents(object), 0));
  const Symbol *cell = cell_of(raiser, object, raw);
  if (type->kind == CTYPE_POINTER && !is_local(object))
    return base_of(raiser, object_for(raiser, OBJECT_POINTEE, object, NULL, type));
  return cell->kind == SYMBOL_VALUE ? read_parameter(raiser, cell, type->scalar)
                                    : read_variable(raiser, cell, raw->location);
}

static void note_store(Raiser *raiser, Object *object) {
  learn(raiser, &object->written);
  FOR_EACH (loop, raiser->loops) {
    bool known = false;
    FOR_EACH (store, raiser->stores)
      known |= store.loop == loop && store.object == object;
    if (!known)
      PUSH(raiser->arena, &raiser->stores, (Store){loop, object});
    raiser->learnt |= !known;
  }
}

/* An initialiser may allocate the arrays that it fills. They are then the kernel's own. */
static void store_pointer(Raiser *raiser, Object *holder, const Expr *raw, const Expr *value) {
  Object *target = object_at(raiser, value);
  if (raiser->for_setup && holder && target && target->kind == OBJECT_ROOT && target->origin->role == ROLE_HEAP) {
    target->holder = holder;
    return;
  }
  note_defect(raiser, raw->location,
              "a kernel cannot store a pointer in memory; keep pointers in local variables, or use subscripts instead");
}

void raise_store(Raiser *raiser, const Expr *raw, const Expr *address, const Expr *value) {
  address = widen(&raiser->solver, raiser->scope, address);
  Object *object = object_at(raiser, address);
  bool cell = is_cell(raiser, object, address);
  if (raw_symbol(raw->symbol)->type->kind == CTYPE_POINTER && !(cell && is_local(object))) {
    store_pointer(raiser, object, raw, value);
    return;
  }
  if (object && is_constant(object))
    note_defect(raiser, raw->location, "`%s` is const, but this writes it; drop the `const`", object->base.name);
  if (object)
    note_store(raiser, object);
  if (cell)
    assign_variable(raiser, cell_of(raiser, object, raw), value, raw->location);
  else
    emit_raised(raiser, stmt_assign(raiser->arena, element_at(raiser, object, raw, address), value));
}

void declare_object(Raiser *raiser, const Stmt *raw) {
  Arena *arena = raiser->arena;
  Object *root = root_object(raiser, raw_symbol(raw->symbol));
  const Expr *bytes = pinned(raiser, "bytes", widen(&raiser->solver, raiser->scope, raise_expr(raiser, raw->value)));
  FOR_EACH (object, raiser->objects) {
    if (outermost_object(object) != root)
      continue;
    Stmt *array = stmt_var(arena, &object->memory, object == root ? bytes : ctype_bytes(arena, object->origin->type));
    array->undefined = raw->undefined;
    array->location = raw->location;
    emit_raised(raiser, array);
    if (!object->cell)
      continue;
    Stmt *cell = stmt_var(arena, &object->cell->symbol, NULL);
    cell->undefined = raw->undefined;
    emit_raised(raiser, cell);
    set_known(raiser, cell->symbol, NULL);
  }
}

static const Expr *test_presence(Raiser *raiser, Object *object, Op op) {
  Expr *present = NEW(raiser->arena, Expr);
  *present = (Expr){.kind = EXPR_PRESENT, .type = TYPE_BOOL, .symbol = &object->memory};
  bool nullable = object->kind == OBJECT_POINTEE || object->kind == OBJECT_ROWS ||
                  (object->kind == OBJECT_ROOT && object->origin->role == ROLE_PARAMETER);
  if (!nullable)
    return expr_bool(raiser->arena, op == OP_NOT_EQUAL);
  learn(raiser, &object->tested);
  return op == OP_NOT_EQUAL ? present : expr_unary(raiser->arena, OP_NOT, present);
}

const Expr *compare_pointers(Raiser *raiser, const Expr *comparison) {
  Arena *arena = raiser->arena;
  const Expr *left = widen(&raiser->solver, raiser->scope, comparison->operands.items[0]);
  const Expr *right = widen(&raiser->solver, raiser->scope, comparison->operands.items[1]);
  Object *first = object_at(raiser, left), *second = object_at(raiser, right);
  Op op = comparison->op;
  if (first && first == second) {
    const Expr *gap = index_sum(arena, left, -1, right, 0), *size = ctype_bytes(arena, first->element);
    const Expr *elements = size && size->kind == EXPR_LITERAL ? divide_exactly(&raiser->solver, gap, size) : NULL;
    return expr_binary(arena, op, elements ? elements : gap, expr_index(arena, 0));
  }
  /* While a loop is being tried, its pointers may yet turn out to change objects. */
  if (raiser->probes > 0)
    return expr_binary(arena, op, element_at(raiser, NULL, left, left), right);
  if (op != OP_EQUAL && op != OP_NOT_EQUAL)
    return comparison;
  if ((first && is_zero(right)) || (second && is_zero(left)))
    return test_presence(raiser, first ? first : second, op);
  if (!first || !second || !is_zero(offset_part(raiser, left)) || !is_zero(offset_part(raiser, right)))
    return comparison;
  if (!is_local(first) && !is_local(second))
    PUSH(arena, &raiser->distinct, (ObjectPair){first, second});
  return expr_bool(arena, op == OP_NOT_EQUAL);
}
