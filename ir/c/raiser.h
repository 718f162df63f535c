/* Raises a raw function to counted loops over named memory, by running it symbolically.
 *
 * Each integer or pointer variable stands for a pure expression wherever one is known. A pointer is then the base of an
 * Object plus an offset in bytes, or a `?:` between such. Every assignment is still emitted, a pointer's as its offset
 * in elements, and tidy.c drops those that nothing reads.
 *
 * It starts by hoping that every object is one scalar that nothing writes, and runs again whenever it learns better. */
#pragma once

#include "ir/c/raw.h"
#include "ir/map.h"
#include "ir/rows/solver.h"

typedef enum {
  OBJECT_ROOT,    /* a global, a local object, or what a parameter points to */
  OBJECT_FIELD,   /* of its parent */
  OBJECT_POINTEE, /* what the pointer in its parent points to */
  OBJECT_ROWS,    /* what the pointers in its parent point to, as rows at equal distances */
  OBJECT_LOST,    /* stands for a pointer that could not be followed */
} ObjectKind;

/* A loop around the current statement. A branch within it has a copy of its own. */
typedef struct Nest Nest;
struct Nest {
  const Nest *outer;
  const Symbol *counter;
  const Expr *iteration; /* from 0 */
  const Expr *count;     /* an invariant; NULL if there is none, or not every iteration gets here */
  Block *home;           /* which the loop is about to join */
};

/* A piece of memory. Unless it is indexed, it is one scalar, or its fields are objects. */
typedef struct Object Object;
struct Object {
  ObjectKind kind;
  Object *parent;
  const RawSymbol *origin; /* of a root or a field */
  const CType *element;
  const Expr *raw_count; /* of its elements, if declared */
  const CType *record;   /* the struct whose fields have been used */
  Object *holder;        /* in a setup, of what malloc gave: where its address was stored */
  Object *keeper;        /* of what malloc gave in a loop: the local array of pointers that gets it */
  Object **members;      /* of a short array of pointers: each as a field */
  bool computed;         /* of an array of pointers: it is stored to at a subscript that varies */
  bool irregular;        /* of a local one: it has no `formula` */
  bool indexed, written, tested, restricted;
  /* Of an outermost object: its address is stored, or given to a call. A local one then belongs to the guard, and is a
   * parameter of the kernel. */
  bool lent;
  bool reread;        /* after a call that may change it */
  int read_until;     /* the calls that precede its last read, in source order */
  int last_nest_read; /* likewise, the outermost loops that have ended */
  bool idle;          /* an integer that is reread, but decides no range, subscript or size */

  /* Of one run. */
  const RawCall *changer; /* a call so far that may change it */
  bool read_first;        /* before any such call */
  Block *home;            /* where a local is declared, while it is in scope */
  int depth;              /* the loops around `home` */
  bool repeated, freed;   /* a loop is around its declaration in the source; `home` frees it */
  bool zeroed;
  const Expr *part; /* of a block of rows: the offset of the latest */
  bool may_be_null; /* a pointer to it has been read from where there may be none */
  /* Of a local array of pointers. */
  Object *target;      /* what they all point into */
  const Expr *formula; /* their offsets there, in terms of `subscript` */
  Symbol subscript;
  const Expr *last_subscript; /* that was stored to, and where */
  const Nest *last_nest;

  Symbol base;     /* its name is the object's: "grid.cells" */
  Symbol memory;   /* indexed by bytes, until shapes.c replaces it */
  RawSymbol *cell; /* the scalar */
  Symbol *slot;    /* of a pointer that the kernel changes: its address as a number, for the caller */
  Symbol *witness; /* if it is watched and has no slot: the caller's memory, to see if it changes */
  Symbol *stride;  /* between rows, in elements */
  /* Invariants, where they are declared. */
  const Expr *bytes;
  ExprList row_bytes; /* of an element, of that element's element, and so on */
};
typedef LIST(Object *) ObjectList;

typedef struct {
  const Symbol *variable;
  const Expr *value;
} Known;
typedef LIST(Known) Knowledge; /* a pointer variable without an entry has not been set */

typedef struct {
  const Stmt *loop;
  Object *object;
} Store;

typedef struct {
  Object *first, *second;
} ObjectPair;

typedef struct {
  const Symbol *counter;
  StringList seeds;
} LoopSeeds;

/* Which of a few addresses a pointer holds, in a loop whose number of iterations is not known. */
typedef struct {
  const Symbol *pointer;
  const Symbol *position; /* a variable of the kernel */
  ExprList addresses;
  bool strayed; /* it is also given another */
} Tracker;

