# `make dist` builds a bundle that runs from any folder on an x86-64 Linux with glibc 2.36 or later, and needs nothing
# else but NVIDIA's driver. It holds `tune`, the GPU tests, the GPU benchmark and the libraries that they load.
DIST := $(BUILD)/dist
DIST_TESTS := $(filter tests/gpu/%,$(TESTS:%.c=%))
# Only if the toolkit is there. Without it, kernels in the bundle cannot call math functions such as exp on a GPU.
LIBDEVICE ?= $(wildcard $(or $(CUDA_HOME),/usr/local/cuda)/nvvm/libdevice/libdevice.10.bc)

.PHONY: dist
dist: $(BUILD)/nestune.tar.xz

# Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies.
DIST_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' $^ $(LIBRARIES)

$(DIST)/nestune/bin/tune: $(BUILD)/tuner/main.o $(BUILD)/libnestune.a
	@mkdir -p $(@D)
	@$(DIST_LINK) -o $@

$(DIST)/nestune/tests/%: $(BUILD)/tests/gpu/%.o $(BUILD)/libsupport.a $(BUILD)/libnestune.a
	@mkdir -p $(@D)
	@$(DIST_LINK) -lcmocka -o $@

$(BUILD)/nestune.tar.xz: packaging/dist-pack $(DIST)/nestune/bin/tune $(DIST_TESTS:tests/gpu/%=$(DIST)/nestune/tests/%) \
    $(STAND_IN) packaging/dist-test $(shell find experiments/gpu -type f)
	packaging/dist-pack $(DIST) $@ $(STAND_IN) "$(LIBDEVICE)"
