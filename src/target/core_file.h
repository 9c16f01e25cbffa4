/* An ELF core file of a process whose threads are stopped. */
#pragma once

#include "base/memory.h"
#include "x86/registers.h"

struct core_thread {
    pid_t id;
    thread_registers registers;
    struct user_fpregs_struct vectors;
};

struct core {
    pid_t pid;
    GArray *threads; /* a debugger starts in the first */
    uint64_t return_place,
        return_address; /* a word that a return probe may have swapped, unless 0 */
};

/* Only the thread that holds it can do this. */
bool read_core_thread(pid_t id, struct core_thread *thread);
/* 0 or an errno. */
int write_core(const struct core *core, int file);
