/* Call frame information, reduced to the rules that the kernel's unwinder follows. */
#pragma once

#include "shared/tables.h"
#include "target/module.h"

/* The row around an address. Its start is that of an instruction. False if there is no usable one.
 */
bool frame_row_at(struct module *module, uint64_t address, struct range_row *row);

/* TABLE_FRAMES. */
GArray *frame_table(struct module *module);

/* Whether the return address is on top of the stack. */
static inline bool frame_is_empty(const struct frame_rule *rule)
{
    return rule->cfa == CFA_SP && rule->cfa_offset == 8;
}
