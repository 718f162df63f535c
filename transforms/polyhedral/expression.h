/* From isl's functions and sets back to IR expressions. */
#pragma once

#include "transforms/polyhedral/model.h"

typedef struct {
  Arena *arena;
  ExprList dimensions; /* what each stands for. One past the list's end must not be named */
  bool *overflowed;    /* set if a coefficient is so large that an index could wrap */
} Translator;

const Expr *translate_function(const Translator *translator, isl_pw_aff *function);
/* The condition for a point to be in the set. */
const Expr *translate_set(const Translator *translator, isl_set *set);
const Expr *translate_piece(const Translator *translator, isl_basic_set *piece);

/* The source's counters as expressions of a statement's positions, which `schedule` maps its instances to. */
ExprList translate_counters(const Translator *translator, isl_map *schedule);
