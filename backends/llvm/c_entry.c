/* The exported function of a kernel from C. It has the source's signature, and hands its arguments and the globals'
 * addresses to the guard and, unless that runs the kernel, to the fallback (see ir/c/interface.h). */
#include "backends/cpu.h"
#include "backends/exports.h"
#include "backends/llvm/passing.h"
#include "ir/build.h"
#include "ir/c/interface.h"

#include <string.h>

enum { SCRATCH_BYTES = 8, OBJECT_ALIGNMENT = 64 };

typedef struct {
  const CInterface *interface;
  LLVMValueRef dispatcher; /* in the exported function's unit; NULL in the fallback */
} Entry;

static LLVMValueRef as_integer(Lowering *lowering, LLVMValueRef pointer) {
  return LLVMBuildPtrToInt(lowering->builder, pointer, llvm_type(lowering, TYPE_INDEX), "");
}

/* The source's sums have their pointer first, and LLVM vectorizes only what it sees as offsets from one. */
static LLVMValueRef as_pointer(Lowering *lowering, const Expr *address) {
  const Entry *entry = lowering->hooks.context;
  if (entry->dispatcher || address->kind != EXPR_OP || address->op != OP_ADD ||
      address->operands.items[0]->kind != EXPR_LOAD)
    return LLVMBuildIntToPtr(lowering->builder, lower_expr(lowering, address), llvm_pointer(lowering), "");
  LLVMValueRef base = as_pointer(lowering, address->operands.items[0]),
               offset = lower_expr(lowering, address->operands.items[1]);
  return LLVMBuildGEP2(lowering->builder, llvm_type(lowering, SCALAR_TYPE(SCALAR_U8)), base, &offset, 1, "");
}

static LLVMValueRef declare_like(Unit *unit, LLVMValueRef function) {
  return LLVMAddFunction(unit->module, llvm_name_of(function), LLVMGlobalGetValueType(function));
}

static LLVMValueRef lower_probe(Lowering *lowering, const Expr *probe) {
  LLVMValueRef arguments[] = {
      llvm_index(lowering, cpu_is_x86(lowering->unit->cpu) ? PROBE_NUMBER_X86 : PROBE_NUMBER_AARCH64),
      llvm_index(lowering, -1), lower_expr(lowering, probe->operands.items[0]), llvm_index(lowering, 0),
      llvm_index(lowering, 8)};
  return emit_external(lowering, probe->callee->name, llvm_type(lowering, TYPE_INDEX), arguments, COUNT_OF(arguments));
}

static LLVMValueRef lower_raw_expr(Lowering *lowering, const Expr *expr) {
  const Entry *entry = lowering->hooks.context;
  if (expr->kind == EXPR_LOAD && expr->operands.count > 0 && expr->symbol->kind != SYMBOL_CONSTANT) {
    LLVMValueRef address = as_pointer(lowering, expr->operands.items[0]);
    LLVMValueRef stored = LLVMBuildLoad2(lowering->builder, llvm_stored_type(lowering, expr->type), address, "");
    return expr->type.scalar == SCALAR_BOOL ? LLVMBuildIsNotNull(lowering->builder, stored, "") : stored;
  }
  if (raw_is_errno_address(expr))
    return as_integer(lowering, emit_external(lowering, expr->callee->name, llvm_pointer(lowering), NULL, 0));
  if (raw_is_probe(expr))
    return lower_probe(lowering, expr);
  if (expr->kind != EXPR_CALL || expr->callee != entry->interface->call)
    return NULL;
  ValueList arguments = {0};
  FOR_EACH (operand, expr->operands) {
    bool reference = LLVMTypeOf(LLVMGetParam(entry->dispatcher, (unsigned)operand_index)) == llvm_pointer(lowering);
    PUSH(lowering->unit->arena, &arguments, reference ? as_pointer(lowering, operand) : lower_expr(lowering, operand));
  }
  emit_call(lowering, declare_like(lowering->unit, entry->dispatcher), arguments.items);
  return llvm_index(lowering, 0);
}

static void free_object(Lowering *lowering, LLVMValueRef address) {
  emit_free(lowering, LLVMBuildIntToPtr(lowering->builder, address, llvm_pointer(lowering), ""));
}

static void release_array(Lowering *lowering, const Binding *binding) {
  free_object(lowering, binding->value);
}

