# `make demo` traces a small faulty program: on a GPU if there is one, else on the stand-in.

DEMO := $(BUILD)/demo
DEMO_TRACE := LD_PRELOAD=$(abspath $(SHIM)) CUDATRACE_OPTIONS=json=$(DEMO)/report.json
TEST_NEEDS.demo += $(DEMO)/has_gpu $(DEMO)/solver $(DEMO)/simulated/solver

.PHONY: demo demo-real demo-simulated
demo: all $(DEMO)/has_gpu
	@if $(DEMO)/has_gpu; then where=real; else where=simulated; fi; \
		$(MAKE) --no-print-directory demo-$$where

demo-real: $(SHIM) $(DEMO)/solver
	$(DEMO_TRACE) $(DEMO)/solver

demo-simulated: $(SHIM) $(DEMO)/simulated/solver $(BUILD)/standin/libcuda.so.1
	@echo "This run uses a SIMULATED GPU: kernels do not run, and GPU times are made up."
	LD_LIBRARY_PATH=$(BUILD)/standin $(DEMO_TRACE) $(DEMO)/simulated/solver

$(DEMO)/has_gpu: tests/demo/has_gpu.c | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(NVCC) -o $@ $<

$(DEMO)/solver.o: tests/demo/solver.cu | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	$(NVCC) -g -arch=all-major -c -o $@ $<

$(DEMO)/solver: $(DEMO)/solver.o
	$(NVCC) -o $@ $^

$(DEMO)/simulated/solver: $(DEMO)/solver.o $(BUILD)/standin/libcudart_static.a
	@mkdir -p $(@D)
	$(NVCC) -cudart none -o $@ $^
