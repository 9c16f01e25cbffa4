/* What this kernel allows us, found by trying. */
#pragma once

/* Linux 6.6's BPF_TRACE_UPROBE_MULTI, which is newer than the headers that we build with. */
#define ATTACH_UPROBE_MULTI 48

/* Names the first privilege or feature that is missing. */
bool kernel_is_usable();
bool kernel_has_uprobes();
bool kernel_has_uprobe_multi();

/* A program that does nothing, but for a call of a helper that needs CAP_PERFMON. */
int load_trial_program(unsigned flags, int attach_type);