static LLVMValueRef emit_stack_bytes(Lowering *lowering, int64_t bytes, const char *name) {
  LLVMValueRef address =
      emit_alloca(lowering, LLVMArrayType2(llvm_type(lowering, SCALAR_TYPE(SCALAR_U8)), (uint64_t)bytes), name);
  LLVMSetAlignment(address, OBJECT_ALIGNMENT);
  return address;
}

/* The source may have asked for alignment, and a callee may rely on it. */
static LLVMValueRef emit_heap_bytes(Lowering *lowering, LLVMValueRef bytes, bool zeroed) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef arguments[] = {llvm_index(lowering, OBJECT_ALIGNMENT), bytes};
  LLVMValueRef address = emit_external(lowering, "memalign", llvm_pointer(lowering), arguments, 2);
  if (zeroed)
    LLVMBuildMemSet(builder, address, llvm_integer(lowering, SCALAR_TYPE(SCALAR_U8), 0),
                    emit_select(lowering, LLVMBuildIsNull(builder, address, ""), llvm_index(lowering, 0), bytes), 1);
  return address;
}

static void lower_object(Lowering *lowering, const Stmt *stmt) {
  bool on_stack = raw_symbol(stmt->symbol)->role == ROLE_STACK;
  LLVMValueRef size = lower_expr(lowering, stmt->value);
  int64_t bytes;
  if (on_stack && llvm_is_integer(size, &bytes))
    lowering_bind(lowering, stmt->symbol, as_integer(lowering, emit_stack_bytes(lowering, bytes, stmt->symbol->name)));
  else
    lowering_bind(lowering, stmt->symbol, as_integer(lowering, emit_heap_bytes(lowering, size, !stmt->undefined)))
        ->release = on_stack ? release_array : NULL;
}

static bool lower_raw_statement(Lowering *lowering, const Stmt *stmt) {
  if (raw_is_object(stmt)) {
    lower_object(lowering, stmt);
  } else if (raw_is_free(stmt)) {
    free_object(lowering, lower_expr(lowering, stmt->value));
  } else if (stmt->kind == STMT_ASSIGN && stmt->target->operands.count > 0) {
    LLVMValueRef value = LLVMBuildZExtOrBitCast(lowering->builder, lower_expr(lowering, stmt->value),
                                                llvm_stored_type(lowering, stmt->target->type), "");
    LLVMBuildStore(lowering->builder, value, as_pointer(lowering, stmt->target->operands.items[0]));
  } else {
    return false;
  }
  return true;
}

static void define_call(Unit *unit, const RawCall *call) {
  const Function *function = &call->function;
  LLVMTypeRef result = unit_type(unit, function->result->type);
  Lowering *lowering = version_begin(unit, function, function->name, result);
  unsigned count = (unsigned)function->parameters.count - 2;
  LLVMValueRef *values = NEW_ARRAY(unit->arena, LLVMValueRef, count + 2);
  LLVMTypeRef *types = NEW_ARRAY(unit->arena, LLVMTypeRef, count + 2);
  LLVMGetParams(lowering->function, values);
  LLVMGetParamTypes(LLVMGlobalGetValueType(lowering->function), types);
  LLVMTypeRef type = LLVMFunctionType(call->returns ? result : LLVMVoidTypeInContext(unit->context), types + 1,
                                      call->fixed < 0 ? count : (unsigned)call->fixed, call->fixed >= 0);
  LLVMValueRef callee = LLVMBuildIntToPtr(lowering->builder, values[0], llvm_pointer(lowering), "");
  LLVMValueRef value = LLVMBuildCall2(lowering->builder, type, callee, values + 1, count, "");
  LLVMBuildRet(lowering->builder, call->returns ? value : LLVMConstNull(result));
}

