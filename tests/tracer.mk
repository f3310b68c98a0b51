# tests/tracer runs threaded programs under the sanitized shims.

TEST_NEEDS.tracer += sanitized-asan sanitized-tsan
