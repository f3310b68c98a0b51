# `make bench`: see docs/install.md. TRACER=PATH measures a library that was built elsewhere.

BENCH := $(BUILD)/bench
WORKLOADS := scripts/bench/workloads
HAS_GPU := $(if $(filter bench,$(MAKECMDGOALS)),$(shell nvidia-smi -L 2>/dev/null | grep -o -m1 ^GPU))
# A GPU machine that cannot build the tracer cannot build the stand-in either.
BENCH_PLACES := $(if $(HAS_GPU),gpu) $(if $(and $(HAS_GPU),$(TRACER)),,standin)

$(BENCH)/calls.o: $(WORKLOADS)/calls.c $(WORKLOADS)/kernels.h | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g -isystem $(TOOLKIT)/include $(WARNINGS) -c $< -o $@

$(BENCH)/kernels.o: $(WORKLOADS)/kernels.cu $(WORKLOADS)/kernels.h | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(NVCC) -O2 -g $(if $(HAS_GPU),-arch=native) -c $< -o $@

$(BENCH)/calls-gpu: $(BENCH)/calls.o $(BENCH)/kernels.o
	$(CXX) -o $@ $^ -L$(TOOLKIT)/lib64 -lcudart_static -ldl -lrt -lpthread

$(BENCH)/calls-standin: $(BENCH)/calls.o $(BENCH)/kernels.o $(STANDIN)/libcudart_static.a \
		| $(STANDIN_LIBRARIES)
	$(CXX) -o $@ $^ -Wl,-rpath,$(abspath $(STANDIN)),--disable-new-dtags -ldl -lpthread

TEST_NEEDS += $(BENCH)/calls-standin

.PHONY: bench
bench: $(BENCH_PLACES:%=$(BENCH)/calls-%) $(if $(TRACER),,$(SHIM))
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
