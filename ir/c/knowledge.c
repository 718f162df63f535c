/* What each variable is known to hold. */
#include "ir/c/raiser.h"
#include "ir/text.h"

enum { MAX_KNOWN_SIZE = 200 };

bool is_pointer_variable(const Symbol *variable) {
  return raw_symbol(variable)->type->kind == CTYPE_POINTER;
}

static const Expr *value_in(Knowledge knowledge, const Symbol *variable) {
  FOR_EACH (known, knowledge)
    if (known.variable == variable)
      return known.value;
  return NULL;
}

const Expr *known_value(const Raiser *raiser, const Symbol *variable) {
  return value_in(raiser->known, variable);
}

void set_known(Raiser *raiser, const Symbol *variable, const Expr *value) {
  Knowledge *known = &raiser->known;
  for (int i = 0; i < known->count; i++)
    if (known->items[i].variable == variable)
      known->items[i] = known->items[--known->count];
  if (value)
    PUSH(raiser->arena, known, (Known){variable, value});
}

Knowledge copy_knowledge(Arena *arena, Knowledge knowledge) {
  return (Knowledge){arena_copy(arena, knowledge.items, (size_t)knowledge.count * sizeof(Known)), knowledge.count,
                     knowledge.count};
}

int64_t pointer_unit(const CType *pointer) {
  const CType *type = pointer->element;
  while (type->kind == CTYPE_ARRAY)
    type = type->element;
  return ctype_is_scalar(type) ? scalar_bytes(type->scalar) : type->bytes > 0 ? type->bytes : 1;
}

const Expr *read_variable(Raiser *raiser, const Symbol *variable, Location location) {
  const Expr *value = known_value(raiser, variable);
  if (is_pointer_variable(variable))
    return value ? decided(raiser, value) : lost_pointer(raiser, location);
  if (value)
    return value;
  Expr *load = expr_read(raiser->arena, variable);
  load->location = location;
  return load;
}

typedef struct {
  Raiser *raiser;
  const char *name;
} Pinning;

static const Expr *pin_load(Rewriter *rewriter, const Expr *expr) {
  const Pinning *pinning = rewriter->context;
  Raiser *raiser = pinning->raiser;
  bool transparent = expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_SUBTRACT) || expr_is_op(expr, OP_MULTIPLY);
  if (expr_is_pure(expr))
    return expr;
  if (transparent)
    return NULL;
  if (!expr_is_op(expr, OP_SELECT) || !pending_choice(raiser, expr))
    return block_bind(raiser->arena, raiser->out, pinning->name, expr);
  /* Each side is evaluated only if it is chosen. */
  const Expr *condition = block_bind(raiser->arena, raiser->out, "chosen", expr->operands.items[0]);
  const Expr *whole =
      expr_ternary(raiser->arena, OP_SELECT, condition, expr->operands.items[1], expr->operands.items[2]);
  if (expr_is_pure(whole))
    return whole;
  const Expr *base = base_part(raiser, whole);
  return expr_is_pure(base)
             ? expr_binary(raiser->arena, OP_ADD, base, rewrite_expr(rewriter, offset_part(raiser, whole)))
             : lost_pointer(raiser, expr->location);
}

const Expr *pinned(Raiser *raiser, const char *name, const Expr *value) {
  return rewrite_expr(&(Rewriter){.arena = raiser->arena, .expr = pin_load, .context = &(Pinning){raiser, name}},
                      value);
}

static void assign_pointer(Raiser *raiser, const Symbol *variable, const Expr *value, const Expr *target) {
  value = pinned(raiser, variable->name, widen(&raiser->solver, raiser->scope, value));
  Object *object = object_at(raiser, value);
  if (object && strings_equal(object->base.name, "heap"))
    object->base.name = variable->name;
  const Expr *offset =
      divide_bytes(&raiser->solver, offset_part(raiser, value), pointer_unit(raw_symbol(variable)->type));
  emit_raised(raiser, stmt_assign(raiser->arena, target, offset ? offset : lost_pointer(raiser, target->location)));
  note_pointer(raiser, variable, value);
  set_known(raiser, variable, value);
}

