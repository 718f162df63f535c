/* What reading or writing at an address means. */
#include "ir/c/raiser.h"

void make_parameter(Raiser *raiser, Symbol *symbol, const CType *type) {
  Scalar scalar = type->scalar;
  symbol->inferred |= type->handle;
  symbol->initial = type->handle ? expr_index(raiser->arena, 0) : symbol->initial;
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
    raiser->learnt |= is_local(object) || raiser->function->calls.count > 0;
  }
  Symbol *cell = &object->cell->symbol;
  if (object->cell->type->kind != type->kind || object->cell->type->scalar != type->scalar)
    note_defect(raiser, raw->location, "`%s` is used as two different types; convert its value instead", cell->name);
  if (is_local(object) || type->kind == CTYPE_POINTER)
    return cell;
  *cell = (Symbol){
      .kind = SYMBOL_REFERENCE, .name = cell->name, .location = cell->location, .type = SCALAR_TYPE(type->scalar)};
  bool changes = object->written || (object->reread && !is_watched(raiser, object)) || is_allocated(object);
  if (changes || object->tested) {
    cell->direction = changes ? DIRECTION_INOUT : DIRECTION_IN;
    cell->optional = object->tested;
    return cell;
  }
  make_parameter(raiser, cell, type);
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

const Expr *element_at(Raiser *raiser, Object *object, const Expr *raw, const Expr *address) {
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
  if (expr_is_zero(offset_part(raiser, address)) && !object->record)
    return true;
  mark_indexed(raiser, object);
  return false;
}

const Expr *raise_load(Raiser *raiser, const Expr *raw, const Expr *address) {
  const CType *type = raw_symbol(raw->symbol)->type;
  address = widen(&raiser->solver, raiser->scope, address);
  Object *object = object_at(raiser, address);
  if (!is_cell(raiser, object, address)) {
    if (type->kind != CTYPE_POINTER)
      return element_at(raiser, object, raw, address);
    return object && object->indexed ? load_table_pointer(raiser, object, raw, address)
                                     : lost_pointer(raiser, raw->location);
  }
  if (is_constant(object) && type->kind == CTYPE_NUMBER)
    return expr_literal(raiser->arena, type->scalar, value_load(type->scalar, initial_contents(object), 0));
  note_read_of(raiser, object);
  const Symbol *cell = cell_of(raiser, object, raw);
  if (type->kind == CTYPE_POINTER)
    return load_lone_pointer(raiser, object, raw);
  return cell->kind == SYMBOL_VALUE ? read_parameter(raiser, cell, type->scalar)
                                    : read_variable(raiser, cell, raw->location);
}

void note_store(Raiser *raiser, Object *object) {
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
static void hand_over(Raiser *raiser, Object *holder, const Expr *raw, const Expr *value) {
  Object *target = object_at(raiser, value);
  if (holder && target && target->kind == OBJECT_ROOT && target->origin->role == ROLE_HEAP)
    target->holder = holder;
  else
    note_defect(raiser, raw->location,
                "an --init function can store only what malloc gives it; use subscripts instead");
}

void raise_store(Raiser *raiser, const Expr *raw, const Expr *address, const Expr *value) {
  address = widen(&raiser->solver, raiser->scope, address);
  Object *object = object_at(raiser, address);
  bool cell = is_cell(raiser, object, address), pointer = raw_symbol(raw->symbol)->type->kind == CTYPE_POINTER;
  if (pointer && raiser->for_setup && !(cell && is_local(object))) {
    hand_over(raiser, object, raw, value);
    return;
  }
  if (object && is_constant(object))
    note_defect(raiser, raw->location, "`%s` is const, but this writes it; drop the `const`", object->base.name);
  if (object)
    note_store(raiser, object);
  const Symbol *variable = cell ? cell_of(raiser, object, raw) : NULL;
  if (pointer && cell)
    store_lone_pointer(raiser, object, raw, value);
  else if (pointer)
    store_table_pointer(raiser, object, raw, address, value);
  else if (cell)
    assign_variable(raiser, variable, value, raw->location);
  else
    emit_raised(raiser, stmt_assign(raiser->arena, element_at(raiser, object, raw, address), value));
}
