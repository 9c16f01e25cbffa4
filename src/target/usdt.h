/* The USDT probes that a module describes in its notes. */
#pragma once

#include "target/module.h"

struct usdt_note {
    const char *provider, *name, *arguments;
    uint64_t address, semaphore; /* the second is 0 if there is none */
};

const GArray *module_usdt_notes(struct module *module);
