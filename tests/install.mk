# tests/install takes the tarball, and a stand-in that can run on the tarball's oldest glibc.

LONG_TEST_NEEDS.install += dist portable-standin

.PHONY: portable-standin
portable-standin: portable
	$(MAKE) $(PORTABLE_BUILD) CC='$(PORTABLE_CC) -include tests/install/memfd.h' \
		$(addprefix $(PORTABLE)/standin/,libcuda.so.1 libcudart_static.a)
