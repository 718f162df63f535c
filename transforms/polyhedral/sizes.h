/* The model at the sizes of one call. */
#pragma once

#include "transforms/polyhedral/model.h"

typedef struct {
  isl_set *known;   /* the parameters that follow from the arguments' shapes, each fixed to its value */
  isl_set *guessed; /* the same, with a guess for those that depend on data */
} Sizes;

Sizes sizes_of(Arena *arena, const Nest *nest, const Argument *arguments);

/* As pipeline_check_bounds. */
bool nest_check_bounds(const Nest *nest, const Argument *arguments, bool *complete, Diagnostic *diagnostic);
