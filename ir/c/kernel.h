/* The passes that turn a raised body into a kernel, in the order that import.c runs them. */
#pragma once

#include "ir/c/import.h"
#include "ir/c/interface.h"
#include "ir/c/raiser.h"
#include "ir/rows/rows.h"

/* One array of the kernel: an indexed object, or one field of its elements where their types differ. */
typedef struct {
  Object *object;
  int64_t field_offset, field_bytes; /* 0 bytes for the whole */
  Symbol *symbol;
  bool written;
  const Expr *offset;               /* of its element 0 from the object's base, in bytes */
  const Expr *first_row, *last_row; /* the outermost subscripts that are used */
  const Expr *last_in_row;          /* the greatest offset within one of those, in elements */
  const Expr *row_shift;            /* what was added to the source's outermost subscripts */
  DimensionList inner;              /* the other dimensions */
  Symbol *size;                     /* its outermost extent, where data decides that */
  bool bounded;                     /* `last_row` does not depend on `size` */
} View;
typedef LIST(View *) ViewList;

/* A function on its way to being a kernel. */
typedef struct {
  Arena *arena;
  Raiser raiser;
  Block body;
  ViewList views;
  ObjectList assumed_present; /* pointers whose test against NULL was dropped */
  CInterface *interface;
} Import;

/* tidy.c */

SymbolList symbols_united(Arena *arena, SymbolList a, SymbolList b); /* a new list */
bool symbols_remove(SymbolList *symbols, const Symbol *symbol);      /* returns whether it was there */
/* Drops what cannot affect an array or a scalar in `live`. A parallel loop gets its own copy of each temporary. */
Block drop_dead_code(Arena *arena, Block block, SymbolList live);
/* A variable that is set once, before all its uses, becomes a let. */
Block bind_single_assignments(Arena *arena, Block block);

/* shapes.c */

/* Replaces each object's `memory` by arrays with extents. In a setup, only local and constant objects get them. */
bool give_shapes(Import *import, Diagnostic *diagnostic);
/* The elements in one step of the outermost subscript. */
const Expr *row_length(Arena *arena, const Symbol *array);
/* How many such steps hold these bytes. */
const Expr *rows_in(Solver *solver, const Symbol *array, const Expr *bytes);
/* Where in one of the object's elements an offset falls; for an object that is no array of structs, 0. */
int64_t offset_in_record(Arena *arena, const Object *object, const Expr *offset);

/* arrays.c: the end of give_shapes. The maps give each access its View and its ExprList of subscripts. */
bool place_arrays(Import *import, const Map *views, const Map *subscripts, Diagnostic *diagnostic);

/* clauses.c: keeps each reduce clause and parallel mark that is sound in the kernel, and says what it drops. */
void settle_clauses(Import *import, Function *kernel);

/* names.c: makes the parameters' names and the labels distinct, and turns the pragmas' seeds into steps. */
void settle_names(Import *import, const Function *kernel);

/* inspector.c: fills the interface's `sizes` and `inspector`. `least` is its variable for the least subscript. */
void build_inspector(Import *import, const Symbol **least);

/* handover.c */

/* Completes the handover, and gives the function that leaves at its sites; NULL if it cannot. */
const RawFunction *plan_handover(Arena *arena, Handover *handover, const RawFunction *source);
typedef enum { FRAME_INTEGERS, FRAME_REALS, FRAME_OBJECTS } FramePart;
const Expr *frame_address(Arena *arena, const Handover *handover, const Expr *frame, FramePart part, int64_t position);
/* The source's body, which starts at a site if `scratch` holds a frame's address. */
Block resumable_source(Arena *arena, const Handover *handover, const Symbol *scratch);

/* probe.c */

/* Two variables of the guard. */
typedef struct {
  const Expr *readable; /* all that was probed so far */
  const Expr *page;     /* the latest, which need not be probed again */
} Prober;
/* Whether a call, a condition or data may keep the source from any of its reads. */
bool may_skip_reads(const Import *import);
/* The condition, on the kernel's values, under which it may not reach all its accesses to the array; NULL for never. */
const Expr *may_skip_rows(const Import *import, const Function *kernel, const Symbol *array);
const Expr *page_of(Arena *arena, const Expr *address);
/* Clears `readable` unless these bytes are. It leaves errno as it was. */
const Stmt *probe_bytes(Arena *arena, const Prober *prober, const Expr *start, const Expr *bytes);

/* guard.c */
bool build_guard(Import *import, const Function *kernel, Diagnostic *diagnostic);

/* import.c */

/* Raises the function, gives it shapes and tidies it. */
bool import_body(Import *import, const RawFunction *raw, Diagnostic *diagnostic);
/* Refuses what still holds an address. */
bool check_no_addresses(Import *import, Block body, Diagnostic *diagnostic);

/* setup.c: the function that COptions.init names, on the kernel's parameters. */
const Function *import_setup(Import *import, const CFile *file, const Function *kernel, Diagnostic *diagnostic);
