# The hook table and the linters.

.PHONY: hook-table lint format
HOOK_TABLE := $(VENV)/python scripts/hook_table.py $(TOOLKIT)/include $(CUDA12)/include
HOOK_TABLE_NEEDS := $(TOOLKIT_READY) $(DEPS)/cuda12.done $(DEPS)/python.done

hook-table: $(HOOK_TABLE_NEEDS)
	$(HOOK_TABLE)

source_files = $(shell find $(wildcard shim cli include kernels scripts tests) \( $(1) \) -type f)
FORMATTED = $(call source_files,-name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')

format: $(DEPS)/python.done
	$(VENV)/clang-format -i $(FORMATTED)
	$(VENV)/ruff format --quiet .
