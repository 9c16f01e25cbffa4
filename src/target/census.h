/* What /proc and the cgroup file system say of processes. Each list is of pid_t. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

#define PROC_PATH_SIZE 48
const char *format_proc_path(char *path, pid_t pid, const char *entry);
#define proc_path(pid, entry) format_proc_path((char[PROC_PATH_SIZE]){0}, pid, entry)

/* The last number on a line of /proc/PID/status, by a label such as "\nTgid:"; 0 if there is none.
 */
uint64_t status_field(pid_t pid, const char *label, int base);

bool has_pid(const GArray *pids, pid_t pid);

/* The caller frees these. Only the second can hold contrace itself. */
GArray *all_processes();
GArray *threads_of(pid_t pid);
GArray *processes_in_cgroup(const char *folder);
/* Adds their descendants to the list, each after its parent. */
void add_descendants(GArray *pids);
/* Our ancestors, and whatever is joined to us by pipes, directly or not. */
GArray *own_pipeline();

/* As BPF knows it. 0 after an error. */
uint64_t cgroup_id(const char *folder);
