/* The values of parameters that C's text does not give and the user need not. */

#include "ir/build.h"
#include "ir/c/import.h"
#include "ir/c/interface.h"
#include "ir/interpret.h"
#include "ir/npy.h"
#include "ir/pages.h"
#include "ir/text.h"
#include "ir/walk.h"

/* The room that a setup gets for an array of unknown size. Only what it touches takes memory. */
enum { TRIAL_ELEMENTS = 1 << 28 };

typedef struct {
  Arena *arena;
  const Function *kernel;
  SettingList settings, inputs;
  Diagnostic *diagnostic;
} Completion;

static const char *find_setting(SettingList settings, const char *name) {
  const char *text = NULL;
  FOR_EACH (setting, settings)
    if (strings_equal(setting.name, name))
      text = setting.text;
  return text;
}

static int position_of(const Function *kernel, const Symbol *parameter) {
  int position = 0;
  while (kernel->parameters.items[position] != parameter)
    position++;
  return position;
}

static void set_default(const Completion *completion, const Symbol *parameter, Value value) {
  const Function *kernel = completion->kernel;
  ((Symbol *)parameter)->initial = expr_literal(completion->arena, parameter->type.scalar, value);
  if (kernel->setup)
    ((Symbol *)kernel->setup->parameters.items[position_of(kernel, parameter)])->initial = parameter->initial;
}

static bool is_set(const Completion *completion, const Symbol *parameter) {
  return find_setting(completion->settings, parameter->name) || parameter->initial;
}

/* With 1 for each inferred parameter that has no value yet. */
static Argument *trial_shapes(const Completion *completion) {
  SettingList settings = {0};
  FOR_EACH (parameter, completion->kernel->parameters)
    if (parameter->inferred && parameter->kind == SYMBOL_VALUE && !parameter->initial)
      PUSH(completion->arena, &settings, (Setting){parameter->name, "1"});
  FOR_EACH (setting, completion->settings)
    PUSH(completion->arena, &settings, setting);
  return arguments_shape(completion->arena, completion->kernel, settings, completion->diagnostic);
}

static bool apply_presets(const Completion *completion, bool inferred) {
  FOR_EACH (preset, completion->kernel->interface->presets) {
    if (preset.parameter->inferred != inferred || (inferred && is_set(completion, preset.parameter)))
      continue;
    const Argument *shapes = inferred ? trial_shapes(completion) : NULL;
    Value value = preset.value->value;
    if (inferred &&
        !(shapes && interpret_expr(completion->kernel, shapes, preset.value, &value, completion->diagnostic)))
      return false;
    set_default(completion, preset.parameter, value);
  }
  return true;
}

static int64_t row_elements(const Symbol *array, const Argument *argument) {
  int64_t count = 1;
  for (int d = 1; d < array->extents.count; d++)
    count *= argument->extents[d];
  return count > 0 ? count : 1;
}

static bool take_sizes_of_inputs(const Completion *completion) {
  FOR_EACH (size, completion->kernel->interface->sizes) {
    const char *path = find_setting(completion->inputs, size.array->name);
    if (!path || is_set(completion, size.size))
      continue;
    const Argument *shapes = trial_shapes(completion);
    int64_t count;
    if (!shapes || !npy_count(path, size.array, &count, completion->diagnostic))
      return false;
    int64_t row = row_elements(size.array, &shapes[position_of(completion->kernel, size.array)]);
    set_default(completion, size.size, (Value){.integer = (count + row - 1) / row});
  }
  return true;
}

static bool can_inspect(const Completion *completion, DataSize size) {
  const Function *kernel = completion->kernel;
  SymbolList filled = kernel->setup ? block_effects(completion->arena, kernel->setup->body).written : (SymbolList){0};
  FOR_EACH (source, size.sources) {
    bool given = find_setting(completion->inputs, source->name) || is_set(completion, source);
    if (!given &&
        !(kernel->setup && symbols_contain(filled, kernel->setup->parameters.items[position_of(kernel, source)])))
      return false;
  }
  return size.greatest;
}

