# tests/python takes the package as the wheel lays it out.

TEST_NEEDS.python += python-package
