#include "tests/random/chain.h"

#include "ir/random.h"
#include "ir/text.h"
#include "search/search.h"
#include "tests/support/support.h"
#include "transforms/describe.h"

typedef struct {
  Arena *arena;
  uint64_t *seed;
  const Nest *nest;
  const char *type;
  SettingList sizes;
  Node *loop;     /* that the step is about */
  NodeList group; /* that loop and its relatives, for a field that takes several */
} Drawing;

static int draw(const Drawing *drawing, int limit) {
  return (int)random_below(drawing->seed, limit);
}

static bool is_type(const Drawing *drawing, const char *name) {
  return strings_equal(drawing->type, name);
}

static NodeList live_loops(const Drawing *drawing, const Node *under) {
  NodeList loops = node_collect(drawing->arena, under, NODE_LOOP), live = {0};
  FOR_EACH (loop, loops)
    if (loop->handle)
      PUSH(drawing->arena, &live, loop);
  return live;
}

/* A later sibling, or a loop inside; mostly the nearest. NULL if there is none. */
static Node *relative(const Drawing *drawing, const Node *loop) {
  bool sibling = is_type(drawing, "fuse");
  NodeList loops = live_loops(drawing, sibling ? loop->parent : loop);
  Node *found = NULL;
  FOR_EACH (other, loops)
    if (other != loop && (!sibling || (other->parent == loop->parent && node_precedes(loop, other))) &&
        (!found || draw(drawing, 6) == 0))
      found = other;
  return found;
}

/* Whether the step has something to work on. */
static bool is_promising(const Drawing *drawing) {
  const char *plural[] = {"fuse", "interchange", "collapse", "wavefront", "skew"};
  if (is_type(drawing, "fission"))
    return node_collect(drawing->arena, drawing->loop, NODE_STATEMENT).count > 1;
  return drawing->group.count > 1 || strings_find((StringList){plural, COUNT_OF(plural), 0}, drawing->type) < 0;
}

static bool draw_group(Drawing *drawing, NodeList loops) {
  for (int attempt = 0; attempt == 0 || !is_promising(drawing); attempt++) {
    if (attempt == 12)
      return draw(drawing, 20) == 0;
    int count = 1 + draw(drawing, 2) + (draw(drawing, 4) == 0);
    drawing->group.count = 0;
    drawing->loop = loops.items[draw(drawing, loops.count)];
    PUSH(drawing->arena, &drawing->group, drawing->loop);
    for (Node *next; drawing->group.count < count && (next = relative(drawing, LAST(drawing->group)));)
      PUSH(drawing->arena, &drawing->group, next);
  }
  Node **group = drawing->group.items;
  if (draw(drawing, 25) == 0)
    LAST(drawing->group) = loops.items[draw(drawing, loops.count)];
  if (is_type(drawing, "interchange") || (is_type(drawing, "skew") && draw(drawing, 4)) || draw(drawing, 15) == 0) {
    int other = drawing->group.count > 1 ? 1 + draw(drawing, drawing->group.count - 1) : 0;
    Node *first = group[0];
    drawing->loop = group[0] = group[other];
    group[other] = first;
  }
  return true;
}

static const char *draw_word(const Drawing *drawing, const Field *field) {
  int count = 0;
  while (count < COUNT_OF(field->words) && field->words[count])
    count++;
  return count ? field->words[draw(drawing, count)] : NULL;
}

static const char *draw_number(const Drawing *drawing, const Field *field) {
  static const int positive[] = {1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 8, 8, 16}, any[] = {0, 0, 1, 1, 1, 2, 3, -1, -2};
  int64_t number = field->least > 0 ? positive[draw(drawing, COUNT_OF(positive))] : any[draw(drawing, COUNT_OF(any))];
  if (strings_equal(field->key, "sizes") && draw(drawing, 60) == 0)
    number = 100; /* larger than any loop */
  number = number < field->least ? field->least : number > field->most ? field->most : number;
  return arena_format(drawing->arena, "%lld", (long long)number);
}

static const char *draw_array(const Drawing *drawing, NodeList statements) {
  StringList names = {0};
  bool wants_written = is_type(drawing, "promote") || is_type(drawing, "stream");
  FOR_EACH (statement, statements) {
    AccessPatternList accesses = statement_accesses(drawing->arena, statement);
    FOR_EACH (access, accesses)
      if (is_type(drawing, "recompute") ? access.symbol->kind == SYMBOL_VARIABLE && access.symbol->extents.count > 0
                                        : access.write == wants_written || draw(drawing, 8) == 0)
        PUSH(drawing->arena, &names, access.symbol->name);
  }
  return names.count ? names.items[draw(drawing, names.count)] : NULL;
}

/* What a FIELD_NAME means is known only by its key. NULL leaves the field out. */
static const char *draw_name(const Drawing *drawing, const char *key) {
  NodeList statements = node_collect(drawing->arena, drawing->loop, NODE_STATEMENT);
  if (strings_equal(key, "after") && statements.count > 0)
    return statements.items[draw(drawing, statements.count)]->handle;
  if (strings_equal(key, "array"))
    return draw_array(drawing, statements);
  if (!strings_equal(key, "at"))
    return NULL;
  static const char *const cuts[] = {"0", "2", "n/2", "m", "n-3"};
  NodeList around = node_loops(drawing->arena, drawing->loop);
  const char *outer = around.count && draw(drawing, 2) ? around.items[draw(drawing, around.count)]->handle : NULL;
  return outer ? arena_format(drawing->arena, "%s+%d", outer, draw(drawing, 3)) : cuts[draw(drawing, COUNT_OF(cuts))];
}

