# The tests (docs/testing.md), and the lint, the formatter and the hook table (docs/install.md).

.PHONY: test test-long test-units test-programs test-needs hook-table python-layouts format
.PHONY: lint lint-format lint-tidy lint-python lint-warnings lint-hook-table lint-layers

override TESTS := $(or $(TESTS),tests)
JOBS ?= $(shell nproc)
TIER := quick
IS_LONG := $(filter long,$(TIER))
IN_PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# The folders of tests/ that TESTS is, lies in, or holds.
TESTED := $(foreach folder,$(patsubst tests/%/,%,$(wildcard tests/*/)),$(if $(filter \
	$(abspath . tests tests/$(folder) tests/$(folder)/%),$(abspath $(TESTS))),$(folder)))
PYTEST_PATHS := $(filter-out tests/unit tests/unit/%,$(TESTS))
TEST_RUNNERS := $(if $(filter unit,$(TESTED)),test-units) $(if $(PYTEST_PATHS),test-programs) \
	$(if $(IS_LONG),$(if $(filter arm,$(TESTED)),test-aarch64))

# All is built first, so that the runners' output comes last. Each runs even if the other fails.
test:
	@$(MAKE) $(IN_PARALLEL) test-needs
	@failed=0; for runner in $(TEST_RUNNERS); do \
		$(MAKE) --no-print-directory $$runner || failed=1; \
	done; exit $$failed

test-long:
	@$(MAKE) --no-print-directory TIER=long test

# Or `make -j all test` would have two makes writing the same objects.
test test-long: | $(filter all,$(MAKECMDGOALS))

# Each CPython whose frames the shim reads. A final t is the free-threaded build.
READ_PYTHONS := $(addprefix $(DEPS)/python,3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15)

# The folders whose tests run Python programs, and those that try several versions.
$(foreach folder,cli clusters features python standin torch tracer, \
	$(eval TEST_NEEDS.$(folder) += $$(DEPS)/python3.12.done))
$(foreach folder,features python torch tracer, \
	$(eval LONG_TEST_NEEDS.$(folder) += $$(READ_PYTHONS:=.done)))

# TEST_NEEDS is for every test, TEST_NEEDS.FOLDER for one folder's, and LONG_TEST_NEEDS.FOLDER for
# its long cases.
test-needs: $(DEPS)/python.done $(PRODUCTS) $(TEST_NEEDS) $(foreach folder,$(TESTED), \
	$(TEST_NEEDS.$(folder)) $(if $(IS_LONG),$(LONG_TEST_NEEDS.$(folder))))

test-programs: test-needs
	BUILD=$(abspath $(BUILD)) TOOLKIT=$(TOOLKIT) CUDA12=$(CUDA12) $(VENV)/python -m pytest \
		-n $(JOBS) --dist worksteal $(if $(IS_LONG),,-m 'not long') $(PYTEST_FLAGS) $(PYTEST_PATHS)

# A toolkit may come without these.
FETCHED_HEADERS := $(foreach name,cufft cudnn nccl, \
	$(if $(wildcard $(TOOLKIT)/include/$(name).h),,$(DEPS)/$(name)))
HOOK_TABLE := $(VENV)/python scripts/hook_table.py $(TOOLKIT)/include $(CUDA12)/include \
	$(FETCHED_HEADERS:=/include)
HOOK_TABLE_NEEDS := $(TOOLKIT_READY) $(DEPS)/cuda12.done $(DEPS)/python.done $(FETCHED_HEADERS:=.done)

hook-table: $(HOOK_TABLE_NEEDS)
	scripts/setup.sh newest-headers
	$(HOOK_TABLE) --newest $(DEPS)/newest-headers

# Names what the tables and the layouts lack. It needs the network every time.
.PHONY: check-newest
check-newest: $(HOOK_TABLE_NEEDS)
	scripts/setup.sh newest-headers
	scripts/setup.sh newest-python
	status=0; $(HOOK_TABLE) --newest $(DEPS)/newest-headers --check || status=1; \
		$(VENV)/python scripts/python_layouts.py --covers $(DEPS)/newest-python && exit $$status

python-layouts: $(READ_PYTHONS:=.done) $(DEPS)/python.done
	$(VENV)/python scripts/python_layouts.py $(READ_PYTHONS)

# FILES="cli tests/harness.py" limits the linters and the formatter to those files and folders.
LINTED := $(or $(FILES),$(wildcard base report shim cli include kernels python scripts tests))
LINTED_FILES := $(sort $(shell find $(LINTED) -type f))
C_FAMILY := $(filter %.c %.h %.cu %.cuh %.cpp %.hpp,$(LINTED_FILES))
PYTHON_FILES := $(filter %.py,$(LINTED_FILES))
PYTHON_SOURCE := $(filter-out tests/%,$(PYTHON_FILES))

format: $(DEPS)/python.done
	$(if $(C_FAMILY),$(VENV)/clang-format -i $(C_FAMILY))
	$(if $(PYTHON_FILES),$(VENV)/ruff check --quiet --select I --fix $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(VENV)/ruff format --quiet $(PYTHON_FILES))

lint: lint-format lint-python lint-tidy $(if $(FILES),,lint-layers lint-hook-table lint-warnings)

lint-format: $(DEPS)/python.done
	$(if $(C_FAMILY),@$(VENV)/clang-format --dry-run --Werror $(C_FAMILY))

lint-python: $(DEPS)/python.done
	$(if $(PYTHON_FILES),@$(VENV)/ruff check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@$(VENV)/ruff format --check $(PYTHON_FILES))
	$(if $(PYTHON_SOURCE),@$(VENV)/mypy --strict $(PYTHON_SOURCE))

lint-layers:
	@python3 scripts/check_layers.py

lint-hook-table: $(HOOK_TABLE_NEEDS)
	$(HOOK_TABLE) --check

# In a folder of its own, since the usual one may hold objects that were built with warnings.
lint-warnings: | $(LIBRARIES_READY)
	$(MAKE) BUILD=$(BUILD)/werror WERROR=1 all

# A stamp per file, so that only what changed is checked again. A folder adds its own flags with
# `$(BUILD)/tidy/FOLDER/%: TIDY_FLAGS += ...`, and files it generates to TIDY_NEEDS.
# Clang cannot read GCC's stdatomic.h, so of GCC's own headers it is given only backtrace.h.
TIDY_FLAGS += -std=gnu11 $(subst $(GCC_INCLUDE),$(BUILD)/tidy/gcc,$(SHIM_CPPFLAGS))
TIDY_NEEDS += $(BUILD)/tidy/gcc/backtrace.h

$(BUILD)/tidy/gcc/backtrace.h:
	@mkdir -p $(@D)
	ln -sf $(GCC_INCLUDE)/backtrace.h $@

OTHER_PORTS := $(filter-out shim/arch/$(ARCH)/,$(wildcard shim/arch/*/))
lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(filter-out $(OTHER_PORTS:=%),$(LINTED_FILES))))

# The wheel's launcher in $(VENV) would start a Python for each file.
CLANG_TIDY := $(DEPS)/venv/lib/python3*/site-packages/clang_tidy/data/bin/clang-tidy

$(BUILD)/tidy/%.ok: % .clang-tidy | $(DEPS)/python.done $(TOOLKIT_READY) $(LIBRARIES_READY) \
		$(TIDY_NEEDS)
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) 2>$@.log || { cat $@.log >&2; exit 1; }
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	@touch $@