static bool fill_trial(const Completion *completion, Arena *scratch, Argument *arguments, uint64_t seed) {
  const Function *kernel = completion->kernel;
  FOR_EACH (size, kernel->interface->sizes) {
    Argument *argument = &arguments[position_of(kernel, size.array)];
    if (is_set(completion, size.size))
      continue;
    int64_t rows = TRIAL_ELEMENTS / row_elements(size.array, argument) + 1;
    arguments[position_of(kernel, size.size)].value.integer = argument->extents[0] = rows;
    argument->count *= rows;
    argument->bytes *= (size_t)rows;
  }
  FOR_EACH (parameter, kernel->parameters) {
    Argument *argument = &arguments[parameter_index];
    if (parameter->kind != SYMBOL_REFERENCE)
      continue;
    argument->data = pages_map(scratch, argument->bytes, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    if (!argument->data)
      return fail(completion->diagnostic, FAILURE_INPUT, parameter->location,
                  "there is no memory for `%s`; use smaller sizes", parameter->name);
    if (argument->set)
      value_store(parameter->type.scalar, argument->data, 0, argument->value);
  }
  if (kernel->setup && !interpret(kernel->setup, arguments, &(InterpretOptions){.seed = seed}, completion->diagnostic))
    return false;
  FOR_EACH (parameter, kernel->parameters) {
    const char *path = arguments[parameter_index].data ? find_setting(completion->inputs, parameter->name) : NULL;
    if (path && !npy_read(path, parameter, &arguments[parameter_index], completion->diagnostic))
      return false;
  }
  return true;
}

/* Runs the inspector as a kernel with one more parameter for each size that it is to find. */
static bool inspect(const Completion *completion, Arena *scratch, uint64_t seed) {
  const Function *kernel = completion->kernel;
  const CInterface *interface = kernel->interface;
  Function inspector = {.name = kernel->name};
  SymbolList wanted = {0};
  block_append(scratch, &inspector.body, interface->inspector);
  FOR_EACH (parameter, kernel->parameters)
    PUSH(scratch, &inspector.parameters, parameter);
  FOR_EACH (size, interface->sizes) {
    if (is_set(completion, size.size) || !can_inspect(completion, size))
      continue;
    PUSH(scratch, &wanted, size.size);
    PUSH(scratch, &inspector.parameters, symbol_new(scratch, SYMBOL_REFERENCE, "greatest", TYPE_INDEX));
    PUSH(scratch, &inspector.body,
         stmt_assign(scratch, expr_read(scratch, LAST(inspector.parameters)), expr_read(scratch, size.greatest)));
  }
  const Argument *shapes = wanted.count > 0 ? trial_shapes(completion) : NULL;
  if (!shapes)
    return wanted.count == 0;
  Argument *arguments = NEW_ARRAY(scratch, Argument, inspector.parameters.count);
  for (int i = 0; i < inspector.parameters.count; i++)
    arguments[i] = i < kernel->parameters.count ? shapes[i] : (Argument){.data = &arguments[i].value};
  if (!fill_trial(completion, scratch, arguments, seed) ||
      !interpret(&inspector, arguments, NULL, completion->diagnostic))
    return false;
  FOR_EACH (size, wanted)
    set_default(completion, size,
                (Value){.integer = arguments[kernel->parameters.count + size_index].value.integer + 1});
  return true;
}

bool c_infer_defaults(Arena *arena, const Function *kernel, SettingList settings, SettingList inputs, uint64_t seed,
                      Diagnostic *diagnostic) {
  Completion completion = {arena, kernel, settings, inputs, diagnostic};
  Arena *scratch = arena_create();
  bool complete = apply_presets(&completion, false) && take_sizes_of_inputs(&completion) &&
                  apply_presets(&completion, true) && inspect(&completion, scratch, seed);
  arena_destroy(scratch);
  return complete;
}