void assign_variable(Raiser *raiser, const Symbol *variable, const Expr *value, Location location) {
  Expr *target = expr_read(raiser->arena, variable);
  target->location = location;
  if (is_pointer_variable(variable)) {
    assign_pointer(raiser, variable, value, target);
    return;
  }
  emit_raised(raiser, stmt_assign(raiser->arena, target, value));
  int limit = scalar_is_float(variable->type.scalar) ? 1 : MAX_KNOWN_SIZE;
  set_known(raiser, variable, expr_is_pure(value) && expr_size(value) <= limit && !variable->optional ? value : NULL);
}

void forget_value(Raiser *raiser, const Symbol *variable, const Expr *base) {
  Arena *arena = raiser->arena;
  set_known(raiser, variable,
            is_pointer_variable(variable) && base
                ? index_sum(arena, base, pointer_unit(raw_symbol(variable)->type), expr_read(arena, variable), 0)
                : NULL);
}

void forget_uses(Raiser *raiser, SymbolList symbols) {
  Knowledge before = copy_knowledge(raiser->arena, raiser->known);
  FOR_EACH (known, before) {
    if (!expr_uses_any(known.value, symbols))
      continue;
    const Expr *base = is_pointer_variable(known.variable) ? base_part(raiser, known.value) : NULL;
    forget_value(raiser, known.variable,
                 base && expr_uses_any(base, symbols) ? lost_pointer(raiser, known.variable->location) : base);
  }
}

static bool is_set(Knowledge knowledge, const Symbol *flag) {
  const Expr *value = value_in(knowledge, flag);
  int64_t raised;
  return value && expr_is_integer(value, &raised) && raised;
}

static bool leaves_loop(const Raiser *raiser, Knowledge knowledge) {
  FOR_EACH (flag, raiser->exits)
    if (is_set(knowledge, flag))
      return true;
  return is_set(knowledge, left_flag(raiser));
}

static void merge_pointer(Raiser *raiser, const Symbol *variable, const Expr **condition, const Expr *yes,
                          const Expr *no) {
  const Expr *first = base_part(raiser, yes), *second = base_part(raiser, no);
  if (!exprs_equal(first, second) && !expr_is_pure(*condition))
    *condition = block_bind(raiser->arena, raiser->out, "chosen", *condition);
  const Expr *value = choose_value(raiser, *condition, yes, no);
  if (expr_is_pure(value) && expr_size(value) <= MAX_KNOWN_SIZE)
    set_known(raiser, variable, value);
  else
    forget_value(raiser, variable,
                 exprs_equal(first, second) ? first : choose_value(raiser, *condition, first, second));
}

const Expr *merge_knowledge(Raiser *raiser, const Expr *condition, Knowledge body, Knowledge otherwise) {
  /* How variables move from one iteration to the next does not depend on the paths that leave the loop. */
  if (leaves_loop(raiser, body) || leaves_loop(raiser, otherwise)) {
    raiser->known = leaves_loop(raiser, body) ? otherwise : body;
    set_known(raiser, left_flag(raiser), NULL);
    return condition;
  }
  raiser->known = (Knowledge){0};
  FOR_EACH (known, otherwise)
    if (is_pointer_variable(known.variable) && !value_in(body, known.variable))
      set_known(raiser, known.variable, known.value);
  FOR_EACH (known, body) {
    const Expr *other = value_in(otherwise, known.variable);
    bool pointer = is_pointer_variable(known.variable);
    if (exprs_equal(known.value, other) || (pointer && !other)) {
      set_known(raiser, known.variable, known.value);
    } else if (pointer) {
      merge_pointer(raiser, known.variable, &condition, known.value, other);
    } else if (other && expr_is_pure(condition) && !scalar_is_float(other->type.scalar)) {
      const Expr *value = choose_value(raiser, condition, known.value, other);
      set_known(raiser, known.variable, expr_size(value) <= MAX_KNOWN_SIZE ? value : NULL);
    }
  }
  return condition;
}
