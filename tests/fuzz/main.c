/* One libFuzzer program for all targets: fuzzer --target=NAME [libFuzzer's arguments] */
#include <sys/mman.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "fuzz.h"
#include "language/library.h"

static const struct target {
    const char *option;
    void (*run)(const uint8_t *data, size_t size);
    size_t (*mutate)(uint8_t *data, size_t size, size_t room, unsigned seed);
} targets[] = {
    {"--target=language", fuzz_language, mutate_text},
    {"--target=suppressions", fuzz_suppressions, mutate_text},
    {"--target=times", fuzz_times, mutate_text},
    {"--target=log", fuzz_log, mutate_text},
    {"--target=model", fuzz_model, mutate_text},
    {"--target=recording", fuzz_recording, mutate_text},
    {"--target=module", fuzz_module, mutate_in_place},
    {"--target=heap", fuzz_heap, mutate_in_place},
    {"--target=sound_heap", fuzz_sound_heap, mutate_in_place},
};

static const struct target *chosen;

int file_holding(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    require(write(fd, data, size) == (ssize_t)size);
    return fd;
}

/* NOLINTBEGIN(misc-use-internal-linkage): libFuzzer calls these. */
int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    for (size_t i = 0; *count > 1 && i < G_N_ELEMENTS(targets); i++)
        if (strcmp((*arguments)[1], targets[i].option) == 0)
            chosen = &targets[i];
    if (!chosen) {
        report_error("the first argument must be --target=NAME, with a name from " __FILE__);
        exit(EXIT_FAILURE);
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    library();
    keep_for_good();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run(data, size);
    release_kept();
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return chosen->mutate(data, size, room, seed);
}
/* NOLINTEND(misc-use-internal-linkage) */
