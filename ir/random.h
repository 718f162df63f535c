/* The generator behind random() and every seeded choice: SplitMix64. Its state starts as the seed.
 * Generated code repeats these steps exactly, so that `setup` fills the same data compiled as interpreted. */
#pragma once

#include <stdint.h>

#define RANDOM_INCREMENT UINT64_C(0x9e3779b97f4a7c15)
#define RANDOM_FIRST_MULTIPLIER UINT64_C(0xbf58476d1ce4e5b9)
#define RANDOM_SECOND_MULTIPLIER UINT64_C(0x94d049bb133111eb)

static inline uint64_t random_bits(uint64_t *state) {
  uint64_t bits = *state += RANDOM_INCREMENT;
  bits = (bits ^ (bits >> 30)) * RANDOM_FIRST_MULTIPLIER;
  bits = (bits ^ (bits >> 27)) * RANDOM_SECOND_MULTIPLIER;
  return bits ^ (bits >> 31);
}

/* Uniform in [0, 1). */
static inline double random_f64(uint64_t *state) {
  return (double)(int64_t)(random_bits(state) >> 11) * 0x1p-53;
}
static inline float random_f32(uint64_t *state) {
  return (float)(int32_t)(random_bits(state) >> 40) * 0x1p-24F;
}

/* In 0 .. limit, which is positive. */
static inline int64_t random_below(uint64_t *state, int64_t limit) {
  return (int64_t)(random_bits(state) % (uint64_t)limit);
}
