/* The kernel types that the BPF programs read. CO-RE finds the real offsets at load time. */
#pragma once

#include <linux/types.h>

/* The register layout is ABI, so it needs no relocation and can be indexed. */
struct pt_regs {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[];
};

struct mm_struct {
    unsigned long start_brk, brk, start_stack;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end;
    struct file *vm_file;
};

struct return_instance {
    unsigned long stack, orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    unsigned int depth;
    struct return_instance *return_instances;
};

struct thread_struct {
    unsigned long fsbase;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int nr_threads;
    unsigned int flags;
    struct list_head thread_head;
    struct task_struct *group_exec_task;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct task_struct {
    void *stack;
    unsigned int ptrace;
    sigset_t blocked;
    struct sigpending pending;
    int pid, tgid, exit_code;
    unsigned long nvcsw, nivcsw;
    struct mm_struct *mm;
    struct task_struct *group_leader, *parent;
    struct pid *thread_pid;
    struct list_head thread_node;
    struct signal_struct *signal;
    struct uprobe_task *utask;
    struct thread_struct thread;
};

struct elf64_sym {
    __u64 st_value, st_size;
};

struct mod_kallsyms {
    struct elf64_sym *symtab;
    unsigned int num_symtab;
};

struct module {
    struct mod_kallsyms *kallsyms;
};

/* Linux narrowed this member, so it is read by its relocated size. */
struct task_struct___scheduled {
    int on_cpu;
};

#pragma clang attribute pop
