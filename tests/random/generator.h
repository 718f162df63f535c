/* What the parts of the kernel generator share.
 *
 * Every index comes with bounds that are linear in the sizes. A subscript is shifted until it cannot be negative, and
 * each array is declared last, just large enough for all its uses. */
#pragma once

#include "ir/random.h"
#include "ir/text.h"
#include "ir/type.h"
#include "tests/random/kernel.h"

enum { PART_N, PART_M, PART_CONSTANT, PART_COUNT };
enum { MAX_DIMENSIONS = 3 };

typedef struct {
  int parts[PART_COUNT];
} Size;

typedef struct {
  const char *text;
  Size least, greatest;
} Index;

typedef struct {
  const char *name, *direction;
  Scalar scalar;
  int rank;
  bool writable, flat, used;
  Size greatest[MAX_DIMENSIONS];
} Storage;

/* Of an array value. The lengths are exact. */
typedef struct {
  int rank;
  Index lengths[2];
} Shape;

typedef struct {
  Arena *arena;
  uint64_t *seed;
  unsigned features;
  int coupling; /* the percentage of reads that may see what the kernel writes */
  Scalar real, integer;
  Storage *indices, *exact, *sums, *optional;
  LIST(Storage *) storage; /* what else is in scope */
  LIST(Index) counters;    /* with the `let`s that are indices */
  int loops, names, statements;
  const char *update; /* inside a loop that reduces: the template of an update */
  bool in_region;
  /* Of the expression being written. */
  Scalar scalar;
  Shape shape;
  int depth;
} Generator;

/* One alternative of the grammar. In its text, `$v` is a value, `$a` a load that has the whole shape, `$c` a condition,
 * `$i` an index, `$s` a row of any length, `$k` a small literal, `$T` the type, `$e` an exact value and `$o` an element
 * of an optional array. `$r` and `$z` are values of the float and the integer type. */
typedef struct {
  unsigned needs;
  int weight;
  const char *text;
} Rule;

int draw(Generator *generator, int limit);
bool chance(Generator *generator, int percent);
/* Whether the feature is on, and by chance wanted here. */
bool wants(Generator *generator, unsigned features, int percent);
const char *choose(Generator *generator, const Rule *rules, int count);
#define CHOOSE(generator, rules) choose(generator, rules, COUNT_OF(rules))
const char *expand(Generator *generator, const char *pattern);
const char *expand_as(Generator *generator, Scalar scalar, const char *pattern);

Index index_literal(Generator *generator, int value);
Index index_size(int part);
/* a + factor * b */
Index index_add(Generator *generator, Index a, int factor, Index b);
/* The text, with bounds that hold both a and b. */
Index index_either(const char *text, Index a, Index b);
Index random_counter(Generator *generator);
Index random_index(Generator *generator, Index base);
Index random_length(Generator *generator);
const char *size_text(Generator *generator, Size size);

/* Something in scope, of at least this rank. */
Storage *random_storage(Generator *generator, bool writable, int rank);
/* An element, or a section of that shape. */
const char *random_access(Generator *generator, Storage *storage, Shape shape);

void write_block(Generator *generator, Text *text, int indent);
/* The type and extents. */
const char *storage_type(Generator *generator, const Storage *storage);
