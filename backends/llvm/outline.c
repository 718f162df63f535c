/* Moving a statement to a function of its own. */
#include "backends/llvm/lowering.h"
#include "backends/storage.h"
#include "ir/build.h"
#include "ir/walk.h"

static void capture(Lowering *caller, CaptureList *captures, const Symbol *symbol, bool written) {
  Arena *arena = caller->unit->arena;
  FOR_EACH (known, *captures)
    if (known.symbol == symbol)
      return;
  bool copied = symbol->kind == SYMBOL_VARIABLE && symbol->space == SPACE_DEFAULT && !symbol->extents.count && !written;
  LLVMValueRef value = copied ? lower_load(caller, expr_read(arena, symbol)) : lowering_find(caller, symbol).value;
  PUSH(arena, captures, (Capture){symbol, copied || symbol->kind == SYMBOL_VALUE, value});
}

void outline_capture(Lowering *caller, CaptureList *captures, const Symbol *symbol) {
  capture(caller, captures, symbol, true);
}

CaptureList outline_captures(Lowering *caller, const Stmt *stmt) {
  Effects effects = block_effects(caller->unit->arena, block_of(caller->unit->arena, stmt));
  CaptureList captures = {0};
  FOR_EACH (symbol, effects.written)
    capture(caller, &captures, symbol, true);
  FOR_EACH (symbol, effects.read)
    if (symbol->kind != SYMBOL_CONSTANT)
      capture(caller, &captures, symbol, false);
  return captures;
}

bool outline_takes_parameter(Capture capture) {
  return !capture.by_value || !LLVMIsConstant(capture.value);
}

ValueList outline_arguments(Lowering *caller, ValueList leading, CaptureList captures) {
  ValueList arguments = {0};
  FOR_EACH (value, leading)
    PUSH(caller->unit->arena, &arguments, value);
  FOR_EACH (capture, captures)
    if (outline_takes_parameter(capture))
      PUSH(caller->unit->arena, &arguments, capture.value);
  return arguments;
}

static void describe_address(const Lowering *callee, unsigned position, const Symbol *symbol) {
  llvm_attribute(callee->function, position + 1, "noalias", 0);
  if (symbol->kind == SYMBOL_VARIABLE && symbol->extents.count && symbol->space == SPACE_DEFAULT)
    llvm_attribute(callee->function, position + 1, "align", SCRATCH_ALIGNMENT);
}

Lowering *outline_begin(Lowering *caller, Unit *unit, const char *name, ValueList leading, CaptureList captures) {
  ValueList arguments = outline_arguments(caller, leading, captures);
  LLVMTypeRef *types = NEW_ARRAY(unit->arena, LLVMTypeRef, arguments.count);
  FOR_EACH (argument, arguments)
    types[argument_index] = LLVMTypeOf(argument);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), types, (unsigned)arguments.count, false);
  Lowering *callee = lowering_begin(unit, caller->source, name, type);
  callee->hooks = caller->hooks;
  callee->storage = caller->storage;
  unsigned position = (unsigned)leading.count;
  FOR_EACH (capture, captures) {
    LLVMValueRef value = capture.value;
    if (outline_takes_parameter(capture)) {
      if (!capture.by_value)
        describe_address(callee, position, capture.symbol);
      value = LLVMGetParam(callee->function, position++);
      llvm_name(value, capture.symbol->name);
    }
    if (capture.by_value && capture.symbol->kind == SYMBOL_VARIABLE)
      lower_scalar_variable(callee, capture.symbol, value);
    else
      lowering_bind(callee, capture.symbol, value);
  }
  return callee;
}
