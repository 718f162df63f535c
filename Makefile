# make             builds build/tune
# make demo        tunes the bundled matrix product
# make test        runs the tests; `make sanitize` runs them under ASan and UBSan
# make lint        runs the linters
# make install     installs under PREFIX; also `make uninstall`, `make deb`, and `make dist` for a relocatable bundle
#
# demo, test, sanitize and lint first install the Debian packages that are missing; `make run-tests` installs nothing.
# For libraries in a prefix of your own, set LLVM_CONFIG, CPPFLAGS and LDFLAGS. WITHOUT='libclang papi mpi' leaves those
# out even where they are installed.
BUILD ?= build
LLVM_CONFIG ?= llvm-config-19
CFLAGS ?= -O2 -g
DEMO_BUDGET ?= 20s
export CC CPPFLAGS LLVM_CONFIG WITHOUT

SOURCES := $(sort $(shell find ir transforms backends search tuner -name '*.c'))
TESTS := $(sort $(shell find tests -name 'test_*.c'))
TEST_SUPPORT := $(filter-out $(TESTS),$(wildcard tests/support/*.c tests/random/*.c tests/fuzz/*.c))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
# The interpreter must round as generated code does, so the compiler may not fuse its arithmetic.
# Hidden names cannot take the place of a library's own.
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -ffp-contract=off -fvisibility=hidden \
  -I. -isystem $(LLVM_PREFIX)/include $(FEATURE_FLAGS)
LLVM_PREFIX := $(shell $(LLVM_CONFIG) --prefix 2>/dev/null)
LLVM_LIBRARIES := $(shell $(LLVM_CONFIG) --ldflags --libs 2>/dev/null)
# isl comes first, because libLLVM exports a copy of its own under the same names.
# libgomp goes by its full name, because the libgomp.so in LLVM's folder is libomp: a second pool of threads.
LIBRARIES = -lisl $(LLVM_LIBRARIES) $(FEATURE_LIBRARIES) -lyaml -lhwloc -l:libgomp.so.1 -lm -ldl

SAY = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),:,echo)
# A second make sees the packages that the first has just installed.
AGAIN = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all demo test sanitize lint run-tests run-linters clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/tune

# Holds which optional libraries there are. It is made again while one is missing, and changes when that does.
ifneq ($(filter-out demo test sanitize lint clean uninstall,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/features.mk
endif
$(BUILD)/features.mk: $(if $(WITHOUT)$(LEFT_OUT),$(if $(MAKE_RESTARTS),,FORCE))
	@mkdir -p $(@D)
	@features=$$(scripts/dependencies configure) && \
	  { [ "$$features" = "$$(cat $@ 2>/dev/null)" ] || echo "$$features" >$@; }

$(BUILD)/%.o: %.c $(BUILD)/features.mk
	@mkdir -p $(@D)
	@$(SAY) "  cc $<"
	@$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# libclang finds its own headers, such as stddef.h, only where Debian puts them.
$(BUILD)/ir/c/clang/file.o $(BUILD)/ir/c/clang/file.tidy: PROJECT_FLAGS += \
  -DCLANG_RESOURCES='"-resource-dir=$(shell $(LLVM_PREFIX)/bin/clang -print-resource-dir)"'

$(BUILD)/libnestune.a: $(call objects,$(filter-out tuner/main.c,$(SOURCES)))
	@rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/libsupport.a: $(call objects,$(TEST_SUPPORT))
	@rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/tune: $(BUILD)/tuner/main.o $(BUILD)/libnestune.a
	@$(SAY) "  link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(TESTS:%.c=$(BUILD)/%): %: %.o $(BUILD)/libsupport.a $(BUILD)/libnestune.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

demo:
	@scripts/dependencies install build optional
	+@$(AGAIN) all
	@rm -rf $(BUILD)/demo && mkdir $(BUILD)/demo
	$(BUILD)/tune experiments/kernels/gemm.ir --budget $(DEMO_BUDGET) --target cpu -o $(BUILD)/demo/gemm.yaml

test:
	@scripts/dependencies install build optional test
	+@$(AGAIN) run-tests

# SANITIZED=all only builds.
sanitize:
	@$(MAKE) --no-print-directory $(or $(SANITIZED),test) BUILD=$(BUILD)/sanitize \
	  CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'

# Tests that start searches have wall-clock budgets, so they run afterwards, one at a time.
SEARCHING := $(filter tests/tuner/% tests/gpu/test_driver.c tests/gpu/test_device.c,$(TESTS))
RESULTS := $(patsubst %.c,$(BUILD)/%.result,$(filter-out $(SEARCHING),$(TESTS)))
run_test = start=$$(date +%s); TUNE=$(BUILD)/tune $(1) >$(1).log 2>&1; echo $$? >$(1).result; \
  printf '%s (%s s)\n%s\n' $(1) $$(($$(date +%s) - start)) \
    "$$([ $$(cat $(1).result) = 0 ] && grep -E '^\[  (PASSED|SKIPPED)' $(1).log || cat $(1).log)"

$(RESULTS): %.result: % $(BUILD)/tune FORCE
	@$(call run_test,$<)

run-tests: $(RESULTS) $(SEARCHING:%.c=$(BUILD)/%)
	@for test in $(SEARCHING:%.c=$(BUILD)/%); do $(call run_test,$$test); done
	@failed=$$(grep -Lx 0 $(TESTS:%.c=$(BUILD)/%.result) | sed 's/\.result$$//'); \
	  [ -z "$$failed" ] || { echo failed: $$failed; exit 1; }

lint:
	@scripts/dependencies install build optional test lint
	+@$(AGAIN) run-linters

run-linters: $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(TESTS) $(TEST_SUPPORT)) $(BUILD)/python
	@git ls-files -z '*.c' '*.h' | xargs -0 clang-format-19 --dry-run -Werror
	@git grep -lzE '^#!.*\b(ba)?sh$$' | xargs -0 shellcheck
	@scripts/check-includes
	@$(BUILD)/python/bin/ruff check --quiet --no-cache experiments
	@$(BUILD)/python/bin/ruff format --quiet --no-cache --check experiments
	@PYTHONPATH=$(BUILD)/python /usr/bin/python3 -m mypy --strict --cache-dir $(BUILD)/mypy experiments

$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@$(SAY) "  tidy $<"
	@clang-tidy-19 --quiet $< -- $(PROJECT_FLAGS) $(CPPFLAGS) >$@ 2>&1 || { cat $@; exit 1; }

$(BUILD)/python:
	/usr/bin/python3 -m pip install --quiet --root-user-action=ignore --target $@ ruff==0.8.4 mypy==1.14.1 numpy==2.2.1 \
	  types-PyYAML==6.0.12.20241230

clean:
	rm -rf $(BUILD)

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(TESTS) $(TEST_SUPPORT))
-include backends/gpu/runtime.mk packaging/*.mk
