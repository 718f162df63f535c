/* What happens around the kernels, above all when the driver fails: against the stand-in library of stand_in/. */
#include "ir/text.h"
#include "tests/gpu/programs.h"

/* The start of a command line under which libcuda.so.1 is the stand-in, and logs its calls to `log`. */
static const char *stand_in(Arena *arena, const char *settings) {
  (void)unlink("log");
  return arena_format(arena, "LD_LIBRARY_PATH='%s' STAND_IN_LOG=log %s", stand_in_path(arena), settings);
}

static void test_the_declarations_are_those_of_cuda_h(void **state) {
  const char *root = getenv("PROJECT_ROOT");
  const char *toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
  if (!file_exists(arena_format(*state, "%s/include/cuda.h", toolkit)) ||
      !file_exists(arena_format(*state, "%s/backends/gpu/driver.h", root)))
    skip();
  write_file(
      "check.c",
      "#include <cuda.h>\n"
      "#undef cuEventElapsedTime /* its _v2 is newer than CUDA 12.0 */\n"
      "#define cuEventElapsedTime_v2 cuEventElapsedTime\n"
      "CUresult cuEventElapsedTime(float *, CUevent, CUevent);\n"
      "#include \"backends/gpu/driver.h\"\n"
      "#define TEXT(name) #name\n"
      "#define FUNCTION(name, ...) _Static_assert(sizeof #name == sizeof TEXT(name), #name \" is an old name\"); \\\n"
      "  _Static_assert(__builtin_types_compatible_p(__typeof__(name), CudaResult(__VA_ARGS__)), #name);\n"
      "#define CONSTANT(name, theirs, value) _Static_assert((int)name == (int)theirs, #name);\n"
      "CUDA_FUNCTIONS(FUNCTION) CUDA_CONSTANTS(CONSTANT)\n"
      "#define FIELD(A, a, B, b) _Static_assert(sizeof(A) == sizeof(B) && offsetof(A, a) == offsetof(B, b), #a);\n"
      "#define COPY(ours, theirs) FIELD(CudaCopy2D, ours, CUDA_MEMCPY2D, theirs)\n"
      "COPY(from.memory, srcMemoryType) COPY(from.host, srcHost) COPY(from.device, srcDevice) COPY(from.pitch, "
      "srcPitch)\n"
      "COPY(to.memory, dstMemoryType) COPY(to.host, dstHost) COPY(to.device, dstDevice) COPY(to.pitch, dstPitch)\n"
      "COPY(width, WidthInBytes) COPY(height, Height)\n"
      "#define POOL(ours, theirs) FIELD(CudaPoolProperties, ours, CUmemPoolProps, theirs)\n"
      "POOL(type, allocType) POOL(location, location.type) POOL(device, location.id)\n");
  must_succeed(shell(*state, "cc -fsyntax-only -I'%s' -I'%s/include' check.c", root, toolkit));
}

/* ./twice prints its last element, which should be 2. */
static void build_twice(Arena *arena) {
  need_command(arena, "cc");
  write_twice();
  write_file(
      "main.c",
      "#include <stdio.h>\nvoid twice(long n, float *x);\nstatic float x[1000];\n"
      "int main(void) { x[999] = 1; for (int i = 0; i < 2; i++) twice(i ? 1000 : 8, x); printf(\"%g\", x[999]); }\n");
  tune_succeeds(arena, "apply twice.ir twice.yaml --target cuda -o twice.o");
  must_succeed(shell(arena, "cc main.c twice.o -fopenmp -lm -ldl -o twice"));
}

static void test_an_object_loads_its_kernels_once_and_frees_its_memory(void **state) {
  build_twice(*state);
  assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, ""))), "2");
  const char *log = read_file(*state, "log");
  assert_int_equal(count_occurrences(log, "cuInit"), 1);
  assert_int_equal(count_occurrences(log, "cuModuleLoadData in context 1, wide"), 1);
  assert_contains(log,
                  "cuMemcpyHtoDAsync_v2 4000\ncuStreamSynchronize\ncuLaunchKernel 2,1,1 from 0,0,0 of 128 on stream 2\n"
                  "cuMemcpyDtoHAsync_v2 4000\n");
  assert_int_equal(count_occurrences(log, "cuMemAlloc_v2"), 2);
  assert_int_equal(count_occurrences(log, "cuMemFreeAsync"), 2);
}

