#include "tuner/machine.h"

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

bool machine_find_cpus(bool inherit, cpu_set_t *cpus, int *cpus_per_core, Diagnostic *diagnostic) {
  hwloc_topology_t topology = load_topology();
  if (!topology)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "hwloc cannot describe this machine");
  int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
  *cpus_per_core = cores > 0 ? (hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU) + cores - 1) / cores : 1;
  hwloc_topology_destroy(topology);
  if (sched_getaffinity(inherit ? getppid() : 0, sizeof *cpus, cpus) != 0)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot tell which CPUs this process may use");
  /* Under OMP_PROC_BIND the runtime binds the process to its first place before main runs. */
  for (int place = 0; place < omp_get_num_places(); place++) {
    int count = omp_get_place_num_procs(place), ids[count + 1];
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; i++)
      CPU_SET(ids[i], cpus);
  }
  return true;
}

void machine_take_share(const cpu_set_t *cpus, int index, int count) {
  hwloc_topology_t topology = count > 1 ? load_topology() : NULL;
  cpu_set_t share = *cpus;
  if (topology) {
    int size = CPU_COUNT(cpus) / count, position = 0;
    /* A share that would split a core gives it up. */
    hwloc_obj_t core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, 0);
    int per_core = core ? hwloc_bitmap_weight(core->cpuset) : 1;
    size = size >= per_core ? size / per_core * per_core : size;
    for (hwloc_obj_t unit = NULL; (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit));)
      if (CPU_ISSET(unit->os_index, cpus) && position++ / size != index)
        CPU_CLR(unit->os_index, &share);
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
