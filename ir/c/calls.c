/* Calls that stay as they are: what each is given, and which objects it may read or change. */
#include "ir/c/finder.h"

typedef struct {
  Raiser *raiser;
  Location location;
  ObjectList given;     /* outermost objects */
  bool stray;           /* it is also given a pointer that another call returned */
  bool saves;           /* it is only the fallback that gets the addresses */
  bool last;            /* a jump out of all its loops follows the call */
  SymbolList witnesses; /* of the watched objects that it may change */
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
  if (!lender->saves || is_allocated(object))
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
  return lend(&(Lender){.raiser = raiser, .location = location}, value);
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

void note_read_of(Raiser *raiser, Object *object) {
  if (!object->changer) {
    object->read_first = true;
    return;
  }
  learn(raiser, &object->reread);
  if (object->read_until < raiser->calls_passed) {
    object->read_until = raiser->calls_passed;
    raiser->learnt = true;
  }
  if (object->last_nest_read < raiser->nests_passed) {
    object->last_nest_read = raiser->nests_passed;
    raiser->learnt = true;
  }
}

static bool reads_memory(const Expr *raw) {
  return raw->kind == EXPR_LOAD && raw->operands.count > 0;
}

static bool jumps_out_of(Arena *arena, const Stmt *loop, const Stmt *raw) {
  ExprList tests = {0};
  expr_flatten(arena, loop->condition, OP_AND, &tests);
  FOR_EACH (test, tests)
    if (raw->kind == STMT_ASSIGN && raw->target->symbol == tested_flag(test))
      return exprs_equal(raw->value, expr_bool(arena, true));
  return false;
}

/* Whether the block holds the call, and after it a jump out of the loop, with no use of memory in between. */
static bool leaves_after(Arena *arena, const Stmt *loop, Block block, const Stmt *call) {
  bool called = false;
  FOR_EACH (raw, block) {
    if (called && jumps_out_of(arena, loop, raw))
      return true;
    if (called && block_has_part(block_of(arena, raw), reads_memory))
      return false;
    if (leaves_after(arena, loop, raw->body, call) || leaves_after(arena, loop, raw->otherwise, call))
      return true;
    called |= raw == call;
  }
  return false;
}

static bool may_be_read_again(const Lender *lender, const Object *object) {
  const Raiser *raiser = lender->raiser;
  if (lender->last)
    return object->last_nest_read > raiser->nests_passed;
  return raiser->loops.count > 0 || object->read_until >= raiser->calls_passed;
}

bool is_watched(const Raiser *raiser, const Object *object) {
  if (!raiser->handover || !object->reread || is_allocated(object))
    return false;
  if (object->indexed) /* only the table of a `double **` */
    return object->kind != OBJECT_ROWS && object->element->kind == CTYPE_POINTER &&
           object->element->element->kind == CTYPE_NUMBER;
  if (!object->cell)
    return false;
  const CType *type = object->cell->type;
  return type->kind == CTYPE_POINTER ||
         (scalar_is_integer(type->scalar) && !type->handle && !object->written && !object->tested && !object->idle);
}

typedef struct {
  Arena *arena;
  SymbolList symbols;
} Deciders;

static bool add_decider(void *context, const Expr *expr) {
  Deciders *deciders = context;
  if (expr->symbol)
    symbols_add(deciders->arena, &deciders->symbols, expr->symbol);
  return true;
}

static bool add_subscripts(void *context, const Expr *expr) {
  for (int i = 0; expr->kind == EXPR_LOAD && i < expr->operands.count; i++)
    visit_expr(&(Visitor){.expr = add_decider, .context = context}, expr->operands.items[i]);
  return true;
}

static bool add_deciding_value(void *context, const Stmt *stmt) {
  const Deciders *deciders = context;
  Visitor adder = {.expr = add_decider, .context = context};
  if (stmt->kind == STMT_FOR)
    visit_expr(&adder, stmt->condition);
  if (stmt->kind == STMT_FOR || stmt->kind == STMT_VAR ||
      symbols_contain(deciders->symbols, stmt->target ? stmt->target->symbol : stmt->symbol))
    visit_expr(&adder, stmt->value);
  return true;
}

void find_idle_integers(Raiser *raiser, Block body) {
  Deciders deciders = {.arena = raiser->arena};
  for (int known = -1; known < deciders.symbols.count;) {
    known = deciders.symbols.count;
    visit_block(&(Visitor){add_subscripts, add_deciding_value, &deciders}, body);
  }
  FOR_EACH (object, raiser->objects)
    if (object->reread && object->cell && object->cell->type->kind == CTYPE_NUMBER &&
        !symbols_contain(deciders.symbols, &object->cell->symbol))
      learn(raiser, &object->idle);
}

const Symbol *left_flag(const Raiser *raiser) {
  return raiser->handover ? raiser->handover->left : NULL;
}

/* That of a table is the pointers to the rows in use, which the guard counts. */
static const Symbol *witness_of(Arena *arena, Object *object) {
  if (!object->witness) {
    object->witness = symbol_new(arena, SYMBOL_REFERENCE, arena_format(arena, "%s.now", object->base.name), TYPE_INDEX);
    object->witness->direction = DIRECTION_INOUT;
  }
  if (!object->indexed) {
    object->witness->type = SCALAR_TYPE(object->cell->type->scalar);
    return object->slot ? object->slot : object->witness;
  }
  if (object->witness->extents.count == 0) {
    Symbol *count = symbol_new(arena, SYMBOL_VALUE, arena_format(arena, "%s.watched", object->base.name), TYPE_INDEX);
    count->inferred = true;
    count->initial = expr_index(arena, 1);
    PUSH(arena, &object->witness->extents, expr_read(arena, count));
  }
  return object->witness;
}

static const Expr *reach_of(Lender *lender, const RawCall *call) {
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
    if (!call->writes)
      continue;
    note_change(raiser, object, call);
    /* What is never read again may have been freed. */
    if (is_watched(raiser, object) && may_be_read_again(lender, object)) {
      PUSH(raiser->arena, &lender->witnesses, witness_of(raiser->arena, object));
      sum = with_address(raiser->arena, sum, LAST(lender->witnesses), lender->location);
    }
  }
  return sum;
}

