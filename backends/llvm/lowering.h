/* The one lowering from STAGE_REALISED IR to LLVM IR. It targets a CPU unless its hooks say otherwise. */
#pragma once

#include "backends/backend.h"
#include "backends/forms.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

typedef struct Lowering Lowering;
typedef LIST(LLVMValueRef) ValueList;

/* What a target changes. Any hook may be NULL. */
typedef struct {
  /* Sees every statement first, and returns true if it has lowered it. */
  bool (*statement)(Lowering *lowering, const Stmt *stmt);
  /* Sees every expression first. NULL asks for the default. */
  LLVMValueRef (*expression)(Lowering *lowering, const Expr *expr);
  /* Sees every operation whose operands are evaluated first (all but a scalar && || ?:). NULL asks for the default. */
  LLVMValueRef (*operation)(Lowering *lowering, const Expr *expr, LLVMValueRef *operands);
  /* The alignment in bytes of a contiguous vector access. The default is its element's. */
  int (*alignment)(Lowering *lowering, const Expr *access);
  /* Around a version, with its parameters bound. `enter` gives an i1: if it is false, the version declines to run. */
  LLVMValueRef (*enter)(Lowering *lowering);
  void (*leave)(Lowering *lowering);
  void *context;
} Hooks;

/* What a symbol stands for. */
typedef struct Binding Binding;
struct Binding {
  const Symbol *symbol;
  LLVMValueRef value;     /* a value itself; of anything else its address, in any address space */
  const Expr *definition; /* of a `let` */
  int64_t stack_elements; /* of an array on this function's own stack, else 0 */
  void (*release)(Lowering *lowering, const Binding *binding); /* runs where its scope ends; may be NULL */
};
typedef LIST(Binding) BindingList;

/* A module under construction, for one machine. It dies with the arena. */
typedef struct {
  Arena *arena;
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMTargetMachineRef machine;
  const Cpu *cpu;        /* NULL if the machine is not a CPU */
  const Map *moderate;   /* see moderate_values; may be NULL */
  BindingList constants; /* the globals made so far */
  Diagnostic *diagnostic;
  bool failed; /* see lowering_fail */
} Unit;
typedef LIST(Unit *) UnitList;

/* An LLVM function under construction. */
struct Lowering {
  Unit *unit;
  const Function *source;
  Hooks hooks;
  LLVMValueRef function;
  LLVMBuilderRef builder;
  BindingList bindings;          /* the latest for a symbol wins */
  const struct Storage *storage; /* where local arrays live. NULL: all on the stack, so their sizes must be constants */
  bool in_parallel;
};

/* unit.c: modules and machines. */

/* Shares `sibling`'s LLVM context unless that is NULL. `processor` is LLVM's name, such as sm_90. */
Unit *unit_create(Arena *arena, const Unit *sibling, const char *triple, const char *processor, const char *features,
                  Diagnostic *diagnostic);
Unit *unit_for_cpu(Arena *arena, const Unit *sibling, const Cpu *cpu, Diagnostic *diagnostic);
/* Verifies the module, then runs a pipeline in the syntax of `opt -passes`. Fails if the lowering did. */
bool unit_optimise(Unit *unit, const char *passes);
/* Moves a sibling's contents into the unit. */
bool unit_link(Unit *unit, Unit *sibling);
/* `form` is OUTPUT_OBJECT, OUTPUT_ASSEMBLY or OUTPUT_LLVM. A NUL follows the bytes. */
bool unit_emit(Unit *unit, OutputForm form, Bytes *bytes);
/* Whether it uses a library function whose name starts so. */
bool unit_calls(const Unit *unit, const char *prefix);
/* Fails with the text of an LLVM error, if there is one. */
bool llvm_succeeded(LLVMErrorRef error, Diagnostic *diagnostic);

/* builder.c: functions, scopes and single instructions. */

/* Starts an internal function, with nothing bound and no hooks. A name that is taken gets a suffix. */
Lowering *lowering_begin(Unit *unit, const Function *source, const char *name, LLVMTypeRef type);
/* Keeps the first failure. Lowering goes on, and unit_optimise reports it. */
void lowering_fail(Lowering *lowering, Failure failure, Location location, const char *message);
/* Binds until the enclosing block ends. The result is valid until the next call. */
Binding *lowering_bind(Lowering *lowering, const Symbol *symbol, LLVMValueRef value);
Binding lowering_find(Lowering *lowering, const Symbol *symbol);
RampFinder lowering_ramps(Lowering *lowering);
/* Releases and forgets all bindings but the first `count`. */
void lowering_unbind(Lowering *lowering, int count);

