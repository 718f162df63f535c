/* Which part of an array parameter a kernel touches, so that no more is copied. */
#pragma once

#include "ir/ir.h"

typedef struct {
  /* Boxes inside the array, as an EXPR_RANGE over the parameters for each extent. The first holds the second. */
  ExprList accessed, written;
  bool overwritten; /* every accessed element is written first, so the old contents do not matter */
  bool overreaches; /* it holds all of a C pointer's last row, which the caller need not have allocated */
} Region;

/* Whether the host can evaluate it when the kernel starts. */
bool known_on_entry(Arena *arena, const Function *kernel, const Expr *expr);

/* `canonical` is at STAGE_CANONICAL. A symbol that it does not access gets its whole extents. */
Region region_of(Arena *arena, const Function *canonical, const Symbol *symbol);
Region region_whole(Arena *arena, const Symbol *symbol);
