#include "tests/random/generator.h"

static const char *const helpers =
    "const taps: $T[4] = [0.25, blend(0.5, 2), -1, 3]\n"
    "func blend(a: $T, b: $T) -> $T { if a > b { return a - b }; var s = b; for q in 0 .. 2 { s = s * 0.5 + a }; "
    "return s }\n"
    "func total(v: $T[size]) -> $T { var s: $T; for q in 0 .. size { if v[q] > 0.9 { return s }; s += v[q] }; return "
    "-s }\n"
    "func flipped(v: $T[size]) -> $T[size] { return v[size - 1 ..= 0 step -1] }\n"
    "func stairs(size: i64) -> $T[size] { var t: $T[size]; for q in 0 .. size { t[q] = $T(q) / 4 }; return t }\n"
    "reduction absmax(a: $T, b: $T) init 0 { return max(abs(a), abs(b)) }\n"
    "reduction pairwise(a: $T[4], b: $T[4]) init 0 { var c = a; for q in 0 .. 4 { c[q] += b[q] }; return c }\n"
    "assign damp(inout to: $T, from: $T) { to = 0.5 * to + from }\n"
    "assign rotate(inout to: $T[size], from: $T[size]) { for q in 0 .. size { to[q] -= from[(q + 1) % size] } }\n";

static Storage *storage_new(Generator *generator, const char *direction, const char *name, Scalar scalar, int rank) {
  Storage *storage = NEW(generator->arena, Storage);
  *storage = (Storage){name, direction, scalar, rank,
                       .writable = strings_equal(direction, "inout") || strings_equal(direction, "out")};
  return storage;
}

static Storage *add_parameter(Generator *generator, const char *direction, const char *name, Scalar scalar, int rank) {
  PUSH(generator->arena, &generator->storage, storage_new(generator, direction, name, scalar, rank));
  return LAST(generator->storage);
}

static void add_parameters(Generator *generator) {
  Scalar real = generator->real;
  add_parameter(generator, "in", "X", real, 1);
  add_parameter(generator, "in", "Y", real, 2);
  add_parameter(generator, "inout", "A", real, 1);
  add_parameter(generator, "inout", "B", real, 2);
  add_parameter(generator, "out", "C", real, chance(generator, 15) ? 3 : 1 + draw(generator, 2));
  if (generator->features & WITH_TYPES) {
    add_parameter(generator, "in", "H", real == SCALAR_F32 ? SCALAR_F64 : SCALAR_F32, 1);
    add_parameter(generator, "in", "J", generator->integer, 1);
    add_parameter(generator, "inout", "I", generator->integer, 1 + draw(generator, 2));
    add_parameter(generator, "inout", "K", (Scalar)(SCALAR_I8 + draw(generator, 8)), draw(generator, 2));
  }
  if (generator->features & WITH_FLAT)
    add_parameter(generator, "inout", "F", real, 2)->flat = true;
  if (generator->features & WITH_REFERENCES) {
    add_parameter(generator, "in", "x", real, 0);
    add_parameter(generator, "inout", "r", real, 0);
  }
  generator->indices = storage_new(generator, "in", "P", chance(generator, 50) ? SCALAR_I32 : SCALAR_I64, 1);
  generator->exact = storage_new(generator, "in", "E", real, 1 + draw(generator, 2));
  generator->optional = storage_new(generator, "optional in", "bias", real, draw(generator, 2));
  generator->sums = storage_new(generator, "inout", "S", real, 1);
  generator->sums->greatest[0].parts[PART_CONSTANT] = 3;
}

static void write_parameter(Generator *generator, Text *text, const Storage *storage) {
  if (storage->used)
    text_append(text, "    %s %s: %s,\n", storage->direction, storage->name, storage_type(generator, storage));
}

static void write_setup(Generator *generator, Text *text) {
  text_append(text, "setup k {\n");
  if (generator->indices->used)
    text_append(text, "  for i in 0 .. %s + 1 { P[i] = %s(random() * f64(n + 1)) }\n",
                size_text(generator, generator->indices->greatest[0]), scalar_name(generator->indices->scalar));
  if (generator->exact->used)
    text_append(text, "  E = floor(8 * E) + 0.5\n");
  if (generator->sums->used)
    text_append(text, "  S = [1, 20, 3, 40]\n");
  text_append(text, "}\n");
}

const char *random_kernel(Arena *arena, uint64_t *seed, unsigned features) {
  Generator generator = {.arena = arena, .seed = seed};
  int percent = 5 + 12 * draw(&generator, 5);
  for (unsigned feature = 1; feature <= features; feature *= 2)
    generator.features |= chance(&generator, percent) ? feature & features : 0;
  generator.coupling = 5 + 20 * draw(&generator, 3);
  generator.scalar = generator.real = chance(&generator, 50) ? SCALAR_F32 : SCALAR_F64;
  generator.integer = (Scalar)(SCALAR_I8 + draw(&generator, 8));
  generator.statements = 1 + draw(&generator, 5);
  add_parameters(&generator);
  Text body = {.arena = arena}, text = {.arena = arena};
  write_block(&generator, &body, 2);

  text_append(&text, "%s", generator.features & WITH_CONTAINERS ? expand(&generator, helpers) : "");
  text_append(&text, "kernel k(n: i64 = 7, m: i64 = 5, d: i64 = 2, alpha: %s = 0.75,\n", scalar_name(generator.real));
  FOR_EACH (storage, generator.storage)
    write_parameter(&generator, &text, storage);
  const Storage *special[] = {generator.indices, generator.exact, generator.sums, generator.optional};
  for (int i = 0; i < COUNT_OF(special); i++)
    write_parameter(&generator, &text, special[i]);
  text_append(&text, "    ) {\n");
  /* Rows that are too short overlap. */
  FOR_EACH (storage, generator.storage)
    if (storage->flat && storage->used)
      text_append(&text, "  let row = %s + %d\n", size_text(&generator, storage->greatest[1]), chance(&generator, 80));
  text_append(&text, "%s}\n", text_string(&body));
  write_setup(&generator, &text);
  return text_string(&text);
}

const char *random_sizes(Arena *arena, uint64_t *seed, int scale) {
  static const int sizes[3][4] = {{0, 1, 1, 2}, {3, 4, 5, 7}, {11, 16, 19, 37}};
  int first = sizes[scale][random_below(seed, 4)];
  int second = sizes[scale == 2 ? 1 + (first < 17 && random_below(seed, 4) == 0) : random_below(seed, 2) | scale]
                    [random_below(seed, 4)];
  bool swap = random_below(seed, 2);
  return arena_format(arena, "n=%d,m=%d,d=%d", swap ? second : first, swap ? first : second,
                      (int)random_below(seed, 7) - 3);
}
