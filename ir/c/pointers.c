/* Pointers in memory, and comparisons of pointers.
 *
 * A lone pointer is a variable, and so is each of a short array's, as in `double *buffers[2]`. Those of any other array
 * are the caller's rows, or the function's own, for tables.c. Whatever is stored in the caller's memory is
 * also stored as a number. */
#include "ir/c/raiser.h"

enum { MAX_MEMBERS = 4 };

static const CType *type_of(const Expr *raw) {
  return raw_symbol(raw->symbol)->type;
}

static Object *pointee_of(Raiser *raiser, Object *holder) {
  return object_for(raiser, OBJECT_POINTEE, holder, NULL, holder->cell->type);
}

static void check_unchanged(Raiser *raiser, const Object *holder, Location location) {
  if (holder->changer && !is_watched(raiser, holder))
    note_defect(raiser, location,
                "`%s` may change where `%s` points; give the file that defines it with --link FILE.c, or keep `%s` out "
                "of its reach: a local copy, a `static` global or behind a `restrict` parameter",
                holder->changer->callee, holder->base.name, holder->base.name);
}

const Expr *load_lone_pointer(Raiser *raiser, Object *holder, const Expr *raw) {
  check_unchanged(raiser, holder, raw->location);
  return is_local(holder) || holder->slot ? read_variable(raiser, &holder->cell->symbol, raw->location)
                                          : base_of(raiser, pointee_of(raiser, holder));
}

void store_lone_pointer(Raiser *raiser, Object *holder, const Expr *raw, const Expr *value) {
  Arena *arena = raiser->arena;
  assign_variable(raiser, &holder->cell->symbol, value, raw->location);
  if (is_local(holder))
    return;
  if (!holder->slot) {
    holder->slot =
        symbol_new(arena, SYMBOL_REFERENCE, arena_format(arena, "%s.address", holder->base.name), TYPE_INDEX);
    holder->slot->direction = DIRECTION_INOUT;
    holder->slot->location = holder->base.location;
    raiser->learnt = true;
  }
  Expr *slot = expr_read(arena, holder->slot);
  slot->location = raw->location;
  value = as_number(raiser, read_variable(raiser, &holder->cell->symbol, raw->location), raw->location);
  emit_raised(raiser, stmt_assign(arena, slot, value));
}

void declare_changed_pointers(Raiser *raiser) {
  FOR_EACH (object, raiser->objects) {
    if (!object->slot || object->indexed)
      continue;
    emit_raised(raiser, stmt_var(raiser->arena, &object->cell->symbol, NULL));
    if (!is_allocated(object))
      assign_variable(raiser, &object->cell->symbol, base_of(raiser, pointee_of(raiser, object)), NOWHERE);
  }
}

static const Expr *row_address(Raiser *raiser, Object *table, const Expr *raw, const Expr *address) {
  Arena *arena = raiser->arena;
  const CType *element = type_of(raw)->element;
  const Expr *row = table_subscript(raiser, address);
  bool is_plane = element->kind == CTYPE_POINTER && table->kind != OBJECT_ROWS;
  if (!row || table->element->kind != CTYPE_POINTER || !(element->kind == CTYPE_NUMBER || is_plane))
    return refuse_table(raiser, raw,
                        "of the caller's arrays that hold pointers, only `double **` and `double ***`, of any type of "
                        "number, can be imported");
  if (table->written)
    return refuse_table(raiser, raw, "the function changes the pointers in this array, and then follows them");
  note_read_of(raiser, table);
  check_unchanged(raiser, table, raw->location);
  Object *rows = object_for(raiser, OBJECT_ROWS, table, NULL, element);
  if (!rows->stride) {
    const char *name = arena_format(arena, "%s.%s", rows->base.name, is_plane ? "rows" : "stride");
    rows->stride = symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX);
    rows->stride->location = rows->base.location;
    rows->stride->inferred = true;
  }
  make_parameter(raiser, rows->stride, ctype_number(SCALAR_I64));
  return index_sum(arena, base_of(raiser, rows), scalar_bytes(element->scalar),
                   index_product(arena, row, expr_read(arena, rows->stride)), 0);
}

