#include "x86/frame_program.h"

#include <dwarf.h>

static uint64_t take_unsigned(struct frame_walk *walk)
{
    return take_leb128(&walk->program, false);
}

static uint64_t take_factored(struct frame_walk *walk, bool is_signed)
{
    return take_leb128(&walk->program, is_signed) * walk->entry->prelude->data_factor;
}

/* Whether the expression is rbp plus an offset, followed by just that operation unless it is 0. */
static bool take_bp_expression(struct frame_walk *walk, uint8_t then, uint64_t *offset)
{
    uint64_t length = take_unsigned(walk);
    const uint8_t *bytes = take_bytes(&walk->program, length);
    struct cursor expression = {bytes, bytes ? bytes + length : NULL};

    if (!bytes || take_fixed(&expression, 1) != DW_OP_breg0 + DWARF_BP)
        return false;
    *offset = take_leb128(&expression, true);
    return (!then || take_fixed(&expression, 1) == then) && expression.at == expression.end &&
           !expression.has_failed;
}

static void run_register_operation(struct frame_walk *walk, uint8_t operation, uint64_t number)
{
    bool is_tracked = number <= DWARF_RETURN_ADDRESS;
    enum bp_rule where = BP_LOST;
    uint64_t offset = 0;

    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        where = BP_AT_CFA;
        offset = take_factored(walk, operation == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_restore_extended:
        where = is_tracked ? walk->initial.registers[number].where : BP_LOST;
        offset = is_tracked ? walk->initial.registers[number].offset : 0;
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        where = BP_UNCHANGED;
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        where = take_bp_expression(walk, 0, &offset) && operation == DW_CFA_expression ? BP_AT_BP
                                                                                       : BP_LOST;
        break;
    default:
        take_unsigned(walk);
    }
    if (is_tracked)
        walk->now.registers[number] = (struct saved_register){where, (int32_t)offset};
}

static void run_cfa_operation(struct frame_walk *walk, uint8_t operation)
{
    struct frame_state *now = &walk->now;

    if (operation == DW_CFA_def_cfa_expression) {
        now->cfa_kind =
            take_bp_expression(walk, DW_OP_deref, &now->cfa_offset) ? CFA_FROM_MEMORY : CFA_OTHER;
        return;
    }
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
        (operation == DW_CFA_def_cfa_register && now->cfa_kind == CFA_FROM_REGISTER))
        now->cfa_kind = CFA_FROM_REGISTER;
    else if (now->cfa_kind != CFA_FROM_REGISTER)
        now->cfa_kind = CFA_OTHER;
    if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf)
        now->cfa_register = take_unsigned(walk);
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        now->cfa_offset = take_unsigned(walk);
    else if (operation != DW_CFA_def_cfa_register)
        now->cfa_offset = take_factored(walk, true);
}

/* Returns by how much it moves on in the code. */
static uint64_t run_operation(struct frame_walk *walk)
{
    uint8_t operation = take_fixed(&walk->program, 1);

    switch (operation) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + 63:
        return operation - DW_CFA_advance_loc;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        return take_fixed(&walk->program, 1 << (operation - DW_CFA_advance_loc1));
    case DW_CFA_offset ... DW_CFA_restore + 63:
        run_register_operation(
            walk, operation < DW_CFA_restore ? DW_CFA_offset_extended : DW_CFA_restore_extended,
            operation & 63);
        break;
    case DW_CFA_offset_extended ... DW_CFA_register:
    case DW_CFA_expression ... DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset ... DW_CFA_val_expression:
        run_register_operation(walk, operation, take_unsigned(walk));
        break;
    case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
    case DW_CFA_def_cfa_sf ... DW_CFA_def_cfa_offset_sf:
        run_cfa_operation(walk, operation);
        break;
    case DW_CFA_remember_state:
        if (!(walk->program.has_failed |= walk->depth == MOST_REMEMBERED))
            walk->remembered[walk->depth++] = walk->now;
        break;
    case DW_CFA_restore_state:
        if (!(walk->program.has_failed |= !walk->depth))
            walk->now = walk->remembered[--walk->depth];
        break;
    case DW_CFA_GNU_args_size:
        take_unsigned(walk);
        break;
    default:
        walk->program.has_failed |= operation != DW_CFA_nop;
    }
    return 0;
}

static bool has_more(const struct frame_walk *walk)
{
    return walk->program.at < walk->program.end && !walk->program.has_failed;
}

void begin_frame_walk(struct frame_walk *walk, const struct frame_entry *entry)
{
    walk->entry = entry;
    walk->program = entry->prelude->program;
    walk->end = entry->start;
    walk->now = walk->initial = (struct frame_state){.cfa_kind = CFA_OTHER};
    walk->depth = 0;
    while (has_more(walk))
        run_operation(walk);
    walk->initial = walk->now;
    if (!walk->program.has_failed)
        walk->program = entry->program;
}

bool next_frame_row(struct frame_walk *walk)
{
    uint64_t advance = 0, left = walk->entry->end - walk->end;

    while (!advance && has_more(walk))
        advance = run_operation(walk) * walk->entry->prelude->code_factor;
    walk->start = walk->end;
    walk->end += advance ? MIN(advance, left) : left;
    return left && !walk->program.has_failed;
}
