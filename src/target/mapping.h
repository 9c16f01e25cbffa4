/* A line of a process's `maps`, which also heads each entry of `smaps`. */
#pragma once

#include <stdint.h>

struct mapping {
    uint64_t start, end, offset, device, inode;
    char access[sizeof("rwxp")];
    const char *path; /* the rest of the line */
};

/* All zero, with an empty path, if the line is no mapping. */
struct mapping parse_mapping(const char *line);
