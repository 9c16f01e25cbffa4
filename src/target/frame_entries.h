/* The entries of .eh_frame and .debug_frame: which code each is about, and where its program is. */
#pragma once

#include "base/cursor.h"
#include "target/module.h"

/* What several entries share. */
struct frame_prelude {
    struct cursor program;
    uint64_t code_factor, data_factor;
    uint8_t address_encoding;
    bool has_extras, is_signal;
};

struct frame_entry {
    uint64_t start, end;
    const struct frame_prelude *prelude;
    struct cursor program;
};

/* By address, and disjoint. */
const GArray *module_frame_entries(struct module *module);
