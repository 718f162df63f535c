/* Random statements. */
#include "tests/random/generator.h"

enum { MAX_LOOPS = 3, MAX_INDENT = 14 };

#define FORMAT(...) arena_format(generator->arena, __VA_ARGS__)

static void write_line(Text *text, int indent, const char *line) {
  text_append(text, "%*s%s\n", indent, "", line);
}

static void write_nested(Generator *generator, Text *text, int indent, const char *header) {
  write_line(text, indent, FORMAT("%s {", header));
  write_block(generator, text, indent + 2);
  write_line(text, indent, "}");
}

static const char *fresh_name(Generator *generator, const char *stem) {
  return FORMAT("%s%d", stem, ++generator->names);
}

static const char *assignment(Generator *generator, Storage *storage, bool masked) {
  static const Rule forms[] = {
      {0, 10, "= $v"}, {0, 8, "+= $v"}, {0, 4, "+= $l * $l"}, {0, 1, "-= $v"}, {0, 1, "*= $v"}};
  const char *target = random_access(generator, storage, generator->shape), *form = CHOOSE(generator, forms);
  if (storage->scalar == generator->real && wants(generator, WITH_CONTAINERS, generator->shape.rank ? 40 : 15))
    form = generator->shape.rank == 1 && !masked && chance(generator, 40) ? "= $a using rotate" : "= $v using damp";
  else if (chance(generator, 8))
    form = FORMAT("= %s(%s, $v)", chance(generator, 50) ? "min" : "max", target);
  return FORMAT("%s %s", target, expand_as(generator, storage->scalar, form));
}

static void write_assignment(Generator *generator, Text *text, int indent, int least_rank, bool masked) {
  int rank = generator->shape.rank > least_rank ? generator->shape.rank : least_rank;
  write_line(text, indent, assignment(generator, random_storage(generator, true, rank), masked));
}

static void write_where(Generator *generator, Text *text, int indent) {
  static const Rule masks[] = {{0, 3, "$a > 0.5"}, {0, 2, "$a < $v"}, {0, 1, "$a > 0.25 && $c"}};
  for (int arm = 0;; arm++) {
    bool last = arm > 0 && chance(generator, 60);
    const char *mask = last ? "" : expand_as(generator, generator->real, CHOOSE(generator, masks));
    write_line(text, indent, FORMAT("%s %s {", arm ? "} elsewhere" : "where", mask));
    for (int count = 1 + draw(generator, 2); count > 0; count--)
      if (indent < MAX_INDENT && chance(generator, 10))
        write_where(generator, text, indent + 2);
      else
        write_assignment(generator, text, indent + 2, 1, true);
    if (last || chance(generator, 50))
      break;
  }
  write_line(text, indent, "}");
}

static void write_array_statement(Generator *generator, Text *text, int indent) {
  generator->shape.rank = generator->loops < 2 && chance(generator, 30) ? 2 : 1;
  for (int i = 0; i < generator->shape.rank; i++)
    generator->shape.lengths[i] = random_length(generator);
  if (chance(generator, 30))
    write_where(generator, text, indent);
  else
    write_assignment(generator, text, indent, 1, false);
  generator->shape.rank = 0;
}

static Index random_bound(Generator *generator, bool upper) {
  Index plain =
      upper ? random_length(generator) : index_literal(generator, chance(generator, 65) ? 0 : draw(generator, 4) - 1);
  if (wants(generator, WITH_INDIRECT, 8))
    return index_either(FORMAT("i64(%s)", random_access(generator, generator->indices, (Shape){0})),
                        index_literal(generator, 0), index_size(PART_N));
  if (!wants(generator, WITH_TRIANGLES, generator->counters.count ? 35 : 10))
    return plain;
  Index moving = random_counter(generator);
  moving = index_add(generator, moving, 1, index_literal(generator, draw(generator, upper ? 4 : 2)));
  switch (draw(generator, 8)) {
  case 0: return index_either(FORMAT("%s(%s, %s)", upper ? "min" : "max", plain.text, moving.text), plain, moving);
  case 1: return index_either(FORMAT("%s(%s, %s)", upper ? "max" : "min", plain.text, moving.text), plain, moving);
  case 2: return index_either(FORMAT("(%s) / 2", moving.text), index_literal(generator, 0), moving);
  case 3: return index_add(generator, plain, upper ? -1 : 1, moving);
  default: return moving;
  }
}

