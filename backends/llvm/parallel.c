/* A parallel loop becomes three pieces: the caller fills a record and calls GOMP_parallel; each thread's worker reads
 * the record and picks its iterations; the body runs a range of them, with its arrays as noalias parameters. */
#include "backends/c/names.h"
#include "backends/llvm/lowering.h"
#include "backends/storage.h"
#include "ir/walk.h"

/* The record's first fields. The captures follow. */
enum { FIELD_FIRST, FIELD_STEP, FIELD_TRIP_COUNT, FIELD_SLICE, FIELD_NEXT, FIELD_CAPTURES };

typedef struct {
  const Stmt *loop;
  Iterations iterations;
  CaptureList captures;
  SymbolList sliced; /* the arrays of which each thread has its own */
  LLVMTypeRef record;
} Region;

static LLVMValueRef ask_runtime(Lowering *lowering, const char *name) {
  LLVMValueRef answer = emit_external(lowering, name, llvm_type(lowering, SCALAR_TYPE(SCALAR_I32)), NULL, 0);
  return LLVMBuildZExt(lowering->builder, answer, llvm_type(lowering, TYPE_INDEX), "");
}

/* Asked once, on entry: arrays are sized by it, and inside a team the runtime may give another answer. */
LLVMValueRef lower_threads(Lowering *lowering) {
  FOR_EACH (binding, lowering->bindings)
    if (binding.symbol == &threads_symbol)
      return binding.value;
  return ask_runtime(lowering, "omp_get_max_threads");
}

static void find_captures(Lowering *caller, Region *region) {
  Arena *arena = caller->unit->arena;
  Stmt inside = *region->loop;
  inside.value = NULL; /* the caller evaluates the range */
  region->captures = outline_captures(caller, &inside);
  if (caller->storage->uses_threads)
    outline_capture(caller, &region->captures, &threads_symbol);
  SymbolList declared = block_effects(arena, region->loop->body).declared;
  FOR_EACH (symbol, declared) {
    const LocalArray *array = storage_find(caller->storage, symbol);
    if (array && array->home == HOME_SCRATCH) {
      outline_capture(caller, &region->captures, array->owner);
      PUSH(arena, &region->sliced, array->owner);
    }
  }
}

static LLVMValueRef constant_or(LLVMValueRef value, LLVMValueRef otherwise) {
  return LLVMIsConstant(value) ? value : otherwise;
}

/* void body(first, step, trip_count, captures...), for a trip count above 0. */
static LLVMValueRef define_body(Lowering *caller, const Region *region, const char *name) {
  Iterations all = region->iterations;
  LLVMValueRef leading[] = {all.first, all.step, all.trip_count};
  Lowering *body = outline_begin(caller, caller->unit, name, (ValueList){leading, 3, 3}, region->captures);
  llvm_attribute(body->function, LLVMAttributeFunctionIndex, "noinline", 0);
  body->in_parallel = true;
  Iterations share = {.first = LLVMGetParam(body->function, FIELD_FIRST),
                      .step = constant_or(all.step, LLVMGetParam(body->function, FIELD_STEP)),
                      .runs = llvm_integer(body, TYPE_BOOL, 1),
                      .trip_count = region->loop->loop.kind == LOOP_DYNAMIC
                                        ? llvm_index(body, 1)
                                        : LLVMGetParam(body->function, FIELD_TRIP_COUNT)};
  lower_iterations(body, region->loop, share);
  LLVMBuildRetVoid(body->builder);
  return body->function;
}

static void run_share(Lowering *worker, LLVMValueRef body, ValueList fields, LLVMValueRef start, LLVMValueRef count) {
  Iterations all = {.first = fields.items[FIELD_FIRST], .step = fields.items[FIELD_STEP]};
  ValueList arguments = {0};
  Arena *arena = worker->unit->arena;
  PUSH(arena, &arguments, emit_counter(worker, all, start));
  PUSH(arena, &arguments, all.step);
  PUSH(arena, &arguments, count);
  for (int i = FIELD_CAPTURES; i < fields.count; i++)
    PUSH(arena, &arguments, fields.items[i]);
  emit_call(worker, body, arguments.items);
}

/* The first trip_count % team threads take one iteration more. */
static void share_evenly(Lowering *worker, LLVMValueRef body, ValueList fields, LLVMValueRef thread,
                         LLVMBasicBlockRef done) {
  LLVMBuilderRef builder = worker->builder;
  LLVMValueRef team = ask_runtime(worker, "omp_get_num_threads"), trips = fields.items[FIELD_TRIP_COUNT];
  LLVMValueRef each = LLVMBuildUDiv(builder, trips, team, ""), spare = LLVMBuildURem(builder, trips, team, "");
  LLVMValueRef takes_spare = LLVMBuildICmp(builder, LLVMIntULT, thread, spare, "");
  LLVMValueRef spare_before = emit_select(worker, takes_spare, thread, spare);
  LLVMValueRef start = LLVMBuildAdd(builder, LLVMBuildMul(builder, thread, each, ""), spare_before, "");
  LLVMValueRef count = LLVMBuildAdd(builder, each, LLVMBuildZExt(builder, takes_spare, LLVMTypeOf(each), ""), "");
  emit_guard(worker, LLVMBuildIsNotNull(builder, count, ""), done);
  run_share(worker, body, fields, start, count);
  LLVMBuildBr(builder, done);
}