static void test_an_object_runs_on_the_cpu_where_no_gpu_is_usable(void **state) {
  static const char *const troubles[] = {
      "STAND_IN_FAIL=cuInit:100",           "STAND_IN_FAIL=cuDevicePrimaryCtxRetain:46",
      "STAND_IN_FAIL=cuModuleLoadData:218", "STAND_IN_FAIL=cuModuleGetFunction:500",
      "STAND_IN_FAIL=cuMemPoolCreate:801",  "STAND_IN_BYTES=100"};
  build_twice(*state);
  for (int i = 0; i < COUNT_OF(troubles); i++) {
    assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, troubles[i]))), "2");
    assert_lacks(read_file(*state, "log"), "cuMemcpyHtoDAsync_v2 4000");
    Finished finished = shell(*state, "NESTUNE_OFFLOAD=mandatory %s ./twice", stand_in(*state, troubles[i]));
    assert_int_not_equal(finished.status, 0);
    assert_contains(finished.err, "twice: the GPU failed while");
  }
  assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, "NESTUNE_OFFLOAD=disabled"))), "2");
  assert_false(file_exists("log"));
}

static void test_a_failure_after_the_start_ends_the_program(void **state) {
  build_twice(*state);
  Finished finished = shell(*state, "%s ./twice", stand_in(*state, "STAND_IN_FAIL=cuLaunchKernel:700"));
  assert_int_not_equal(finished.status, 0);
  assert_string_equal(finished.out, "");
  assert_contains(finished.err, "twice: the GPU failed while launching a kernel: a stand-in's error");
}

static void test_a_resident_entry_takes_a_stream_and_returns_a_status(void **state) {
  need_command(*state, "cc");
  write_twice();
  write_file("main.c",
             "#include <stdio.h>\nint twice(long n, float *x, void *stream);\nstatic _Alignas(16) float x[9];\n"
             "int main(void) { x[1] = 1; int odd = twice(8, x + 1, (void *)77), bad = twice(-1, x, 0);\n"
             "  printf(\"%d %d %g\", odd, bad, x[1]); }\n");
  tune_succeeds(*state, "apply twice.ir twice.yaml --resident -o twice.o");
  must_succeed(shell(*state, "cc main.c twice.o -ldl -o twice"));
  assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, ""))), "0 1 2");
  const char *log = read_file(*state, "log");
  assert_contains(log, "cuModuleLoadData in context 1\n"); /* the kernels for any alignment */
  assert_contains(log, "on stream 77");
  assert_lacks(log, "Synchronize");
  assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, "STAND_IN_FAIL=cuInit:100"))),
                      "100 1 1");
  assert_string_equal(must_succeed(shell(*state, "%s ./twice", stand_in(*state, "STAND_IN_FAIL=cuLaunchKernel:700"))),
                      "700 1 1");
}

static void write_grid(void) {
  write_file("grid.ir", "kernel grid(m: i64 = 40, n: i64 = 300, inout A: i32[m][n]) {\n"
                        "  for i in 0 .. m { for j in 0 .. n { A[i][j] += i32(i + j) } }\n}\n");
}

static void test_a_grid_beyond_the_limits_runs_in_pieces(void **state) {
  write_grid();
  write_file("grid.yaml", "steps:\n- offload: {loop: i, blocks: [i, j]}\n");
  must_succeed(shell(*state, "%s \"$TUNE\" run grid.ir grid.yaml --set m=70000,n=3", stand_in(*state, "")));
  assert_contains(read_file(*state, "log"),
                  "cuLaunchKernel 3,65535,1 from 0,0,0 of 1 on stream 2\ncuLaunchKernel 3,4465,1 from 0,65535,0");
}

