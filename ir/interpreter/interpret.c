/* The ways into the interpreter, and the way out of a failure. */
#include <stdlib.h>
#include <string.h>

#include "ir/interpreter/machine.h"

void machine_fail(Machine *machine, Location location, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *message = arena_vformat(machine->arena, format, arguments);
  va_end(arguments);
  if (!location.source && machine->stmt)
    location = machine->stmt->location;
  fail(machine->diagnostic, FAILURE_INPUT, location, "%s", message);
  longjmp(machine->escape, 1);
}

void count_step(Machine *machine) {
  if (++machine->steps != machine->options.max_steps)
    return;
  fail(machine->diagnostic, FAILURE_MEASUREMENT, machine->stmt ? machine->stmt->location : NOWHERE,
       "this is still running after %lld steps of the interpreter; give it less to do", (long long)machine->steps);
  longjmp(machine->escape, 1);
}

typedef struct {
  const Function *function;
  const Argument *arguments;
  const Expr *expr;
  Value *value;
  const Symbol *constant;
  void *contents;
} Job;

static void bind_arguments(Machine *machine, const Job *job) {
  FOR_EACH (parameter, job->function->parameters) {
    const Argument *argument = &job->arguments[parameter_index];
    Binding binding = {.value = argument->value};
    if (parameter->kind == SYMBOL_REFERENCE) {
      Shape shape = {.rank = parameter->extents.count};
      memcpy(shape.extents, argument->extents, sizeof shape.extents);
      binding.array = array_over(machine, parameter, &shape, argument->data);
      binding.array->traced = machine->options.trace != NULL;
    }
    machine_bind(machine, parameter, binding);
  }
}

static void run_function(Machine *machine, Job *job) {
  bind_arguments(machine, job);
  execute_block(machine, job->function->body);
  FOR_EACH (parameter, job->function->parameters)
    if (parameter->direction > DIRECTION_IN)
      check_result(machine, binding_of(machine, parameter)->array);
}

static void run_expr(Machine *machine, Job *job) {
  bind_arguments(machine, job);
  *job->value = evaluate(machine, job->expr, NULL);
}

static void run_constant(Machine *machine, Job *job) {
  const Array *array = array_of(machine, job->constant, job->constant->location);
  size_t bytes = (size_t)array->count * (size_t)scalar_bytes(job->constant->type.scalar);
  job->contents = malloc(bytes + 1);
  if (!job->contents)
    machine_fail(machine, job->constant->location, "there is no memory for `%s`; make it smaller", job->constant->name);
  memcpy(job->contents, array->data, bytes);
}

static bool attempt(Machine *machine, void (*work)(Machine *, Job *), Job *job) {
  if (setjmp(machine->escape))
    return false;
  work(machine, job);
  return true;
}

static bool run(void (*work)(Machine *, Job *), Job *job, const InterpretOptions *options, Diagnostic *diagnostic) {
  Machine machine = {.arena = arena_create(), .diagnostic = diagnostic, .team = 1};
  if (options)
    machine.options = *options;
  machine.random = machine.options.seed;
  bool succeeded = attempt(&machine, work, job);
  release_all(&machine);
  arena_destroy(machine.arena);
  return succeeded;
}

bool interpret(const Function *function, const Argument *arguments, const InterpretOptions *options,
               Diagnostic *diagnostic) {
  return run(run_function, &(Job){.function = function, .arguments = arguments}, options, diagnostic);
}

bool interpret_expr(const Function *function, const Argument *arguments, const Expr *expr, Value *value,
                    Diagnostic *diagnostic) {
  Job job = {.function = function, .arguments = arguments, .expr = expr, .value = value};
  return run(run_expr, &job, NULL, diagnostic);
}

const void *interpret_constant(Arena *arena, const Symbol *constant, Diagnostic *diagnostic) {
  /* An initialiser that runs for ages would hang even `tune check`. */
  const InterpretOptions options = {.max_steps = 200000000};
  Job job = {.constant = constant};
  if (!run(run_constant, &job, &options, diagnostic)) {
    diagnostic->failure = FAILURE_INPUT;
    return NULL;
  }
  arena_defer(arena, free, job.contents);
  return job.contents;
}
