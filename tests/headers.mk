# The headers must also compile against CUDA 12's.

TEST_NEEDS.headers += $(DEPS)/cuda12.done
