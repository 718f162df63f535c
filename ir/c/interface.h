/* What a kernel from C needs beyond its IR: how a call of the C function becomes a call of the kernel.
 *
 * The exported function has the source's signature. It runs the guard, and then the fallback unless the guard has
 * run the kernel. */
#pragma once

#include "ir/c/raw.h"

/* A value for a parameter that the user need not set: a literal, or for an inferred one an invariant. */
typedef struct {
  const Symbol *parameter;
  const Expr *value;
} Preset;

/* The outermost extent of an array whose subscripts depend on data. */
typedef struct {
  const Symbol *size, *array;
  /* The inspector's variable for the greatest such subscript. NULL if that depends on what the kernel writes. */
  const Symbol *greatest;
  SymbolList sources; /* the parameters whose contents decide it */
} DataSize;

typedef struct CInterface {
  const RawFunction *raw;
  const Source *source;
  StringList flags;
  StringList notices; /* for the user */
  StringList seeds;   /* the steps that pragmas ask for, as step_of reads them */
  LIST(Preset) presets;
  LIST(DataSize) sizes;
  /* The part of the kernel that finds those sizes. It declares each `greatest`, and writes no memory. */
  Block inspector;

  /* Raw IR over the raw function's parameters and globals, and the three symbols below. It tests the kernel's
   * assumptions and that its arrays are apart; if all is well it calls `call`, an external function that stands for the
   * kernel and takes its references as addresses. It writes only its own objects, and may read the kernel's constants.
   */
  Block guard;
  Block fallback; /* the raw function, with its result stored as the kernel's is */
  const Function *call;
  const Symbol *ran;          /* a bool variable, which the guard sets if it makes that call */
  const Symbol *scratch;      /* the address of 8 aligned bytes, where the result arrives */
  const Symbol *sizes_matter; /* a bool value: see c_sizes_matter */
} CInterface;

/* Each takes the raw parameters, the globals' addresses and `scratch`. The guard declares neither `ran` nor a result.
 * The fallback rounds as `code`, which is made from the kernel, does. */
const Function *c_guard(Arena *arena, const CInterface *interface, bool sizes_matter);
const Function *c_fallback(Arena *arena, const Function *code);
/* For headers: a function with the source's parameters and result. A pointer is an inferred reference. */
const Function *c_signature(Arena *arena, const CInterface *interface, Diagnostic *diagnostic);

/* Whether code made from the kernel uses a size that depends on data for more than declaring a parameter. If none does,
 * the guard can often skip the inspector. */
bool c_sizes_matter(const Function *code);
