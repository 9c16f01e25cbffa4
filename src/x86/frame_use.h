/* What a function's own instructions do with its stack frame. */
#pragma once

#include "shared/tables.h"
#include "x86/decode.h"

/* Where a memory operand lies from the CFA. False unless it is at a fixed place in the frame. */
bool frame_offset(const ZydisDecodedOperand *operand, const struct frame_rule *rule,
                  int64_t *offset);

/* The bytes that the code writes at fixed places, other than the canary, as ranges of slot_key(0,
 * ...). */
GArray *frame_writes(const struct module *module, const GArray *code, const GArray *frame_rows);

/* Where the module adds a register to both rsp and rbp, as greenlet does before it copies a stack
 * in. */
GArray *frame_shifts(const struct module *module);
