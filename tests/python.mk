# tests/python takes the package as the wheel lays it out.

TEST_NEEDS.python += python-package $(DEPS)/python3.12.done
LONG_TEST_NEEDS.python += $(DEPS)/python3.9.done $(DEPS)/python3.14.done
