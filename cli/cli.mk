# The cudatrace command. It shares the objects of base/ and report/ with the shim.

CLI := $(BUILD)/cudatrace
PRODUCTS += $(CLI)
LONG_TEST_NEEDS.cli += $(DEPS)/openmpi.done $(DEPS)/chromium.done

CLI_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(sort $(shell find cli -name '*.[cS]')))
CLI_OWN_FLAGS := -Icli -DMULTIARCH='"$(MULTIARCH)"'
CLI_CPPFLAGS := $(CLI_OWN_FLAGS) -D_GNU_SOURCE -I. -Iinclude $(SYSTEM_INCLUDES)
CLI_CFLAGS := -std=gnu11 -ffile-prefix-map=$(CURDIR)=. $(WARNINGS) $(CFLAGS) $(SANITIZER_FLAGS)
CLI_SHARED := $(patsubst %,$(BUILD)/%.o,$(sort $(shell find base report -name '*.c')))

$(BUILD)/cli/%.o: cli/% | $(LIBRARIES_READY)
	@mkdir -p $(@D)
	$(CC) $(CLI_CPPFLAGS) $(CLI_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tidy/cli/%: TIDY_FLAGS += $(CLI_OWN_FLAGS)
$(BUILD)/cli/formats/html/style.S.o: cli/formats/html/style.css

# An RPATH, unlike a RUNPATH, wins over the LD_LIBRARY_PATH that is meant for the traced program.
# The last folder is its place inside a wheel, where auditwheel looks.
JANSSON_SEARCH := -Wl,--disable-new-dtags \
	$(foreach folder,. ../libexec/cudatrace ../data/libexec/cudatrace,-Wl,-rpath,'$$ORIGIN/$(folder)')

$(CLI): $(CLI_OBJECTS) $(CLI_SHARED)
	$(if $(SHARED_JANSSON),install $(SHARED_JANSSON) $(@D))
	$(CC) -fno-lto $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -static-libgcc -o $@ $^ -Wl,-z,noexecstack \
		-Wl,--as-needed $(SYSTEM_LIBRARIES) $(JANSSON) $(if $(SHARED_JANSSON),$(JANSSON_SEARCH)) \
		-ldl -lpthread

.PHONY: bench-merge json-page
bench-merge: $(CLI)
	python3 scripts/bench/merge.py $(CLI)

json-page:
	python3 scripts/json_page.py