/* Defines `i1 name(parameters)` in a new unit, with every address as an i64. It returns `ran`. */
static LLVMValueRef define_raw(Unit *unit, const Cpu *cpu, const Function *function, const char *name, Entry entry,
                               UnitList *versions) {
  Unit *own = unit_for_cpu(unit->arena, unit, cpu, unit->diagnostic);
  if (!own)
    return NULL;
  for (int i = 0; entry.dispatcher && i < entry.interface->raw->calls.count; i++)
    define_call(own, entry.interface->raw->calls.items[i]);
  Lowering *lowering = version_begin(own, function, name, unit_type(own, TYPE_BOOL));
  lowering->hooks = (Hooks){.statement = lower_raw_statement, .expression = lower_raw_expr, .context = &entry};
  lowering->in_parallel = true; /* so that a pragma's loop runs in source order */
  lower_scalar_variable(lowering, entry.interface->ran, llvm_integer(lowering, TYPE_BOOL, !entry.dispatcher));
  lower_block(lowering, function->body);
  LLVMBuildRet(lowering->builder, lower_expr(lowering, expr_read(unit->arena, entry.interface->ran)));
  lowering->hooks = (Hooks){0};
  PUSH(unit->arena, versions, own);
  LLVMValueRef declaration = declare_like(unit, lowering->function);
  return unit_optimise(own, "default<O2>") ? declaration : NULL;
}

static LLVMValueRef foreign_global(Unit *unit, const RawSymbol *raw) {
  const char *name = raw->link_name;
  if (raw->type->kind == CTYPE_VOID) {
    LLVMValueRef function = LLVMGetNamedFunction(unit->module, name);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, false);
    return function ? function : LLVMAddFunction(unit->module, name, type);
  }
  LLVMValueRef global = LLVMGetNamedGlobal(unit->module, name);
  return global ? global : LLVMAddGlobal(unit->module, unit_type(unit, SCALAR_TYPE(SCALAR_U8)), name);
}

/* A global that the file defines is defined weakly here too, so the object serves with the original's or without. */
static LLVMValueRef define_global(Lowering *lowering, const RawSymbol *raw) {
  Unit *unit = lowering->unit;
  const char *name = raw->symbol.name;
  if (raw->internal && !raw_is_copyable(raw))
    lowering_fail(lowering, FAILURE_INPUT, raw->symbol.location, raw_sharing_problem(unit->arena, raw));
  LLVMValueRef global = raw->internal ? NULL : LLVMGetNamedGlobal(unit->module, name);
  if (global || !raw->contents)
    return foreign_global(unit, raw);
  const char *contents = raw->contents;
  LLVMTypeRef type = LLVMArrayType2(unit_type(unit, SCALAR_TYPE(SCALAR_U8)), (uint64_t)raw->bytes);
  bool zeros = raw->bytes == 0 || (contents[0] == 0 && memcmp(contents, contents + 1, (size_t)raw->bytes - 1) == 0);
  global = LLVMAddGlobal(unit->module, type, raw->internal ? arena_format(unit->arena, "static.%s", name) : name);
  LLVMSetInitializer(global, zeros ? LLVMConstNull(type)
                                   : LLVMConstStringInContext2(unit->context, contents, (size_t)raw->bytes, true));
  LLVMSetLinkage(global, raw->internal ? LLVMInternalLinkage : LLVMWeakAnyLinkage);
  LLVMSetGlobalConstant(global, raw->constant);
  LLVMSetAlignment(global, OBJECT_ALIGNMENT);
  return global;
}

static LLVMValueRef receive(Lowering *lowering, const RawSymbol *parameter, const Passing *passing, unsigned first) {
  Unit *unit = lowering->unit;
  if (passing->unknown)
    lowering_fail(lowering, FAILURE_INPUT, parameter->symbol.location,
                  "how this struct is passed is not known; pass a pointer to it");
  if (passing->on_stack) {
    LLVMTypeRef bytes = LLVMArrayType2(unit_type(unit, TYPE_INDEX), (uint64_t)(parameter->type->bytes + 7) / 8);
    LLVMAddAttributeAtIndex(
        lowering->function, first + 1,
        LLVMCreateTypeAttribute(unit->context, LLVMGetEnumAttributeKindForName("byval", strlen("byval")), bytes));
  }
  if (passing->indirect)
    return as_integer(lowering, LLVMGetParam(lowering->function, first));
  if (parameter->type->kind != CTYPE_STRUCT)
    return LLVMGetParam(lowering->function, first);
  LLVMValueRef copy = emit_stack_bytes(lowering, (parameter->type->bytes + 15) / 16 * 16, parameter->symbol.name);
  for (int i = 0; i < passing->count; i++)
    LLVMBuildStore(lowering->builder, LLVMGetParam(lowering->function, first + (unsigned)i),
                   emit_offset(lowering, copy, llvm_index(lowering, INT64_C(8) * i)));
  return as_integer(lowering, copy);
}