static void test_auto_keeps_both_schedules_and_says_which_is_faster(void **state) {
  write_grid();
  const char *out = must_succeed(shell(*state, "%s \"$TUNE\" grid.ir --trials 2 --budget 100", stand_in(*state, "")));
  assert_contains(out, "on Stand-in, sm_90, arrays on the host");
  assert_contains(out, "kernels 1 ms, copies 2 ms");
  assert_contains(out, "with the copies counted");
  must_succeed(shell(*state, "%s \"$TUNE\" grid.ir --resident --trials 2 --budget 100", stand_in(*state, "")));
  const char *schedules = read_file(*state, "grid.yaml");
  assert_int_equal(count_occurrences(schedules, "target: {cpu:"), 1);
  assert_int_equal(count_occurrences(schedules, "target: {gpu: sm_90, model: Stand-in}"), 1);
  assert_int_equal(count_occurrences(schedules, "target: {gpu: sm_90, model: Stand-in, data: device}"), 1);
  tune_succeeds(*state, "apply grid.ir grid.yaml -o grid.ptx --gpu sm_80");
  assert_contains(read_file(*state, "grid.ptx"), ".target sm_80");
  tune_succeeds(*state, "apply grid.ir grid.yaml -o cpu.ll");
  assert_lacks(read_file(*state, "cpu.ll"), "libcuda");
  tune_fails(*state, 2, "names no GPU", "apply grid.ir grid.yaml -o grid.o --gpu hopper");
  tune_fails(*state, 2, "cannot go with --target cpu", "grid.ir --resident --target cpu");
}

static void test_each_model_keeps_its_own_schedule(void **state) {
  write_grid();
  static const char *const models[] = {"STAND_IN_NAME='Model A'", "STAND_IN_NAME='Model B'", "STAND_IN_NAME='Model A'"};
  for (int i = 0; i < COUNT_OF(models); i++)
    must_succeed(
        shell(*state, "%s \"$TUNE\" grid.ir --target cuda --trials 1 --budget 100", stand_in(*state, models[i])));
  const char *schedules = read_file(*state, "grid.yaml");
  assert_int_equal(count_occurrences(schedules, "target:"), 2);
  assert_contains(schedules, "Model A");
  assert_contains(schedules, "Model B");
}

static void test_each_gpu_runs_its_own_schedule(void **state) {
  static const char *const gpus[][2] = {{"STAND_IN_NAME=A", " of 32 on"},
                                        {"STAND_IN_NAME=B", " of 64 on"},
                                        {"STAND_IN_NAME=C STAND_IN_CAPABILITY=100", " of 64 on"},
                                        {"STAND_IN_NAME=D STAND_IN_CAPABILITY=86", " of 16 on"}};
  static const char *const targets[] = {"sm_80", "sm_90, model: A", "sm_90, model: B"};
  need_command(*state, "cc");
  write_twice();
  Text text = {.arena = *state};
  for (int i = 0; i < COUNT_OF(targets); i++)
    text_append(&text,
                "---\ntarget: {gpu: %s}\nsteps:\n- tile: {loops: [i], sizes: [%d]}\n- offload: {loop: i.grid, threads: "
                "[i.intra]}\n",
                targets[i], 16 << i);
  write_file("twice.yaml", text_string(&text));
  write_file("main.c", "void twice(long n, float *x, void *stream);\nint main(void) { float x[9] = {1}; twice(9, x, "
                       "0); return x[0] != 2; }\n");
  for (int resident = 0; resident < 2; resident++) {
    tune_succeeds(*state, "apply twice.ir twice.yaml %s -o twice.o", resident ? "--resident" : "--target cuda");
    must_succeed(shell(*state, "cc main.c twice.o -fopenmp -lm -ldl -o twice"));
    for (int i = 0; i < COUNT_OF(gpus); i++) {
      must_succeed(shell(*state, "NESTUNE_OFFLOAD=mandatory %s ./twice", stand_in(*state, gpus[i][0])));
      assert_contains(read_file(*state, "log"), gpus[i][1]);
    }
  }
  must_succeed(shell(*state, "%s \"$TUNE\" run twice.ir twice.yaml --target cuda", stand_in(*state, gpus[1][0])));
  assert_contains(read_file(*state, "log"), gpus[1][1]);
}

