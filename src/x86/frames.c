#include "x86/frames.h"

#include <string.h>

#include "x86/frame_program.h"
#include "x86/frame_use.h"

#define LARGEST_SAVE_AREA 128

/* rbx, rbp and r12 to r15. */
static const int callee_saved[] = {3, DWARF_BP, 12, 13, 14, 15};

static bool read_rule(const struct frame_walk *walk, struct range_row *row)
{
    const struct frame_state *state = &walk->now;
    const struct saved_register *registers = state->registers, *bp = &registers[DWARF_BP];
    struct frame_rule *rule = &row->frame;

    *row = (struct range_row){walk->start, walk->end, .frame.cfa = CFA_SIGNAL};
    if (walk->entry->prelude->is_signal)
        return true;
    if (registers[DWARF_RETURN_ADDRESS].where != BP_AT_CFA ||
        registers[DWARF_RETURN_ADDRESS].offset != -8 || state->cfa_kind == CFA_OTHER ||
        (state->cfa_kind == CFA_FROM_REGISTER && state->cfa_register != DWARF_SP &&
         state->cfa_register != DWARF_BP))
        return false;
    *rule = (struct frame_rule){(int32_t)state->cfa_offset, bp->offset, 8,
                                state->cfa_kind == CFA_FROM_MEMORY ? CFA_AT_BP
                                : state->cfa_register == DWARF_SP  ? CFA_SP
                                                                   : CFA_BP,
                                bp->where};
    for (size_t i = 0; i < G_N_ELEMENTS(callee_saved); i++) {
        const struct saved_register *saved = &registers[callee_saved[i]];

        /* Hand-written code may save a register below its buffers, where it bounds nothing. */
        if (saved->where == BP_AT_CFA && saved->offset < 0 && saved->offset >= -LARGEST_SAVE_AREA)
            rule->saved_bytes = MAX(rule->saved_bytes, (uint32_t)-saved->offset);
    }
    return true;
}

bool frame_row_at(struct module *module, uint64_t address, struct range_row *row)
{
    const struct frame_entry *entry = ranges_find(module_frame_entries(module), address);
    struct frame_walk walk;

    if (!entry)
        return false;
    for (begin_frame_walk(&walk, entry); next_frame_row(&walk);)
        if (address < walk.end)
            return read_rule(&walk, row);
    return false;
}

static void add_row(GArray *rows, const struct range_row *row)
{
    struct range_row *last = LAST_ELEMENT(struct range_row, rows);

    if (last && last->end == row->start && last->frame.cfa == row->frame.cfa &&
        last->frame.cfa_offset == row->frame.cfa_offset && last->frame.bp == row->frame.bp &&
        last->frame.bp_offset == row->frame.bp_offset &&
        last->frame.saved_bytes == row->frame.saved_bytes)
        last->end = row->end;
    else
        g_array_append_vals(rows, row, 1);
}

GArray *frame_table(struct module *module)
{
    const GArray *entries = module_frame_entries(module);
    GArray *rows = NEW_ARRAY(struct range_row);
    struct frame_walk walk;
    struct range_row row;

    FOR_EACH (struct frame_entry, entry, entries)
        for (begin_frame_walk(&walk, entry); next_frame_row(&walk);)
            /* The rows of single pushes and pops, most of all rows, can hold no call. */
            if (walk.end - walk.start > 2 && read_rule(&walk, &row))
                add_row(rows, &row);
    /* After a shift the rules describe a frame that is not there yet, so unwinding must stop. */
    g_autoptr(GArray) shifts = frame_shifts(module);
    FOR_EACH (uint64_t, address, shifts)
        if (ranges_find(rows, *address))
            g_array_remove_index(rows, ranges_after(rows, *address) - 1);
    return rows;
}
