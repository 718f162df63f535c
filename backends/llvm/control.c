/* Structured control becomes a CFG. A loop is tested once on entry and then at its foot, and counts 0 .. trip_count:
 *
 *   if runs { k = 0; do { counter = first + k * step; [if !while break;] body; k += 1 } while k != trip_count }
 *
 * The trip count is unsigned, so it is exact for any bounds. */
#include "backends/llvm/lowering.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

LLVMBasicBlockRef emit_block(Lowering *lowering, const char *name) {
  return LLVMAppendBasicBlockInContext(lowering->unit->context, lowering->function, name);
}

/* Keeps the blocks in the order of the source, for whoever reads the output. */
static void enter(Lowering *lowering, LLVMBasicBlockRef block) {
  LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(lowering->builder));
  LLVMPositionBuilderAtEnd(lowering->builder, block);
}

void emit_guard(Lowering *lowering, LLVMValueRef condition, LLVMBasicBlockRef otherwise) {
  int64_t holds;
  if (llvm_is_integer(condition, &holds) && holds)
    return;
  LLVMBasicBlockRef next = emit_block(lowering, "then");
  LLVMBuildCondBr(lowering->builder, condition, next, otherwise);
  enter(lowering, next);
}

void emit_join(Lowering *lowering, LLVMBasicBlockRef block) {
  LLVMBuildBr(lowering->builder, block);
  enter(lowering, block);
}

void emit_abort_if(Lowering *lowering, LLVMValueRef condition, const char *message) {
  int64_t holds;
  if (llvm_is_integer(condition, &holds) && !holds)
    return;
  LLVMBasicBlockRef after = emit_block(lowering, "safe");
  emit_guard(lowering, condition, after);
  if (message) {
    LLVMValueRef arguments[] = {llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), 2),
                                LLVMBuildGlobalString(lowering->builder, message, "nestune.message"),
                                llvm_index(lowering, (int64_t)strlen(message))};
    emit_external(lowering, "write", llvm_type(lowering, TYPE_INDEX), arguments, 3);
    emit_external(lowering, "abort", llvm_type(lowering, SCALAR_TYPE(SCALAR_VOID)), NULL, 0);
  } else {
    emit_intrinsic(lowering, "llvm.trap", NULL, 0);
  }
  LLVMBuildUnreachable(lowering->builder);
  enter(lowering, after);
}

static Iterations lower_range(Lowering *lowering, const Expr *range) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef first = lower_expr(lowering, range->operands.items[RANGE_LO]);
  LLVMValueRef end = lower_expr(lowering, range->operands.items[RANGE_HI]);
  LLVMValueRef step = lower_expr(lowering, range->operands.items[RANGE_STEP]), one = llvm_index(lowering, 1);
  LLVMValueRef ascends = LLVMBuildICmp(builder, LLVMIntSGT, step, llvm_index(lowering, 0), "");
  LLVMValueRef moves = LLVMBuildIsNotNull(builder, step, "");
  LLVMValueRef low = emit_select(lowering, ascends, first, end), high = emit_select(lowering, ascends, end, first);
  LLVMValueRef runs = LLVMBuildICmp(builder, range->inclusive ? LLVMIntSLE : LLVMIntSLT, low, high, "");
  LLVMValueRef pace = emit_select(lowering, ascends, step, LLVMBuildNeg(builder, step, ""));
  pace = emit_select(lowering, moves, pace, one);
  LLVMValueRef count = LLVMBuildSub(builder, high, low, "");
  if (range->inclusive || pace != one) {
    LLVMValueRef reach = range->inclusive ? count : LLVMBuildSub(builder, count, one, "");
    count = LLVMBuildAdd(builder, LLVMBuildUDiv(builder, reach, pace, ""), one, "");
  }
  return (Iterations){first, step, emit_select(lowering, moves, runs, moves), count};
}

LLVMValueRef emit_counter(Lowering *lowering, Iterations iterations, LLVMValueRef k) {
  /* With a longer step the product alone may wrap. */
  if (iterations.step == llvm_index(lowering, 1))
    return LLVMBuildNSWAdd(lowering->builder, iterations.first, k, "");
  return LLVMBuildAdd(lowering->builder, iterations.first, LLVMBuildMul(lowering->builder, k, iterations.step, ""), "");
}

static LLVMMetadataRef hint(Lowering *lowering, const char *name, LLVMValueRef value) {
  LLVMContextRef context = lowering->unit->context;
  LLVMMetadataRef parts[] = {LLVMMDStringInContext2(context, name, strlen(name)),
                             value ? LLVMValueAsMetadata(value) : NULL};
  return LLVMMDNodeInContext2(context, parts, value ? 2 : 1);
}

/* Keeps LLVM from deciding again what the schedule has decided. */
static void annotate(Lowering *lowering, const Stmt *loop, LLVMValueRef back_edge) {
  if (!loop->loop.scheduled && !lowering->source->hoisted)
    return;
  LLVMContextRef context = lowering->unit->context;
  LLVMMetadataRef hints[4] = {LLVMTemporaryMDNode(context, NULL, 0)};
  size_t count = 1;
  if (loop->loop.scheduled) {
    hints[count++] = hint(lowering, "llvm.loop.unroll.disable", NULL);
    hints[count++] = hint(lowering, "llvm.loop.isvectorized", llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), 1));
  }
  if (lowering->source->hoisted)
    hints[count++] = hint(lowering, "llvm.licm.disable", NULL);
  LLVMMetadataRef node = LLVMMDNodeInContext2(context, hints, count);
  LLVMMetadataReplaceAllUsesWith(hints[0], node); /* a loop's node starts with itself */
  llvm_metadata(lowering, back_edge, "llvm.loop", node);
}

