# tests/python takes the package as the wheel lays it out.

TEST_NEEDS.python += python-package $(DEPS)/python3.12.done
LONG_TEST_NEEDS.python += $(patsubst %,$(DEPS)/python%.done,3.9 3.13t 3.14 3.14t 3.15)
