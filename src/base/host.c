#include "base/host.h"

#include "base/diagnostics.h"

#define LONGEST_NAME 253 /* as in DNS; it also fits a string in a row */

static const char *chosen;

const char *host_name()
{
    return chosen ?: g_get_host_name();
}

bool set_host_name(const char *name)
{
    chosen = name;
    return (*name && strlen(name) <= LONGEST_NAME && g_utf8_validate(name, -1, NULL)) ||
           fail("--host takes a name of 1 to %d bytes in UTF-8", LONGEST_NAME);
}