/* Notes the scalars' values, and gives the test for a change. A pointer comes before what lies behind it. */
static const Expr *watch_scalars(const Lender *lender) {
  Arena *arena = lender->raiser->arena;
  const Expr *changed = NULL;
  FOR_EACH (witness, lender->witnesses) {
    if (witness->extents.count > 0)
      continue;
    Expr *now = expr_read(arena, witness);
    now->location = lender->location;
    const Expr *before = block_bind(arena, lender->raiser->out, "before", now);
    changed = expr_join(arena, OP_OR, changed, expr_binary(arena, OP_NOT_EQUAL, now, before));
  }
  return changed;
}

static const Expr *element_of(Arena *arena, const Symbol *array, const Symbol *subscript) {
  ExprList subscripts = {0};
  PUSH(arena, &subscripts, expr_read(arena, subscript));
  return expr_load(arena, array, subscripts);
}

/* Copies a table's pointers. Gives the flag that `after` sets if one of them has changed, or `changed` holds. */
static const Expr *watch_table(const Lender *lender, const Symbol *table, const Expr *changed, Block *after) {
  Raiser *raiser = lender->raiser;
  Arena *arena = raiser->arena;
  if (raiser->loops.count > 1)
    note_defect(raiser, lender->location, "a look at every row would cost more than an inner loop's iteration");
  const Expr *zero = expr_index(arena, 0), *count = table->extents.items[0];
  Symbol *before = symbol_new(arena, SYMBOL_VARIABLE, "before", TYPE_INDEX);
  PUSH(arena, &before->extents, count);
  emit_raised(raiser, stmt_var(arena, before, NULL));
  const Symbol *row = symbol_new(arena, SYMBOL_VALUE, "watched", TYPE_INDEX);
  const Stmt *copy = stmt_assign(arena, element_of(arena, before, row), element_of(arena, table, row));
  emit_raised(raiser, stmt_for(arena, row, zero, count, block_of(arena, copy)));

  const Expr *moved = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "moved", TYPE_BOOL));
  row = CLONE(arena, Symbol, row);
  const Expr *differs = expr_binary(arena, OP_NOT_EQUAL, element_of(arena, before, row), element_of(arena, table, row));
  Stmt *search = stmt_for(arena, row, zero, count, block_of(arena, stmt_assign(arena, moved, differs)));
  search->condition = expr_unary(arena, OP_NOT, moved);
  PUSH(arena, after, stmt_var(arena, moved->symbol, changed ? changed : expr_bool(arena, false)));
  PUSH(arena, after, search);
  return moved;
}

