/* The exact size of a module's variable. The kernel keeps that, but /proc/kallsyms leaves it out.
 */
#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

__u64 module_address, symbol_address, symbol_size;

static long try_symbol(__u32 index, __u64 *table)
{
    struct elf64_sym *symbol =
        (struct elf64_sym *)(*table + (__u64)index * bpf_core_type_size(struct elf64_sym));

    if (BPF_CORE_READ(symbol, st_value) == symbol_address)
        symbol_size = BPF_CORE_READ(symbol, st_size);
    return symbol_size != 0;
}

/* User space runs it, and it is attached to nothing. */
SEC("raw_tp")
int find_size(void *context)
{
    struct mod_kallsyms *symbols = BPF_CORE_READ((struct module *)module_address, kallsyms);
    __u64 table = (__u64)BPF_CORE_READ(symbols, symtab);

    bpf_loop(BPF_CORE_READ(symbols, num_symtab), try_symbol, &table, 0);
    return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
