/* Every program: each works out which call this is, and runs its contracts. */
#include "kernel_probes.h"
#include "uprobes.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
