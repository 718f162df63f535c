/* Random expressions, from a grammar of patterns. Patterns expand left to right, so a seed gives the same kernel
 * whatever order a compiler evaluates arguments in. */
#include "tests/random/generator.h"

#include <string.h>

enum { MAX_DEPTH = 3 };

static const Rule leaves[] = {
    {0, 14, "$l"}, {0, 2, "$k"}, {0, 1, "$T(alpha)"}, {0, 1, "$T($i)"}, {WITH_CONTAINERS, 1, "$T(taps[abs($i) % 4])"},
};

static const Rule reals[] = {
    {0, 10, "($v + $v)"},
    {0, 5, "($v - $v)"},
    {0, 8, "($v * $v)"},
    {0, 6, "($v * $v + $v)"},
    {0, 3, "(0.375 * $v)"},
    {0, 1, "($v / (abs($v) + 1))"},
    {0, 1, "(-$v)"},
    {0, 1, "min($v, $v)"},
    {0, 1, "max($v, $v)"},
    {0, 1, "sqrt(abs($v))"},
    {0, 1, "fma($v, $v, $v)"},
    {WITH_TYPES, 1, "floor(4 * $v)"},
    {WITH_TYPES, 2, "$T($z)"},
    {WITH_LIBM, 2, "sin($v)"},
    {WITH_LIBM, 1, "exp(-abs($v))"},
    {WITH_LIBM, 1, "pow(abs($v), 0.75)"},
    {WITH_BRANCHES, 3, "($c ? $v : $v)"},
    {WITH_REFERENCES, 2, "(present(bias) ? $T($o) : $v)"},
    {WITH_CONTAINERS, 3, "$T(blend($r, $r))"},
    {WITH_CONTAINERS | WITH_SECTIONS, 2, "$T(total($s))"},
};

static const Rule integers[] = {
    {0, 6, "($v + $v)"},
    {0, 2, "($v - $v)"},
    {0, 4, "($v * $v)"},
    {0, 1, "($v / ($v | 1))"},
    {0, 1, "($v % ($v | 1))"},
    {0, 1, "($v / 3)"},
    {0, 1, "($v & $v)"},
    {0, 1, "($v ^ $v)"},
    {0, 1, "($v << $v)"},
    {0, 1, "($v >> $v)"},
    {0, 1, "(~$v)"},
    {0, 1, "abs($v)"},
    {0, 1, "min($v, $v)"},
    {0, 1, "max($v, $v)"},
    {0, 2, "$T(300 * $r)"},
    {0, 1, "$T($c)"},
    {WITH_BRANCHES, 2, "($c ? $v : $v)"},
    {WITH_BRANCHES, 2, "(d != 0 ? $v / $T(d) : $v)"},
};

static const Rule conditions[] = {
    {0, 4, "$r > $r"},    {0, 2, "$r <= 0.5"},   {0, 3, "$i < $i"}, {0, 2, "$i != $i"},
    {0, 1, "$i == $i"},   {0, 1, "$i >= m - 2"}, {0, 1, "d > 0"},   {WITH_SKEWED, 2, "($i + $i) % 2 == 0"},
    {0, 1, "($c && $c)"}, {0, 1, "($c || $c)"},  {0, 1, "!($c)"},   {WITH_TYPES, 2, "$z < $z"},
};

int draw(Generator *generator, int limit) {
  return (int)random_below(generator->seed, limit);
}

bool chance(Generator *generator, int percent) {
  return draw(generator, 100) < percent;
}

bool wants(Generator *generator, unsigned features, int percent) {
  return (generator->features & features) == features && chance(generator, percent);
}

const char *choose(Generator *generator, const Rule *rules, int count) {
  const char *chosen = NULL;
  for (int i = 0, total = 0; i < count; i++)
    if ((generator->features & rules[i].needs) == rules[i].needs &&
        draw(generator, total += rules[i].weight) < rules[i].weight)
      chosen = rules[i].text;
  return chosen;
}

Storage *random_storage(Generator *generator, bool writable, int rank) {
  Storage *chosen = NULL;
  int total = 0;
  FOR_EACH (storage, generator->storage) {
    bool local = !storage->direction;
    if (storage->rank < rank || (storage->flat && rank > 0) ||
        (writable ? !storage->writable : storage->writable && !local))
      continue;
    int weight = local ? 3 : 1 + (storage->rank == generator->loops);
    if (draw(generator, total += weight) < weight)
      chosen = storage;
  }
  return chosen;
}

static const char *converted(Generator *generator, Scalar from, const char *text) {
  return from == generator->scalar ? text
                                   : arena_format(generator->arena, "%s(%s)", scalar_name(generator->scalar), text);
}

static const char *load(Generator *generator, Shape shape) {
  Storage *storage = random_storage(generator, chance(generator, generator->coupling), shape.rank);
  const char *text = random_access(generator, storage, shape);
  if (shape.rank != 1 || !wants(generator, WITH_CONTAINERS, 15))
    return converted(generator, storage->scalar, text);
  text = chance(generator, 70) ? arena_format(generator->arena, "flipped(%s(%s))", scalar_name(generator->real), text)
                               : arena_format(generator->arena, "stairs(%s)", shape.lengths[0].text);
  return converted(generator, generator->real, text);
}

static const char *value(Generator *generator) {
  if (generator->depth >= MAX_DEPTH || chance(generator, 25 + 25 * generator->depth))
    return expand(generator, CHOOSE(generator, leaves));
  generator->depth++;
  const char *text =
      expand(generator, scalar_is_float(generator->scalar) ? CHOOSE(generator, reals) : CHOOSE(generator, integers));
  generator->depth--;
  return text;
}

static const char *condition(Generator *generator) {
  generator->depth++;
  const char *text = expand(generator, generator->depth > MAX_DEPTH ? "$r > $r" : CHOOSE(generator, conditions));
  generator->depth--;
  return text;
}

static const char *row(Generator *generator) {
  Shape shape = generator->shape;
  generator->shape = (Shape){1, {random_length(generator)}};
  const char *text = expand_as(generator, generator->real, chance(generator, 70) ? "$a" : "$a * $v");
  generator->shape = shape;
  return text;
}

static const char *typed_value(Generator *generator, Scalar scalar) {
  return expand_as(generator, scalar, "$v");
}

static const char *placeholder(Generator *generator, char letter) {
  switch (letter) {
  case 'v': return value(generator);
  case 'r': return typed_value(generator, generator->real);
  case 'z': return typed_value(generator, generator->integer);
  case 'c': return condition(generator);
  case 's': return row(generator);
  case 'a': return load(generator, generator->shape);
  case 'l': return load(generator, chance(generator, 80) ? generator->shape : (Shape){0});
  case 'i': return random_index(generator, random_counter(generator)).text;
  case 'k': return index_literal(generator, 1 + draw(generator, 7)).text;
  case 'e':
    return converted(generator, generator->exact->scalar, random_access(generator, generator->exact, (Shape){0}));
  case 'o': return random_access(generator, generator->optional, (Shape){0});
  default: return scalar_name(generator->scalar);
  }
}

const char *expand(Generator *generator, const char *pattern) {
  Text text = {.arena = generator->arena};
  for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2)
    text_append(&text, "%.*s%s", (int)(mark - pattern), pattern, placeholder(generator, mark[1]));
  text_append(&text, "%s", pattern);
  return text_string(&text);
}

const char *expand_as(Generator *generator, Scalar scalar, const char *pattern) {
  Scalar outer = generator->scalar;
  generator->scalar = scalar;
  const char *text = expand(generator, pattern);
  generator->scalar = outer;
  return text;
}
