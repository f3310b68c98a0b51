TEST_NEEDS += $(DEPS)/pythons.done
