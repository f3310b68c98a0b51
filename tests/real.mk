# tests/real uses NVIDIA's own runtimes and Nsight Systems, none of which needs a GPU to start.

TEST_NEEDS += $(TOOLKIT_READY) $(DEPS)/cuda12.done $(DEPS)/nsys.done
