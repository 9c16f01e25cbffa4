#include "x86/frames.h"

#include <dwarf.h>
#include <string.h>

#include "target/debug_file.h"
#include "x86/abi.h"
#include "x86/frame_use.h"

#define LARGEST_SAVE_AREA 128

/* rbx, rbp and r12 to r15. */
static const int callee_saved[] = {3, DWARF_BP, 12, 13, 14, 15};

static bool read_cfa(Dwarf_Frame *frame, struct frame_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    if (count == 1 && ops->atom == DW_OP_bregx &&
        (ops->number == DWARF_SP || ops->number == DWARF_BP)) {
        rule->cfa = ops->number == DWARF_SP ? CFA_SP : CFA_BP;
        rule->cfa_offset = (int32_t)ops->number2;
        return true;
    }
    if (count != 2 || ops[0].atom != DW_OP_breg0 + DWARF_BP || ops[1].atom != DW_OP_deref)
        return false;
    rule->cfa = CFA_AT_BP;
    rule->cfa_offset = (int32_t)ops->number;
    return true;
}

/* Where a register is saved, in the terms that serve for bp. */
static enum bp_rule read_register(Dwarf_Frame *frame, int number, int32_t *offset)
{
    Dwarf_Op space[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, space, &ops, &count) != 0)
        return BP_LOST;
    /* libdw's default for a register with no rule is "undefined" on some versions. */
    if (count == 0)
        return BP_UNCHANGED;
    *offset = (int32_t)ops[count - 1].number;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return BP_AT_CFA;
    return count <= 2 && ops[count - 1].atom == DW_OP_breg0 + DWARF_BP ? BP_AT_BP : BP_LOST;
}

static bool read_rule(Dwarf_Frame *frame, bool is_signal, struct frame_rule *rule)
{
    int32_t offset = 0;

    if (is_signal) {
        rule->cfa = CFA_SIGNAL;
        return true;
    }
    if (read_register(frame, DWARF_RETURN_ADDRESS, &offset) != BP_AT_CFA || offset != -8 ||
        !read_cfa(frame, rule))
        return false;
    rule->saved_bytes = 8;
    for (size_t i = 0; i < G_N_ELEMENTS(callee_saved); i++) {
        enum bp_rule where = read_register(frame, callee_saved[i], &offset);

        if (callee_saved[i] == DWARF_BP) {
            rule->bp = where;
            rule->bp_offset = where == BP_UNCHANGED ? 0 : offset;
        }
        /* Hand-written code may save a register below its buffers, where it bounds nothing. */
        if (where == BP_AT_CFA && offset < 0 && offset >= -LARGEST_SAVE_AREA)
            rule->saved_bytes = MAX(rule->saved_bytes, (uint32_t)-offset);
    }
    return true;
}

/* NULL where the module has no rules. */
static Dwarf_Frame *find_frame(struct module *module, uint64_t address, struct range_row *row,
                               bool *is_signal)
{
    Dwarf_Frame *frame;
    Dwarf_Addr start, end;

    for (int which = 0; which < 2; which++) {
        if (dwarf_cfi_addrframe(module_cfi(module, which), address, &frame) == 0) {
            dwarf_frame_info(frame, &start, &end, is_signal);
            *row = (struct range_row){.start = start, .end = MAX(end, address + 1)};
            return frame;
        }
    }
    return NULL;
}

bool frame_row_at(struct module *module, uint64_t address, struct range_row *row)
{
    bool is_signal;
    Dwarf_Frame *frame = find_frame(module, address, row, &is_signal);
    bool is_usable = frame && read_rule(frame, is_signal, &row->frame);

    free(frame);
    return is_usable;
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

static void add_code(struct module *module, uint64_t at, uint64_t end, GArray *rows)
{
    while (at < end) {
        struct range_row row;
        bool is_signal;
        Dwarf_Frame *frame = find_frame(module, at, &row, &is_signal);

        if (!frame) {
            at++;
            continue;
        }
        /* After DW_CFA_restore_state, libdw gives the start of the remembered row. */
        row.start = at;
        /* The rows of single pushes and pops, most of all rows, can hold no call. */
        if (row.end - row.start > 2 && read_rule(frame, is_signal, &row.frame))
            add_row(rows, &row);
        free(frame);
        at = row.end;
    }
}

GArray *frame_table(struct module *module)
{
    GArray *rows = NEW_ARRAY(struct range_row);

    FOR_EACH (GElf_Phdr, load, module->loads)
        if (load->p_flags & PF_X && (module_cfi(module, 0) || module_cfi(module, 1)))
            add_code(module, load->p_vaddr, load->p_vaddr + load->p_filesz, rows);

    /* After a shift the rules describe a frame that is not there yet, so unwinding must stop. */
    g_autoptr(GArray) shifts = frame_shifts(module);
    FOR_EACH (uint64_t, address, shifts)
        if (ranges_find(rows, *address))
            g_array_remove_index(rows, ranges_after(rows, *address) - 1);
    return rows;
}