/* Declares a counter, and returns `name in range`. */
static const char *open_counter(Generator *generator, bool clauses) {
  Index lo = random_bound(generator, false), hi = random_bound(generator, true);
  Index last = index_add(generator, hi, -1, index_literal(generator, 1));
  Index counter = {FORMAT("%c", "ijpq"[generator->loops]), lo.least, last.greatest};
  const char *range = FORMAT("%s .. %s", lo.text, hi.text);
  if (wants(generator, WITH_STEPS, 40)) {
    int step = chance(generator, 55) ? 1 : 2 + draw(generator, 2), form = draw(generator, 4);
    range = form == 0   ? FORMAT("%s step %d", range, step)
            : form == 1 ? FORMAT("%s ..= %s step %d", lo.text, last.text, step)
            : form == 2 ? FORMAT("%s ..= %s step -%d", last.text, lo.text, step)
                        : FORMAT("%s .. %s - 1 step -%d", last.text, lo.text, step);
  } else if (wants(generator, WITH_CLAUSES, 15)) {
    range = chance(generator, 50) ? FORMAT("%s step d", range) : FORMAT("%s ..= %s step d", hi.text, lo.text);
    counter = index_either(counter.text, lo, hi);
  }
  if (clauses && wants(generator, WITH_CLAUSES, 12)) {
    range = FORMAT("%s at_least_once", range);
    counter = index_either(counter.text, index_either("", lo, last), hi);
  }
  PUSH(generator->arena, &generator->counters, counter);
  generator->loops++;
  return FORMAT("%s in %s", counter.text, range);
}

static void write_forall(Generator *generator, Text *text, int indent) {
  int loops = generator->loops, counters = generator->counters.count;
  const char *header = open_counter(generator, false);
  if (generator->loops < MAX_LOOPS && chance(generator, 40))
    header = FORMAT("%s, %s", header, open_counter(generator, false));
  if (chance(generator, 35))
    header = FORMAT("%s if %s", header, expand(generator, "$c"));
  write_line(text, indent, FORMAT("forall %s {", header));
  for (int count = 1 + draw(generator, 2); count > 0; count--)
    if (generator->loops < MAX_LOOPS && chance(generator, 12))
      write_forall(generator, text, indent + 2);
    else if (generator->loops < MAX_LOOPS && chance(generator, 20))
      write_array_statement(generator, text, indent + 2);
    else
      write_assignment(generator, text, indent + 2, 1, false);
  write_line(text, indent, "}");
  generator->loops = loops;
  generator->counters.count = counters;
}

/* Declares what a loop will reduce, and sets the form of its updates. Returns the clause, and a value to use later. */
static const char *open_reduction(Generator *generator, Text *text, int indent, const char **result) {
  static const Rule reducers[] = {{0, 6, "+"},
                                  {0, 1, "*"},
                                  {0, 2, "min"},
                                  {0, 2, "max"},
                                  {WITH_CONTAINERS, 2, "absmax"},
                                  {WITH_CONTAINERS | WITH_SECTIONS, 2, "pairwise"}};
  const char *reducer = CHOOSE(generator, reducers), *name = fresh_name(generator, "s"), *target = name;
  const char *type = scalar_name(generator->real);
  bool pairwise = strings_equal(reducer, "pairwise"), array = pairwise || chance(generator, 35);
  if (array && !pairwise && (reducer[0] == '+' || reducer[0] == 'm') && chance(generator, 60)) {
    name = generator->sums->name;
    generator->sums->used = true;
  } else {
    write_line(text, indent, FORMAT("var %s: %s%s = 3", name, type, array ? "[4]" : ""));
  }
  *result = array ? FORMAT("(%s[0] + 2 * %s[1] + 3 * %s[2] + 5 * %s[3])", name, name, name, name) : name;
  if (array && !pairwise)
    target = FORMAT("%s[slot]", name);
  const char *update = reducer[0] == '+'   ? FORMAT("%s %s", target, chance(generator, 50) ? "+= $e * $e" : "-= $e")
                       : reducer[0] == '*' ? FORMAT("%s *= $e > 2 ? -1 : 1", target)
                       : pairwise          ? FORMAT("%s = pairwise(%s, [$e, $e, 1, $e])", target, target)
                                           : FORMAT("%s = %s(%s, $e * $e)", target, reducer, target);
  generator->update = array && !pairwise ? FORMAT("if true { let slot = abs($i) %% 4; %s }", update) : update;
  return FORMAT(" reduce(%s: %s)", reducer, name);
}

