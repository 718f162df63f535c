#include "ir/build.h"
#include "ir/file.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "transforms/dispatch.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/gpu.h"
#include "tuner/kernel.h"
#include "tuner/lab/workload.h"

#include <math.h>
#include <string.h>

/* What every CPU has, so that the host leaves no trace in the output. */
enum { PORTABLE_VECTOR_BYTES = 16 };

/* A schedule, built for a CPU. */
typedef struct {
  const Schedule *schedule;
  Cpu cpu;
  const Function *code;
  const Argument *sizes; /* that it was tuned for; NULL if it runs as written at every size */
} Build;
typedef LIST(Build) BuildList;

typedef struct {
  Arena *arena;
  const Options *options;
  const Kernel *kernel;
  const Prepared *prepared;
  BuildList builds; /* in the order in which the entry tries them */
  VersionList versions;
} Builder;

static const Prepared *prepared_for(Arena *arena, const Prepared *prepared, const Cpu *cpu) {
  Nest *nest = CLONE(arena, Nest, prepared->nest);
  Prepared *copy = CLONE(arena, Prepared, prepared);
  nest->vector_bytes = cpu->vector_bytes;
  copy->nest = nest;
  return copy;
}

/* The schedules to build. For --cpu: its own, or failing those, the ones of the CPU that the file names first. */
static ScheduleList select_schedules(const Builder *builder) {
  const char *cpu = builder->options->cpu, *source = NULL;
  ScheduleList selected = {0};
  FOR_EACH (schedule, builder->kernel->schedules)
    if (!target_given(schedule.target) && selected.count == 0)
      PUSH(builder->arena, &selected, schedule);
    else if (!schedule.target.gpu && (!source || strings_equal(schedule.target.cpu, cpu)))
      source = schedule.target.cpu;
  if (selected.count > 0 && builder->kernel->schedules.count > 1)
    console_note(builder->options,
                 "the schedule at line %d has no target, so it runs everywhere in place of the others",
                 selected.items[0].location.line);
  if (selected.count > 0)
    return selected;
  if (cpu && source && !strings_equal(source, cpu))
    console_note(builder->options, "no schedule was tuned for %s; using that of %s", cpu, source);
  FOR_EACH (schedule, builder->kernel->schedules)
    if (!schedule.target.gpu && (!cpu || strings_equal(schedule.target.cpu, source)))
      PUSH(builder->arena, &selected, schedule);
  return selected;
}

/* A CPU may have all the features of a lesser one, so it must come first. Within one, more threads come first. */
static bool precedes(const Build *a, const Build *b) {
  if (strings_equal(a->cpu.name, b->cpu.name))
    return a->schedule->target.threads > b->schedule->target.threads;
  if (a->cpu.instructions != b->cpu.instructions)
    return a->cpu.instructions > b->cpu.instructions;
  return strcmp(a->cpu.name, b->cpu.name) > 0;
}

static bool add_build(Builder *builder, const Schedule *schedule, Diagnostic *diagnostic) {
  Arena *arena = builder->arena;
  const Options *options = builder->options;
  Build build = {.schedule = schedule,
                 .sizes = workload_tuned_shape(arena, builder->kernel->function, schedule, (SettingList){0})};
  if (!cpu_describe(arena, options->cpu ? options->cpu : schedule->target.cpu, &build.cpu, diagnostic))
    return fail(diagnostic, FAILURE_INPUT, schedule->location, "%s", diagnostic->message);
  build.code = kernel_realise(arena, options, builder->kernel, prepared_for(arena, builder->prepared, &build.cpu),
                              schedule, diagnostic);
  if (!build.code)
    return false;
  PUSH(arena, &builder->builds, build);
  Build *builds = builder->builds.items;
  for (int i = builder->builds.count - 1; i > 0 && precedes(&build, &builds[i - 1]); i--) {
    builds[i] = builds[i - 1];
    builds[i - 1] = build;
  }
  return true;
}

