# tests/tracer runs real interpreters, and threaded programs under the sanitized shims.

TEST_NEEDS.tracer += $(DEPS)/python3.12.done sanitized-asan sanitized-tsan
LONG_TEST_NEEDS.tracer += $(patsubst %,$(DEPS)/python%.done,3.9 3.10 3.11 3.13 3.14)
