# `make bench`: see docs/install.md. TRACER=PATH measures a library that was built elsewhere.

BENCH := $(BUILD)/bench
WORKLOADS := scripts/bench/workloads
HAS_GPU := $(if $(filter bench,$(MAKECMDGOALS)),$(shell nvidia-smi -L 2>/dev/null | grep -o -m1 ^GPU))
# A GPU machine that cannot build the tracer cannot build the stand-in either.
BENCH_PLACES := $(if $(HAS_GPU),gpu) $(if $(and $(HAS_GPU),$(TRACER)),,standin)

BENCH_OBJECTS := $(addprefix $(BENCH)/,calls.o streams.o kernels.o distinct.o)
bench_programs = $(foreach place,$(1),$(BENCH)/calls-$(place) $(BENCH)/calls-$(place).so)

$(BENCH)/%.o: $(WORKLOADS)/%.c $(wildcard $(WORKLOADS)/*.h) | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g -isystem $(TOOLKIT)/include $(WARNINGS) -c $< -o $@

$(BENCH)/%.o: $(WORKLOADS)/%.cu $(WORKLOADS)/kernels.h | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(NVCC) $(BENCH_NVCC_FLAGS) -Xcompiler -fPIC $(if $(HAS_GPU),-arch=native) -c $< -o $@
BENCH_NVCC_FLAGS := -O2 -g
# Optimising thousands of stubs would take most of the build's time.
$(BENCH)/distinct.o: BENCH_NVCC_FLAGS := -O0

$(BENCH)/calls-gpu: $(BENCH_OBJECTS)
	$(CXX) -o $@ $^ -L$(TOOLKIT)/lib64 -lcudart_static -ldl -lrt -lpthread

$(BENCH)/calls-standin: $(BENCH_OBJECTS) $(STANDIN)/libcudart_static.a | $(STANDIN_LIBRARIES)
	$(CXX) -o $@ $^ -Wl,-rpath,$(abspath $(STANDIN)),--disable-new-dtags -ldl -lpthread

# These are for launches from Python. They use the shared runtime, as PyTorch does.
$(BENCH)/calls-gpu.so: $(BENCH)/kernels.o
	$(CXX) -shared -o $@ $< $(TOOLKIT)/lib64/libcudart.so.13 -Wl,-rpath,$(TOOLKIT)/lib64

$(BENCH)/calls-standin.so: $(BENCH)/kernels.o | $(STANDIN_LIBRARIES)
	$(CXX) -shared -o $@ $< $(STANDIN)/libcudart.so.13 \
		-Wl,-rpath,$(abspath $(STANDIN)),--disable-new-dtags

TEST_NEEDS += $(call bench_programs,standin)

.PHONY: bench
bench: $(call bench_programs,$(BENCH_PLACES)) $(if $(TRACER),,$(SHIM))
	python3 scripts/bench/run.py --tracer $(or $(TRACER),$(SHIM)) --output $(BENCH)/results \
		$(foreach place,$(BENCH_PLACES),--on-$(place) $(BENCH)/calls-$(place)) $(BENCH_FLAGS)

$(BUILD)/bench/collectives: scripts/bench/workloads/collectives.c $(STANDIN_LIBRARIES)
	@mkdir -p $(@D)
	$(CC) -O2 -g -Itests/standin $(SYSTEM_INCLUDES) $(WARNINGS) $< -o $@ $(STANDIN)/libnccl.so.2 \
		$(STANDIN)/libcudart.so.13
$(BUILD)/tidy/scripts/bench/workloads/collectives.c.ok: TIDY_FLAGS += -Itests/standin

.PHONY: bench-collectives
bench-collectives: $(BUILD)/bench/collectives $(SHIM)
	python3 scripts/bench/collectives.py $(BUILD)
