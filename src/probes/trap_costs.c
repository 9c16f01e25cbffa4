#include "probes/trap_costs.h"

#include <link.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "probes/features.h"
#include "probes/links.h"
#include "x86/trial_code.h"

#define ROUNDS 5
#define CALLS_A_ROUND 20

/* The first object is the executable. */
static int to_file_offsets(struct dl_phdr_info *object, size_t size, void *context)
{
    uint64_t *addresses = context;

    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *load = &object->dlpi_phdr[i];
        uint64_t start = object->dlpi_addr + load->p_vaddr;

        if (load->p_type == PT_LOAD && addresses[0] - start < load->p_filesz) {
            addresses[0] += load->p_offset - start;
            addresses[1] += load->p_offset - start;
            break;
        }
    }
    return 1;
}

static double time_calls(void (*function)(void))
{
    double best = INFINITY;

    for (int round = 0; round < ROUNDS; round++) {
        int64_t began = monotonic_ns();

        for (int call = 0; call < CALLS_A_ROUND; call++)
            function();
        best = fmin(best, (double)(monotonic_ns() - began) / CALLS_A_ROUND);
    }
    return best;
}

bool measure_trap_costs(bool has_multi_links, GArray *links, struct trap_costs *costs)
{
    uint64_t offsets[] = {(uint64_t)starts_emulated, (uint64_t)starts_stepped}, cookies[2] = {0};
    struct uprobe_batch batch = {"/proc/self/exe", offsets, cookies, 2, getpid(), false};
    int program = load_trial_program(0, has_multi_links ? ATTACH_UPROBE_MULTI : 0);

    dl_iterate_phdr(to_file_offsets, offsets);

    int error = program < 0 ? program : attach_uprobes(program, &batch, has_multi_links, links);
    if (error)
        return fail("cannot measure what a probe costs: %s; --budget off does without",
                    strerror(-error));
    *costs = (struct trap_costs){time_calls(starts_emulated), time_calls(starts_stepped)};
    close(program);
    return true;
}