static bool add_builds(Builder *builder, Diagnostic *diagnostic) {
  ScheduleList selected = select_schedules(builder);
  if (selected.count == 0)
    return builder->versions.count > 0 ||
           fail(diagnostic, FAILURE_INPUT, builder->kernel->schedules.items[0].location,
                "'%s' has schedules only for a GPU; add --target cuda, or tune with --target cpu",
                builder->kernel->function->name);
  Diagnostic refusal = {0};
  for (const Schedule *schedule = selected.items; schedule <= &LAST(selected); schedule++) {
    if (add_build(builder, schedule, diagnostic))
      continue;
    if (diagnostic->failure != FAILURE_REFUSED || !schedule->has_fp || schedule->fp <= builder->kernel->fp)
      return false;
    refusal = *diagnostic;
    console_note(builder->options, "the schedule at line %d needs --fp %s, and is left out under --fp %s",
                 schedule->location.line, fp_names[schedule->fp], fp_names[builder->kernel->fp]);
  }
  *diagnostic = refusal;
  return builder->builds.count > 0;
}

static const Expr *call_is_too_small(const Builder *builder, const Build *build) {
  Arena *arena = builder->arena;
  const Function *kernel = builder->kernel->function, *canonical = builder->prepared->canonical;
  Floors floors = build->schedule->floors;
  const Argument *least_work =
      floors.work.count ? workload_tuned_shape(arena, kernel, build->schedule, floors.work) : NULL;
  const Argument *least_sizes = workload_tuned_shape(arena, kernel, build->schedule, floors.sizes);
  return expr_join(arena, OP_OR, dispatch_too_small(arena, canonical, build->code, build->sizes, least_work),
                   least_sizes ? dispatch_too_thin(arena, canonical, build->sizes, least_sizes) : NULL);
}

/* Of the builds from `first` on that share its CPU, each call takes the one tuned for the nearest team and sizes. */
static const Expr *build_condition(const Builder *builder, int first) {
  Arena *arena = builder->arena;
  const Build *build = &builder->builds.items[first];
  const Function *canonical = builder->prepared->canonical;
  if (!build->sizes)
    return NULL;
  const Expr *condition = NULL;
  LIST(const Argument *) sizes = {0};
  for (const Build *later = build; later <= &LAST(builder->builds) && !condition; later++) {
    int threads = build->schedule->target.threads, fewer = later->schedule->target.threads;
    if (!strings_equal(later->cpu.name, build->cpu.name))
      break;
    if (fewer < threads)
      condition = expr_binary(arena, OP_GREATER, expr_nullary(arena, OP_THREADS, TYPE_INDEX),
                              expr_index(arena, (int64_t)sqrt((double)threads * fewer)));
    else if (later->sizes)
      PUSH(arena, &sizes, later->sizes);
  }
  const Expr *too_small = call_is_too_small(builder, build);
  condition = expr_join(arena, OP_AND, dispatch_nearest(arena, canonical, sizes.items, sizes.count, 0), condition);
  return expr_join(arena, OP_AND, too_small ? expr_unary(arena, OP_NOT, too_small) : NULL, condition);
}

/* One object serves one architecture. Of several, it is the host's. */
static bool keep_one_architecture(Builder *builder, Diagnostic *diagnostic) {
  Cpu host;
  if (!cpu_describe(builder->arena, NULL, &host, diagnostic))
    return false;
  BuildList native = {0};
  FOR_EACH (build, builder->builds)
    if ((build.cpu.instructions == ISA_NEON) == (host.instructions == ISA_NEON))
      PUSH(builder->arena, &native, build);
  builder->builds = native.count > 0 ? native : builder->builds;
  return true;
}

static bool add_versions(Builder *builder, Diagnostic *diagnostic) {
  Arena *arena = builder->arena;
  const Function *source_order = pipeline_run(arena, builder->prepared, (StepList){0}, diagnostic);
  if (!source_order)
    return false;
  const char *only_cpu = builder->options->cpu;
  FOR_EACH (build, builder->builds) {
    const Expr *condition = build_condition(builder, build_index);
    PUSH(arena, &builder->versions, (Version){build.code, build.cpu.name, condition, .gpu = builder->options->gpu});
    bool last_of_cpu = build_index + 1 == builder->builds.count ||
                       !strings_equal(builder->builds.items[build_index + 1].cpu.name, build.cpu.name);
    if (last_of_cpu && build.sizes && (condition || build.code->assumptions.count > 0) && !only_cpu)
      PUSH(arena, &builder->versions, (Version){source_order, .cpu = build.cpu.name});
  }
  Function *always = CLONE(arena, Function, source_order);
  always->assumptions = (ExprList){0};
  PUSH(arena, &builder->versions, (Version){always, .cpu = only_cpu});
  return true;
}

