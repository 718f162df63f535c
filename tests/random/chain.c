#include "tests/random/chain.h"

#include "ir/random.h"
#include "ir/text.h"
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

static void draw_group(Drawing *drawing, NodeList loops) {
  static const char *const plural[] = {"fuse", "interchange", "collapse", "wavefront", "skew", "unroll_and_jam"};
  bool several = strings_find((StringList){(const char **)plural, COUNT_OF(plural), 0}, drawing->type) >= 0;
  int count = several ? 2 + (draw(drawing, 4) == 0) : 1 + draw(drawing, 3);
  for (int attempt = 0; attempt < 6 && drawing->group.count <= several; attempt++) {
    drawing->group.count = 0;
    drawing->loop = loops.items[draw(drawing, loops.count)];
    for (Node *next = drawing->loop; next && drawing->group.count < count; next = relative(drawing, next))
      PUSH(drawing->arena, &drawing->group, next);
    if (!several)
      break;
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
  number = number < field->least ? field->least : number > field->most ? field->most : number;
  return arena_format(drawing->arena, "%d", (int)number);
}

/* What a FIELD_NAME means is known only by its key. NULL leaves the field out. */
static const char *draw_name(const Drawing *drawing, const char *key) {
  NodeList statements = node_collect(drawing->arena, drawing->loop, NODE_STATEMENT);
  if (strings_equal(key, "after") && statements.count > 0)
    return statements.items[draw(drawing, statements.count)]->handle;
  if (strings_equal(key, "array") && statements.count > 0) {
    AccessPatternList accesses = statement_accesses(drawing->arena, statements.items[draw(drawing, statements.count)]);
    return accesses.count ? accesses.items[draw(drawing, accesses.count)].symbol->name : NULL;
  }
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
  *count = field->list && !strings_equal(field->key, "blocks") ? drawing->group.count - second : 1;
}

const char *random_step(Arena *arena, uint64_t *seed, const Nest *nest, const StepType *type, const char *sizes) {
  Drawing drawing = {arena, seed, nest, type->name, .sizes = settings_from(arena, sizes)};
  NodeList loops = live_loops(&drawing, nest->root);
  if (loops.count == 0)
    return NULL;
  draw_group(&drawing, loops);
  Text text = {.arena = arena};
  text_append(&text, "%s", type->name);
  /* A split takes exactly one of its three ways to say where. */
  int only = is_type(&drawing, "split") ? 1 + draw(&drawing, 3) : 0;
  for (int i = 0; i < MAX_FIELDS && type->fields[i].key; i++) {
    const Field *field = &type->fields[i];
    int first, count;
    field_span(&drawing, field, &first, &count);
    if (!field->required && (only ? i != only : draw(&drawing, 3) == 0))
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