static void write_store(Generator *generator, Text *text, int indent, const char *value) {
  Storage *storage = random_storage(generator, true, 1);
  write_line(
      text, indent,
      FORMAT("%s += %s(%s)", random_access(generator, storage, (Shape){0}), scalar_name(storage->scalar), value));
}

static void write_loop(Generator *generator, Text *text, int indent) {
  const char *reduced = NULL, *last = NULL, *clause = "";
  if (!generator->update && wants(generator, WITH_REDUCE, 40))
    clause = open_reduction(generator, text, indent, &reduced);
  const char *label = chance(generator, 10) ? FORMAT("%s: ", fresh_name(generator, "loop")) : "";
  const char *header = FORMAT("%sfor %s", label, open_counter(generator, true));
  if (wants(generator, WITH_CLAUSES, 15))
    header = FORMAT("%s while %s", header, expand(generator, chance(generator, 50) ? "$c" : "$r < 0.9"));
  if (wants(generator, WITH_CLAUSES, 20)) {
    last = fresh_name(generator, "last");
    write_line(text, indent, FORMAT("var %s: i64", last));
    header = FORMAT("%s final %s", header, last);
  }
  write_nested(generator, text, indent, FORMAT("%s%s", header, clause));
  generator->loops--;
  generator->counters.count--;
  if (last)
    write_store(generator, text, indent, last);
  if (reduced) {
    generator->update = NULL;
    write_store(generator, text, indent, reduced);
  }
}

static void write_branch(Generator *generator, Text *text, int indent) {
  const char *start = "if";
  do {
    write_line(text, indent, FORMAT("%s %s {", start, expand(generator, "$c")));
    write_block(generator, text, indent + 2);
    start = "} else if";
  } while (chance(generator, 10));
  if (chance(generator, 35))
    write_nested(generator, text, indent, "} else");
  else
    write_line(text, indent, "}");
}

/* The rest of the block comes first, since the uses of an array decide its extents. */
static void write_local(Generator *generator, Text *text, int indent) {
  const char *name = fresh_name(generator, "t");
  if (chance(generator, 15)) {
    Index index = random_index(generator, random_counter(generator));
    write_line(text, indent, FORMAT("let %s = %s", name, index.text));
    index.text = name;
    PUSH(generator->arena, &generator->counters, index);
    write_block(generator, text, indent);
    return;
  }
  Storage *local = NEW(generator->arena, Storage);
  *local = (Storage){name, .scalar = wants(generator, WITH_TYPES, 25) ? generator->integer : generator->real};
  local->writable = chance(generator, 75);
  local->rank = local->writable && chance(generator, 35) ? 1 + draw(generator, 2) : 0;
  bool zeroed = local->writable && chance(generator, local->rank ? 80 : 20);
  const char *value = zeroed ? "" : expand_as(generator, local->scalar, " = $v");
  PUSH(generator->arena, &generator->storage, local);
  Text rest = {.arena = generator->arena};
  if (local->writable && generator->loops < MAX_LOOPS && chance(generator, 50)) {
    write_line(&rest, indent, FORMAT("for %s {", open_counter(generator, true)));
    write_line(&rest, indent + 2, assignment(generator, local, false));
    write_line(&rest, indent, "}");
    generator->loops--;
    generator->counters.count--;
  }
  write_block(generator, &rest, indent);
  if (chance(generator, 50))
    write_store(generator, &rest, indent, random_access(generator, local, (Shape){0}));
  write_line(text, indent,
             FORMAT("%s %s: %s%s", local->writable ? "var" : "let", name, storage_type(generator, local), value));
  text_append(text, "%s", text_string(&rest));
  generator->storage.count--;
}

