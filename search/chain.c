#include "search/chain.h"

#include "ir/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The writer's first choice is the seed. */
static int choose_index(Builder *builder, Topic topic, const char *name, int count) {
  OptionList options = {0};
  for (int index = 0; index < count; index++)
    PUSH(builder->arena, &options, (Option){.word = arena_format(builder->arena, "%d", index), index, 1});
  return (int)decide(builder, topic, name, options).number;
}

static bool fill_template(Builder *builder, Template template, Diagnostic *diagnostic) {
  Diagnostic ignored;
  Diagnostic *errors = diagnostic ? diagnostic : &ignored;
  Step *step = step_new(builder->arena, template.type->name, template.location, errors);
  FOR_EACH (blank, template.blanks) {
    const char *name = arena_format(builder->arena, "%s %d", template.type->name, blank_index);
    StringList values = blank.choices.items[choose_index(builder, TOPIC_LAYOUT, name, blank.choices.count)];
    FOR_EACH (value, values)
      if (!step_add(builder->arena, step, blank.key, value, template.location, errors))
        return false;
  }
  return builder_apply(builder, step, diagnostic);
}

void chain_fill(Builder *builder, Chain chain, Diagnostic *diagnostic) {
  FOR_EACH (templates, chain) {
    builder->subject = (uint64_t)templates_index + 1;
    Template template = templates.items[choose_index(builder, TOPIC_STRUCTURE, "one of", templates.count)];
    if (template.type && !fill_template(builder, template, diagnostic)) {
      builder->abandoned = true;
      return;
    }
  }
}

/* The schedule's own value stays on offer, whatever the config lists. */
static int64_t vary_number(Builder *builder, Topic topic, const char *name, int64_t value) {
  NumberList nearby = topic == TOPIC_TILE ? NUMBERS(value / 4, value / 2, value / 4 * 3, value / 2 * 3, value * 2)
                                          : NUMBERS(value / 2, value - 2, value - 1, value + 1, value + 2, value * 2);
  NumberList offered = builder_numbers(builder, topic, nearby);
  OptionList options = {0};
  PUSH(builder->arena, &options, (Option){.number = value, .cost = 1});
  FOR_EACH (number, offered)
    if (number > 0)
      PUSH(builder->arena, &options, (Option){.number = number, .cost = 1 + 0.03 * size_distance(number, value)});
  return decide(builder, topic, name, options).number;
}

static const Step *vary_step(Builder *builder, const Step *step) {
  static const struct {
    const char *step, *key;
    Topic topic;
  } knobs[] = {
      {"tile", "sizes", TOPIC_TILE}, {"unroll_and_jam", "factor", TOPIC_JAM}, {"unroll", "factor", TOPIC_UNROLL}};
  for (int knob = 0; knob < COUNT_OF(knobs); knob++) {
    if (!strings_equal(step->type->name, knobs[knob].step))
      continue;
    Step *varied = step_copy(builder->arena, step);
    StringList values = step_list(varied, knobs[knob].key);
    FOR_EACH (text, values) {
      int64_t value = strtoll(text, NULL, 10); /* 0 for `full` */
      if (value <= 0 || value > INT32_MAX / 2)
        continue;
      value = vary_number(builder, knobs[knob].topic, arena_format(builder->arena, "%d", text_index), value);
      values.items[text_index] = arena_format(builder->arena, "%" PRId64, value);
    }
    return varied;
  }
  return step;
}

/* Whether a schedule file could hold the step: its numbers may have left their fields' ranges. */
static bool in_range(const Step *step) {
  for (int index = 0; index < MAX_FIELDS; index++)
    FOR_EACH (text, step->values[index])
      if (step->type->fields[index].kind == FIELD_NUMBER && strtoll(text, NULL, 10) > step->type->fields[index].most)
        return false;
  return true;
}

void chain_vary(Builder *builder, StepList steps) {
  FOR_EACH (step, steps) {
    builder->subject = string_hash(step_print(builder->arena, step));
    const Step *varied = vary_step(builder, step);
    if (!in_range(varied) || !builder_apply(builder, varied, NULL)) {
      builder->abandoned = true;
      return;
    }
  }
}
