# Generated objects carry the GPU runtime with them, so it is also built as bitcode, which embed.c includes.
RUNTIME_BITCODE := $(BUILD)/backends/gpu/runtime.bc

$(RUNTIME_BITCODE): backends/gpu/runtime.c backends/gpu/runtime.h backends/gpu/driver.h
	@mkdir -p $(@D)
	@$(LLVM_PREFIX)/bin/clang -std=gnu11 -I. -Os -fPIC -fno-stack-protector -fno-vectorize -fno-slp-vectorize \
	  -fno-ident -emit-llvm -c $< -o $@

$(BUILD)/backends/gpu/embed.o: $(RUNTIME_BITCODE)
$(BUILD)/backends/gpu/embed.o: PROJECT_FLAGS += -Wa,-I$(BUILD)/backends/gpu

# The GPU tests load this in place of NVIDIA's library. It has no sanitizers, so that plain programs can load it too.
STAND_IN := $(BUILD)/tests/gpu/stand_in/libcuda.so.1

$(STAND_IN): $(wildcard tests/gpu/stand_in/*) ir/arena.c ir/text.c backends/gpu/driver.h
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_FLAGS) $(WARNINGS) -O2 -flto -frounding-math -shared -fPIC -Wl,-soname,$(@F) $(filter %.c,$^) -lm -o $@

$(patsubst %.c,$(BUILD)/%.o,$(filter tests/gpu/%,$(TESTS))): | $(STAND_IN)
