# `make` builds the product, `make demo` shows it, `make test` checks it. See docs/install.md.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include make/toolchain.mk
include make/shim.mk
include $(sort $(wildcard cli/*.mk kernels/*.mk tests/*.mk))
include make/bench.mk
include make/install.mk
include make/python.mk
include make/checks.mk

.PHONY: all clean
all: $(PRODUCTS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
