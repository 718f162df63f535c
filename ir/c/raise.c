/* Statements, and the runs over the whole function. */
#include "ir/c/raiser.h"
#include "ir/simplify.h"

enum { MAX_STEPS = 2000000 };

static void raise_statement(Raiser *raiser, const Stmt *raw);

void emit_raised(Raiser *raiser, const Stmt *stmt) {
  PUSH(raiser->arena, raiser->out, stmt);
}

void note_defect(Raiser *raiser, Location location, const char *format, ...) {
  if (raiser->probes > 0 || raiser->defect.failure)
    return;
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(raiser->arena, format, arguments);
  va_end(arguments);
  fail(&raiser->defect, FAILURE_INPUT, location.source ? location : raiser->function->location, "%s", message);
}

/* Raises each block on its side of the condition. */
static void raise_branches(Raiser *raiser, const Expr *condition, const Symbol *unless_flag, Block body,
                           Block otherwise, bool splits) {
  Arena *arena = raiser->arena;
  const Scope *outer = raiser->scope;
  Knowledge before = raiser->known, after[2];
  Block sides[2] = {body, otherwise};
  const Nest *nest = raiser->nest;
  for (int i = 0; i < 2; i++) {
    raiser->nest = nest ? CLONE(arena, Nest, &((Nest){.counter = nest->counter})) : NULL;
    raiser->known = copy_knowledge(arena, before);
    raiser->scope = scope_given(arena, outer, condition, i == 0);
    if (splits)
      scope_decide(raiser, outer, condition, i == 0);
    if (unless_flag)
      set_known(raiser, unless_flag, expr_bool(arena, i == 1));
    sides[i] = raise_block(raiser, sides[i]);
    for (int k = 0; k < raiser->known.count; k++)
      raiser->known.items[k].value = decided(raiser, raiser->known.items[k].value);
    after[i] = raiser->known;
  }
  raiser->scope = outer;
  raiser->nest = nest;
  emit_raised(raiser, stmt_if(arena, merge_knowledge(raiser, condition, after[0], after[1]), sides[0], sides[1]));
}

static void raise_if(Raiser *raiser, const Stmt *raw) {
  const Expr *condition = raise_expr(raiser, raw->condition);
  int64_t holds;
  if (expr_is_integer(simplify_expr(raiser->arena, condition), &holds)) {
    Block taken = holds ? raw->body : raw->otherwise;
    FOR_EACH (stmt, taken)
      raise_statement(raiser, stmt);
    return;
  }
  const Expr *negated = expr_is_op(raw->condition, OP_NOT) ? raw->condition->operands.items[0] : NULL;
  bool flag = negated && negated->kind == EXPR_LOAD && raw_symbol(negated->symbol)->role == ROLE_FLAG;
  raise_branches(raiser, condition, flag ? negated->symbol : NULL, raw->body, raw->otherwise, false);
}

static const Expr *assigned_value(Raiser *raiser, const Stmt *raw) {
  const Expr *value = raise_expr(raiser, raw->value);
  bool handle = raw_symbol(raw->target->symbol)->type->handle && !raiser->for_setup;
  return handle ? as_number(raiser, value, raw->location) : value;
}

static void raise_assignment(Raiser *raiser, const Stmt *raw) {
  const Expr *target = raw->target;
  if (target->symbol == left_flag(raiser) && exprs_equal(raw->value, expr_bool(raiser->arena, true))) {
    set_known(raiser, target->symbol, raw->value); /* the call has set it */
    return;
  }
  if (target->operands.count == 0) {
    assign_variable(raiser, target->symbol, assigned_value(raiser, raw), raw->location);
    return;
  }
  const Expr *address = raise_expr(raiser, target->operands.items[0]), *choice = pending_choice(raiser, address);
  if (choice)
    raise_branches(raiser, choice, NULL, block_of(raiser->arena, raw), block_of(raiser->arena, raw), true);
  else
    raise_store(raiser, target, address, assigned_value(raiser, raw));
}

/* A statement that uses a pointer which may be to either of two objects is raised once for each. */
static bool split_on_choice(Raiser *raiser, const Stmt *raw) {
  Block alone = {.items = &raw, .count = 1};
  for (int i = 0; raw->kind != STMT_VAR && i < raiser->known.count; i++) {
    Known known = raiser->known.items[i];
    if (!is_pointer_variable(known.variable) || !pending_choice(raiser, known.value))
      continue;
    const Expr *choice = pending_choice(raiser, decided(raiser, known.value));
    bool overwrites =
        raw->kind == STMT_ASSIGN && raw->target->operands.count == 0 && is_pointer_variable(raw->target->symbol);
    if (choice && !overwrites && block_uses(alone, known.variable)) {
      raise_branches(raiser, choice, NULL, alone, alone, true);
      return true;
    }
  }
  return false;
}

