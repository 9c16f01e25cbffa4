/* A module's debug information: its own, or a separate file's, by build id or debug link. */
#pragma once

#include "target/module.h"

/* The separate file, or NULL. */
Elf *module_debug_elf(struct module *module);
/* NULL if there is none. */
Dwarf *module_dwarf(struct module *module);
/* Unpacked. */
uint64_t debug_info_size(struct module *module);
/* Spares a module the unpacking that its twin has done, which must stay open as long. */
void take_over_dwarf(struct module *module, struct module *twin);
void debug_file_close(struct module *module);

/* Refuses devices and pipes, whose very opening could block or act. -1 on failure. */
int open_regular_file(const char *path);
