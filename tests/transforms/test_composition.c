/* Every step on the loop that each other step has made, in a nest that is both triangular and imperfect. */
#include "tests/support/support.h"
#include "transforms/pipeline.h"

#include <string.h>

/* No loop carries a dependence, and each has a constant bound. */
static const char nest[] = "kernel k(n: i64 = 5, in w: f64[6][3], inout s: f64[6][6], inout a: f64[6][6][3]) {\n"
                           "  for i in 0 .. min(n, 6) { for j in 0 ..= i {\n"
                           "    s[i][j] *= 3.0\n"
                           "    for p in 0 .. 3 { a[i][j][p] += w[j][p] }\n"
                           "  }}\n"
                           "}";

/* The steps make `loop`, and `inner` stands directly inside it. */
static const struct {
  const char *steps, *loop, *inner;
} makers[] = {
    {"tile loops=i,j sizes=2,4", "j.grid", "i.intra"},
    {"tile loops=i,j sizes=2,4", "j.intra", "p"},
    {"interchange loops=j,i", "j", "i"},
    {"fission loop=i; fuse loops=i.a,i.b shift=0,1; fuse loops=j,j.b", "j.fused", "p"},
    {"skew loop=j by=i factor=2", "j", "p"},
    {"reverse loop=j", "j", "p"},
    {"collapse loops=i,j", "i.collapsed", "p"},
    {"collapse loops=i,j; tile loops=i.collapsed sizes=4", "i.collapsed.grid", "i.collapsed.intra"},
    {"split loop=j first=1", "j.tail", "p.tail"},
    {"wavefront loops=i,j", "i", "j"},
    {"unroll loop=j factor=2", "j", "p"},
};

/* `@` stands for the loop, and `#` for the one inside. */
static const char *const followers[] = {
    "tile loops=@,# sizes=2,2",
    "interchange loops=#,@",
    "fission loop=@ after=S1 into=u,v; fuse loops=u,v shift=0,1",
    "skew loop=# by=@ factor=1",
    "skew loop=@ by=# factor=1",
    "reverse loop=@",
    "collapse loops=@,#",
    "split loop=@ at=n-2",
    "split loop=@ last=1",
    "wavefront loops=@,#",
    "unroll loop=@ factor=full",
    "vectorize loop=@ width=2; unroll_and_jam loop=@ factor=2",
    "parallel loop=@; pack array=w loop=@; promote loop=#",
};

static const char *filled_in(Arena *arena, const char *pattern, const char *loop, const char *inner) {
  const char *text = "";
  for (const char *at = pattern; *at; at++)
    text = arena_format(arena, "%s%s", text, *at == '@' ? loop : *at == '#' ? inner : (char[]){*at, '\0'});
  return text;
}

static void test_each_step_follows_each_other(void **state) {
  const Function *kernel = kernel_from(*state, nest);
  Diagnostic diagnostic;
  const Prepared *prepared = prepared_for(*state, kernel, FP_STRICT, 32);
  for (int i = 0; i < COUNT_OF(makers); i++)
    for (int k = 0; k < COUNT_OF(followers); k++) {
      Arena *arena = arena_create();
      const char *steps = arena_format(arena, "%s; %s", makers[i].steps,
                                       filled_in(arena, followers[k], makers[i].loop, makers[i].inner));
      const Function *result = pipeline_run(arena, prepared, steps_from(arena, steps), &diagnostic);
      if (strstr(makers[i].steps, "wavefront") && strstr(followers[k], "vectorize")) {
        assert_null(result);
        assert_diagnostic(&diagnostic, FAILURE_REFUSED, "interchange the two first");
      } else if (result) {
        assert_same_results(arena, kernel, result, "; n=0; n=9");
      } else {
        test_fail("%s\n%s", steps, diagnostic.report);
      }
      arena_destroy(arena);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {ARENA_TEST(test_each_step_follows_each_other)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
