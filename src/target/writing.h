/* A process's memory, through any of its threads, and only as its own permissions allow. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

bool read_memory(pid_t thread, uint64_t address, void *into, size_t size);
bool write_memory(pid_t thread, uint64_t address, const void *bytes, size_t size);
bool is_writable(pid_t thread, uint64_t address, size_t size);
