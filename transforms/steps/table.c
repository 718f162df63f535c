#include "transforms/steps/steps.h"

const StepType *const step_types[] = {
    &tile_step,           &interchange_step, &fuse_step,     &fission_step,   &skew_step,
    &reverse_step,        &collapse_step,    &split_step,    &wavefront_step, &unroll_step,
    &unroll_and_jam_step, &vectorize_step,   &parallel_step, &promote_step,   &carry_step,
    &pack_step,           &recompute_step,   &overlap_step,  &privatize_step, &specialize_step,
    &licm_step,           &stream_step,      &prefetch_step, &offload_step,   NULL,
};
