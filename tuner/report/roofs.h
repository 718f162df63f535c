/* The most that this machine can do, measured with two small kernels of our own. */
#pragma once

#include "tuner/options.h"

typedef struct {
  double flops, bytes; /* in a second */
} Roofs;

/* For arithmetic in `scalar`, and for reading arrays of `footprint` bytes over and over. False if this is not the
 * target's machine, or something fails. Takes under a second. */
bool roofs_measure(const Options *options, Target target, Scalar scalar, double footprint, Roofs *roofs);