/* A local array that one nest fills and the rest of the block reads, as in a pipeline. */
static void write_intermediate(Generator *generator, Text *text, int indent) {
  Storage *local = NEW(generator->arena, Storage);
  *local = (Storage){fresh_name(generator, "t"), .scalar = generator->real, .rank = 1 + draw(generator, 2)};
  PUSH(generator->arena, &generator->storage, local);
  Text rest = {.arena = generator->arena};
  write_block(generator, &rest, indent);
  generator->storage.count--;
  write_line(text, indent, FORMAT("var %s: %s", local->name, storage_type(generator, local)));
  const char *target = local->name;
  for (int i = 0; i < local->rank; i++) {
    Index counter = {i ? "v" : "u", .greatest = local->greatest[i]};
    write_line(text, indent + 2 * i,
               FORMAT("for %s in 0 ..= %s {", counter.text, size_text(generator, counter.greatest)));
    PUSH(generator->arena, &generator->counters, counter);
    target = FORMAT("%s[%s]", target, counter.text);
  }
  write_line(text, indent + 2 * local->rank, FORMAT("%s = %s", target, expand_as(generator, local->scalar, "$v + $l")));
  for (int i = local->rank - 1; i >= 0; i--)
    write_line(text, indent + 2 * i, "}");
  generator->counters.count -= local->rank;
  text_append(text, "%s", text_string(&rest));
}

static void write_statement(Generator *generator, Text *text, int indent) {
  static const int loop_percent[MAX_LOOPS + 1] = {92, 70, 35, 0};
  bool nests = generator->statements > 0 && indent < MAX_INDENT, loops = nests && generator->loops < MAX_LOOPS;
  if (nests && generator->names < 3 && generator->loops < 2 &&
      wants(generator, WITH_LOCALS, generator->loops ? 8 : 35)) {
    write_intermediate(generator, text, indent);
  } else if (nests && wants(generator, WITH_LOCALS, 22)) {
    generator->statements--;
    write_local(generator, text, indent);
  } else if (nests && wants(generator, WITH_BRANCHES, generator->loops ? 20 : 6)) {
    write_branch(generator, text, indent);
  } else if (nests && !generator->in_region && wants(generator, WITH_REGIONS, 15)) {
    generator->in_region = true;
    write_nested(generator, text, indent, "offload");
    generator->in_region = false;
  } else if (loops && wants(generator, WITH_SECTIONS, 35)) {
    generator->statements--;
    (chance(generator, 35) ? write_forall : write_array_statement)(generator, text, indent);
  } else if (loops && chance(generator, loop_percent[generator->loops])) {
    write_loop(generator, text, indent);
  } else if (generator->update && chance(generator, 65)) {
    generator->statements--;
    write_line(text, indent, expand_as(generator, generator->real, generator->update));
  } else if (wants(generator, WITH_CONTAINERS | WITH_BRANCHES, 4)) {
    write_line(text, indent, expand(generator, "if $c { return }"));
  } else {
    generator->statements--;
    write_assignment(generator, text, indent, 0, false);
  }
}

void write_block(Generator *generator, Text *text, int indent) {
  int storage = generator->storage.count, counters = generator->counters.count;
  do
    write_statement(generator, text, indent);
  while (generator->statements > 0 && chance(generator, generator->loops ? 40 : 65));
  generator->storage.count = storage;
  generator->counters.count = counters;
}
