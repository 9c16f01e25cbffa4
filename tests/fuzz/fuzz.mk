# make sanitized: contrace, the unit tests and the fuzzer, with AddressSanitizer and UBSan.
SANITIZED_FLAGS := -O0 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link \
	-fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c))

.PHONY: sanitized fuzzer
sanitized: $(SKELETONS)
	$(MAKE) BUILD=$(BUILD)/sanitized BPF_BUILD=$(BUILD) CC=$(CLANG) CFLAGS='$(SANITIZED_FLAGS)' \
		all unit-tests fuzzer

fuzzer: $(BUILD)/fuzzer

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -Wl,--wrap=elf_begin,--wrap=sink_open -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/fuzz/heap.o tidy/tests/fuzz/heap.c: private PROJECT_FLAGS += -iquote vmlinux

-include $(FUZZ_OBJECTS:.o=.d)
