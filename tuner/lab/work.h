/* How much a call of a kernel does. These are estimates where its loops' bounds depend on data. */
#pragma once

#include "transforms/pipeline.h"

/* Statements run. */
double kernel_work(const Prepared *prepared, const Argument *shapes);
/* Operations on floats, as they are usually counted: `alpha * A[i][p]` inside a loop over j is not one. */
double kernel_flops(const Prepared *prepared, const Argument *shapes);
