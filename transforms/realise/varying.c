#include "transforms/realise/varying.h"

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
