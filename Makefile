# `make` builds build/tune. `make test` and `make demo` first install what is missing.
BUILD ?= build
LLVM_CONFIG ?= llvm-config-19
CFLAGS ?= -O2 -g

SOURCES := $(shell find ir transforms backends search tuner -name '*.c' | sort)
TESTS := $(shell find tests -name 'test_*.c' | sort)
TEST_SUPPORT := $(wildcard tests/support/*.c)
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
# The interpreter must round as generated code does, so the compiler may not fuse its arithmetic.
PROJECT_FLAGS = -std=gnu11 -D_GNU_SOURCE -ffp-contract=off -I. -isystem $(LLVM_PREFIX)/include
LLVM_PREFIX := $(shell $(LLVM_CONFIG) --prefix 2>/dev/null)
LLVM_LIBRARIES := -L$(LLVM_PREFIX)/lib $(shell $(LLVM_CONFIG) --libs 2>/dev/null)
LIBRARIES = $(LLVM_LIBRARIES) -lclang -lisl -lyaml -lhwloc -lpapi -lgomp -lm -ldl

.PHONY: all test clean
.SECONDARY:
all: $(BUILD)/tune

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libnestune.a: $(call objects,$(filter-out tuner/main.c,$(SOURCES)))
	@rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/libsupport.a: $(call objects,$(TEST_SUPPORT))
	@rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/tune: $(BUILD)/tuner/main.o $(BUILD)/libnestune.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(TESTS:%.c=$(BUILD)/%): %: %.o $(BUILD)/libsupport.a $(BUILD)/libnestune.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

test: $(BUILD)/tune $(TESTS:%.c=$(BUILD)/%)
	@for test in $(TESTS:%.c=$(BUILD)/%); do TUNE=$(BUILD)/tune $$test || exit 1; done

clean:
	rm -rf $(BUILD)

-include $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(TESTS) $(TEST_SUPPORT))
-include packaging/*.mk
