# tests/install takes the tarball, the wheel, and a stand-in that can run on their oldest glibc.

LONG_TEST_NEEDS.install += dist wheel portable-standin $(DEPS)/python3.9.done \
	$(DEPS)/python3.14.done

.PHONY: portable-standin
portable-standin: portable | $(TOOLKIT_READY)
	$(MAKE) $(PORTABLE_BUILD) CC='$(PORTABLE_CC) -include tests/install/memfd.h' \
		$(addprefix $(PORTABLE)/standin/,libcuda.so.1 libcudart_static.a)
