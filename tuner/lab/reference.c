/* The half of workload.h that decides which results are right. */
#include "tuner/lab/machine.h"
#include "tuner/lab/workload.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static double element(Scalar scalar, const Argument *array, int64_t index) {
  if (scalar == SCALAR_F64)
    return ((const double *)array->data)[index];
  if (scalar == SCALAR_F32)
    return ((const float *)array->data)[index];
  return (double)value_load(scalar, array->data, index).integer;
}

/* Among the elements that the run changed, of the array where it is largest. A sample of them is enough. */
static double spoilt_share(const Workload *workload) {
  double worst = 0;
  FOR_EACH (parameter, workload->kernel->parameters) {
    Scalar scalar = parameter->type.scalar;
    if (!workload->roles[parameter_index].written || !scalar_is_float(scalar))
      continue;
    const Argument *result = &workload->arguments[parameter_index];
    double changed = 0, spoilt = 0, least = scalar == SCALAR_F32 ? FLT_MIN : DBL_MIN;
    for (int64_t i = 0; i < result->count; i += (result->count >> 16) | 1) {
      double value = element(scalar, result, i);
      if (value == element(scalar, &workload->inputs[parameter_index], i))
        continue;
      changed++;
      spoilt += !isfinite(value) || (value != 0 && fabs(value) < least);
    }
    worst = changed > 0 ? fmax(worst, spoilt / changed) : worst;
  }
  return worst;
}

typedef enum { TAME_DIAGONALS, TAME_SCALE, TAME_COUNT } Taming;

/* First makes square matrices diagonally dominant, then scales all arrays so that rows sum to about 1.
 * False if that changed nothing. */
static bool tame(const Workload *workload, Taming taming) {
  bool changed = false;
  FOR_EACH (parameter, workload->kernel->parameters) {
    const Argument *array = &workload->inputs[parameter_index];
    Scalar scalar = parameter->type.scalar;
    int rank = parameter->extents.count;
    if (rank == 0 || !scalar_is_float(scalar))
      continue;
    int64_t row = array->extents[rank - 1];
    if (taming == TAME_DIAGONALS && (rank < 2 || array->extents[rank - 2] != row))
      continue;
    for (int64_t start = 0; start < array->count; start += row) {
      int64_t diagonal = start + start / row % row;
      if (taming == TAME_DIAGONALS)
        value_store(scalar, array->data, diagonal, (Value){.real = element(scalar, array, diagonal) + (double)row});
      for (int64_t i = start; taming == TAME_SCALE && i < start + row; i++)
        value_store(scalar, array->data, i, (Value){.real = element(scalar, array, i) / (double)(row + 1)});
      changed = true;
    }
  }
  return changed;
}

static void round_member(void *mode, int member, int members) {
  (void)member, (void)members;
  fesetround(*(const int *)mode);
}

/* LLVM's OpenMP runtime gives the calling thread its old mode back when a team has run. */
static void set_rounding(int mode) {
  team_run(round_member, &mode);
  fesetround(mode);
}

/* Rounding every operation one way piles up the errors that otherwise cancel, which bounds what a new order can do. */
static bool widen_tolerances(const Workload *workload, Run *run, void *context, int mode, double least_ulps,
                             Diagnostic *diagnostic) {
  enum { MARGIN = 4 };
  workload_restore(workload, true);
  set_rounding(mode);
  bool ran = run(context, workload->arguments, diagnostic);
  set_rounding(FE_TONEAREST);
  FOR_EACH (parameter, workload->kernel->parameters) {
    Role role = workload->roles[parameter_index];
    if (!ran || !role.written || !role.freed)
      continue;
    Scalar scalar = parameter->type.scalar;
    double ulp = scalar == SCALAR_F32 ? FLT_EPSILON : scalar == SCALAR_F64 ? DBL_EPSILON : 0;
    double *tolerance = &workload->reference->tolerances[parameter_index];
    *tolerance = fmax(*tolerance, ulp > 0 ? DBL_MIN : 1);
    double largest = 0;
    for (int64_t i = 0; i < workload->expected[parameter_index].count; i++) {
      double expected = element(scalar, &workload->expected[parameter_index], i);
      double rounded = element(scalar, &workload->arguments[parameter_index], i);
      double allowed = MARGIN * fabs(rounded - expected) + least_ulps * ulp * fabs(expected);
      if (isfinite(allowed)) {
        *tolerance = fmax(*tolerance, allowed);
        largest = fmax(largest, fabs(expected));
      }
      workload->reference->chaotic |= !isfinite(allowed);
    }
    workload->reference->chaotic |= ulp > 0 && largest > 0 && *tolerance > largest / 10;
  }
  return ran;
}

