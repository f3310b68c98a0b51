# tests/real uses NVIDIA's own runtimes and Nsight Systems, none of which needs a GPU to start.

TEST_NEEDS.real += $(DEPS)/cuda12.done
LONG_TEST_NEEDS.real += $(DEPS)/nsys.done