/* A call after which the kernel may leave. */
typedef struct {
  int number;      /* from 1, in source order */
  SymbolList live; /* the raw variables and objects that are needed after it */
} Site;

/* How a kernel hands the rest of its work to the fallback: see handover.c. The first raising finds only the sites. */
typedef struct {
  Map sites; /* by call */
  Block source;
  const Symbol *left; /* a flag */
  SymbolList saved;
  Symbol *integers, *reals; /* parameters, each with a place for all that is saved */
  int objects;              /* how many the guard allocates */
} Handover;

typedef struct {
  Arena *arena;
  Solver solver;
  const RawFunction *function;
  bool for_setup;
  Handover *handover; /* if NULL, nothing is watched */

  /* What has been learnt. */
  ObjectList objects;
  Map by_symbol;        /* objects, by their bases, memories and cells */
  Map parameters;       /* the kernel's scalars, by the raw ones */
  LIST(Store) stores;   /* which raw loops write which objects */
  SymbolList wanderers; /* pointers that a loop sets to one object after another */
  bool learnt;          /* during this run */
  Symbol *result;
  /* A parameter with the addresses of `addressed`. Every call may write it, which keeps them in order. */
  Symbol *calls;

  /* Of one run. */
  Knowledge known;
  const Scope *scope;
  Block *out;
  Block loops; /* the raw ones around the current statement */
  const Nest *nest;
  int probes;                /* how many of them are only being tried, to see how their variables move */
  SymbolList exits;          /* the flags that end the loop that is being tried */
  LIST(ObjectPair) distinct; /* pointers that were taken to differ */
  LIST(LoopSeeds) seeds;
  LIST(Tracker) trackers; /* of the loops around */
  ObjectList addressed;
  Map folded; /* the raw operations that became literals */
  int calls_passed, nests_passed;
  int64_t steps;
  Diagnostic defect; /* the first thing that no kernel can express */
} Raiser;

/* raise.c */