/* What the exported function tries, in order. `fused` may be NULL. */
typedef struct {
  LLVMValueRef guard, fused, portable;
  Cpu fused_cpu;
} Ways;

static void try_ways(Lowering *lowering, const Ways *ways, LLVMValueRef *arguments) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMBasicBlockRef portable = emit_block(lowering, "portable"), done = emit_block(lowering, "done");
  emit_guard(lowering, LLVMBuildNot(builder, emit_call(lowering, ways->guard, arguments), ""), done);
  if (ways->fused) {
    emit_guard(lowering, emit_cpu_has(lowering, ways->fused_cpu.instructions), portable);
    emit_guard(lowering, LLVMBuildNot(builder, emit_call(lowering, ways->fused, arguments), ""), done);
  }
  emit_join(lowering, portable);
  emit_call(lowering, ways->portable, arguments);
  emit_join(lowering, done);
}

static LLVMValueRef define_outer(Unit *unit, const RawFunction *raw, const Ways *ways) {
  Arena *arena = unit->arena;
  Registers used = {0};
  LIST(Passing) passings = {0};
  LIST(LLVMTypeRef) types = {0};
  FOR_EACH (parameter, raw->parameters) {
    PUSH(arena, &passings, passing_of(unit, parameter->type, &used));
    for (int i = 0; i < LAST(passings).count; i++)
      PUSH(arena, &types, LAST(passings).types[i]);
  }
  Type result = raw->result ? raw->result->type : SCALAR_TYPE(SCALAR_VOID);
  LLVMTypeRef returned = unit_type(unit, result.scalar == SCALAR_BOOL ? SCALAR_TYPE(SCALAR_U8) : result);
  Lowering *lowering = lowering_begin(unit, NEW(arena, Function), arena_format(arena, "entry.%s", raw->name),
                                      LLVMFunctionType(returned, types.items, (unsigned)types.count, false));
  LLVMSetLinkage(lowering->function, LLVMExternalLinkage);
  if (raw->result && scalar_bytes(result.scalar) < 4)
    llvm_attribute(lowering->function, LLVMAttributeReturnIndex,
                   scalar_is_signed(result.scalar) ? "signext" : "zeroext", 0);
  ValueList arguments = {0};
  unsigned next = 0;
  FOR_EACH (passing, passings) {
    PUSH(arena, &arguments, receive(lowering, raw->parameters.items[passing_index], &passing, next));
    next += (unsigned)passing.count;
  }
  FOR_EACH (global, raw->globals)
    PUSH(arena, &arguments, as_integer(lowering, define_global(lowering, global)));
  LLVMValueRef scratch = emit_stack_bytes(lowering, SCRATCH_BYTES, "scratch");
  LLVMBuildMemSet(lowering->builder, scratch, llvm_integer(lowering, SCALAR_TYPE(SCALAR_U8), 0),
                  llvm_index(lowering, SCRATCH_BYTES), 16);
  PUSH(arena, &arguments, as_integer(lowering, scratch));
  try_ways(lowering, ways, arguments.items);
  if (raw->result)
    LLVMBuildRet(lowering->builder, LLVMBuildLoad2(lowering->builder, returned, scratch, ""));
  else
    LLVMBuildRetVoid(lowering->builder);
  return lowering->function;
}

LLVMValueRef define_c_entry(Unit *unit, const Export *export, LLVMValueRef dispatcher, UnitList *versions) {
  Arena *arena = unit->arena;
  const CInterface *interface = LAST(export->versions).code->interface;
  const Function *guard = c_guard(arena, interface, export_needs_sizes(export));
  const Function *fallback = c_fallback(arena, LAST(export->versions).code);
  Ways ways = {0};
  if (!(ways.guard = define_raw(unit, unit->cpu, guard, arena_format(arena, "guard.%s", export->name),
                                (Entry){interface, dispatcher}, versions)) ||
      !(ways.portable = define_raw(unit, unit->cpu, fallback, arena_format(arena, "source.%s", export->name),
                                   (Entry){interface, NULL}, versions)))
    return NULL;
  if (fallback_wants_cpu(arena, fallback, unit->cpu, &ways.fused_cpu) &&
      !(ways.fused = define_raw(unit, &ways.fused_cpu, fallback, arena_format(arena, "source.%s.fma", export->name),
                                (Entry){interface, NULL}, versions)))
    return NULL;
  return define_outer(unit, interface->raw, &ways);
}
