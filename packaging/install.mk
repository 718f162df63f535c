# make install, make uninstall    under $(DESTDIR)$(PREFIX)
# make deb                        a Debian package, in $(BUILD)
PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall deb
install: $(BUILD)/tune
	packaging/install "$(INSTALL_ROOT)" $(BUILD)/tune

uninstall:
	packaging/install --remove "$(INSTALL_ROOT)"

deb: $(BUILD)/tune
	packaging/deb $(BUILD) $(LLVM_CONFIG)
