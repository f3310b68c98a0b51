# The cmocka units: each tests/unit/test_*.c is a program, run plain and under both sanitizers.

UNITS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
SHIM_ARCHIVE := $(BUILD)/tests/unit/libshim.a
CMOCKA_READY := $(if $(call has_headers,stdarg.h stddef.h stdint.h setjmp.h cmocka.h),,$(DEPS)/cmocka.done)
TIDY_NEEDS += $(CMOCKA_READY)

$(SHIM_ARCHIVE): $(SHIM_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/tests/unit/%.o: tests/unit/%.c | $(TOOLKIT_READY) $(LIBRARIES_READY) $(CMOCKA_READY)
	@mkdir -p $(@D)
	$(CC) $(SHIM_CPPFLAGS) $(SHIM_CFLAGS) -MMD -MP -c $< -o $@

# libc comes first, so that a test's own calls do not draw in the shim's hooks of the same names.
$(UNITS): %: %.o $(BUILD)/tests/unit/unit.o $(SHIM_ARCHIVE) $(BUILD)/libbacktrace.a
	$(CC) -fno-lto $(SANITIZER_FLAGS) $(LDFLAGS) -static-libgcc -o $@ $(filter %.o,$^) \
		-Wl,--no-as-needed -lc -lm -ldl -lpthread $(SYSTEM_LIBRARIES) $(JANSSON) \
		$(SHIM_ARCHIVE) $(SHIM_ARCHIVES) -lcmocka $(FETCHED_FOLDERS:%=-Wl,-rpath,%)

.PHONY: units run-units sanitized-asan sanitized-tsan
units: $(UNITS)

# A unit that passes gets one line. ThreadSanitizer cannot start in a widely randomised address space.
run-units: $(UNITS)
	@failed=0; for unit in $(UNITS); do \
		if output=$$($(if $(filter thread,$(SANITIZE)),setarch -R) $$unit 2>&1); \
		then echo "$$(echo "$$output" | grep -E 'PASSED|SKIPPED' | tr '\n' ' ')$$unit"; \
		else echo "$$output"; echo "[  FAILED  ] $$unit"; failed=1; fi; \
	done; exit $$failed

ASAN_BUILD := BUILD=$(BUILD)/asan SANITIZE=address,undefined
TSAN_BUILD := BUILD=$(BUILD)/tsan SANITIZE=thread
TEST_NEEDS.unit += units sanitized-asan sanitized-tsan

sanitized-asan sanitized-tsan: | $(TOOLKIT_READY) $(LIBRARIES_READY) $(CMOCKA_READY)
sanitized-asan:
	$(MAKE) $(ASAN_BUILD) units $(BUILD)/asan/libcudatrace.so
sanitized-tsan:
	$(MAKE) $(TSAN_BUILD) units $(BUILD)/tsan/libcudatrace.so

test-units: run-units sanitized-asan sanitized-tsan
	@$(MAKE) $(ASAN_BUILD) run-units
	@$(MAKE) $(TSAN_BUILD) run-units
