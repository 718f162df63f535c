/* Spaces around chains that someone else wrote: a config's `chain`, or a schedule to start from. */
#pragma once

#include "search/config.h"

/* Fills in the blanks. Abandons the candidate if a step is refused; `diagnostic` may be NULL. */
void chain_fill(Builder *builder, Chain chain, Diagnostic *diagnostic);
/* The seed is `steps`. Its neighbours have other tile sizes, jam factors and unroll factors. */
void chain_vary(Builder *builder, StepList steps);
