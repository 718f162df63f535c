#include "tuner/lab/workload.h"

#include "ir/pages.h"
#include "ir/text.h"
#include "tuner/lab/machine.h"

#include <errno.h>
#include <linux/mman.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { ALIGNMENT = 64, HUGE_PAGE_BYTES = 2 << 20 };

void workload_free_math(Arena *arena, const Workload *workload) {
  const Role *roles = roles_find(arena, workload->kernel, true);
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    workload->roles[i].freed = roles[i].freed; /* an absent optional stays unwritten */
}

static bool is_absent(const Symbol *parameter, SettingList settings) {
  return parameter->optional && strings_equal(settings_find(settings, parameter->name), "null");
}

Argument *workload_shape(Arena *arena, const Function *kernel, SettingList settings, Diagnostic *diagnostic) {
  StringList absent = {0};
  SettingList values = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (is_absent(parameter, settings))
      PUSH(arena, &absent, parameter->name);
  FOR_EACH (setting, settings)
    if (strings_find(absent, setting.name) < 0)
      PUSH(arena, &values, setting);
  return arguments_shape(arena, kernel, values, diagnostic);
}

double workload_bytes(const Function *kernel, const Argument *shapes) {
  double bytes = 0;
  for (int i = 0; i < kernel->parameters.count; i++)
    bytes += (double)shapes[i].bytes;
  return bytes;
}

static size_t round_up(size_t bytes, size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}
static size_t page_bytes(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}
static size_t whole_pages(size_t bytes) {
  return round_up(bytes ? bytes : 1, page_bytes());
}

static void close_workload(void *workload) {
  close(((Workload *)workload)->descriptor);
}

/* Maps the pages at `offset` between two unreadable ones, and returns where `bytes` start if they end with them. */
static void *map_guarded(Arena *arena, int descriptor, size_t offset, size_t bytes, int protection) {
  size_t size = whole_pages(bytes), page = page_bytes(), slack = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : page;
  char *reserved = pages_map(arena, size + page + slack, PROT_NONE, 0);
  if (!reserved)
    return NULL;
  /* A huge page must lie at the same place in the file as in memory. */
  char *start = reserved + page + (offset - (uintptr_t)(reserved + page)) % slack;
  if (mmap(start, size, protection, MAP_SHARED | MAP_FIXED, descriptor, (off_t)offset) == MAP_FAILED)
    return NULL;
  return start + size - round_up(bytes, ALIGNMENT);
}

static bool map_arrays(Arena *arena, Workload *workload, SettingList settings, bool create) {
  enum { WRITABLE = PROT_READ | PROT_WRITE };
  int descriptor = workload->descriptor;
  size_t header = sizeof(Reference) + sizeof(double) * (size_t)workload->kernel->parameters.count;
  size_t offset = whole_pages(header);
  if (!(workload->reference = map_guarded(arena, descriptor, 0, header, WRITABLE)))
    return false;
  FOR_EACH (parameter, workload->kernel->parameters) {
    if (parameter->kind != SYMBOL_REFERENCE)
      continue;
    size_t bytes = workload->inputs[parameter_index].bytes;
    bool written = workload->roles[parameter_index].written;
    Argument *copies[] = {workload->inputs, workload->arguments, workload->expected};
    for (int copy = 0; copy < (written ? 3 : 2); copy++) {
      void *data = map_guarded(arena, descriptor, offset, bytes, written || copy == 0 ? WRITABLE : PROT_READ);
      if (!data)
        return false;
      copies[copy][parameter_index].data = copy > 0 && is_absent(parameter, settings) ? NULL : data;
      offset += written || copy > 0 ? whole_pages(bytes) : 0;
    }
    for (int copy = 1; copy < workload->copies && !is_absent(parameter, settings); copy++, offset += whole_pages(bytes))
      if (!(workload->rivals[copy - 1][parameter_index].data = map_guarded(arena, descriptor, offset, bytes, WRITABLE)))
        return false;
    if (is_absent(parameter, settings))
      workload->roles[parameter_index] = (Role){0};
  }
  return !create || ftruncate(descriptor, (off_t)offset) == 0;
}

