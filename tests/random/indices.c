/* Random subscripts, and their bounds. */
#include "tests/random/generator.h"

#include <stdlib.h>
#include <string.h>

Index index_literal(Generator *generator, int value) {
  return (Index){arena_format(generator->arena, "%d", value), {{0, 0, value}}, {{0, 0, value}}};
}

Index index_size(int part) {
  Size size = {0};
  size.parts[part] = 1;
  return (Index){part == PART_N ? "n" : "m", size, size};
}

static const char *bracketed(Generator *generator, const char *text) {
  return strchr(text, ' ') ? arena_format(generator->arena, "(%s)", text) : text;
}

Index index_add(Generator *generator, Index a, int factor, Index b) {
  if (factor == 0 || strings_equal(b.text, "0"))
    return a;
  for (int i = 0; i < PART_COUNT; i++) {
    a.least.parts[i] += factor * (factor > 0 ? b.least : b.greatest).parts[i];
    a.greatest.parts[i] += factor * (factor > 0 ? b.greatest : b.least).parts[i];
  }
  const char *term = bracketed(generator, b.text);
  if (abs(factor) > 1)
    term = arena_format(generator->arena, "%d * %s", abs(factor), term);
  bool alone = factor > 0 && strings_equal(a.text, "0");
  a.text = alone ? term : arena_format(generator->arena, "%s %c %s", a.text, factor > 0 ? '+' : '-', term);
  return a;
}

static Index index_offset(Generator *generator, Index index, int offset) {
  return index_add(generator, index, offset < 0 ? -1 : 1, index_literal(generator, abs(offset)));
}

static void size_raise(Size *size, Size other) {
  for (int i = 0; i < PART_COUNT; i++)
    if (other.parts[i] > size->parts[i])
      size->parts[i] = other.parts[i];
}

Index index_either(const char *text, Index a, Index b) {
  a.text = text;
  size_raise(&a.greatest, b.greatest);
  for (int i = 0; i < PART_COUNT; i++)
    if (b.least.parts[i] < a.least.parts[i])
      a.least.parts[i] = b.least.parts[i];
  return a;
}

const char *size_text(Generator *generator, Size size) {
  Index sum = index_add(generator, index_literal(generator, 0), size.parts[PART_N], index_size(PART_N));
  sum = index_add(generator, sum, size.parts[PART_M], index_size(PART_M));
  return index_offset(generator, sum, size.parts[PART_CONSTANT]).text;
}

static Index nonnegative(Generator *generator, Index index) {
  for (int part = PART_N; part <= PART_M; part++)
    if (index.least.parts[part] < 0)
      index = index_add(generator, index, -index.least.parts[part], index_size(part));
  int constant = index.least.parts[PART_CONSTANT];
  return index_offset(generator, index, constant < 0 ? -constant : 0);
}

Index random_counter(Generator *generator) {
  int count = generator->counters.count;
  return count ? generator->counters.items[draw(generator, count)] : index_literal(generator, draw(generator, 3));
}

static Index indirect(Generator *generator, Shape shape) {
  const char *load = random_access(generator, generator->indices, shape);
  return (Index){shape.rank ? load : arena_format(generator->arena, "i64(%s)", load), {{0}}, {{1, 0, 0}}};
}

Index random_index(Generator *generator, Index base) {
  static const int offsets[] = {0, 0, 0, 0, 0, 0, 1, 1, -1, -1, 2, -3};
  Index zero = index_literal(generator, 0);
  if (generator->depth < 4 && wants(generator, WITH_INDIRECT, 12)) {
    generator->depth += 2;
    base = indirect(generator, (Shape){0});
    generator->depth -= 2;
  } else if (wants(generator, WITH_SKEWED, 30)) {
    int form = draw(generator, 6);
    Index other = random_counter(generator), positive = nonnegative(generator, base);
    const char *text = bracketed(generator, positive.text);
    if (form < 2)
      base = index_add(generator, base, form ? 1 : -1, other);
    else if (form < 4)
      base = index_add(generator, zero, form == 2 ? 2 : -1, base);
    else if (form == 4)
      base = index_either(arena_format(generator->arena, "%s / 2", text), zero, positive);
    else
      base = index_either(arena_format(generator->arena, "%s %% 3", text), zero, index_literal(generator, 2));
  }
  return index_offset(generator, base, offsets[draw(generator, COUNT_OF(offsets))]);
}

Index random_length(Generator *generator) {
  if (chance(generator, 20))
    return index_literal(generator, 1 + draw(generator, 9));
  Index size = index_size(draw(generator, 2));
  return chance(generator, 25) ? index_offset(generator, size, -1) : size;
}

/* The bounds of the result are those of the elements that it selects. */
static Index section(Generator *generator, Index length) {
  if (generator->depth < 4 && wants(generator, WITH_INDIRECT, 20)) {
    generator->depth += 4;
    Index vector = indirect(generator, (Shape){1, {length}});
    generator->depth -= 4;
    return vector;
  }
  Index first = index_literal(generator, draw(generator, 3));
  if (chance(generator, 15))
    first = nonnegative(generator, random_counter(generator));
  if (wants(generator, WITH_SKEWED, 10))
    first = index_add(generator, first, 1, index_size(draw(generator, 2)));
  int step = wants(generator, WITH_STEPS, 15) ? 2 : 1;
  Index last = index_offset(generator, index_add(generator, first, step, length), -step);
  const char *text =
      arena_format(generator->arena, "%s .. %s", first.text, index_add(generator, first, 1, length).text);
  if (wants(generator, WITH_STEPS, 25))
    text = arena_format(generator->arena, "%s ..= %s step -%d", last.text, first.text, step);
  else if (step > 1)
    text = arena_format(generator->arena, "%s ..= %s step %d", first.text, last.text, step);
  return (Index){text, first.least, last.greatest};
}

/* Mostly the innermost counters, in order, as real kernels have them. */
static Index element(Generator *generator, int from_last, bool orderly) {
  int at = generator->counters.count - 1 - from_last;
  Index base = orderly && at >= 0 ? generator->counters.items[at] : random_counter(generator);
  return nonnegative(generator, random_index(generator, chance(generator, 5) ? index_literal(generator, 0) : base));
}

const char *random_access(Generator *generator, Storage *storage, Shape shape) {
  Text text = {.arena = generator->arena};
  text_append(&text, "%s", storage->name);
  storage->used = true;
  bool orderly = chance(generator, 55);
  for (int i = 0, sections = 0; i < storage->rank; i++) {
    int left = storage->rank - i;
    Index index = draw(generator, left) < shape.rank - sections ? section(generator, shape.lengths[sections++])
                                                                : element(generator, left - 1, orderly);
    size_raise(&storage->greatest[i], index.greatest);
    if (storage->flat)
      text_append(&text, i ? " + %s]" : "[%s * row", i ? index.text : bracketed(generator, index.text));
    else
      text_append(&text, "[%s]", index.text);
  }
  return text_string(&text);
}

const char *storage_type(Generator *generator, const Storage *storage) {
  Text text = {.arena = generator->arena};
  text_append(&text, "%s", scalar_name(storage->scalar));
  for (int i = 0; i < storage->rank; i++) {
    Size extent = storage->greatest[i];
    extent.parts[PART_CONSTANT]++;
    text_append(&text, !storage->flat ? "[%s]" : i ? " * (%s)]" : "[(%s)", size_text(generator, extent));
  }
  return text_string(&text);
}
