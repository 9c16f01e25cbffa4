#include "probes/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/diagnostics.h"
#include "probes/links.h"

int load_trial_program(unsigned flags, int attach_type)
{
    const struct bpf_insn instructions[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_task},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = flags,
                .expected_attach_type = attach_type);

    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", instructions,
                         G_N_ELEMENTS(instructions), &options);
}

static int try_program(__u32 flags)
{
    int program = load_trial_program(flags, 0);

    return program < 0 ? program : close(program);
}

bool kernel_is_usable()
{
    int error = try_program(0);

    if (error == -EPERM && geteuid() != 0)
        return fail("no permission to load BPF programs; run contrace with sudo");
    if (error == -EPERM || error == -EACCES)
        return fail(
            "the kernel does not permit BPF programs here; contrace needs CAP_BPF and CAP_PERFMON, "
            "and no seccomp filter or lockdown against bpf()");
    if (error)
        return fail(
            "this kernel cannot run BPF programs on probes; boot one with CONFIG_BPF_SYSCALL and "
            "CONFIG_BPF_EVENTS");
    if (try_program(BPF_F_SLEEPABLE))
        return fail(
            "this kernel has no sleepable uprobe programs; contrace needs Linux 6.1 or later");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return fail(
            "this kernel shows no BTF at /sys/kernel/btf/vmlinux; mount /sys, or boot a kernel "
            "with CONFIG_DEBUG_INFO_BTF");
    return true;
}

bool kernel_has_uprobes()
{
    return access("/sys/bus/event_source/devices/uprobe/type", R_OK) == 0 ||
           fail("this kernel has no uprobes, so only probes in the kernel work; boot one with "
                "CONFIG_UPROBE_EVENTS");
}

bool kernel_has_uprobe_multi()
{
    int program = load_trial_program(0, ATTACH_UPROBE_MULTI);
    uint64_t offset = 0;
    struct uprobe_batch batch = {.path = "/", .offsets = &offset, .count = 1};

    if (program < 0)
        return false;
    /* A kernel with such links gets as far as finding that the path is no file. */
    bool has_links = link_uprobes(program, &batch) == -EBADF;
    /* The fix that made the pid cover all of its threads also rejects a negative one. */
    batch.pid = -1;
    bool covers_threads = link_uprobes(program, &batch) == -EINVAL;

    close(program);
    return has_links && covers_threads;
}
