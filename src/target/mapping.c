#include "target/mapping.h"

#include <stdio.h>
#include <sys/sysmacros.h>

struct mapping parse_mapping(const char *line)
{
    struct mapping mapping;
    unsigned major, minor;
    int path_at = 0;

    /* The kernel wrote these numbers. */
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion) */
    if (sscanf(line, "%lx-%lx %4s %lx %x:%x %lu %n", &mapping.start, &mapping.end, mapping.access,
               &mapping.offset, &major, &minor, &mapping.inode, &path_at) != 7)
        return (struct mapping){.path = ""};
    mapping.device = makedev(major, minor);
    mapping.path = line + path_at;
    return mapping;
}
