/* Where jemalloc keeps its map of pages and its table of sizes. A stripped one names neither. */
#pragma once

#include "shared/tables.h"
#include "target/module.h"

/* As the file gives the addresses. False unless the module is jemalloc. */
bool find_jemalloc_tables(struct module *module, struct jemalloc_tables *tables);
