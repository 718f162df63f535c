#include "tuner/lab/machine.h"

#include <hwloc.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What libgomp and libomp both export. Each compiler keeps its own omp.h. */
void GOMP_parallel(void (*work)(void *), void *data, unsigned threads, unsigned flags);
int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_num_places(void);
int omp_get_place_num_procs(int place), omp_pause_resource_all(int kind);
void omp_get_place_proc_ids(int place, int *ids);
enum { OMP_PAUSE_SOFT = 1 };

/* NULL if hwloc cannot describe this machine. */
static hwloc_topology_t load_topology(void) {
  hwloc_topology_t topology = NULL;
  if (hwloc_topology_init(&topology) != 0)
    return NULL;
  if (hwloc_topology_load(topology) == 0)
    return topology;
  hwloc_topology_destroy(topology);
  return NULL;
}

static hwloc_obj_t next_core(hwloc_topology_t topology, hwloc_obj_t core) {
  return hwloc_get_next_obj_by_depth(topology, hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE), core);
}

/* Adds up to `most` of the core's hardware threads that are `usable` to `taken`. False if it has none. */
static bool take_core(hwloc_obj_t core, const cpu_set_t *usable, int most, cpu_set_t *taken) {
  int count = 0;
  for (int cpu = -1; count < most && (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
    if (CPU_ISSET(cpu, usable)) {
      CPU_SET(cpu, taken);
      count++;
    }
  return count > 0;
}

bool machine_find_processors(Processors *processors, Diagnostic *diagnostic) {
  *processors = (Processors){0};
  cpu_set_t *cpus = &processors->cpus;
  if (sched_getaffinity(0, sizeof *cpus, cpus) != 0)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot tell which CPUs this process may use");
  /* Under OMP_PROC_BIND the runtime binds the process to its first place before main runs. */
  for (int place = 0; place < omp_get_num_places(); place++) {
    int count = omp_get_place_num_procs(place), ids[count + 1];
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; i++)
      CPU_SET(ids[i], cpus);
  }
  hwloc_topology_t topology = load_topology();
  if (!topology)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "hwloc cannot describe this machine");
  for (hwloc_obj_t core = NULL; (core = next_core(topology, core));)
    if (take_core(core, cpus, 1, &(cpu_set_t){0}))
      CPU_SET(core->logical_index, &processors->cores);
  hwloc_topology_destroy(topology);
  return true;
}

int processors_threads(const Processors *processors, int given, int copies) {
  int cores = CPU_COUNT(&processors->cores);
  return given ? given : cores > copies ? cores / copies : 1;
}

void machine_take_share(const Processors *processors, int index, int count, int threads) {
  int size = CPU_COUNT(&processors->cores) / count, position = 0;
  hwloc_topology_t topology = size > 0 ? load_topology() : NULL;
  cpu_set_t share = processors->cpus;
  if (topology) {
    CPU_ZERO(&share);
    for (hwloc_obj_t core = NULL; (core = next_core(topology, core));)
      if (CPU_ISSET(core->logical_index, &processors->cores) && position++ / size == index)
        take_core(core, &processors->cpus, (threads + size - 1) / size, &share);
    hwloc_topology_destroy(topology);
  }
  sched_setaffinity(0, sizeof share, &share);
}

Machine machine_describe(const Cpu *cpu, int threads) {
  /* Virtual machines often hide their caches, and then these typical sizes stand. */
  Machine machine = {.threads = threads,
                     .vector_bytes = cpu->vector_bytes,
                     .vector_registers = cpu->vector_registers,
                     .has_masks = cpu->has_masks,
                     .cache_bytes = {32 << 10, 512 << 10, 8 << 20},
                     .line_bytes = 64};
  hwloc_topology_t topology = load_topology();
  if (!topology)
    return machine;
  for (hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology, (unsigned)sched_getcpu()); object;
       object = object->parent) {
    if (!hwloc_obj_type_is_dcache(object->type) || object->attr->cache.depth > 3 || !object->attr->cache.size)
      continue;
    machine.cache_bytes[object->attr->cache.depth - 1] = (int64_t)object->attr->cache.size;
    if (object->attr->cache.depth == 1 && object->attr->cache.linesize)
      machine.line_bytes = (int)object->attr->cache.linesize;
  }
  hwloc_topology_destroy(topology);
  return machine;
}

int machine_cpu_count(void) {
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
}

/* The number after `label` at the start of a line, or infinity. */
static double read_number(const char *path, const char *label) {
  FILE *file = fopen(path, "re");
  double number = INFINITY;
  for (char line[256], *end = NULL; file && isinf(number) && fgets(line, sizeof line, file);)
    if (strncmp(line, label, strlen(label)) == 0) {
      double value = strtod(line + strlen(label), &end);
      number = end > line + strlen(label) ? value : INFINITY;
    }
  if (file)
    fclose(file);
  return number;
}

double machine_free_memory(void) {
  return fmin(read_number("/proc/meminfo", "MemAvailable:") * 1024, read_number("/sys/fs/cgroup/memory.max", ""));
}

typedef struct {
  void (*work)(void *context, int member, int members);
  void *context;
} Task;

static void run_member(void *data) {
  const Task *task = data;
  task->work(task->context, omp_get_thread_num(), omp_get_num_threads());
}

void team_run(void (*work)(void *context, int member, int members), void *context) {
  GOMP_parallel(run_member, &(Task){work, context}, 0, 0);
}

typedef struct {
  cpu_set_t usable;
  int copy, copies;
} Binding;

/* A lone team that leaves CPUs free is left to the system, which knows what else is running. */
static void bind_member(void *context, int member, int members) {
  const Binding *binding = context;
  int count = CPU_COUNT(&binding->usable), skipped = binding->copy * (count / binding->copies) + member;
  if (binding->copies > 1 ? members * binding->copies > count : members != count)
    return;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &binding->usable) && skipped-- == 0) {
      cpu_set_t own;
      CPU_ZERO(&own);
      CPU_SET(cpu, &own);
      sched_setaffinity(0, sizeof own, &own);
    }
}

/* A runner may use what its parent may. */
static cpu_set_t usable_cpus(void) {
  cpu_set_t usable;
  CPU_ZERO(&usable);
  sched_getaffinity(getppid(), sizeof usable, &usable);
  return usable;
}

void team_gather(int copy, int copies) {
  team_run(bind_member, &(Binding){usable_cpus(), copy, copies});
}

void team_dismiss(void) {
  cpu_set_t usable = usable_cpus();
  omp_pause_resource_all(OMP_PAUSE_SOFT);
  sched_setaffinity(0, sizeof usable, &usable);
}
