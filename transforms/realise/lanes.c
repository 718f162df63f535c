#include "transforms/realise/passes.h"

bool is_lockstep_loop(const Stmt *stmt) {
  return is_loop(stmt, LOOP_JAM) || is_loop(stmt, LOOP_VECTOR);
}

bool is_lane_loop(const Stmt *stmt) {
  return is_lockstep_loop(stmt) || is_loop(stmt, LOOP_UNROLL);
}

int lane_count(const Stmt *loop) {
  int64_t count = loop->value->operands.items[RANGE_HI]->value.integer;
  return count < 0 ? 0 : (int)(count < INT32_MAX ? count : INT32_MAX);
}

Block lane_loop(Arena *arena, LoopKind kind, const Symbol *counter, int lanes, Block body) {
  if (!counter)
    return body;
  Stmt *loop = stmt_for(arena, counter, expr_index(arena, 0), expr_index(arena, lanes), body);
  loop->loop = (Loop){.kind = kind, .scheduled = true};
  return block_of(arena, loop);
}

bool counts_plainly(const Stmt *loop) {
  int64_t step;
  return is_loop(loop, LOOP_SERIAL) && !loop->condition && !loop->value->inclusive && expr_is_total(loop->value) &&
         expr_is_integer(loop->value->operands.items[RANGE_STEP], &step) && step == 1;
}

bool is_any_loop(const Stmt *stmt) {
  return stmt->kind == STMT_FOR || is_collective(stmt);
}

bool is_shared_loop(const Stmt *stmt) {
  return is_any_loop(stmt) && !is_lane_loop(stmt);
}

Block guarded(Arena *arena, const Expr *condition, Block body) {
  return condition ? block_of(arena, stmt_if(arena, condition, body, (Block){0})) : body;
}