LLVMTypeRef unit_type(const Unit *unit, Type type);
LLVMTypeRef llvm_type(const Lowering *lowering, Type type);        /* in registers, where a bool is an i1 */
LLVMTypeRef llvm_stored_type(const Lowering *lowering, Type type); /* in arrays, where it is an i8 */
LLVMTypeRef llvm_pointer(const Lowering *lowering);
LLVMValueRef llvm_integer(const Lowering *lowering, Type type, int64_t value); /* in every lane */
LLVMValueRef llvm_index(const Lowering *lowering, int64_t value);
bool llvm_is_integer(LLVMValueRef value, int64_t *integer); /* whether it is a scalar constant */
/* One of LLVM's own attributes, on a function or a call. Parameters count from 1. */
void llvm_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name, uint64_t value);
void llvm_string_attribute(LLVMValueRef function, const char *name, const char *value);
void llvm_metadata(const Lowering *lowering, LLVMValueRef instruction, const char *kind, LLVMMetadataRef node);
void llvm_name(LLVMValueRef value, const char *name);
const char *llvm_name_of(LLVMValueRef value);
/* The module's global of that name, which starts as zeros. Units that are linked share it. */
LLVMValueRef llvm_global(const Lowering *lowering, const char *name, LLVMTypeRef type);

LLVMValueRef emit_alloca(Lowering *lowering, LLVMTypeRef type, const char *name); /* in the entry block */
LLVMValueRef emit_call(Lowering *lowering, LLVMValueRef function, LLVMValueRef *arguments);
/* Calls a C function, which it declares from the arguments' types unless the module has it. */
LLVMValueRef emit_external(Lowering *lowering, const char *name, LLVMTypeRef result, LLVMValueRef *arguments,
                           int count);
/* Calls an intrinsic that is overloaded on the type of its first argument, or takes none. */
LLVMValueRef emit_intrinsic(Lowering *lowering, const char *name, LLVMValueRef *arguments, int count);
/* One whose declaration is chosen by several types. */
LLVMValueRef llvm_intrinsic(const Lowering *lowering, const char *name, LLVMTypeRef *types, int count);
LLVMValueRef emit_select(Lowering *lowering, LLVMValueRef condition, LLVMValueRef chosen, LLVMValueRef otherwise);
LLVMValueRef emit_splat(Lowering *lowering, LLVMValueRef scalar, int lanes);
/* Lane l of the result is lane picks[l] of `first` followed by `second`, which may be NULL. */
LLVMValueRef emit_shuffle(Lowering *lowering, LLVMValueRef first, LLVMValueRef second, const int *picks, int lanes);
LLVMValueRef emit_offset(Lowering *lowering, LLVMValueRef address, LLVMValueRef bytes);

/* expression.c, math.c and memory.c */

LLVMValueRef lower_expr(Lowering *lowering, const Expr *expr);
/* Of a vector; a scalar serves every lane. */
LLVMValueRef lane_of(Lowering *lowering, LLVMValueRef value, int lane);
/* The operation, from `call` on each lane of `count` operands. */
typedef LLVMValueRef ScalarCall(Lowering *lowering, const Expr *expr, LLVMValueRef *operands);
LLVMValueRef call_by_lane(Lowering *lowering, const Expr *expr, ScalarCall *call, LLVMValueRef *operands, int count);
/* An operation from OP_FMA to OP_RANDOM. */
LLVMValueRef lower_math(Lowering *lowering, const Expr *expr, LLVMValueRef *operands);
/* Lets LLVM round a floating-point instruction in other ways, if the function's mode does. Returns it. */
LLVMValueRef emit_relaxed(Lowering *lowering, LLVMValueRef value);
/* The vector 0, stride, 2 * stride, ... */
LLVMValueRef emit_steps(Lowering *lowering, Type type, LLVMValueRef stride);
LLVMValueRef lower_load(Lowering *lowering, const Expr *access);
void lower_store(Lowering *lowering, const Expr *access, LLVMValueRef value, bool streamed);
void lower_prefetch(Lowering *lowering, const Expr *element);
/* If the block needs one: see needs_store_fence. */
void emit_store_fence(Lowering *lowering, Block block);
/* The address of one element, given an i64 for each extent. */
LLVMValueRef lower_address(Lowering *lowering, const Symbol *symbol, const LLVMValueRef *subscripts);

/* variable.c */

/* An array's size in bytes. It saturates, at a size that cannot be allocated. */
LLVMValueRef lower_bytes(Lowering *lowering, Scalar scalar, ExprList extents);
void emit_free(Lowering *lowering, LLVMValueRef address);
/* Declares a variable, and gives it its first value. */
void lower_variable(Lowering *lowering, const Stmt *stmt);
/* Frees the heap arrays, among the bindings from `first` on, that the block does not use after this statement. */
void free_dead_arrays(Lowering *lowering, int first, Block block, int index);
void lower_scalar_variable(Lowering *lowering, const Symbol *symbol, LLVMValueRef value);