static void lower_iteration(Lowering *lowering, const Stmt *loop, LLVMValueRef counter, LLVMBasicBlockRef after) {
  int outer = lowering->bindings.count;
  lowering_bind(lowering, loop->symbol, counter);
  if (loop->condition)
    emit_guard(lowering, lower_expr(lowering, loop->condition), after);
  lower_block(lowering, loop->body);
  lowering_unbind(lowering, outer);
}

void lower_iterations(Lowering *lowering, const Stmt *loop, Iterations iterations) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMBasicBlockRef after = emit_block(lowering, "done");
  emit_guard(lowering, iterations.runs, after);
  if (iterations.trip_count == llvm_index(lowering, 1)) {
    lower_iteration(lowering, loop, iterations.first, after);
    emit_join(lowering, after);
    return;
  }
  const char *name = loop->loop.handle ? loop->loop.handle : loop->symbol->name;
  LLVMBasicBlockRef from[2] = {LLVMGetInsertBlock(builder)};
  LLVMBasicBlockRef head = emit_block(lowering, arena_format(lowering->unit->arena, "for.%s", name));
  emit_join(lowering, head);
  LLVMValueRef k = LLVMBuildPhi(builder, llvm_type(lowering, TYPE_INDEX), loop->symbol->name);
  lower_iteration(lowering, loop, emit_counter(lowering, iterations, k), after);

  LLVMValueRef next = LLVMBuildNSWAdd(builder, k, llvm_index(lowering, 1), "");
  LLVMSetNUW(next, true);
  from[1] = LLVMGetInsertBlock(builder);
  LLVMAddIncoming(k, (LLVMValueRef[]){llvm_index(lowering, 0), next}, from, 2);
  LLVMValueRef more = LLVMBuildICmp(builder, LLVMIntNE, next, iterations.trip_count, "");
  annotate(lowering, loop, LLVMBuildCondBr(builder, more, head, after));
  enter(lowering, after);
}

static void lower_for(Lowering *lowering, const Stmt *loop) {
  Runs runs = loop->loop.runs;
  if (runs == RUNS_NEVER)
    return;
  Iterations iterations = lower_range(lowering, loop->value);
  if (runs != RUNS_MAYBE)
    iterations.runs = llvm_integer(lowering, TYPE_BOOL, 1);
  if (runs == RUNS_ONCE)
    iterations.trip_count = llvm_index(lowering, 1);
  if (loop_is_threaded(loop) && lowering->unit->cpu && !lowering->in_parallel && runs != RUNS_ONCE)
    lower_parallel(lowering, loop, iterations);
  else
    lower_iterations(lowering, loop, iterations);
}

/* Under `if n == 4`, n is the constant 4 for strides and outlined bodies too, which LLVM alone would not reach. */
static void lower_if(Lowering *lowering, const Stmt *stmt) {
  LLVMBasicBlockRef otherwise = emit_block(lowering, "else"), after = emit_block(lowering, "endif");
  emit_guard(lowering, lower_expr(lowering, stmt->condition), otherwise);
  int outer = lowering->bindings.count;
  KnownValueList fixed = {0};
  condition_fixes(lowering->unit->arena, stmt->condition, &fixed);
  FOR_EACH (known, fixed)
    lowering_bind(lowering, known.symbol, lower_expr(lowering, known.value));
  lower_block(lowering, stmt->body);
  lowering_unbind(lowering, outer);
  LLVMBuildBr(lowering->builder, after);
  enter(lowering, otherwise);
  lower_block(lowering, stmt->otherwise);
  emit_join(lowering, after);
}

static void lower_let(Lowering *lowering, const Stmt *stmt) {
  LLVMValueRef value = lower_expr(lowering, stmt->value);
  lowering_bind(lowering, stmt->symbol, value)->definition = stmt->value;
}

static void lower_stmt(Lowering *lowering, const Stmt *stmt) {
  if (lowering->hooks.statement && lowering->hooks.statement(lowering, stmt))
    return;
  switch (stmt->kind) {
  case STMT_LET: lower_let(lowering, stmt); break;
  case STMT_VAR: lower_variable(lowering, stmt); break;
  case STMT_ASSIGN: lower_store(lowering, stmt->target, lower_expr(lowering, stmt->value), stmt->streamed); break;
  case STMT_PREFETCH: lower_prefetch(lowering, stmt->value); break;
  case STMT_IF: lower_if(lowering, stmt); break;
  case STMT_FOR: lower_for(lowering, stmt); break;
  case STMT_BLOCK:
  case STMT_OFFLOAD: lower_block(lowering, stmt->body); break;
  default: lowering_fail(lowering, FAILURE_INTERNAL, stmt->location, "the back end cannot run this statement here");
  }
}

void lower_block(Lowering *lowering, Block block) {
  int outer = lowering->bindings.count;
  FOR_EACH (stmt, block) {
    lower_stmt(lowering, stmt);
    free_dead_arrays(lowering, outer, block, stmt_index);
  }
  lowering_unbind(lowering, outer);
}