static void share_on_demand(Lowering *worker, LLVMValueRef body, ValueList fields, LLVMBasicBlockRef done) {
  LLVMBasicBlockRef again = emit_block(worker, "take");
  emit_join(worker, again);
  LLVMValueRef one = llvm_index(worker, 1);
  LLVMValueRef taken = LLVMBuildAtomicRMW(worker->builder, LLVMAtomicRMWBinOpAdd, fields.items[FIELD_NEXT], one,
                                          LLVMAtomicOrderingMonotonic, false);
  emit_guard(worker, LLVMBuildICmp(worker->builder, LLVMIntULT, taken, fields.items[FIELD_TRIP_COUNT], ""), done);
  run_share(worker, body, fields, taken, one);
  LLVMBuildBr(worker->builder, again);
}

static bool is_slice(Lowering *caller, const Region *region, LLVMValueRef value) {
  FOR_EACH (symbol, region->sliced)
    if (lowering_find(caller, symbol).value == value)
      return true;
  return false;
}

static LLVMValueRef define_worker(Lowering *caller, const Region *region, ValueList values) {
  Arena *arena = caller->unit->arena;
  const char *name =
      arena_format(arena, "%s.%s", llvm_name_of(caller->function), identifier_from(arena, region->loop->symbol->name));
  LLVMValueRef body = define_body(caller, region, name);
  LLVMTypeRef pointer = llvm_pointer(caller), nothing = llvm_type(caller, SCALAR_TYPE(SCALAR_VOID));
  Lowering *worker = lowering_begin(caller->unit, caller->source, arena_format(arena, "%s.worker", name),
                                    LLVMFunctionType(nothing, &pointer, 1, false));
  LLVMValueRef thread = ask_runtime(worker, "omp_get_thread_num"), record = LLVMGetParam(worker->function, 0);
  ValueList fields = {NEW_ARRAY(arena, LLVMValueRef, values.count), values.count, 0};
  FOR_EACH (value, values) {
    LLVMValueRef address = LLVMBuildStructGEP2(worker->builder, region->record, record, (unsigned)value_index, "");
    LLVMValueRef field = constant_or(value, LLVMBuildLoad2(worker->builder, LLVMTypeOf(value), address, ""));
    if (is_slice(caller, region, value))
      field = emit_offset(worker, field, LLVMBuildMul(worker->builder, thread, fields.items[FIELD_SLICE], ""));
    fields.items[value_index] = field;
  }
  LLVMBasicBlockRef done = emit_block(worker, "done");
  if (region->loop->loop.kind == LOOP_DYNAMIC)
    share_on_demand(worker, body, fields, done);
  else
    share_evenly(worker, body, fields, thread, done);
  LLVMPositionBuilderAtEnd(worker->builder, done);
  emit_store_fence(worker, region->loop->body);
  LLVMBuildRetVoid(worker->builder);
  return worker->function;
}

static LLVMValueRef fill_record(Lowering *lowering, Region *region, ValueList values) {
  LLVMTypeRef *types = NEW_ARRAY(lowering->unit->arena, LLVMTypeRef, values.count);
  FOR_EACH (value, values)
    types[value_index] = LLVMTypeOf(value);
  region->record = LLVMStructTypeInContext(lowering->unit->context, types, (unsigned)values.count, false);
  LLVMValueRef record = emit_alloca(lowering, region->record, "shared");
  FOR_EACH (value, values)
    LLVMBuildStore(lowering->builder, value,
                   LLVMBuildStructGEP2(lowering->builder, region->record, record, (unsigned)value_index, ""));
  return record;
}

void lower_parallel(Lowering *lowering, const Stmt *loop, Iterations iterations) {
  LLVMBasicBlockRef after = emit_block(lowering, "joined");
  emit_guard(lowering, iterations.runs, after);
  Region region = {.loop = loop, .iterations = iterations};
  find_captures(lowering, &region);
  LLVMValueRef zero = llvm_index(lowering, 0), next = LLVMConstNull(llvm_pointer(lowering));
  if (loop->loop.kind == LOOP_DYNAMIC) {
    next = emit_alloca(lowering, LLVMTypeOf(zero), "next");
    LLVMBuildStore(lowering->builder, zero, next);
  }
  LLVMValueRef slice = region.sliced.count ? lowering_find(lowering, &slice_symbol).value : zero;
  LLVMValueRef leading[] = {iterations.first, iterations.step, iterations.trip_count, slice, next};
  ValueList values = outline_arguments(lowering, (ValueList){leading, FIELD_CAPTURES, FIELD_CAPTURES}, region.captures);
  LLVMValueRef record = fill_record(lowering, &region, values);

  /* A team of 0 is the default one, but no more threads may run than have a slice. A lone iteration wakes nobody. */
  Type word = SCALAR_TYPE(SCALAR_I32);
  LLVMValueRef alone = LLVMBuildICmp(lowering->builder, LLVMIntEQ, iterations.trip_count, llvm_index(lowering, 1), "");
  LLVMValueRef most = lowering->storage->uses_threads ? lower_threads(lowering) : zero;
  LLVMValueRef team = LLVMBuildTrunc(lowering->builder, emit_select(lowering, alone, llvm_index(lowering, 1), most),
                                     llvm_type(lowering, word), "");
  LLVMValueRef arguments[] = {define_worker(lowering, &region, values), record, team, llvm_integer(lowering, word, 0)};
  emit_store_fence(lowering, lowering->source->body);
  emit_external(lowering, "GOMP_parallel", llvm_type(lowering, SCALAR_TYPE(SCALAR_VOID)), arguments, 4);
  emit_join(lowering, after);
}