/* Gets the scratch block and binds the arrays in it, or jumps to `failed`. Returns NULL if there are none. */
LLVMValueRef scratch_acquire(Lowering *lowering, LLVMBasicBlockRef failed);
void scratch_release(Lowering *lowering, LLVMValueRef block);
/* Defines the function that frees the block kept between calls. NULL if the unit keeps none. */
LLVMValueRef scratch_destructor(Unit *unit);
#define DESTRUCTOR_NAME "nestune.destructor"

/* control.c: structured control becomes a CFG. */

void lower_block(Lowering *lowering, Block block);

/* Iteration k of a loop, for k in 0 .. trip_count, has the counter first + k * step. */
typedef struct {
  LLVMValueRef first, step;
  LLVMValueRef runs;       /* an i1 */
  LLVMValueRef trip_count; /* unsigned; meaningless unless it runs */
} Iterations;

LLVMValueRef emit_counter(Lowering *lowering, Iterations iterations, LLVMValueRef k);
/* Runs a loop's body for these iterations, in order. */
void lower_iterations(Lowering *lowering, const Stmt *loop, Iterations iterations);

LLVMBasicBlockRef emit_block(Lowering *lowering, const char *name); /* appends one, and stays where it is */
/* Goes on if the condition holds, and jumps to `otherwise` if not. */
void emit_guard(Lowering *lowering, LLVMValueRef condition, LLVMBasicBlockRef otherwise);
/* Jumps to the block, and goes on there. */
void emit_join(Lowering *lowering, LLVMBasicBlockRef block);
/* Ends the program with the message on standard error if the condition holds. NULL gives a bare trap. */
void emit_abort_if(Lowering *lowering, LLVMValueRef condition, const char *message);

/* outline.c: a statement moves to a function of its own, which may be in a sibling unit. */

typedef struct {
  const Symbol *symbol;
  bool by_value;      /* a value, or a scalar variable that the statement only reads; else an address */
  LLVMValueRef value; /* in the caller. A constant is bound as it is, and takes no parameter */
} Capture;
typedef LIST(Capture) CaptureList;

/* What the statement uses from outside, with what its arrays' extents name, in a fixed order. */
CaptureList outline_captures(Lowering *caller, const Stmt *stmt);
/* Takes the symbol as it is bound now. */
void outline_capture(Lowering *caller, CaptureList *captures, const Symbol *symbol);
bool outline_takes_parameter(Capture capture);
/* The values to pass: `leading`, then those of the captures that take a parameter. */
ValueList outline_arguments(Lowering *caller, ValueList leading, CaptureList captures);
/* Starts an internal void function in `unit` that takes those arguments, and binds the captures in it. It has the
 * caller's hooks. Addresses are noalias. */
Lowering *outline_begin(Lowering *caller, Unit *unit, const char *name, ValueList leading, CaptureList captures);

/* parallel.c */

LLVMValueRef lower_threads(Lowering *lowering);
void lower_parallel(Lowering *lowering, const Stmt *loop, Iterations iterations);

/* version.c */

#define RANDOM_STATE_NAME "nestune.random"
#define KEEPER_PREFIX "nestune.keep." /* of globals that only keep a declaration alive while passes run */

typedef struct {
  const char *name;
  Hooks hooks;
  const char *gpu, *only_on; /* as in Version */
  bool last;                 /* nothing could run in its place, so it never declines */
} VersionOptions;

/* `result (parameters)`. References are pointers. */
LLVMTypeRef version_type(const Unit *unit, const Function *function, LLVMTypeRef result);
/* Starts an external function of that type, with the parameters bound. */
Lowering *version_begin(Unit *unit, const Function *function, const char *name, LLVMTypeRef result);
/* Defines `i1 name(parameters)`, with external linkage, and optimises the unit. The function returns false if it ran
 * nothing. */
bool lower_version(Unit *unit, const Function *function, VersionOptions options);
/* The same, with whatever hooks the function needs. */
bool compile_version(Unit *unit, const Function *function, VersionOptions options);

/* c_entry.c: defines a function with the C source's signature around the dispatcher, and adds a unit to link. */
LLVMValueRef define_c_entry(Unit *unit, const Export *export, LLVMValueRef dispatcher, UnitList *versions);

/* detect.c: each asks about the x86 that the code runs on, and gives an i1. */

LLVMValueRef emit_cpu_has(Lowering *lowering, InstructionSet instructions);
LLVMValueRef emit_cpu_is_amd(Lowering *lowering);
