/* Pointers that trade places in a loop that can stop early. The counter says where they are in each iteration, but not
 * afterwards, so a variable keeps track. It is dropped unless the pointer is used after the loop.
 *
 *   while (error > limit) { ...; swap(a, b); }      for t while error > limit { ...; which = t % 2 == 0 ? 1 : 0 }
 *   S(a)                                        =>  if which == 0 { S(a) } else { S(b) }
 */
#include "ir/c/raiser.h"

/* A choice between positions in the tracker's addresses, which this extends if it `may_add`. */
static const Expr *position_of(Raiser *raiser, Tracker *tracker, const Expr *value, bool may_add) {
  Arena *arena = raiser->arena;
  const Expr *choice = pending_choice(raiser, value), *sides[2];
  const Scope *outer = raiser->scope;
  for (int i = 0; choice && i < 2; i++) {
    scope_decide(raiser, outer, choice, i == 0);
    sides[i] = position_of(raiser, tracker, decided(raiser, value), may_add);
    raiser->scope = outer;
  }
  if (choice)
    return expr_ternary(arena, OP_SELECT, choice, sides[0], sides[1]);
  int64_t difference;
  FOR_EACH (address, tracker->addresses)
    if (linear_difference(arena, address, value, &difference) && difference == 0)
      return expr_index(arena, address_index);
  if (may_add)
    PUSH(arena, &tracker->addresses, value);
  tracker->strayed |= !may_add || !expr_is_pure(value);
  return expr_index(arena, tracker->addresses.count - 1);
}

void track_pointer(Raiser *raiser, const Symbol *pointer, const Expr *start, ExprList values) {
  Tracker tracker = {.pointer = pointer, .position = symbol_new(raiser->arena, SYMBOL_VARIABLE, "which", TYPE_INDEX)};
  FOR_EACH (value, values)
    position_of(raiser, &tracker, value, true);
  emit_raised(raiser, stmt_var(raiser->arena, tracker.position, position_of(raiser, &tracker, start, false)));
  PUSH(raiser->arena, &raiser->trackers, tracker);
}

void note_pointer(Raiser *raiser, const Symbol *pointer, const Expr *value) {
  for (int i = 0; raiser->probes == 0 && i < raiser->trackers.count; i++) {
    Tracker *tracker = &raiser->trackers.items[i];
    if (tracker->pointer == pointer)
      emit_raised(raiser, stmt_assign(raiser->arena, expr_read(raiser->arena, tracker->position),
                                      position_of(raiser, tracker, value, false)));
  }
}

const Expr *tracked_value(Raiser *raiser, const Symbol *pointer) {
  Arena *arena = raiser->arena;
  const Tracker *tracker = &LAST(raiser->trackers);
  while (tracker->pointer != pointer)
    tracker--;
  if (tracker->strayed)
    return NULL;
  const Expr *position = block_bind(arena, raiser->out, "which", expr_read(arena, tracker->position)), *value = NULL;
  FOR_EACH (address, tracker->addresses) {
    const Expr *chosen = expr_binary(arena, OP_EQUAL, position, expr_index(arena, address_index));
    value = value ? choose_value(raiser, chosen, address, value) : address;
  }
  return value;
}
