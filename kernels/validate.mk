# The validation suite. See docs/validation.md.

.PHONY: validate

# The user's own toolkit is the one to validate, even where the build needed a newer one.
VALIDATE_NVCC ?= $(firstword $(if $(CUDA_HOME),$(wildcard $(CUDA_HOME)/bin/nvcc)) \
	$(shell command -v nvcc) $(NVCC))

# TRACER=path names a library that was built elsewhere: it is never built again.
validate: $(if $(TRACER),,$(SHIM)) | $(if $(filter $(NVCC),$(VALIDATE_NVCC)),$(TOOLKIT_READY))
	@python3 -B -m kernels.checker '$(or $(TRACER),$(SHIM))' $(CASES) --nvcc '$(VALIDATE_NVCC)' \
		$(BUILDS:%=--build %) $(if $(KEEP),--keep '$(KEEP)')
