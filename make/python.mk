# The Python package, laid out as the wheel holds it.

PACKAGE := $(BUILD)/python/cudatrace

.PHONY: python-package
python-package: $(SHIM) $(CLI)
	rm -rf $(PACKAGE)
	install -D -m 644 -t $(PACKAGE) $(wildcard python/cudatrace/*.py python/cudatrace/py.typed)
	install -D -m 644 -t $(PACKAGE)/include/cudatrace include/cudatrace/*
	install -D -t $(PACKAGE)/lib $(SHIM)
	install -D -t $(PACKAGE)/bin $(CLI)
