/* The interpreter's state, and what its files need of each other. A failure anywhere jumps back to interpret.c. */
#pragma once

#include <setjmp.h>

#include "ir/interpret.h"

typedef struct Chunk Chunk;
typedef struct Slot Slot;
typedef struct Array Array;
typedef struct History History;
typedef struct Region Region;
typedef struct Result Result;

typedef struct {
  int rank;
  int64_t extents[MAX_RANK];
} Shape;

typedef struct {
  int64_t extent, stride;
} Axis;

/* Storage for a scalar, vector or array, or a section of another's storage. */
struct Array {
  const Symbol *symbol;
  Array *owner;   /* itself, unless it is a section */
  int64_t offset; /* in elements, within the owner */
  /* These hold only in an owner. */
  void *data; /* NULL for an absent optional */
  int64_t count;
  Value small; /* the data of a scalar */
  bool traced, in_launch;
  bool *written; /* for device and shared memory that starts undefined */
  History *history;
  uint64_t born; /* on the race detector's clock */
  int reducing;  /* how many loops around the current statement reduce it */

  int rank;
  Axis axes[];
};

/* What a symbol stands for. */
typedef struct {
  Value value;
  Array *array;
} Binding;

/* One element of an owner. */
typedef struct {
  Array *array;
  int64_t element;
} Place;

/* The calls that one array statement has made, so that it makes each only once. */
typedef struct {
  bool open;
  const Result *results;
} Memo;

typedef struct {
  Arena *arena;
  InterpretOptions options;
  Diagnostic *diagnostic;
  jmp_buf escape;

  Slot *slots;
  size_t slot_mask, slot_count;
  Chunk *scoped, *lasting;

  const Stmt *stmt;
  Array *result; /* of the innermost call */
  Memo memo;
  uint64_t random;
  int64_t steps;

  const char *unwritten; /* the first device or shared element that was read before any write */
  Location unwritten_location;
  bool in_launch;
  int team, thread; /* how many threads run in step, and whose turn it is */
  int agent;        /* who the race detector thinks is running: the thread, or a cooperative iteration */
  int next_agent;
  uint64_t clock;
  uint64_t private_since; /* what was born since then belongs to the current iteration or thread */
  Region *region;
} Machine;

/* interpret.c */

_Noreturn void machine_fail(Machine *machine, Location location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void count_step(Machine *machine);

/* memory.c */

/* Zeroed memory that lasts until the scope is released: `Chunk *mark = machine->scoped; ... release(machine, mark)`. */
void *allocate(Machine *machine, int64_t count, size_t size);
/* Zeroed memory that lasts as long as the array. */
void *allocate_beside(Machine *machine, Array *array, size_t size_per_element);
void release(Machine *machine, const Chunk *mark);
void release_all(Machine *machine);

/* For the current thread. Valid until the next declaration. */
Binding *binding_of(Machine *machine, const Symbol *symbol);
/* One binding for all the threads. */
void machine_bind(Machine *machine, const Symbol *symbol, Binding binding);
/* One binding for each thread of the team. */
void machine_bind_each(Machine *machine, const Symbol *symbol, Binding *bindings);

Shape declared_shape(Machine *machine, const Symbol *symbol);
/* Zeroed. */
Array *array_new(Machine *machine, const Symbol *symbol, const Shape *shape);
Array *array_over(Machine *machine, const Symbol *symbol, const Shape *shape, void *data);
void array_undefine(Machine *machine, Array *array);
/* Fails if it is an absent optional. */
Array *array_of(Machine *machine, const Symbol *symbol, Location location);

/* Checks each subscript of the load. */
Place place_at(Machine *machine, const Expr *load, const int64_t *subscripts);
Value place_read(Machine *machine, Place place, Location location);
void place_write(Machine *machine, Place place, Value value, Location location);
/* Fails if it holds the poison of device or shared memory that nothing wrote. */
void check_result(Machine *machine, Array *array);
/* Such as "A[2][3]". */
const char *place_text(Machine *machine, Place place);

/* expressions.c. `point` picks one element of an array value, and is otherwise not read. */

typedef struct {
  int64_t lo, step;
  int64_t count; /* saturates */
} Range;

Value evaluate(Machine *machine, const Expr *expr, const int64_t *point);
/* Repeats a scalar in every lane. */
void evaluate_lanes(Machine *machine, const Expr *expr, int lanes, Value *values);
Range evaluate_range(Machine *machine, const Expr *range);
int64_t range_at(Range range, int64_t iteration);
Place locate(Machine *machine, const Expr *load, const int64_t *point);
/* A lane that is masked off gets no array. */
void locate_lanes(Machine *machine, const Expr *load, Place *places);

/* shapes.c */

Shape shape_of(Machine *machine, const Expr *expr);
int64_t shape_count(const Shape *shape); /* saturates */
/* Moves to the next point in row-major order. */
void shape_advance(const Shape *shape, int64_t *point);
void require_shape(Machine *machine, const Expr *expr, const Shape *found, const Shape *wanted);
/* Sets every element of an owner from a scalar, or from an array value of its shape. */
void array_fill(Machine *machine, Array *array, const Expr *value);
Shape array_shape(const Array *array);
/* Returns the enclosing memo, for the caller to put back. */
Memo memo_open(Machine *machine);

/* calls.c */

Value evaluate_call(Machine *machine, const Expr *call, const int64_t *point);
/* The result of a call whose function returns an array. */
const Array *call_result(Machine *machine, const Expr *call);
/* A private copy of a value, as the parameter's argument. */
Array *argument_copy(Machine *machine, const Symbol *parameter, const Expr *value);
/* Runs `stmt`'s user-defined assignment, whose sizes follow from the operands. */
void call_assign(Machine *machine, const Stmt *stmt, Array *to, Binding from);

/* assignments.c: an array assignment, an assignment with `using`, a forall or a where. */
void execute_array_statement(Machine *machine, const Stmt *stmt);

/* statements.c */

/* Whether a `return` ran. */
bool execute_block(Machine *machine, Block block);
bool execute(Machine *machine, const Stmt *stmt);
/* What a `let` or `var` binds. */
Binding declare(Machine *machine, const Stmt *stmt);

/* team.c */

/* Runs a thread loop that holds a collective statement. */
void execute_team(Machine *machine, const Stmt *loop);

/* races.c */

/* A loop whose iterations may run at once, or the time since a team's last barrier. */
struct Region {
  Region *outer;
  const Stmt *loop;
  bool team;
  uint64_t start, iteration_start, outer_private_since;
};

void region_enter(Machine *machine, Region *region, const Stmt *loop, bool team);
void region_next_iteration(Machine *machine);
void region_barrier(Machine *machine);
void region_leave(Machine *machine);
/* Only inside a region. */
void check_race(Machine *machine, Place place, bool write, Location location);
