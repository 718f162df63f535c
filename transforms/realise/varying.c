#include "transforms/realise/varying.h"

#include "ir/linear.h"
#include "ir/walk.h"

typedef struct {
  Arena *arena;
  SymbolList varying, variables;
} Analysis;

/* `uniform` is the first of the analysis's variables that was declared under the same varying conditions as this
 * block. Lanes may disagree on whether to assign an earlier one. */
static void analyse(Analysis *analysis, Block block, int uniform) {
  int outside = analysis->variables.count;
  FOR_EACH (stmt, block) {
    bool varies = expr_uses_any(stmt->value, analysis->varying) || expr_uses_any(stmt->target, analysis->varying);
    if (stmt->symbol && varies)
      symbols_add(analysis->arena, &analysis->varying, stmt->symbol);
    if (stmt->kind == STMT_VAR)
      PUSH(analysis->arena, &analysis->variables, stmt->symbol);
    if (stmt->kind == STMT_ASSIGN)
      FOR_EACH (variable, analysis->variables)
        if (variable == stmt->target->symbol && variable->space != SPACE_SHARED && (varies || variable_index < uniform))
          symbols_add(analysis->arena, &analysis->varying, variable);
    bool diverges = varies || expr_uses_any(stmt->condition, analysis->varying);
    analyse(analysis, stmt->body, diverges ? analysis->variables.count : uniform);
    analyse(analysis, stmt->otherwise, diverges ? analysis->variables.count : uniform);
  }
  analysis->variables.count = outside;
}

SymbolList varying_symbols(Arena *arena, const Stmt *loop) {
  Analysis analysis = {.arena = arena};
  PUSH(arena, &analysis.varying, loop->symbol);
  for (int known = 0; known < analysis.varying.count;) {
    known = analysis.varying.count;
    analyse(&analysis, loop->body, 0);
  }
  return analysis.varying;
}

typedef struct {
  Arena *arena;
  const Symbol *lane;
  SymbolList varying, written;
  int upward; /* contiguous accesses that ascend, less those that descend */
  bool ordered;
} Directions;

/* 1 or -1 if neighbouring lanes touch neighbouring elements, else 0. */
static int direction_of(const Directions *directions, const Expr *load) {
  int64_t slope;
  const Expr *rest;
  if (load->kind != EXPR_LOAD || load->operands.count == 0 ||
      !linear_split(directions->arena, LAST(load->operands), directions->lane, &slope, &rest))
    return 0;
  FOR_EACH (subscript, load->operands)
    if (expr_uses_any(subscript_index + 1 < load->operands.count ? subscript : rest, directions->varying))
      return 0;
  return slope == 1 || slope == -1 ? (int)slope : 0;
}

static bool note_direction(void *context, const Expr *expr) {
  Directions *directions = context;
  int direction = direction_of(directions, expr);
  directions->upward += direction;
  /* Partial results and the like become registers only if their lanes ascend. */
  directions->ordered |= direction > 0 && expr->symbol->kind == SYMBOL_VARIABLE;
  return true;
}

static bool note_order(void *context, const Stmt *stmt) {
  Directions *directions = context;
  const Symbol *stored = stmt->target ? stmt->target->symbol : NULL;
  if (stored && (stored->space != SPACE_DEFAULT || symbols_contain(directions->written, stored)))
    directions->ordered |= direction_of(directions, stmt->target) == 0;
  return true;
}

bool lanes_run_backwards(Arena *arena, const Stmt *loop, SymbolList varying) {
  Directions directions = {arena, loop->symbol, varying, .written = block_effects(arena, loop->body).written};
  visit_block(&(Visitor){note_direction, note_order, &directions}, loop->body);
  return directions.upward < 0 && !directions.ordered;
}