/* 0 unless the array's pointers can be followed one by one. */
static int member_count(const Object *table) {
  int64_t count = 0;
  if (table && !table->computed && table->element->kind == CTYPE_POINTER && table->raw_count &&
      table->kind != OBJECT_POINTEE && table->origin->type->kind == CTYPE_ARRAY)
    expr_is_integer(table->raw_count, &count);
  return count <= MAX_MEMBERS ? (int)count : 0;
}

static const Expr *member_address(Raiser *raiser, Object *table, int position) {
  Arena *arena = raiser->arena;
  table->members = table->members ? table->members : NEW_ARRAY(arena, Object *, MAX_MEMBERS);
  if (!table->members[position]) {
    RawSymbol *field = raw_symbol_new(arena, ROLE_FIELD, arena_format(arena, "%d", position), table->element, NOWHERE);
    field->offset = position * (int64_t)sizeof(void *);
    table->members[position] = object_for(raiser, OBJECT_FIELD, table, field, field->type);
  }
  return base_of(raiser, table->members[position]);
}

static const Expr *load_member(Raiser *raiser, Object *table, const Expr *raw, const Expr *subscript) {
  Arena *arena = raiser->arena;
  const Expr *pointer = NULL;
  int64_t only = -1;
  expr_is_integer(subscript, &only);
  for (int position = member_count(table) - 1; position >= 0; position--) {
    if (only >= 0 && only < member_count(table) && position != only)
      continue;
    const Expr *member = raise_load(raiser, raw, member_address(raiser, table, position));
    const Expr *chosen = expr_binary(arena, OP_EQUAL, subscript, expr_index(arena, position));
    pointer = pointer ? choose_value(raiser, chosen, member, pointer) : member;
  }
  return decided(raiser, pointer);
}

const Expr *load_table_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address) {
  if (member_count(table) > 0 && table_subscript(raiser, address))
    return load_member(raiser, table, raw, table_subscript(raiser, address));
  return (is_local(table) ? load_own_pointer : row_address)(raiser, table, raw, address);
}

void store_table_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address, const Expr *value) {
  const Expr *subscript = member_count(table) > 0 ? table_subscript(raiser, address) : NULL;
  int64_t position;
  if (subscript && expr_is_integer(subscript, &position) && position >= 0 && position < member_count(table)) {
    raise_store(raiser, raw, member_address(raiser, table, (int)position), value);
    return;
  }
  if (table && raiser->probes == 0)
    learn(raiser, &table->computed);
  if (table && is_local(table)) {
    store_own_pointer(raiser, table, raw, address, value);
    return;
  }
  value = table ? as_number(raiser, value, raw->location) : value; /* a later run may yet find the table */
  emit_raised(raiser, stmt_assign(raiser->arena, element_at(raiser, table, raw, address), value));
}

static const Expr *test_presence(Raiser *raiser, Object *object, Op op) {
  Expr *present = NEW(raiser->arena, Expr);
  *present = (Expr){.kind = EXPR_PRESENT, .type = TYPE_BOOL, .symbol = &object->memory};
  if (object->kind == OBJECT_ROWS)
    note_defect(raiser, object->base.location, "a row of `%s` is tested against NULL; leave that test to the caller",
                object->base.name);
  if (object->may_be_null)
    note_defect(raiser, object->base.location,
                "a pointer into `%s` is tested against NULL, but comes from an array that starts as zeros; keep a flag "
                "for each of its pointers instead",
                object->base.name);
  bool nullable =
      object->kind == OBJECT_POINTEE || (object->kind == OBJECT_ROOT && object->origin->role == ROLE_PARAMETER);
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
  if ((first && expr_is_zero(right)) || (second && expr_is_zero(left)))
    return test_presence(raiser, first ? first : second, op);
  if (!first || !second || !expr_is_zero(offset_part(raiser, left)) || !expr_is_zero(offset_part(raiser, right)))
    return comparison;
  if (!is_allocated(first) && !is_allocated(second))
    PUSH(arena, &raiser->distinct, (ObjectPair){first, second});
  return expr_bool(arena, op == OP_NOT_EQUAL);
}