/* Gives the body, with loads of objects' `memory`. */
bool raise_function(Raiser *raiser, Block *body, Diagnostic *diagnostic);
/* Forgets what names the block's own declarations afterwards. */
Block raise_block(Raiser *raiser, Block block);
void emit_raised(Raiser *raiser, const Stmt *stmt);
void note_defect(Raiser *raiser, Location location, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* knowledge.c */

bool is_pointer_variable(const Symbol *variable);
/* The bytes in one step of the offset that stands for a pointer of this type. */
int64_t pointer_unit(const CType *pointer);
const Expr *known_value(const Raiser *raiser, const Symbol *variable);
/* NULL makes an integer unknown. */
void set_known(Raiser *raiser, const Symbol *variable, const Expr *value);
Knowledge copy_knowledge(Arena *arena, Knowledge knowledge);
const Expr *read_variable(Raiser *raiser, const Symbol *variable, Location location);
void assign_variable(Raiser *raiser, const Symbol *variable, const Expr *value, Location location);
/* From now on the variable is read from memory. A pointer keeps the given base. */
void forget_value(Raiser *raiser, const Symbol *variable, const Expr *base);
void forget_uses(Raiser *raiser, SymbolList symbols);
/* Binds what an i64 reads from memory to lets. */
const Expr *pinned(Raiser *raiser, const char *name, const Expr *value);
/* Sets what is known after an `if`. May bind the condition to a let, and returns what the `if` must test. */
const Expr *merge_knowledge(Raiser *raiser, const Expr *condition, Knowledge body, Knowledge otherwise);

/* trackers.c */

/* Before a loop: from now on the kernel notes which of these values, or of the choices in them, the pointer takes. */
void track_pointer(Raiser *raiser, const Symbol *pointer, const Expr *start, ExprList values);
void note_pointer(Raiser *raiser, const Symbol *pointer, const Expr *value);
/* After the loop: what the pointer holds, by its latest tracker. NULL if that cannot tell. */
const Expr *tracked_value(Raiser *raiser, const Symbol *pointer);

/* values.c */

const Expr *raise_expr(Raiser *raiser, const Expr *raw);
/* Recognises min and max. */
const Expr *choose_value(Raiser *raiser, const Expr *condition, const Expr *yes, const Expr *no);
/* The condition of a `?:` between objects that the expression holds, or NULL. */
const Expr *pending_choice(const Raiser *raiser, const Expr *expr);
/* Resolves the choices that the enclosing conditions settle. */
const Expr *decided(Raiser *raiser, const Expr *expr);
/* Makes the condition settle choices, even if it reads memory. The caller restores the scope. */
void scope_decide(Raiser *raiser, const Scope *outer, const Expr *condition, bool holds);

/* objects.c */

void learn(Raiser *raiser, bool *fact);
Object *object_for(Raiser *raiser, ObjectKind kind, Object *parent, const RawSymbol *origin, const CType *type);
Object *root_object(Raiser *raiser, const RawSymbol *origin);
const Expr *base_of(Raiser *raiser, Object *object);
const Expr *lost_pointer(Raiser *raiser, Location location);
bool holds_base(const Raiser *raiser, const Expr *expr);
/* NULL unless the expression is an object's base. */
Object *based_on(const Raiser *raiser, const Expr *expr);
/* NULL unless the symbol is the `memory` of an object, other than the lost one. */
Object *object_with_memory(const Raiser *raiser, const Symbol *symbol);
/* The address less its offset: a base, a choice between bases, or 0. */
const Expr *base_part(Raiser *raiser, const Expr *address);
const Expr *offset_part(Raiser *raiser, const Expr *address);
/* NULL unless the address is one base plus an offset. */
Object *object_at(Raiser *raiser, const Expr *address);
/* The object that holds this one as a field, at any depth; else itself. */
Object *outermost_object(Object *object);
/* What stands for it in the kernel if it is one scalar: its `slot`, or else its `cell`. May be NULL. */
const Symbol *scalar_of_object(const Object *object);
bool is_allocated(const Object *object); /* by the function */
bool is_local(const Object *object);     /* and not lent */
bool is_constant(const Object *object);
/* Where it starts in the contents of its global; NULL if it has none. */
const void *initial_contents(const Object *object);
const Expr *field_address(Raiser *raiser, const Expr *record, const RawSymbol *field);
void mark_indexed(Raiser *raiser, Object *object);
void declare_object(Raiser *raiser, const Stmt *raw);
void free_object(Raiser *raiser, const Stmt *raw);

/* memory.c */

/* A by-value parameter of the kernel for a number of this type, and how the source reads it. */
void make_parameter(Raiser *raiser, Symbol *symbol, const CType *type);
const Expr *read_parameter(Raiser *raiser, const Symbol *symbol, Scalar scalar);
/* An access to the object's `memory`, of the raw load's type. A NULL object is the lost one. */
const Expr *element_at(Raiser *raiser, Object *object, const Expr *raw, const Expr *address);
const Expr *raise_load(Raiser *raiser, const Expr *raw, const Expr *address);
void raise_store(Raiser *raiser, const Expr *raw, const Expr *address, const Expr *value);
void note_store(Raiser *raiser, Object *object);

/* pointers.c */

/* For a pointer that is all of its object, and for one of an indexed object's. */
const Expr *load_lone_pointer(Raiser *raiser, Object *holder, const Expr *raw);
const Expr *load_table_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address);
void store_lone_pointer(Raiser *raiser, Object *holder, const Expr *raw, const Expr *value);
void store_table_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address, const Expr *value);
/* Starts a run: each of the caller's pointers that the function changes becomes a variable. */
void declare_changed_pointers(Raiser *raiser);
const Expr *compare_pointers(Raiser *raiser, const Expr *comparison);

/* tables.c */

/* Notes the defect, and gives a lost pointer. */
const Expr *refuse_table(Raiser *raiser, const Expr *raw, const char *problem);
/* NULL if the address may fall between two pointers. */
const Expr *table_subscript(Raiser *raiser, const Expr *address);
/* Moves the row's `home` out of loops, as far as its keeper's. Gives the bytes to allocate there. */
const Expr *cut_from_block(Raiser *raiser, Object *row, const Expr *bytes);
const Expr *load_own_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address);
void store_own_pointer(Raiser *raiser, Object *table, const Expr *raw, const Expr *address, const Expr *value);

/* calls.c */

/* With each base in it read from `calls`, so that it is the number that the source has. */
const Expr *as_number(Raiser *raiser, const Expr *value, Location location);
void raise_call(Raiser *raiser, const Stmt *raw);
/* For each read of a scalar, or of a pointer to one of the caller's rows. */
void note_read_of(Raiser *raiser, Object *object);
/* Whether the kernel takes the object to be fixed although a call may change it, and leaves if one does. */
bool is_watched(const Raiser *raiser, const Object *object);
/* After a run that has learnt nothing else. */
void find_idle_integers(Raiser *raiser, Block body);
/* The flag that says that it has left, or NULL. Nothing is read once it is set, so what is known need not hold then. */
const Symbol *left_flag(const Raiser *raiser);

/* handover.c */

/* The element of `integers` or `reals` for a raw variable or object. That of `left` holds the site's number. */
const Expr *saved_place(Arena *arena, const Handover *handover, const Symbol *symbol);

/* loops.c */

void raise_loop(Raiser *raiser, const Stmt *raw);