Workload *workload_map(Arena *arena, const Function *kernel, SettingList settings, int copies, int descriptor,
                       Diagnostic *diagnostic) {
  Argument *shapes = workload_shape(arena, kernel, settings, diagnostic);
  if (!shapes)
    return NULL;
  size_t size = sizeof(Argument) * (size_t)kernel->parameters.count;
  Workload *workload = NEW(arena, Workload);
  *workload = (Workload){kernel,
                         descriptor,
                         NULL,
                         roles_find(arena, kernel, false),
                         shapes,
                         arena_copy(arena, shapes, size),
                         arena_copy(arena, shapes, size),
                         NEW_ARRAY(arena, Argument *, copies),
                         copies};
  for (int copy = 1; copy < copies; copy++)
    workload->rivals[copy - 1] = arena_copy(arena, shapes, size);
  bool create = descriptor < 0;
  double needed = 0, available = create ? machine_free_memory() : INFINITY;
  for (int i = 0; i < kernel->parameters.count; i++)
    needed += (double)shapes[i].bytes * (workload->roles[i].written ? copies + 2 : copies);
  if (needed > available) {
    fail(diagnostic, FAILURE_INPUT, kernel->location,
         "the arrays of '%s' need %.3g GB of memory, with the copies for checking results, and %.3g GB is free; "
         "choose smaller sizes with --set",
         kernel->name, needed / 1e9, available / 1e9);
    return NULL;
  }
  if (create && (workload->descriptor = memfd_create("arrays", MFD_CLOEXEC)) >= 0)
    arena_defer(arena, close_workload, workload);
  if (workload->descriptor >= 0 && map_arrays(arena, workload, settings, create))
    return workload;
  fail(diagnostic, errno == ENOMEM ? FAILURE_INPUT : FAILURE_MACHINE, kernel->location,
       "cannot get %.3g GB of shared memory for the arrays of '%s': %s; choose smaller sizes with --set, or raise the "
       "limits that ulimit shows",
       needed / 1e9, kernel->name, strerror(errno));
  return NULL;
}

static void touch_share(void *context, int member, int members) {
  const Workload *workload = context;
  size_t page = page_bytes();
  for (int i = 0; i < workload->kernel->parameters.count; i++) {
    const volatile char *data = workload->arguments[i].data;
    size_t bytes = workload->arguments[i].bytes, share = bytes / (size_t)members + 1;
    for (size_t at = share * (size_t)member; data && at < bytes && at < share * (size_t)(member + 1); at += page)
      (void)data[at];
  }
}

void workload_touch(const Workload *workload) {
  team_run(touch_share, (void *)workload);
  for (int i = 0; i < workload->kernel->parameters.count; i++) {
    char *data = workload->arguments[i].data;
    if (data && workload->arguments[i].bytes >= HUGE_PAGE_BYTES)
      madvise(data - (uintptr_t)data % page_bytes(), workload->arguments[i].bytes, MADV_COLLAPSE);
  }
}

static void pad_with(char *page, bool padded) {
  if (mprotect(page, page_bytes(), padded ? PROT_READ | PROT_WRITE : PROT_NONE) == 0 && padded)
    *page = 0; /* a page that is not yet there is as slow */
}

void workload_pad(const Workload *workload, bool padded) {
  for (int copy = 0; copy < workload->copies; copy++)
    for (int i = 0; i < workload->kernel->parameters.count; i++) {
      Argument array = (copy ? workload->rivals[copy - 1] : workload->arguments)[i];
      if (!array.data)
        continue;
      char *after = (char *)array.data + round_up(array.bytes, ALIGNMENT);
      pad_with(after - whole_pages(array.bytes) - page_bytes(), padded);
      pad_with(after, padded);
    }
}

void workload_restore(const Workload *workload, bool all) {
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    if (all ? workload->roles[i].written : workload->roles[i].updated)
      memcpy(workload->arguments[i].data, workload->inputs[i].data, workload->inputs[i].bytes);
}

/* A changed kernel may have lost parameters that its schedule sets, or gained some that nothing sets. */
const Argument *workload_tuned_shape(Arena *arena, const Function *kernel, const Schedule *schedule,
                                     SettingList changes) {
  SettingList settings = {0};
  FOR_EACH (parameter, kernel->parameters) {
    const char *text = settings_find(changes, parameter->name);
    text = text ? text : settings_find(schedule->set, parameter->name);
    if (text)
      PUSH(arena, &settings, (Setting){parameter->name, text});
  }
  Diagnostic ignored;
  return target_given(schedule->target) ? workload_shape(arena, kernel, settings, &ignored) : NULL;
}
