/* The floor: empty_probe PID FILE OFFSET attaches a program that does nothing, until stdin ends. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "probes/features.h"
#include "probes/links.h"

int main(int count, char **arguments)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    bool multi = kernel_has_uprobe_multi();
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = multi ? ATTACH_UPROBE_MULTI : 0);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", nothing, 2, &options);

    if (count != 4 || program < 0)
        return 2;
    uint64_t offset = strtoull(arguments[3], NULL, 0), cookie = 0;
    struct uprobe_batch batch = {
        arguments[2], &offset, &cookie, 1, (pid_t)strtol(arguments[1], NULL, 10), false};
    if (attach_uprobes(program, &batch, multi, keep_array(sizeof(int))) != 0)
        return 2;
    puts("ready");
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
