/* The bounds of a module's global objects. */
#pragma once

#include "target/module.h"

/* TABLE_GLOBALS. A row's id, less one, indexes module->global_names, which holds the symbols. */
GArray *global_table(struct module *module);
