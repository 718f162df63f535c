#include "transforms/steps/rewriting.h"

#include "ir/build.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/describe.h"

bool rewrite_may_start(const Nest *nest, const Step *step, Diagnostic *diagnostic) {
  bool changed = marks_any(nest->root->marks);
  FOR_EACH (child, nest->root->children)
    changed |= !child->untouched && child->kind != NODE_STATEMENT;
  return !changed || step_refuse(step, diagnostic, "it must come before the steps that change or mark loops");
}

Block scope_of(Block block, const char *loop, const char *array, int *index) {
  FOR_EACH (stmt, block) {
    *index = stmt_index;
    if (loop ? stmt->kind == STMT_FOR && strings_equal(stmt->loop.handle, loop)
             : stmt->kind == STMT_VAR && stmt->symbol->extents.count > 0 && strings_equal(stmt->symbol->name, array))
      return block;
    Block inner = scope_of(stmt->body, loop, array, index);
    if (inner.count > 0 || (inner = scope_of(stmt->otherwise, loop, array, index)).count > 0)
      return inner;
  }
  return (Block){0};
}

static Block replace_scope(Arena *arena, Block block, Block scope, Block replacement) {
  if (block.items == scope.items && block.count == scope.count)
    return replacement;
  Block out = {0};
  FOR_EACH (stmt, block)
    PUSH(arena, &out,
         stmt_with_blocks(arena, stmt, replace_scope(arena, stmt->body, scope, replacement),
                          replace_scope(arena, stmt->otherwise, scope, replacement)));
  return out;
}

bool rewrite_scope(Nest *nest, Block scope, Block replacement, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  Function *kernel =
      function_with_body(arena, nest->kernel, replace_scope(arena, nest->kernel->body, scope, replacement));
  const Nest *fresh = nest_create(arena, kernel, nest->vector_bytes, diagnostic);
  if (!fresh)
    return false;
  /* These steps reason about indices as if nothing wrapped, even if no later one changes a loop. */
  kernel->assumptions = nest_assumptions(fresh);
  nest->model = fresh->model;
  nest->kernel = kernel;
  nest->root = node_clone(arena, fresh->root);
  nest->findings = fresh->findings;
  return true;
}

int unit_step(const Stmt *stmt) {
  if (stmt->kind != STMT_FOR || stmt->condition || !expr_is_total(stmt->value))
    return 0;
  int64_t step = stmt->value->operands.items[RANGE_STEP]->value.integer;
  return step == 1 || step == -1 ? (int)step : 0;
}
