# `make test`, `make lint`, `make format` and the hook table. See docs/building.md.

.PHONY: test test-units test-programs test-needs hook-table format
.PHONY: lint lint-format lint-tidy lint-python lint-warnings lint-hook-table

TESTS ?= tests
JOBS ?= 2

test: test-units test-programs

test-needs: $(PRODUCTS) $(TEST_NEEDS) $(DEPS)/python.done

test-programs: test-needs
	BUILD=$(abspath $(BUILD)) TOOLKIT=$(TOOLKIT) CUDA12=$(CUDA12) \
		$(VENV)/python -m pytest -n $(JOBS) $(PYTEST_FLAGS) $(TESTS)

HOOK_TABLE := $(VENV)/python scripts/hook_table.py $(TOOLKIT)/include $(CUDA12)/include
HOOK_TABLE_NEEDS := $(TOOLKIT_READY) $(DEPS)/cuda12.done $(DEPS)/python.done

hook-table: $(HOOK_TABLE_NEEDS)
	$(HOOK_TABLE)

# FILES="cli tests/harness.py" limits the linters and the formatter to those files and folders.
LINTED := $(or $(FILES),$(wildcard base report shim cli include kernels scripts tests))
LINTED_FILES := $(sort $(shell find $(LINTED) -type f))
C_FAMILY := $(filter %.c %.h %.cu %.cuh %.cpp %.hpp,$(LINTED_FILES))
PYTHON_FILES := $(filter %.py,$(LINTED_FILES))
PYTHON_SOURCE := $(filter-out tests/%,$(PYTHON_FILES))

format: $(DEPS)/python.done
	$(if $(C_FAMILY),$(VENV)/clang-format -i $(C_FAMILY))
	$(if $(PYTHON_FILES),$(VENV)/ruff check --quiet --select I --fix $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(VENV)/ruff format --quiet $(PYTHON_FILES))

lint: lint-format lint-python lint-tidy $(if $(FILES),,lint-hook-table lint-warnings)

lint-format: $(DEPS)/python.done
	$(if $(C_FAMILY),@$(VENV)/clang-format --dry-run --Werror $(C_FAMILY))

lint-python: $(DEPS)/python.done
	$(if $(PYTHON_FILES),@$(VENV)/ruff check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(VENV)/ruff format --check $(PYTHON_FILES))
	$(if $(PYTHON_SOURCE),@$(VENV)/mypy --strict $(PYTHON_SOURCE))

lint-hook-table: $(HOOK_TABLE_NEEDS)
	$(HOOK_TABLE) --check

lint-warnings:
	$(MAKE) BUILD=$(BUILD)/werror WERROR=1 all

# A stamp per file, so that only what changed is checked again. A folder adds its own flags with
# `$(BUILD)/tidy/FOLDER/%: TIDY_FLAGS += ...`, and files it generates to TIDY_NEEDS.
# Clang cannot read GCC's stdatomic.h, so of GCC's own headers it is given only backtrace.h.
TIDY_FLAGS += -std=gnu11 $(subst $(GCC_INCLUDE),$(BUILD)/tidy/gcc,$(SHIM_CPPFLAGS))
TIDY_NEEDS += $(BUILD)/tidy/gcc/backtrace.h

$(BUILD)/tidy/gcc/backtrace.h:
	@mkdir -p $(@D)
	ln -sf $(GCC_INCLUDE)/backtrace.h $@

lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(LINTED_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy | $(DEPS)/python.done $(TOOLKIT_READY) $(LIBRARIES_READY) \
		$(TIDY_NEEDS)
	@mkdir -p $(@D)
	@$(VENV)/clang-tidy --quiet $< -- $(TIDY_FLAGS) 2>$@.log || { cat $@.log >&2; exit 1; }
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	@touch $@