static void test_a_gpu_that_takes_one_process_can_be_tuned_for(void **state) {
  write_grid();
  const char *out = must_succeed(shell(*state, "%s \"$TUNE\" grid.ir --target cuda --trials 3 --budget 100 --json",
                                       stand_in(*state, "STAND_IN_EXCLUSIVE=lock")));
  assert_true(document_number(*state, document_from(*state, out), "outcomes.failed") == 0);
}

static void test_math_functions_must_give_the_bits_of_a_plain_run(void **state) {
  write_file("rise.ir",
             "kernel rise(n: i64 = 40, in x: f64[n], out y: f64[n]) { for i in 0 .. n { y[i] = exp(x[i]) } }\n");
  const char *search = "\"$TUNE\" rise.ir --target cuda --trials 1 --budget 100";
  Finished finished = shell(*state, "%s %s", stand_in(*state, "STAND_IN_DRIFT=64"), search);
  if (strstr(finished.err, "libdevice.10.bc"))
    skip();
  assert_contains(finished.err, "GAVE A WRONG RESULT");
  must_succeed(shell(*state, "%s %s", stand_in(*state, ""), search));
  assert_contains(read_file(*state, "log"), " of 256 on"); /* the plain run */
}

static void test_an_absent_output_is_not_compared(void **state) {
  write_file("maybe.ir", "kernel maybe(n: i64 = 99, out x: f64[n], optional out y: f64[n]) {\n"
                         "  for i in 0 .. n { x[i] = 1.0; if present(y) { y[i] = 2.0 } }\n}\n");
  must_succeed(
      shell(*state, "%s \"$TUNE\" maybe.ir --set y=null --resident --trials 1 --budget 100", stand_in(*state, "")));
}

static void test_without_a_usable_gpu_cuda_fails_and_auto_tunes_the_cpu(void **state) {
  static const char *const troubles[][2] = {{"STAND_IN_FAIL=cuInit:100", "no GPU is usable: no device"},
                                            {"STAND_IN_DEVICES=0", "no GPU is usable: no device"},
                                            {"STAND_IN_BYTES=1000", "of device memory"}};
  write_grid();
  for (int i = 0; i < COUNT_OF(troubles); i++) {
    Finished finished = shell(*state, "%s \"$TUNE\" grid.ir --target cuda", stand_in(*state, troubles[i][0]));
    assert_int_equal(finished.status, 3);
    assert_contains(finished.err, troubles[i][1]);
    must_succeed(shell(*state, "%s \"$TUNE\" grid.ir --trials 1", stand_in(*state, troubles[i][0])));
    assert_lacks(read_file(*state, "grid.yaml"), "gpu");
  }
  write_file("scan.ir", "kernel scan(n: i64 = 99, inout x: f64[n]) { for i in 1 .. n { x[i] += x[i - 1] } }\n");
  assert_contains(shell(*state, "%s \"$TUNE\" scan.ir --target cuda", stand_in(*state, "")).err,
                  "no loop of 'scan' can run on a GPU");
}

static void test_a_candidate_that_faults_or_hangs_costs_one_runner(void **state) {
  static const char *const troubles[] = {"STAND_IN_FAIL=cuLaunchKernel:700", "STAND_IN_HANG=cuLaunchKernel"};
  write_grid();
  for (int i = 0; i < COUNT_OF(troubles); i++) {
    Finished finished =
        shell(*state, "%s \"$TUNE\" grid.ir --target cuda --trials 3 --budget 100", stand_in(*state, troubles[i]));
    assert_int_equal(finished.status, 3);
    assert_contains(finished.err, "no candidate ran on the GPU");
    const char *log = read_file(*state, "log");
    assert_int_equal(count_occurrences(log, "cuLaunchKernel"), 3);
    assert_int_equal(count_occurrences(log, "cuDevicePrimaryCtxRetain"), 1 + 3);
    assert_false(file_exists("grid.yaml"));
  }
}

