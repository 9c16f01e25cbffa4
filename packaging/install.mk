# make install, make uninstall and make deb.
PREFIX ?= /usr/local
INSTALL_PROGRAM ?= install

PROGRAM_FILE = $(DESTDIR)$(PREFIX)/bin/contrace
MAN_FILE = $(DESTDIR)$(PREFIX)/share/man/man1/contrace.1
COMPLETION_FILE = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/contrace
UNIT_FILE = $(DESTDIR)$(PREFIX)/lib/systemd/system/contrace@.service
DATA_FOLDER = $(DESTDIR)$(PREFIX)/share/contrace
DOC_FOLDER = $(DESTDIR)$(PREFIX)/share/doc/contrace

DOCUMENTS = README.md CHANGELOG.md $(shell find docs examples contracts -type f ! -name '.*')
install_with_prefix = sed 's|@PREFIX@|$(PREFIX)|g' $(1) | install -D -m 644 /dev/stdin "$(2)"

.PHONY: install uninstall deb

install: $(BUILD)/contrace
	$(INSTALL_PROGRAM) -D $< "$(PROGRAM_FILE)"
	page=$$(help2man --no-info --include packaging/contrace.h2m $<) && \
		printf '%s\n' "$$page" | $(call install_with_prefix,,$(MAN_FILE))
	$(call install_with_prefix,packaging/contrace@.service,$(UNIT_FILE))
	install -D -m 644 packaging/completion.bash "$(COMPLETION_FILE)"
	install -D -m 644 -t "$(DATA_FOLDER)" share/*
	for file in $(DOCUMENTS); do install -D -m 644 $$file "$(DOC_FOLDER)/$$file" || exit; done

uninstall:
	rm -f "$(PROGRAM_FILE)" "$(MAN_FILE)" "$(COMPLETION_FILE)" "$(UNIT_FILE)"
	rm -rf "$(DATA_FOLDER)" "$(DOC_FOLDER)"

deb: $(BUILD)/contrace
	rm -rf $(BUILD)/package
	$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/package/debian/contrace INSTALL_PROGRAM='install -s'
	packaging/build-deb $(BUILD)/package $(VERSION)
