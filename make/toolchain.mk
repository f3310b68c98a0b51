# Finds the compilers and libraries, and has scripts/setup.sh fetch what is missing.

BUILD ?= build
DEPS ?= $(CURDIR)/.deps
export DEPS

ARCH := $(shell uname -m)
# `make dist` compiles with another compiler, but still takes libraries from this one's system.
HOST_CC ?= $(CC)
MULTIARCH := $(shell $(HOST_CC) -print-multiarch)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 $(if $(WERROR),-Werror)

.PRECIOUS: $(DEPS)/%.done
$(DEPS)/%.done:
	scripts/setup.sh $*
$(DEPS)/python.done: scripts/requirements.txt

# Only one set-up runs at a time where they share a folder.
$(DEPS)/cuda.done: | $(DEPS)/python.done

# CUDA 13's headers are needed to build; the result also traces CUDA 12 programs.
is_cuda_13 = $(if $(wildcard $(1)/bin/nvcc),$(shell grep -qs 'define CUDA_VERSION 1[3-9]' $(1)/include/cuda.h && echo $(1)))
NVCC_HOME := $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc)))
TOOLKIT ?= $(firstword $(foreach home,$(CUDA_HOME) $(NVCC_HOME) /usr/local/cuda,$(call is_cuda_13,$(home))))
ifeq ($(TOOLKIT),)
override TOOLKIT := $(DEPS)/cuda13/nvidia/cu13
TOOLKIT_READY := $(DEPS)/cuda.done
endif
NVCC := $(TOOLKIT)/bin/nvcc

has_headers = $(shell printf '\043include <%s>\n' $(1) | $(HOST_CC) -E - >/dev/null 2>&1 && echo yes)
ifeq ($(call has_headers,uthash.h libiberty/demangle.h jansson.h),)
LIBRARIES_READY := $(DEPS)/libraries.done
endif

# GCC ships libbacktrace, with its header among the compiler's own.
GCC_INCLUDE := $(shell $(HOST_CC) -print-file-name=include)

# Packages that set-up unpacked come after the system's own.
SYSTEM_INCLUDES := -isystem $(TOOLKIT)/include -idirafter $(DEPS)/system/usr/include \
	-idirafter $(GCC_INCLUDE) $(BORROWED_INCLUDES)
SYSTEM_LIBRARIES := $(BORROWED_LIBRARIES) -L$(DEPS)/system/usr/lib/$(MULTIARCH)

VENV := $(DEPS)/venv/bin
CUDA12 := $(DEPS)/cuda12/targets/$(ARCH)-linux