static void raise_statement(Raiser *raiser, const Stmt *raw) {
  if (++raiser->steps > MAX_STEPS || split_on_choice(raiser, raw))
    return;
  switch (raw->kind) {
  case STMT_VAR:
    if (raw_is_object(raw)) {
      declare_object(raiser, raw);
    } else {
      set_known(raiser, raw->symbol, NULL);
      emit_raised(raiser, raw);
    }
    break;
  case STMT_LET: free_object(raiser, raw); break;
  case STMT_ASSIGN: (raw->value->kind == EXPR_CALL ? raise_call : raise_assignment)(raiser, raw); break;
  case STMT_IF: raise_if(raiser, raw); break;
  case STMT_FOR: raise_loop(raiser, raw); break;
  default: {
    Stmt *region = CLONE(raiser->arena, Stmt, raw);
    region->body = raise_block(raiser, raw->body);
    emit_raised(raiser, region);
  }
  }
}

Block raise_block(Raiser *raiser, Block block) {
  Block raised = {0}, *outer = raiser->out;
  raiser->out = &raised;
  FOR_EACH (stmt, block)
    raise_statement(raiser, stmt);
  raiser->out = outer;
  FOR_EACH (object, raiser->objects)
    object->home = object->home == &raised ? NULL : object->home;
  SymbolList declared = {0};
  FOR_EACH (stmt, raised) {
    if (stmt->kind != STMT_LET && stmt->kind != STMT_VAR)
      continue;
    Object *object = map_get(&raiser->by_symbol, stmt->symbol);
    PUSH(raiser->arena, &declared, stmt->symbol);
    if (object)
      PUSH(raiser->arena, &declared, &object->base);
    set_known(raiser, stmt->symbol, NULL);
  }
  forget_uses(raiser, declared);
  return raised;
}

static void check_lifetime(Raiser *raiser, Object *object) {
  /* A function that may leave has passed this test as it stood. */
  if (object->lent && object->kind == OBJECT_ROOT && object->origin->role == ROLE_HEAP && !object->freed &&
      !left_flag(raiser))
    note_defect(raiser, object->base.location,
                "the address of `%s` is stored or passed on, and it may outlive the function; free it in the block "
                "that allocates it, or let the caller allocate it",
                object->base.name);
  const Object *whole = outermost_object(object);
  bool guard_reads = object->cell || is_watched(raiser, object);
  if (guard_reads && whole->kind == OBJECT_POINTEE && is_watched(raiser, whole->parent) && !whole->parent->read_first)
    note_defect(raiser, object->base.location, "the guard would read `%s`, which a call may have yet to create",
                object->base.name);
}

static Block run(Raiser *raiser) {
  Arena *arena = raiser->arena;
  raiser->learnt = false;
  raiser->known = (Knowledge){0};
  raiser->solver.invariants.count = raiser->solver.margins.count = raiser->distinct.count = raiser->seeds.count = 0;
  raiser->folded = (Map){.arena = arena};
  raiser->steps = raiser->addressed.count = raiser->calls_passed = raiser->nests_passed = 0;
  FOR_EACH (object, raiser->objects) {
    object->changer = NULL;
    object->read_first = false;
    object->target = NULL;
    object->freed = object->may_be_null = false;
  }
  if (raiser->handover && !left_flag(raiser))
    raiser->handover->sites = (Map){.arena = arena};
  raiser->defect.failure = FAILURE_NONE;
  Block body = {0};
  raiser->out = &body;
  declare_changed_pointers(raiser);
  FOR_EACH (stmt, raiser->function->body)
    raise_statement(raiser, stmt);
  if (raiser->result)
    emit_raised(raiser, stmt_assign(arena, expr_read(arena, raiser->result),
                                    read_variable(raiser, raiser->function->result, NOWHERE)));
  raiser->out = NULL;
  FOR_EACH (object, raiser->objects) {
    object->home = NULL;
    check_lifetime(raiser, object);
  }
  if (!raiser->learnt && raiser->function->callees.count > 0)
    find_idle_integers(raiser, body);
  return body;
}

static Symbol *output_new(Arena *arena, const char *name, Type type, Direction direction) {
  Symbol *symbol = symbol_new(arena, SYMBOL_REFERENCE, name, type);
  symbol->direction = direction;
  return symbol;
}

bool raise_function(Raiser *raiser, Block *body, Diagnostic *diagnostic) {
  const RawFunction *function = raiser->function;
  raiser->by_symbol.arena = raiser->parameters.arena = raiser->solver.arena = raiser->arena;
  if (function->result && !raiser->for_setup)
    raiser->result = output_new(raiser->arena, "result", function->result->type, DIRECTION_OUT);
  raiser->calls = output_new(raiser->arena, "calls", TYPE_INDEX, DIRECTION_INOUT);
  PUSH(raiser->arena, &raiser->calls->extents, NULL);
  do
    *body = run(raiser);
  while (raiser->learnt && raiser->steps <= MAX_STEPS);
  raiser->calls->extents.items[0] = expr_index(raiser->arena, raiser->addressed.count ? raiser->addressed.count : 1);
  if (raiser->steps > MAX_STEPS)
    return fail(diagnostic, FAILURE_INPUT, function->location, "`%s` is too large to analyse; tune a part of it",
                function->name);
  if (raiser->defect.failure)
    *diagnostic = raiser->defect;
  return !raiser->defect.failure;
}
