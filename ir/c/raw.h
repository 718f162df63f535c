/* A C function as it stands: IR in which a pointer is an i64 and memory has no arrays. It assumes nothing, so it is
 * also what generated code falls back on. It is at STAGE_REALISED, but for its loops' marks and these forms:
 *
 * - A load with one subscript reads memory at that byte address.
 * - The name of a global, or of an object, is its address. A STMT_VAR whose symbol is a value declares an object of
 *   `value` bytes, which are zeros unless it is `undefined`.
 * - A sum with a `symbol` is the address of that field.
 * - A call is a RawCall, and is the whole value of an assignment to a variable.
 * - Every loop is `for _ in 0 .. INT64_MAX while condition`; the C counter is a variable like any other.
 * - Arithmetic on i32 and i64 never overflows, as C leaves that undefined. */
#pragma once

#include "ir/ir.h"

typedef struct CType CType;
typedef struct RawSymbol RawSymbol;
typedef LIST(const RawSymbol *) RawSymbolList;

typedef enum { CTYPE_VOID, CTYPE_NUMBER, CTYPE_POINTER, CTYPE_ARRAY, CTYPE_STRUCT, CTYPE_OTHER } CTypeKind;

struct CType {
  CTypeKind kind;
  Scalar scalar; /* of a number, and i64 for a pointer */
  const CType *element;
  const Expr *count;          /* of an array, or of a parameter declared as one; NULL if unknown */
  bool restricted, read_only; /* of a pointer */
  bool handle;                /* a number that C has as a pointer, to a function, a FILE or an undefined struct */
  int64_t bytes;              /* of a struct */
  RawSymbolList fields;
  const char *problem; /* for CTYPE_OTHER: what it is, and what to use instead */
};

typedef enum {
  ROLE_VARIABLE,
  ROLE_FLAG,   /* a variable: whether a jump to its label is under way */
  ROLE_MEMORY, /* what a load reads */
  ROLE_FIELD,
  ROLE_PARAMETER, /* a struct passed by value is its address */
  ROLE_STACK,     /* an object */
  ROLE_HEAP,      /* an object from malloc. */
  ROLE_GLOBAL,    /* also a static variable inside a function, a string, and a function, whose type is void */
  ROLE_LOOP,
} Role;

/* Every symbol of a raw function is one of these. */
struct RawSymbol {
  Symbol symbol;
  Role role;
  const CType *type;
  const CType *record; /* of a field */
  int64_t offset;      /* likewise */
  bool per_thread;     /* an object of which each thread of an OpenMP team has its own */
  /* Of a loop: steps that pragmas ask for, in which $0 is its handle, $1 that of the loop inside, and so on. */
  StringList seeds;

  /* Of a global. */
  const char *link_name;
  const void *contents; /* its first `bytes` bytes, if the file defines it and they are plain numbers */
  int64_t bytes;
  bool read_only, internal;
  bool constant;          /* read-only, and with contents */
  bool visible;           /* by its name, at the end of the kernel's file */
  const char *other_user; /* something in its file that can use it without the kernel */
};

static inline const RawSymbol *raw_symbol(const Symbol *symbol) {
  return (const RawSymbol *)symbol;
}

/* One call that stays as it is. The external `function` that stands for it takes the callee's address, the arguments,
 * and a number that it ignores: in a kernel, the sum of the addresses of the parameters that the callee may reach. */
typedef struct {
  Function function;
  const char *callee;
  LIST(const CType *) arguments;
  bool returns;
  int fixed;     /* how many arguments precede the `...`; -1 if there is none */
  bool confined; /* it reaches no memory of the program's but through its arguments */
  bool writes;
} RawCall;
typedef LIST(const RawCall *) RawCallList;

typedef struct {
  const char *name;
  Location location;
  RawSymbolList parameters;
  const Symbol *result; /* a variable that the body declares and sets; NULL if it returns nothing */
  Block body;
  RawSymbolList globals;
  RawCallList calls;
  StringList callees; /* of those, but for the ones that end the program */
  StringList notices;
  int64_t body_offset; /* in the file's text, just after the opening brace; -1 if a macro or a header holds that */
} RawFunction;

RawSymbol *raw_symbol_new(Arena *arena, Role role, const char *name, const CType *type, Location location);
const CType *ctype_number(Scalar scalar);
const CType *ctype_handle(void);
const CType *ctype_pointer(Arena *arena, const CType *target);
bool ctype_is_scalar(const CType *type); /* a number or a pointer */
/* As an i64; NULL if it has no size. */
const Expr *ctype_bytes(Arena *arena, const CType *type);
const Expr *raw_load(Arena *arena, const CType *type, const Expr *address, Location location);
bool raw_is_object(const Stmt *stmt);
/* `let freed = address` */
const Stmt *raw_free(Arena *arena, const Expr *address, Location location);
bool raw_is_free(const Stmt *stmt);
/* Two calls that only a guard makes, each giving an i64. The first is libc's `__errno_location()`. The probe is
 * `syscall(rt_sigprocmask, -1, address, NULL, 8)`, which changes nothing: Linux reads the 8 bytes before it rejects the
 * -1, so it fails with EINVAL only if they can be read. */
const Expr *raw_errno_address(Arena *arena);
const Expr *raw_probe(Arena *arena, const Expr *address);
bool raw_is_errno_address(const Expr *expr);
bool raw_is_probe(const Expr *expr);
enum { PROBE_NUMBER_X86 = 14, PROBE_NUMBER_AARCH64 = 135 };
/* Whether generated code may use its own copy of a global that it cannot name; and what to say if not. */
bool raw_is_copyable(const RawSymbol *global);
const char *raw_sharing_problem(Arena *arena, const RawSymbol *global);

/* While a function is being translated, a STMT_BLOCK whose symbol is a flag is labelled, and a STMT_RETURN with that
 * symbol jumps to its end. A loop's `otherwise` runs after each iteration. This leaves only flags, `if` and `while`. */
Block raw_remove_jumps(Arena *arena, Block block);
