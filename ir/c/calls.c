/* Calls that stay as they are: what each is given, and which objects it may read or change. */
#include "ir/c/raiser.h"

typedef struct {
  Raiser *raiser;
  Location location;
  ObjectList given; /* outermost objects */
  bool stray;       /* it is also given a pointer that another call returned */
} Lender;

static bool objects_contain(ObjectList objects, const Object *object) {
  FOR_EACH (other, objects)
    if (other == object)
      return true;
  return false;
}

static const Expr *lend_base(Rewriter *rewriter, const Expr *expr) {
  Lender *lender = rewriter->context;
  Raiser *raiser = lender->raiser;
  Object *object = based_on(raiser, expr);
  if (!object || object->kind == OBJECT_LOST)
    return NULL;
  if (object->kind == OBJECT_ROWS)
    note_defect(raiser, lender->location,
                "one row of `%s` cannot be stored or passed on; pass `%s` and the row's number", object->base.name,
                object->base.name);
  learn(raiser, &outermost_object(object)->lent);
  PUSH(raiser->arena, &lender->given, outermost_object(object));
  if (!objects_contain(raiser->addressed, object))
    PUSH(raiser->arena, &raiser->addressed, object);
  ExprList position = {0};
  FOR_EACH (other, raiser->addressed)
    if (other == object)
      PUSH(raiser->arena, &position, expr_index(raiser->arena, other_index));
  return expr_load(raiser->arena, raiser->calls, position);
}

static const Expr *lend(Lender *lender, const Expr *value) {
  return rewrite_expr(&(Rewriter){.arena = lender->raiser->arena, .expr = lend_base, .context = lender}, value);
}

const Expr *as_number(Raiser *raiser, const Expr *value, Location location) {
  return lend(&(Lender){raiser, location, {0}, false}, value);
}

/* Nothing changes these while the function runs. */
static bool is_fixed(const Object *outermost) {
  const RawSymbol *origin = outermost->origin;
  return outermost->kind == OBJECT_LOST ||
         (outermost->kind == OBJECT_ROOT &&
          (origin->read_only || (origin->role == ROLE_PARAMETER && outermost->restricted && origin->type->read_only)));
}

/* Whether the rest of the program may know where it is. */
static bool is_public(const Object *outermost) {
  if (outermost->lent || outermost->kind != OBJECT_ROOT)
    return true;
  const RawSymbol *origin = outermost->origin;
  if (origin->role == ROLE_GLOBAL)
    return !origin->internal || origin->other_user;
  return origin->role == ROLE_PARAMETER && origin->type->kind == CTYPE_POINTER && !outermost->restricted;
}

static const Expr *with_address(Arena *arena, const Expr *sum, const Symbol *symbol, Location location) {
  Expr address = {.kind = EXPR_ADDRESS, .type = TYPE_INDEX, .location = location, .symbol = symbol};
  return expr_join(arena, OP_ADD, sum, CLONE(arena, Expr, &address));
}

/* The symbol that holds the object's contents in the kernel; NULL if the kernel takes them by value, or not at all. */
static const Symbol *contents_of(const Object *object) {
  if (object->indexed)
    return &object->memory;
  return object->cell && object->cell->symbol.kind == SYMBOL_REFERENCE ? &object->cell->symbol : object->slot;
}

static void note_change(Raiser *raiser, Object *object, const RawCall *call) {
  object->changer = call;
  if (object->element->kind == CTYPE_POINTER || !contents_of(object))
    return;
  note_store(raiser, object);
  if (!object->indexed)
    set_known(raiser, contents_of(object), NULL);
}

static const Expr *reach_of(const Lender *lender, const RawCall *call) {
  Raiser *raiser = lender->raiser;
  bool anywhere = !call->confined || lender->stray;
  FOR_EACH (object, lender->given) /* one of the caller's pointers may lead to any other */
    anywhere |= !is_allocated(object) && !(object->kind == OBJECT_ROOT && object->origin->read_only);
  const Expr *sum = with_address(raiser->arena, NULL, raiser->calls, lender->location);
  FOR_EACH (object, raiser->objects) {
    const Object *outermost = outermost_object(object);
    if (is_fixed(outermost) || !(anywhere ? is_public(outermost) : objects_contain(lender->given, outermost)))
      continue;
    if (contents_of(object))
      sum = with_address(raiser->arena, sum, contents_of(object), lender->location);
    if (call->writes)
      note_change(raiser, object, call);
  }
  return sum;
}

void raise_call(Raiser *raiser, const Stmt *raw) {
  Lender lender = {raiser, raw->value->location, {0}, false};
  Expr *call = CLONE(raiser->arena, Expr, raw->value);
  call->operands = (ExprList){0};
  const RawCall *kept = (const RawCall *)call->callee;
  PUSH(raiser->arena, &call->operands, lend(&lender, raise_expr(raiser, raw->value->operands.items[0])));
  FOR_EACH (type, kept->arguments) {
    const Expr *value = raise_expr(raiser, raw->value->operands.items[type_index + 1]);
    lender.stray |= type->kind == CTYPE_POINTER && !expr_is_zero(value) && !holds_base(raiser, value);
    PUSH(raiser->arena, &call->operands, lend(&lender, value));
  }
  PUSH(raiser->arena, &call->operands, reach_of(&lender, kept));
  assign_variable(raiser, raw->target->symbol, call, raw->location);
}
