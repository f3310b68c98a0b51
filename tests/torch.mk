# tests/torch runs real builds of PyTorch on the stand-in: the oldest and the newest that are tried.

TEST_NEEDS.torch += python-package
LONG_TEST_NEEDS.torch += $(DEPS)/cuda12.done $(DEPS)/torch-2.16.0.done $(DEPS)/torch-2.2.2.done
