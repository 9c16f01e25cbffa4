VERSION := 0.1.0
BUILD ?= build
BPF_BUILD ?= $(BUILD)
CLANG ?= clang-22
CLANG_TIDY ?= clang-tidy-22
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g

PACKAGES := libbpf libdw libelf jansson yajl glib-2.0 zlib libpcre2-8
WARNINGS := -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow -Wformat=2
PROJECT_FLAGS := -std=gnu23 -D_GNU_SOURCE -DCONTRACE_VERSION='"$(VERSION)"' $(WARNINGS) \
	-iquote src -iquote bpf -isystem $(BPF_BUILD) --embed-dir=$(BUILD) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES := $(shell pkg-config --libs $(PACKAGES)) -lZydis -lcsv -lm
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu23 -O2 -g $(WARNINGS) -iquote vmlinux \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

SOURCES := $(wildcard src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
LIBRARY_OBJECTS := $(filter-out $(BUILD)/src/cli/%,$(OBJECTS))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BPF_BUILD)/%.skel.h)
EMBEDDED := $(addprefix $(BUILD)/,library.contract page.js page.css)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

ifeq ($(shell [ "$$($(CC) -dumpversion | cut -d. -f1)" -ge 16 ] && echo new),)
$(error contrace needs GCC 16 or later, and $(CC) is not that; put it first on PATH, or give CC=)
endif

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all unit-tests bench-programs clean

all: $(BUILD)/contrace

$(BUILD)/contrace: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BPF_BUILD)/%.bpf.o: bpf/%.bpf.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BPF_BUILD)/%.skel.h: $(BPF_BUILD)/%.bpf.o
	echo '/* NOLINTBEGIN */' > $@
	$(BPFTOOL) gen skeleton $< name $*_bpf >> $@
	echo '/* NOLINTEND */' >> $@

$(BUILD)/library.contract: $(sort $(wildcard contracts/*.contract))
	@mkdir -p $(@D)
	cat $^ > $@

# main.js comes last, since it starts the others.
PAGE_SCRIPTS := $(sort $(filter-out %/main.js,$(wildcard src/audit/page/*.js))) src/audit/page/main.js
$(BUILD)/page.js: $(PAGE_SCRIPTS)
$(BUILD)/page.css: src/audit/page/page.css
$(BUILD)/page.js $(BUILD)/page.css:
	@mkdir -p $(@D)
	cat $^ > $@

$(BUILD)/src/audit/page.o: $(BUILD)/page.js $(BUILD)/page.css

$(filter $(BUILD)/src/probes/% $(BUILD)/src/kernel/% $(BUILD)/src/steering/% $(BUILD)/src/cli/%,$(OBJECTS)): $(SKELETONS)
$(BUILD)/src/language/library.o: $(BUILD)/library.contract

unit-tests: $(UNIT_TESTS)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

bench-programs: $(BUILD)/examples/hidden/server \
	$(addprefix $(BUILD)/tests/bench/,call_loop empty_probe convergence parse_json)

$(BUILD)/tests/bench/call_loop $(BUILD)/examples/greeter $(BUILD)/examples/hidden/server: $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) -std=gnu23 $(WARNINGS) -O2 -g -fno-builtin -fno-inline -U_FORTIFY_SOURCE -o $@ $<

$(BUILD)/tests/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

# The kernel's own build checks this one, with warnings as errors.
KERNEL_MODULE := tests/module/target.c
# One target for each file, so that make -j checks them side by side.
TIDIED := $(addprefix tidy/,$(SOURCES) $(filter-out $(KERNEL_MODULE),$(wildcard tests/*/*.c examples/*.c examples/*/*.c)))
.PHONY: tidy tidy/bpf tidy/c++ $(TIDIED)
tidy: tidy/bpf tidy/c++ $(TIDIED)

$(TIDIED): tidy/%: $(SKELETONS) $(EMBEDDED)
	$(CLANG_TIDY) --quiet $* -- $(PROJECT_FLAGS)

tidy/bpf:
	$(CLANG_TIDY) --quiet $(BPF_SOURCES) -- $(BPF_FLAGS)

tidy/c++:
	$(CLANG_TIDY) --quiet $(wildcard tests/*/*.cc) -- -std=gnu++23 $(WARNINGS)

include packaging/install.mk tests/fuzz/fuzz.mk

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(SKELETONS:.skel.h=.bpf.d)