bool workload_make_reference(const Workload *workload, Run *run, void *context, ReferenceOptions options,
                             Diagnostic *diagnostic) {
  Reference *reference = workload->reference;
  for (Taming next = reference->tamed ? TAME_SCALE : TAME_DIAGONALS;;) {
    workload_restore(workload, true);
    if (!run(context, workload->arguments, diagnostic))
      return false;
    reference->spoilt = spoilt_share(workload);
    bool changed = false;
    while (options.may_tame && reference->spoilt > 0.1 && !changed && next < TAME_COUNT)
      changed = tame(workload, next++);
    if (!changed)
      break;
    reference->tamed = true;
  }
  bool freed = false;
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    if (workload->roles[i].written) {
      memcpy(workload->expected[i].data, workload->arguments[i].data, workload->arguments[i].bytes);
      freed = freed || workload->roles[i].freed;
    }
  double least_ulps = options.fixed_rounding ? 4096 : 64;
  if (freed && (!widen_tolerances(workload, run, context, FE_UPWARD, least_ulps, diagnostic) ||
                (options.thorough && !widen_tolerances(workload, run, context, FE_DOWNWARD, least_ulps, diagnostic))))
    return false;
  reference->exists = true;
  return true;
}

static bool fail_at_element(const Symbol *parameter, const Argument *actual, const Argument *expected, int64_t index,
                            Diagnostic *diagnostic) {
  char subscripts[MAX_RANK * 24] = "";
  int64_t stride = actual->count;
  for (int i = 0, length = 0; i < parameter->extents.count; i++) {
    stride /= actual->extents[i];
    length += snprintf(subscripts + length, sizeof subscripts - (size_t)length, "[%" PRId64 "]",
                       index / stride % actual->extents[i]);
  }
  Scalar scalar = parameter->type.scalar;
  return fail(diagnostic, FAILURE_MEASUREMENT, NOWHERE, "%s%s is %.17g, but should be %.17g", parameter->name,
              subscripts, element(scalar, actual, index), element(scalar, expected, index));
}

bool workload_compare(const Workload *workload, Diagnostic *diagnostic) {
  FOR_EACH (parameter, workload->kernel->parameters) {
    const Argument *actual = &workload->arguments[parameter_index], *expected = &workload->expected[parameter_index];
    if (!workload->roles[parameter_index].written || memcmp(actual->data, expected->data, actual->bytes) == 0)
      continue;
    Scalar scalar = parameter->type.scalar;
    double tolerance = workload->reference->tolerances[parameter_index];
    size_t size = (size_t)scalar_bytes(scalar);
    for (int64_t i = 0; i < actual->count; i++) {
      double is = element(scalar, actual, i), should = element(scalar, expected, i);
      if ((tolerance > 0 && fabs(is - should) <= tolerance) || (isnan(is) && isnan(should)))
        continue;
      if (memcmp((char *)actual->data + (size_t)i * size, (char *)expected->data + (size_t)i * size, size) != 0)
        return fail_at_element(parameter, actual, expected, i, diagnostic);
    }
  }
  return true;
}
