# tests/clusters runs real launchers across several hosts, which are namespaces of this machine.

LONG_TEST_NEEDS.clusters += $(patsubst %,$(DEPS)/%.done,iproute2 openmpi torch-2.16.0)
