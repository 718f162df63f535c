/* What a kernel does with each of its parameters. */
#pragma once

#include "ir/ir.h"

typedef struct {
  bool written;
  bool updated; /* and read before that, so that one run changes the next */
  bool freed;   /* depends on arithmetic whose order is free */
} Role;

/* One for each parameter of a canonical kernel. With `math`, the functions that a GPU rounds in its own way are free.
 */
Role *roles_find(Arena *arena, const Function *kernel, bool math);
