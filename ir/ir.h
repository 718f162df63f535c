/* The structured IR that every stage reads and writes. Nodes are immutable once built, live in arenas and may be
 * shared. A symbol's identity is its address: names are only hints, and the printer makes them distinct. One symbol may
 * be declared in several scopes as long as none of them holds another. */
#pragma once

#include "ir/diagnostic.h"
#include "ir/op.h"

typedef struct Symbol Symbol;
typedef struct Expr Expr;
typedef struct Stmt Stmt;
typedef struct Function Function;
typedef LIST(const Symbol *) SymbolList;
typedef LIST(const Expr *) ExprList;
typedef LIST(const Stmt *) Block;
typedef LIST(const Function *) FunctionList;

enum { MAX_RANK = 16 };

/* How far the IR has come. Each stage's verifier accepts less than the one before, or other forms. */
typedef enum {
  STAGE_SOURCE,    /* the whole language */
  STAGE_CANONICAL, /* see transforms/lower/lower.h */
  STAGE_SCHEDULED, /* canonical, but loops need no handles, and may be unroll, jam or vector loops */
  STAGE_REALISED,  /* no unroll, jam or vector loops and no reduce clauses: what a back end takes */
} Stage;

typedef enum { FP_STRICT, FP_FMA, FP_FAST } FpMode;

typedef enum {
  SYMBOL_VALUE,     /* never changes, and is read by EXPR_NAME: a `let`, a counter, a parameter passed by value */
  SYMBOL_VARIABLE,  /* a `var`, scalar or array. This and the next two are read by EXPR_LOAD */
  SYMBOL_REFERENCE, /* an array parameter, or a scalar one with a direction */
  SYMBOL_CONSTANT,  /* a `const` */
} SymbolKind;

typedef enum { DIRECTION_NONE, DIRECTION_IN, DIRECTION_OUT, DIRECTION_INOUT } Direction;

typedef enum {
  SPACE_DEFAULT, /* the host's memory; inside a launch, private to a thread */
  SPACE_DEVICE,  /* declared by host code, and accessed only by launches and copies */
  SPACE_SHARED,  /* declared inside a launch: one for all the threads of a block */
} Space;

struct Symbol {
  SymbolKind kind;
  const char *name;
  Location location;
  Type type;        /* of an element. Only values and scalar variables may be vectors */
  ExprList extents; /* outermost first; none for a scalar. They read no memory. A negative extent counts as 0 */
  Direction direction;
  bool optional;
  Space space;
  bool inferred;        /* from C: these extents, or this size, follow from the accesses and were not declared */
  const Expr *initial;  /* a by-value parameter's default, or a constant's initialiser */
  const void *contents; /* a constant's elements, from STAGE_CANONICAL on */
};

typedef enum {
  EXPR_LITERAL, /* value; always a scalar */
  EXPR_NAME,    /* symbol */
  /* symbol[operands], one subscript per extent. If any subscript is a vector, so is the load, and scalar subscripts
   * serve every lane. Lanes whose `mask` is false touch no memory and read as 0. Only vector array accesses have masks.
   */
  EXPR_LOAD,
  EXPR_OP,      /* op(operands) */
  EXPR_PRESENT, /* whether the optional `symbol` was passed */
  /* Where the parameter `symbol` lies in memory, as an i64. It stands only inside an external call, which may read all
   * of the parameter, and write it unless it is `in`. */
  EXPR_ADDRESS,
  EXPR_RANGE, /* operands: lo, hi, step. A loop's range, or a section when it is a subscript */
  EXPR_CALL,  /* callee(operands). What is passed by reference is a load: a whole array is a load of full ranges */
  EXPR_ARRAY, /* [operands]: an array literal, nested for higher ranks */
} ExprKind;

enum { RANGE_LO, RANGE_HI, RANGE_STEP };

struct Expr {
  ExprKind kind;
  Type type;
  /* Above 0 for an array value, in STAGE_SOURCE only. A load has one dimension for each subscript of rank 1 (a range or
   * a vector subscript), in order. An operation applies element by element, and repeats its operands of rank 0. */
  int rank;
  Location location;
  Op op;
  Value value;
  const Symbol *symbol;
  const Function *callee;
  ExprList operands;
  const Expr *mask;
  bool inclusive; /* a range that includes hi */
};

