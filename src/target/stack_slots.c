#include "target/stack_slots.h"

#include "shared/tables.h"
#include "target/symbols.h"
#include "x86/frame_use.h"

#define LARGEST_PADDING 15
#define LARGEST_PADDING_AT_TOP 31 /* the stack protector's canary and its alignment come on top */
#define STACK_PROBE_INTERVAL 4096

struct builder {
    struct module *module;
    const GArray *frame_rows;
    struct stack_tables tables;
    uint32_t function_count;
    GArray *writes; /* of the current function, once they are needed */
};

/* What the unwinding rules say about a function's frame. */
struct frame_shape {
    uint32_t saved_bytes;
    int32_t bp_distance; /* from the frame pointer up to the CFA; 0 if there is none */
    bool is_realigned;
    GArray *sp_distances;
};

static void read_shape(const struct builder *builder, const GArray *code, struct frame_shape *shape)
{
    const GArray *rows = builder->frame_rows;

    FOR_EACH (struct range, range, code) {
        for (guint i = MAX(ranges_after(rows, range->start), 1) - 1; i < rows->len; i++) {
            const struct range_row *row = ELEMENT(struct range_row, rows, i);

            if (row->start >= range->end)
                break;
            if (row->end <= range->start)
                continue;
            shape->saved_bytes = MAX(shape->saved_bytes, row->frame.saved_bytes);
            shape->is_realigned |= row->frame.cfa == CFA_AT_BP;
            if (row->frame.cfa == CFA_BP)
                shape->bp_distance = row->frame.cfa_offset;
            if (row->frame.cfa == CFA_SP)
                g_array_append_val(shape->sp_distances, row->frame.cfa_offset);
        }
    }
}

/*
 * clang counts from the stack pointer as the prologue leaves it, though pushed arguments move it
 * later. That is the smallest distance from the CFA at which all of the arrays fit.
 */
static int32_t find_sp_distance(const struct function_frame *frame, const struct frame_shape *shape)
{
    int64_t needed = 0, best = 0;

    FOR_EACH (struct variable, variable, frame->variables)
        if (variable->is_array ||
            (dwarf_tag(&variable->die) == DW_TAG_variable && variable->end - variable->start > 8))
            needed = MAX(needed, (int64_t)(variable->end - slot_key(0, 0)));
    if (!needed || shape->bp_distance)
        return 0;
    FOR_EACH (int32_t, distance, shape->sp_distances)
        if (*distance >= needed + shape->saved_bytes && (!best || *distance < best))
            best = *distance;
    /* A prologue that grows a large frame page by page passes through other distances. */
    return best && (best - shape->saved_bytes) % STACK_PROBE_INTERVAL == 0 &&
                   best - needed - shape->saved_bytes > LARGEST_PADDING_AT_TOP
               ? 0
               : (int32_t)best;
}

/* Makes the variables' offsets count from the CFA. */
static bool rebase_variables(struct function_frame *frame, const struct frame_shape *shape)
{
    int32_t distance = 0;

    if (shape->is_realigned || !shape->saved_bytes)
        return false;
    if (frame->base != BASE_CFA) {
        distance = frame->base == BASE_BP ? shape->bp_distance : find_sp_distance(frame, shape);
        if (distance <= 0)
            return false;
    }
    FOR_EACH (struct variable, variable, frame->variables) {
        variable->start -= distance;
        variable->end -= distance;
    }
    ranges_sort(frame->variables);
    return true;
}

static bool has_size_within(const GArray *sizes, uint64_t size, uint64_t gap)
{
    FOR_EACH (Dwarf_Word, other, sizes)
        if (*other > size && *other <= size + gap)
            return true;
    return false;
}

static bool may_hide_object(struct builder *builder, const struct function_frame *frame,
                            const struct range_row *slot, uint64_t gap, bool is_top)
{
    uint64_t size = slot->end - slot->start;

    if (!frame->may_share_slots || !gap)
        return false;
    if (frame->has_temporaries || gap > (is_top ? LARGEST_PADDING_AT_TOP : LARGEST_PADDING) ||
        has_size_within(frame->unplaced_sizes, size, gap) ||
        has_size_within(frame->returned_sizes, size, gap))
        return true;
    /* A compound literal is initialised in full, and nothing writes to mere padding. */
    builder->writes =
        builder->writes ?: frame_writes(builder->module, frame->code, builder->frame_rows);
    return ranges_find(builder->writes, slot->end) != NULL;
}