static const char *draw_value(const Drawing *drawing, const Field *field, int position) {
  bool sizes = is_type(drawing, "specialize");
  Setting size = drawing->sizes.items[position % drawing->sizes.count];
  if (field->kind == FIELD_WORD || (field->words[0] && draw(drawing, field->kind == FIELD_LOOP ? 2 : 4) == 0))
    return draw_word(drawing, field);
  if (field->kind == FIELD_NUMBER)
    return sizes ? size.text : draw_number(drawing, field);
  if (field->kind == FIELD_NAME)
    return sizes ? size.name : draw_name(drawing, field->key);
  return drawing->group.items[position < drawing->group.count ? position : 0]->handle;
}

/* The positions in the group that a field's values stand for. */
static void field_span(const Drawing *drawing, const Field *field, int *first, int *count) {
  bool second = strings_equal(field->key, "by") || strings_equal(field->key, "threads");
  *first = second;
  bool single = !field->list || strings_equal(field->key, "blocks") || strings_equal(field->key, "after");
  *count = single ? 1 : drawing->group.count - second;
}

const char *random_step(Arena *arena, uint64_t *seed, const Nest *nest, const StepType *type, const char *sizes) {
  Drawing drawing = {arena, seed, nest, type->name, .sizes = settings_from(arena, sizes)};
  NodeList loops = live_loops(&drawing, nest->root);
  if (loops.count == 0 || !draw_group(&drawing, loops))
    return NULL;
  Text text = {.arena = arena};
  text_append(&text, "%s", type->name);
  /* A split takes exactly one of its three ways to say where. */
  int only = is_type(&drawing, "split") ? 1 + draw(&drawing, 3) : 0;
  for (int i = 0; i < MAX_FIELDS && type->fields[i].key; i++) {
    const Field *field = &type->fields[i];
    int first, count;
    field_span(&drawing, field, &first, &count);
    if (!field->required && (only ? i != only : draw(&drawing, 8) < (strings_equal(field->key, "read") ? 7 : 3)))
      continue;
    StringList values = {0};
    for (const char *value; values.count < count && (value = draw_value(&drawing, field, first + values.count));)
      PUSH(arena, &values, value);
    if (values.count > 0)
      text_append(&text, " %s=%s", field->key, strings_join(arena, values, ","));
    else if (field->required)
      return NULL;
  }
  return text_string(&text);
}

/* Besides its own share, a step is drawn more often where it tends to be accepted, or stands for much code. */
const StepType *random_step_type(Arena *arena, uint64_t *seed, int length) {
  static const char *const early[] = {"fuse", "fuse", "fission", "tile", "tile", "interchange", "collapse"};
  static const char *const late[] = {"vectorize", "vectorize", "unroll_and_jam", "pack", "promote", "tile"};
  int count = 1;
  while (step_types[count])
    count++;
  /* It must come first, and is left out of the many kernels that have no local array. */
  if (length == 0 && random_below(seed, 2))
    return step_new(arena, "recompute", NOWHERE, &(Diagnostic){0})->type;
  if (random_below(seed, 2))
    return step_types[random_below(seed, count)];
  const char *name = length < 2 && random_below(seed, 3) ? early[random_below(seed, COUNT_OF(early))]
                                                         : late[random_below(seed, COUNT_OF(late))];
  return step_new(arena, name, NOWHERE, &(Diagnostic){0})->type;
}

static const char *step_words(Arena *arena, const Step *step) {
  Text text = {.arena = arena};
  text_append(&text, "%s", step->type->name);
  for (int i = 0; i < MAX_FIELDS; i++) {
    const char *values = strings_join(arena, step->values[i], ",");
    if (*values)
      text_append(&text, " %s=%s", step->type->fields[i].key, strings_join(arena, split_text(arena, values, ' '), ""));
  }
  return text_string(&text);
}

bool searched_steps(Arena *arena, uint64_t *seed, const Prepared *prepared, StringList *steps, Diagnostic *diagnostic) {
  const char *sizes = random_below(seed, 2) ? "n=300,m=200" : "n=40,m=1000";
  int bytes = prepared->nest->vector_bytes;
  Problem problem = {.prepared = prepared,
                     .arguments = arguments_shape(arena, prepared->source, settings_from(arena, sizes), diagnostic),
                     .machine = {4, bytes, bytes == 64 ? 32 : 16, bytes == 64, {1 << 10, 1 << 13, 1 << 16}, 64}};
  problem.seed = random_bits(seed);
  problem.strategy = random_below(seed, 4) ? STRATEGY_GUIDED : STRATEGY_RANDOM;
  problem.gpu_processors = random_below(seed, 5) ? 0 : 4;
  Search *search = problem.arguments ? search_create(arena, &problem, diagnostic) : NULL;
  if (!search)
    return false;
  search_remember(search, (StepList){0}, 1);
  StepList chosen = {0};
  for (int64_t left = random_below(seed, 6); left >= 0; left--) {
    StepList proposed = proposed_steps(arena, search, 0.1 + random_f64(seed));
    if (proposed.count == 0)
      break;
    chosen = proposed;
  }
  FOR_EACH (step, chosen)
    PUSH(arena, steps, step_words(arena, step));
  return true;
}