static void save(Raiser *raiser, const Symbol *symbol, const Expr *value, Block *out) {
  const Expr *place = saved_place(raiser->arena, raiser->handover, symbol);
  PUSH(raiser->arena, out, stmt_assign(raiser->arena, place, expr_cast(raiser->arena, place->type.scalar, value)));
}

static void leave_if(Raiser *raiser, const Expr *changed, const Expr *call) {
  Arena *arena = raiser->arena;
  Handover *handover = raiser->handover;
  const Site *site = map_get(&handover->sites, call);
  if (!handover->left) {
    map_put(&handover->sites, call, NEW(arena, Site));
    return;
  }
  if (!site) {
    note_defect(raiser, call->location, "the kernel cannot leave here");
    return;
  }
  Block saves = {0};
  Lender lender = {.raiser = raiser, .location = call->location, .saves = true};
  save(raiser, handover->left, expr_index(arena, site->number), &saves);
  FOR_EACH (symbol, site->live)
    save(raiser, symbol, lend(&lender, raise_expr(raiser, expr_read(arena, symbol))), &saves);
  assign_variable(raiser, handover->left, changed, call->location);
  emit_raised(raiser, stmt_if(arena, expr_read(arena, handover->left), saves, (Block){0}));
}

void raise_call(Raiser *raiser, const Stmt *raw) {
  Lender lender = {.raiser = raiser, .location = raw->value->location};
  const Stmt *outermost = raiser->loops.count > 0 ? raiser->loops.items[0] : NULL;
  lender.last = outermost && leaves_after(raiser->arena, outermost, outermost->body, raw);
  Expr *call = CLONE(raiser->arena, Expr, raw->value);
  call->operands = (ExprList){0};
  const RawCall *kept = (const RawCall *)call->callee;
  PUSH(raiser->arena, &call->operands, lend(&lender, raise_expr(raiser, raw->value->operands.items[0])));
  FOR_EACH (type, kept->arguments) {
    const Expr *value = raise_expr(raiser, raw->value->operands.items[type_index + 1]);
    lender.stray |= type->kind == CTYPE_POINTER && !expr_is_zero(value) && !holds_base(raiser, value);
    PUSH(raiser->arena, &call->operands, lend(&lender, value));
  }
  raiser->calls_passed += raiser->probes == 0;
  PUSH(raiser->arena, &call->operands, reach_of(&lender, kept));
  const Expr *changed = watch_scalars(&lender);
  Block after = {0};
  FOR_EACH (witness, lender.witnesses)
    if (witness->extents.count > 0)
      changed = watch_table(&lender, witness, changed, &after);
  assign_variable(raiser, raw->target->symbol, call, raw->location);
  block_append(raiser->arena, raiser->out, after);
  if (changed)
    leave_if(raiser, changed, raw->value);
}