static void add_scopes(struct builder *builder, struct variable *first, const struct variable *end,
                       uint32_t slot)
{
    g_autoptr(GArray) code = NEW_ARRAY(struct range);

    for (struct variable *variable = first; variable < end; variable++)
        add_die_ranges(&variable->scope, code);
    ranges_merge(code);
    FOR_EACH (struct range, range, code) {
        struct range_row row = {.start = scope_key(slot, range->start),
                                .end = scope_key(slot, range->end)};

        g_array_append_val(builder->tables.scopes, row);
    }
}

/* Makes one slot of the variables that overlap `first`. Returns the first one that does not. */
static struct variable *add_slot(struct builder *builder, const struct function_frame *frame,
                                 struct variable *first, uint64_t top)
{
    struct variable *all_end = ELEMENT(struct variable, frame->variables, frame->variables->len);
    struct variable *next = first, *largest = first;
    struct range_row row = {.start = first->start, .end = first->end, .object.exact = true};

    for (; next < all_end && next->start < row.end; next++) {
        row.object.exact &= next->start == first->start && next->end == first->end;
        row.end = MAX(row.end, next->end);
        if (next->end - next->start > largest->end - largest->start)
            largest = next;
    }
    if (row.end > top)
        return next;

    bool is_top = next == all_end || next->start >= top;
    uint64_t gap = (is_top ? top : next->start) - row.end;
    if (may_hide_object(builder, frame, &row, gap, is_top)) {
        row.object.slack = gap;
        row.object.exact = false;
    }
    g_array_append_val(builder->module->slot_names, largest->die);
    row.object.id = builder->module->slot_names->len;
    row.start += (uint64_t)builder->function_count << 32;
    row.end += (uint64_t)builder->function_count << 32;
    g_array_append_val(builder->tables.slots, row);
    add_scopes(builder, first, next, row.object.id);
    return next;
}

static void add_function(struct function_frame *frame, void *context)
{
    struct builder *builder = context;
    g_autoptr(GArray) sp_distances = NEW_ARRAY(int32_t);
    struct frame_shape shape = {.sp_distances = sp_distances};

    read_shape(builder, frame->code, &shape);
    if (!rebase_variables(frame, &shape))
        return;
    builder->function_count++;
    for (struct variable *at = ELEMENT(struct variable, frame->variables, 0);
         at <= ELEMENT(struct variable, frame->variables, frame->variables->len - 1);)
        at = add_slot(builder, frame, at, slot_key(0, -(int32_t)shape.saved_bytes));
    g_clear_pointer(&builder->writes, g_array_unref);
    FOR_EACH (struct range, range, frame->code) {
        struct range_row row = {
            .start = range->start, .end = range->end, .function = builder->function_count};

        g_array_append_val(builder->tables.functions, row);
    }
}

/* Where the linker folded two functions into one, neither's variables can be trusted. */
static void drop_folded_functions(GArray *rows)
{
    guint kept = 0;
    uint64_t covered = 0;

    ranges_sort(rows);
    for (guint i = 0; i < rows->len; i++) {
        struct range_row row = *ELEMENT(struct range_row, rows, i);

        if (row.start >= covered &&
            (i + 1 == rows->len || ELEMENT(struct range_row, rows, i + 1)->start >= row.end))
            *ELEMENT(struct range_row, rows, kept++) = row;
        covered = MAX(covered, row.end);
    }
    g_array_set_size(rows, kept);
}

struct stack_tables stack_tables(struct module *module, const GArray *frame_rows)
{
    struct builder builder = {.module = module,
                              .frame_rows = frame_rows,
                              .tables = {NEW_ARRAY(struct range_row), NEW_ARRAY(struct range_row),
                                         NEW_ARRAY(struct range_row)}};

    module->slot_names = keep_array(sizeof(Dwarf_Die));
    /* libc's own buffers are not worth the time and memory that unpacking its DWARF takes. */
    if (!module_is_libc(module))
        visit_function_frames(module, add_function, &builder);
    drop_folded_functions(builder.tables.functions);
    return builder.tables;
}
