# The simulated CUDA libraries, in $(BUILD)/standin. See docs/testing.md.

STANDIN := $(BUILD)/standin
STANDIN_LIBRARIES := $(addprefix $(STANDIN)/,libcuda.so.1 libcuda.so libcudart.so.13 libcudart.so \
	libcudart.so.12 libcudart_static.a libcublas.so.13 libcublas.so libcublas_static.a \
	libcufft.so.12 libcusparse.so.12 libcudnn.so.9 libnccl.so.2 libnvtx_listener.so)
TEST_NEEDS += $(STANDIN_LIBRARIES)

.PHONY: standin
standin: $(STANDIN_LIBRARIES)

# Like NVIDIA's, they have no debug data. They have CUDA's prototypes, and read only some of each.
STANDIN_CFLAGS := -std=gnu11 -O2 -fPIC -fno-strict-aliasing -fno-semantic-interposition \
	-D_GNU_SOURCE -I$(STANDIN) $(SYSTEM_INCLUDES) $(WARNINGS) -Wno-unused-parameter -MMD -MP
# These give an entry point the prologue of NVIDIA's: push rbp; mov rbp,rsp; push more.
RUNTIME_CFLAGS := -fno-omit-frame-pointer -fno-shrink-wrap -fno-schedule-insns2 -fno-ipa-icf \
	-fcf-protection=none

STATUS_NAMES := $(STANDIN)/toolkit_statuses.def
TIDY_NEEDS += $(STATUS_NAMES)
$(STATUS_NAMES): | $(TOOLKIT_READY)
	@mkdir -p $(@D)
	sed -En 's/^ *(CUDA_SUCCESS|CUDA_ERROR_\w+|cudaSuccess|cudaError\w+) *=.*/STATUS(\1)/p' \
		$(TOOLKIT)/include/cuda.h $(TOOLKIT)/include/driver_types.h >$@

# standin_objects(FOLDER, PART): the files in streamed/ also give per-thread twins.
standin_objects = $(patsubst tests/standin/%.c,$(STANDIN)/$(1)/%.o,tests/standin/statuses.c \
	$(wildcard tests/standin/$(2)/*.c tests/standin/$(2)/streamed/*.c)) \
	$(patsubst tests/standin/%.c,$(STANDIN)/$(1)/%.twin.o,$(wildcard tests/standin/$(2)/streamed/*.c))

define standin_rules
$(STANDIN)/$(1)/%.o: tests/standin/%.c | $(STATUS_NAMES) $(LIBRARIES_READY)
	@mkdir -p $$(@D)
	$(CC) $(STANDIN_CFLAGS) $(2) -c $$< -o $$@
$(STANDIN)/$(1)/%.twin.o: tests/standin/%.c | $(STATUS_NAMES) $(LIBRARIES_READY)
	@mkdir -p $$(@D)
	$(CC) $(STANDIN_CFLAGS) $(2) -DCUDA_API_PER_THREAD_DEFAULT_STREAM -c $$< -o $$@
endef
$(eval $(call standin_rules,objects,))
$(eval $(call standin_rules,shared,$(RUNTIME_CFLAGS)))
$(eval $(call standin_rules,version-12,$(RUNTIME_CFLAGS) -DRUNTIME_VERSION=12090))
$(eval $(call standin_rules,static,$(RUNTIME_CFLAGS) -fvisibility=hidden))

# link_standin(VERSION, EXPORTED PATTERNS)
link_standin = echo '$(1) { global: $(2) local: *; };' >$@.map && \
	$(CC) -shared -s -o $@ $(filter %.o %.a,$^) -Wl,-soname,$(@F) -Wl,--version-script=$@.map \
	-Wl,-Bsymbolic,-z,defs,--hash-style=both -ldl -lpthread

$(STANDIN)/libcuda.so.1: $(call standin_objects,objects,driver)
	$(call link_standin,,cu[A-Z]*;) -Wl,-z,nodelete $(SYSTEM_LIBRARIES) -l:libiberty.a

SHARED_RUNTIME := $(call standin_objects,shared,runtime)
$(STANDIN)/libcudart.so.13: $(SHARED_RUNTIME)
$(STANDIN)/libcudart.so.12: $(SHARED_RUNTIME:$(STANDIN)/shared/%/version.o=$(STANDIN)/version-12/%/version.o)
$(STANDIN)/libcudart.so.12 $(STANDIN)/libcudart.so.13:
	$(call link_standin,$(@F),cuda[A-Z]*; __cuda*;)

# As in NVIDIA's archive, there is one object, and its inner names begin with libcudart_static.
$(STANDIN)/libcudart_static.a: $(call standin_objects,static,runtime)
	$(LD) -r -o $@.o $^
	nm --defined-only $@.o | awk '$$3 !~ /^(\.|(__)?cuda)/ && !seen[$$3]++ \
		{ print $$3, "libcudart_static_" $$3 }' >$@.names
	objcopy --redefine-syms=$@.names $@.o
	$(AR) rcs $@ $@.o

$(STANDIN)/libcublas.so.13: $(STANDIN)/objects/cublas.o $(STANDIN)/libcudart_static.a
	$(call link_standin,$(@F),cublas*;)

$(STANDIN)/libcublas_static.a: $(STANDIN)/objects/cublas.o
	$(AR) rcs $@ $^

$(STANDIN)/libcufft.so.12: $(STANDIN)/objects/cufft.o $(STANDIN)/libcudart_static.a
	$(call link_standin,$(@F),cufft*;)

$(STANDIN)/libcusparse.so.12: $(STANDIN)/objects/cusparse.o $(STANDIN)/libcudart_static.a
	$(call link_standin,$(@F),cusparse*;)

$(STANDIN)/libcudnn.so.9: $(STANDIN)/objects/cudnn.o $(STANDIN)/libcudart_static.a
	$(call link_standin,$(@F),cudnn*;)

$(STANDIN)/libnccl.so.2: $(STANDIN)/objects/nccl.o $(STANDIN)/libcudart_static.a
	$(call link_standin,,nccl[A-Z]*;)

$(STANDIN)/libnvtx_listener.so: $(STANDIN)/objects/nvtx_listener.o
	$(call link_standin,,InitializeInjectionNvtx2;)

$(STANDIN)/libcublas.so: $(STANDIN)/libcublas.so.13
$(STANDIN)/libcuda.so: $(STANDIN)/libcuda.so.1
$(STANDIN)/libcudart.so: $(STANDIN)/libcudart.so.13
$(STANDIN)/libcublas.so $(STANDIN)/libcuda.so $(STANDIN)/libcudart.so:
	ln -sf $(<F) $@

# Test programs include standin.h.
$(BUILD)/tidy/tests/%: TIDY_FLAGS += -Itests/standin -I$(STANDIN)
