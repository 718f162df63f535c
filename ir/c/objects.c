/* The objects of a function, and which of them an address lies in. */
#include <string.h>

#include "ir/c/raiser.h"

void learn(Raiser *raiser, bool *fact) {
  raiser->learnt |= !*fact;
  *fact = true;
}

Object *object_for(Raiser *raiser, ObjectKind kind, Object *parent, const RawSymbol *origin, const CType *type) {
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
  object->subscript = (Symbol){.name = "subscript", .type = TYPE_INDEX};
  PUSH(arena, &raiser->objects, object);
  map_put(&raiser->by_symbol, &object->base, object);
  map_put(&raiser->by_symbol, &object->memory, object);
  raiser->learnt |= (is_local(object) && kind == OBJECT_FIELD) || raiser->function->calls.count > 0;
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

Object *based_on(const Raiser *raiser, const Expr *expr) {
  Object *object = expr->kind == EXPR_NAME ? map_get(&raiser->by_symbol, expr->symbol) : NULL;
  return object && expr->symbol == &object->base ? object : NULL;
}

Object *object_with_memory(const Raiser *raiser, const Symbol *symbol) {
  Object *object = symbol ? map_get(&raiser->by_symbol, symbol) : NULL;
  return object && symbol == &object->memory && object->kind != OBJECT_LOST ? object : NULL;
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

const Symbol *scalar_of_object(const Object *object) {
  return object->slot ? object->slot : object->cell ? &object->cell->symbol : NULL;
}

bool is_allocated(const Object *object) {
  return root_of(object) && (root_of(object)->role == ROLE_STACK || root_of(object)->role == ROLE_HEAP);
}

bool is_local(const Object *object) {
  return is_allocated(object) && !outermost_object((Object *)object)->lent;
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

void mark_indexed(Raiser *raiser, Object *object) {
  if (object->kind == OBJECT_FIELD && object->origin->type->kind != CTYPE_ARRAY)
    mark_indexed(raiser, object->parent); /* it reaches its neighbours */
  else if (raiser->probes == 0)
    learn(raiser, &object->indexed);
}

const Expr *field_address(Raiser *raiser, const Expr *record, const RawSymbol *field) {
  record = widen(&raiser->solver, raiser->scope, record);
  Object *object = object_at(raiser, record);
  if (object && !object->indexed) {
    bool same_struct = !object->cell && (!object->record || object->record == field->record);
    if (same_struct && expr_is_zero(offset_part(raiser, record))) {
      object->record = field->record;
      return base_of(raiser, object_for(raiser, OBJECT_FIELD, object, field, field->type));
    }
    mark_indexed(raiser, object);
  }
  if (object && object->element->kind == CTYPE_VOID)
    object->element = field->record;
  return index_sum(raiser->arena, record, 0, NULL, field->offset);
}

/* The guard allocates it once, before the kernel starts. */
static void check_lendable(Raiser *raiser, Object *object, const Stmt *raw, const Expr *bytes) {
  object->bytes = bytes;
  object->restricted = true;
  if (!is_invariant(&raiser->solver, bytes) || (object->repeated && object->origin->role == ROLE_HEAP))
    note_defect(raiser, raw->location,
                "the address of `%s` is stored or passed on, so it must be allocated outside loops, at a size that "
                "follows from the parameters; move this line out",
                object->base.name);
}

void declare_object(Raiser *raiser, const Stmt *raw) {
  Arena *arena = raiser->arena;
  Object *root = root_object(raiser, raw_symbol(raw->symbol));
  const Expr *bytes = pinned(raiser, "bytes", widen(&raiser->solver, raiser->scope, raise_expr(raiser, raw->value)));
  root->home = raiser->out;
  root->depth = raiser->loops.count;
  root->repeated = root->depth > 0;
  root->zeroed = !raw->undefined;
  root->part = NULL;
  if (root->lent)
    check_lendable(raiser, root, raw, bytes);
  else
    bytes = cut_from_block(raiser, root, bytes);
  FOR_EACH (object, raiser->objects) {
    if (outermost_object(object) != root)
      continue;
    Stmt *array = stmt_var(arena, &object->memory, object == root ? bytes : ctype_bytes(arena, object->origin->type));
    array->undefined = raw->undefined;
    array->location = raw->location;
    PUSH(arena, root->home, array);
    if (object->cell && root->lent && !raw->undefined)
      assign_variable(raiser, &object->cell->symbol, expr_number(arena, object->cell->symbol.type, 0), raw->location);
    if (!object->cell || root->lent)
      continue;
    Stmt *cell = stmt_var(arena, &object->cell->symbol, NULL);
    cell->undefined = raw->undefined;
    emit_raised(raiser, cell);
    set_known(raiser, cell->symbol, NULL);
  }
}

void free_object(Raiser *raiser, const Stmt *raw) {
  const Expr *address = raise_expr(raiser, raw->value);
  Object *object = object_at(raiser, address);
  if (object && object->kind == OBJECT_ROOT && object->origin->role == ROLE_HEAP)
    object->freed |= object->home == raiser->out;
  else if (!expr_is_integer(address, NULL))
    note_defect(raiser, raw->location, "a kernel can free only what it allocates; move this to its caller");
}
