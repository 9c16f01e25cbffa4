#include "target/writing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "target/census.h"

bool read_memory(pid_t thread, uint64_t address, void *into, size_t size)
{
    return process_vm_readv(thread, &(struct iovec){into, size}, 1,
                            &(struct iovec){GSIZE_TO_POINTER(address), size}, 1,
                            0) == (ssize_t)size;
}

bool write_memory(pid_t thread, uint64_t address, const void *bytes, size_t size)
{
    return process_vm_writev(thread, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){GSIZE_TO_POINTER(address), size}, 1,
                             0) == (ssize_t)size;
}

bool is_writable(pid_t thread, uint64_t address, size_t size)
{
    FILE *maps = fopen(proc_path(thread, "maps"), "re");
    g_autofree char *line = NULL;
    uint64_t end = address + size;

    if (!maps)
        return false;
    for (size_t room = 0; address < end && getline(&line, &room, maps) > 0;) {
        char *rest;
        uint64_t from = strtoull(line, &rest, 16), to = strtoull(rest + 1, &rest, 16);

        if (from <= address && address < to && rest[2] == 'w')
            address = to;
    }
    fclose(maps);
    return address >= end && end >= size;
}