/* Both ranks run with these settings, which may refer to their number as $R. */
static Finished search_on_two_ranks(Arena *arena, int trials, const char *settings) {
  need_command(arena, "mpirun");
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2 || strings_equal(getenv("NESTUNE_TEST_GPU"), "required"))
    skip(); /* the bundle holds no MPI */
  write_grid();
  write_file("rank.sh",
             arena_format(arena,
                          "R=$OMPI_COMM_WORLD_RANK\n%s exec \"$TUNE\" grid.ir --target cuda --trials %d --budget 100",
                          stand_in(arena, settings), trials));
  /* Open MPI leaks. */
  Finished finished =
      shell(arena, "ASAN_OPTIONS=detect_leaks=0 mpirun --allow-run-as-root --oversubscribe -np 2 sh rank.sh");
  must_succeed(finished);
  return finished;
}

static void test_each_rank_takes_its_own_gpu(void **state) {
  search_on_two_ranks(*state, 6, "STAND_IN_DEVICES=2");
  const char *log = read_file(*state, "log");
  assert_contains(log, "cuDevicePrimaryCtxRetain 0");
  assert_contains(log, "cuDevicePrimaryCtxRetain 1");
  assert_int_equal(count_occurrences(read_file(*state, "grid.yaml"), "target:"), 1);
}

static void test_ranks_that_are_shown_one_gpu_each(void **state) {
  assert_contains(search_on_two_ranks(*state, 2, "STAND_IN_BUS=$R").err, "of 2 ranks, 2 can time");
  assert_contains(search_on_two_ranks(*state, 2, "STAND_IN_BUS=1").err, "of 2 ranks, 1 can time");
}

static void test_unlike_gpus_of_one_node_get_a_schedule_each(void **state) {
  search_on_two_ranks(*state, 2, "STAND_IN_DEVICES=2 STAND_IN_SECOND=Other");
  assert_contains(read_file(*state, "grid.yaml"), "model: Stand-in");
  assert_contains(read_file(*state, "grid.yaml"), "model: Other");
}

static void test_a_rank_that_cannot_start_says_why(void **state) {
  const char *errors =
      search_on_two_ranks(*state, 2, "STAND_IN_DEVICES=2 STAND_IN_BYTES=$((R ? 1000 : 16000000000))").err;
  assert_contains(errors, "rank 1 has left: tuning needs");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_declarations_are_those_of_cuda_h),
      FOLDER_TEST(test_an_object_loads_its_kernels_once_and_frees_its_memory),
      FOLDER_TEST(test_an_object_runs_on_the_cpu_where_no_gpu_is_usable),
      FOLDER_TEST(test_a_failure_after_the_start_ends_the_program),
      FOLDER_TEST(test_a_resident_entry_takes_a_stream_and_returns_a_status),
      FOLDER_TEST(test_a_grid_beyond_the_limits_runs_in_pieces),
      FOLDER_TEST(test_auto_keeps_both_schedules_and_says_which_is_faster),
      FOLDER_TEST(test_each_model_keeps_its_own_schedule),
      FOLDER_TEST(test_each_gpu_runs_its_own_schedule),
      FOLDER_TEST(test_a_gpu_that_takes_one_process_can_be_tuned_for),
      FOLDER_TEST(test_math_functions_must_give_the_bits_of_a_plain_run),
      FOLDER_TEST(test_an_absent_output_is_not_compared),
      FOLDER_TEST(test_without_a_usable_gpu_cuda_fails_and_auto_tunes_the_cpu),
      FOLDER_TEST(test_a_candidate_that_faults_or_hangs_costs_one_runner),
      FOLDER_TEST(test_each_rank_takes_its_own_gpu),
      FOLDER_TEST(test_ranks_that_are_shown_one_gpu_each),
      FOLDER_TEST(test_unlike_gpus_of_one_node_get_a_schedule_each),
      FOLDER_TEST(test_a_rank_that_cannot_start_says_why),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