bool apply_find_form(const char *path, int *form, Diagnostic *diagnostic) {
  static const char *extensions[] = {".ir", ".o", ".so", ".ll", ".s", ".c", ".ptx"};
  *form = strings_find((StringList){extensions, COUNT_OF(extensions), 0}, path_extension(path)) - 1;
  return *form >= -1 ||
         fail(diagnostic, FAILURE_USAGE, NOWHERE,
              "the name '%s' does not say what to write; end it in .o, .so, .c, .ir, .ll, .s or .ptx", path);
}

static bool check_header(const Options *options, Diagnostic *diagnostic) {
  const char *extension = options->header ? path_extension(options->header) : NULL;
  if (extension && !strings_equal(extension, ".h") && !strings_equal(extension, ".f90"))
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "the name '%s' does not say what to write; end it in .h or .f90",
                options->header);
  return !extension || options_check_output(options, options->header, diagnostic);
}

static bool check_cpu(Arena *arena, const char *name, Diagnostic *diagnostic) {
  return !name || cpu_describe(arena, name, &(Cpu){0}, diagnostic) ||
         fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s", diagnostic->message);
}

static const char *make_header(Arena *arena, const char *path, ExportList exports, Diagnostic *diagnostic) {
  const char *name = basename(path), *extension = path_extension(name);
  return backend_header(arena, exports, strings_equal(extension, ".h") ? HEADER_C : HEADER_FORTRAN,
                        arena_format(arena, "%.*s", (int)(extension - name), name), diagnostic);
}

static bool write_bytes(const char *path, const void *data, size_t size, Diagnostic *diagnostic) {
  return file_replace(path, &(struct iovec){(void *)data, size}, 1, diagnostic);
}

bool command_apply(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  KernelList kernels = {0};
  int form = 0;
  if (!apply_find_form(options->output, &form, diagnostic) ||
      !options_check_output(options, options->output, diagnostic) || !check_header(options, diagnostic) ||
      !check_cpu(arena, options->cpu, diagnostic) || !kernels_load(arena, options, &kernels, diagnostic) ||
      !kernels_adopt(arena, options, options->schedules.items[0], &kernels, diagnostic))
    return false;
  ExportList exports = {0};
  Text text = {.arena = arena};
  FOR_EACH (kernel, kernels) {
    Builder builder = {.arena = arena, .options = options, .kernel = kernel};
    builder.prepared = pipeline_prepare(arena, kernel->function, kernel->fp, PORTABLE_VECTOR_BYTES, diagnostic);
    if (!builder.prepared || !gpu_versions(arena, options, kernel, builder.prepared, &builder.versions, diagnostic))
      return false;
    const Function *first = builder.versions.count > 0 ? builder.versions.items[0].code : NULL;
    if (!options->resident && (!add_builds(&builder, diagnostic) || !keep_one_architecture(&builder, diagnostic) ||
                               !add_versions(&builder, diagnostic)))
      return false;
    PUSH(arena, &exports, (Export){kernel->function->name, builder.versions});
    if (form < 0)
      text_append(&text, "%s%s", kernel_index ? "\n" : "",
                  print_function(arena, first ? first : builder.builds.items[0].code));
  }
  Bytes bytes = {text_string(&text), text.length};
  const char *header = NULL;
  return (form < 0 || backend_emit(arena, exports, (OutputForm)form, &bytes, diagnostic)) &&
         (!options->header || (header = make_header(arena, options->header, exports, diagnostic))) &&
         (!header || write_bytes(options->header, header, strlen(header), diagnostic)) &&
         write_bytes(options->output, bytes.data, bytes.size, diagnostic);
}
