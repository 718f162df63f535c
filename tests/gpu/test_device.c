/* The command and applied objects, from end to end. */
#include "tests/gpu/checks.h"

static void test_tuning_gives_a_schedule_with_the_source_s_bits(void **state) {
  write_file("k.ir",
             "kernel k(m: i64 = 70, n: i64 = 40, k: i64 = 20, in A: f64[m][k], in B: f64[k][n], inout C: f64[m][n]) {\n"
             "  for i in 0 .. m { for j in 0 .. n { for p in 0 .. k { C[i][j] += A[i][p] * B[p][j] } } }\n}\n");
  Finished finished = tune_succeeds(*state, "k.ir --target cuda --trials 3 --budget 100 --json -v");
  const Yaml *summary = document_from(*state, finished.out);
  assert_true(document_number(*state, summary, "outcomes.ok") > 0);
  if (document_number(*state, summary, "outcomes.wrong") + document_number(*state, summary, "outcomes.failed") > 0)
    test_fail("%s", finished.err);
  assert_true(document_number(*state, summary, "best.kernel_seconds") > 0);
  assert_true(document_number(*state, summary, "best.copy_seconds") > 0);
  tune_succeeds(*state, "run k.ir --set m=67,n=35,k=19 --output C=cpu.npy");
  tune_succeeds(*state, "run k.ir k.yaml --target cuda --set m=67,n=35,k=19 --output C=gpu.npy");
  must_succeed(shell(*state, "cmp cpu.npy gpu.npy"));
}

static void test_a_grid_beyond_the_limits_covers_every_point(void **state) {
  const Prepared *prepared = prepared_from(
      *state,
      kernel_from(
          *state,
          "kernel k(n: i64 = 1, out A: i64[n][2]) { for i in 0 .. n { for j in 0 .. 2 { A[i][j] = 2 * i + j } } }"),
      FP_STRICT, false);
  assert_right_on_device(*state, prepared->canonical,
                         mapped(*state, prepared, steps_from(*state, "offload loop=i blocks=i,j")), "n=140000", 0);
}

static void test_an_object_serves_many_threads_beside_the_cuda_runtime(void **state) {
  if (!on_real_gpu())
    skip(); /* the CUDA runtime needs the real driver */
  need_command(*state, "nvcc");
  write_twice();
  write_file("main.cu", "#include <cstdio>\n#include <thread>\n#include <vector>\n"
                        "extern \"C\" void twice(long n, float *x);\n"
                        "__global__ void add_one(float *x) { x[threadIdx.x] += 1; }\n"
                        "static bool doubles(long n) { std::vector<float> x(n + 1, 3); twice(n, x.data() + 1); return "
                        "x[0] == 3 && x[1] == 6 && x[n] == 6; }\n"
                        "int main() {\n"
                        "  int right[8] = {}, count = 0;\n"
                        "  std::vector<std::thread> threads;\n"
                        "  for (int t = 0; t < 8; t++) threads.emplace_back([&right, t] { for (int i = 1; i <= 20; "
                        "i++) right[t] += doubles(997 * i + t); });\n"
                        "  for (int t = 0; t < 8; t++) { threads[t].join(); count += right[t]; }\n"
                        "  for (int round = 0; round < 2; round++) {\n"
                        "    float *x;\n"
                        "    cudaMallocHost(&x, 32 * sizeof *x);\n"
                        "    x[31] = 1;\n"
                        "    twice(32, x);\n"
                        "    add_one<<<1, 32>>>(x);\n"
                        "    count += cudaDeviceSynchronize() == cudaSuccess && x[31] == 3;\n"
                        "    cudaDeviceReset();\n"
                        "  }\n"
                        "  printf(\"%d\", count);\n}\n");
  tune_succeeds(*state, "apply twice.ir twice.yaml --target cuda -o twice.o");
  must_succeed(shell(*state, "nvcc -arch=native main.cu twice.o -ldl -o twice"));
  assert_string_equal(must_succeed(shell(*state, "NESTUNE_OFFLOAD=mandatory ./twice")), "162");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_tuning_gives_a_schedule_with_the_source_s_bits),
      FOLDER_TEST(test_a_grid_beyond_the_limits_covers_every_point),
      FOLDER_TEST(test_an_object_serves_many_threads_beside_the_cuda_runtime),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