/* One item of a `reduce` clause. */
typedef struct {
  const Symbol *symbol;
  Op op;                    /* used if there is no combiner */
  const Function *combiner; /* a declared reduction */
} Reduction;
typedef LIST(Reduction) ReductionList;

/* Every kind computes what the serial loop does; the kind says how to run it. */
typedef enum {
  LOOP_SERIAL,
  LOOP_PARALLEL, /* on threads, each taking one contiguous share */
  LOOP_DYNAMIC,  /* on threads, each taking the next iteration when it is free */

  /* Lane loops run from 0 to a literal. Realising one removes it. */
  LOOP_UNROLL, /* one copy of the body after another */
  LOOP_JAM,    /* the copies are interleaved statement by statement, and share the loops inside */
  LOOP_VECTOR, /* each statement runs for all lanes at once */

  /* A launch is a nest of up to three block loops around a nest of up to three thread loops; the innermost is x. */
  LOOP_BLOCK,
  LOOP_THREAD,
  LOOP_COOPERATIVE, /* inside thread loops: fills shared memory, and the block's threads divide it among themselves */
} LoopKind;

typedef enum { RUNS_MAYBE, RUNS_ALWAYS, RUNS_ONCE, RUNS_NEVER } Runs;

typedef struct {
  const char *handle; /* in STAGE_SOURCE, the label if any */
  LoopKind kind;
  bool at_least_once;
  ReductionList reductions;
  Runs runs;        /* what analysis has proved; not printed */
  bool scheduled;   /* steps shaped this loop, so LLVM must not vectorize or unroll it again */
  int origin;       /* STMT_FORALL or STMT_WHERE if lowering one made this loop, else 0; not printed */
  bool conditional; /* while C is imported: the source may run it on one thread, and rely on that */
} Loop;

typedef enum {
  STMT_LET,      /* let symbol = value */
  STMT_VAR,      /* var symbol = value. Without a value it is all zeros, unless `undefined` */
  STMT_ASSIGN,   /* target = value [using assign]. The target is an EXPR_LOAD. Of duplicate lanes the last wins */
  STMT_IF,       /* if condition body else otherwise */
  STMT_FOR,      /* for symbol in value [while condition] [final target] body. The value is an EXPR_RANGE */
  STMT_BLOCK,    /* { body }: a scope, which steps move as one statement */
  STMT_OFFLOAD,  /* offload body */
  STMT_FORALL,   /* forall symbol in value [if condition] body. Several counters nest, with the mask on the last */
  STMT_WHERE,    /* where condition body elsewhere otherwise */
  STMT_RETURN,   /* return [value] */
  STMT_BARRIER,  /* the threads of a block wait for each other */
  STMT_COPY,     /* copy target = value, between host and device: two loads whose subscripts are ranges */
  STMT_PREFETCH, /* prefetch value: a load of one element, anywhere, that is not made. Its line will be wanted soon */
} StmtKind;

struct Stmt {
  StmtKind kind;
  Location location;
  const Symbol *symbol;
  const Expr *target, *value, *condition;
  Block body, otherwise;
  Loop loop;
  const Function *assign;
  bool undefined; /* a variable that is always written before its value matters */
  bool streamed;  /* an assignment whose adjacent lanes should bypass the caches. It means the same as any other */
};

typedef enum { FUNCTION_KERNEL, FUNCTION_FUNC, FUNCTION_REDUCTION, FUNCTION_ASSIGN } FunctionKind;

struct Function {
  FunctionKind kind;
  const char *name;
  Location location;
  SymbolList parameters;
  const Symbol *result; /* the type and extents of what it returns; NULL if nothing */
  Block body;
  const Expr *identity; /* a reduction's `init` */
  /* A kernel's `setup`: a function with the same parameters by position, whose arrays are all inout. */
  const Function *setup;
  /* Conditions on the parameters under which a reordered body equals the source. Whoever calls it tests them. */
  ExprList assumptions;
  FpMode fp;
  LocationList unfused; /* of the statements that got no FMAs, so that a C kernel's fallback can round alike */
  bool hoisted;         /* a licm step has decided what leaves loops, so LLVM's own LICM must not run */
  /* A func that stands for a call that stays as C has it, such as printf. It is never inlined, and only applied code
   * really makes the call; elsewhere it returns 1. */
  bool external;
  const struct CInterface *interface; /* of a kernel from C: see ir/c/interface.h */
};

/* One file. Functions and constants come after everything that they use. */
typedef struct {
  SymbolList constants;
  FunctionList functions;
} Module;
