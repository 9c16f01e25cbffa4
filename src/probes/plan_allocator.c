/* The probes on the allocator that --heap track needs. */
#include "probes/plan.h"
#include "target/symbols.h"
#include "x86/jemalloc.h"

static const struct {
    const char *name;
    enum allocator_role role;
    uint8_t used_arguments;
} allocator_functions[] = {
    {"malloc", ALLOCATOR_MALLOC, 0b1},
    {"valloc", ALLOCATOR_MALLOC, 0b1},
    {"calloc", ALLOCATOR_CALLOC, 0b11},
    {"realloc", ALLOCATOR_REALLOC, 0b11},
    {"memalign", ALLOCATOR_MEMALIGN, 0b10},
    {"aligned_alloc", ALLOCATOR_MEMALIGN, 0b10},
    {"posix_memalign", ALLOCATOR_POSIX_MEMALIGN, 0b101},
    {"pvalloc", ALLOCATOR_UNTRACKED, 0},
    {"free", ALLOCATOR_RELEASE, 0b1},
    {"free_sized", ALLOCATOR_RELEASE, 0b1},
    {"free_aligned_sized", ALLOCATOR_RELEASE, 0b1},
    {"reallocarray", ALLOCATOR_RELEASE, 0b1},
    /* A program that asks for a block's real size may use all of it. */
    {"malloc_usable_size", ALLOCATOR_MEASURE, 0b1},
    /* Other allocators' own ways to free, resize or measure a block from malloc. */
    {"dallocx", ALLOCATOR_RELEASE, 0b1},
    {"sdallocx", ALLOCATOR_RELEASE, 0b1},
    {"rallocx", ALLOCATOR_RELEASE, 0b1},
    {"xallocx", ALLOCATOR_RELEASE, 0b1},
    {"sallocx", ALLOCATOR_MEASURE, 0b1},
};

/* Every overload of new, new[], delete and delete[]. They count if the allocator has its own. */
static const struct {
    const char *prefix;
    enum allocator_role role;
} operators[] = {{"_Znwm", ALLOCATOR_NEW},
                 {"_Znam", ALLOCATOR_NEW},
                 {"_ZdlPv", ALLOCATOR_RELEASE},
                 {"_ZdaPv", ALLOCATOR_RELEASE}};

static const struct definition *linked_function(const struct process *process, const char *name)
{
    const GArray *definitions = find_linked_function(process, name);
    const struct definition *definition = LAST_ELEMENT(struct definition, definitions);

    return definition && definition->entry ? definition : NULL;
}

static void probe_allocator(const struct process *process, struct image *image,
                            const struct definition *allocate, const char *name,
                            enum allocator_role role, uint8_t used_arguments)
{
    const struct definition *definition = linked_function(process, name);

    if (!definition || definition->module != allocate->module ||
        module_is_libc_at(definition->module, definition->entry) !=
            module_is_libc_at(allocate->module, allocate->entry))
        return;

    struct function *function = image_function(image, definition);
    function->allocator = role;
    function->placement.used_arguments |= used_arguments;
}

static void probe_operators(const struct process *process, struct image *image,
                            const struct definition *allocate)
{
    const GArray *symbols = module_symbols(allocate->module)->defined;

    FOR_EACH (struct symbol, symbol, symbols)
        for (size_t i = 0; symbol->is_exported && i < G_N_ELEMENTS(operators); i++)
            if (g_str_has_prefix(symbol->name, operators[i].prefix))
                probe_allocator(process, image, allocate, symbol->name, operators[i].role, 0b1);
}

void plan_allocator(struct plan *plan, const struct process *process, struct image *image)
{
    const struct definition *allocate =
        plan->program.uses_fits ? linked_function(process, "malloc") : NULL;

    image->heap = HEAP_INSPECT;
    if (!allocate)
        return;
    const struct symbol *glibc = module_symbol(allocate->module, "__libc_malloc");
    bool is_in_libc = module_is_libc_at(allocate->module, allocate->entry);
    image->has_glibc_heap = is_in_libc && glibc && glibc->start == allocate->entry;
    image->has_musl_heap = is_in_libc && !image->has_glibc_heap;
    if (!is_in_libc && find_jemalloc_tables(allocate->module, &image->jemalloc_tables))
        image->jemalloc = allocate->module;
    if (plan->wanted_heap != HEAP_TRACK)
        return;
    /* Its free may be inlined, and a block that is freed unseen would cause false alarms. */
    if (allocate->module->is_executable && !is_in_libc) {
        note_blind_spot(plan, "the program has a malloc of its own, so heap sizes are not tracked");
        return;
    }

    image->heap = HEAP_TRACK;
    for (size_t i = 0; i < G_N_ELEMENTS(allocator_functions); i++)
        probe_allocator(process, image, allocate, allocator_functions[i].name,
                        allocator_functions[i].role, allocator_functions[i].used_arguments);
    probe_operators(process, image, allocate);
}
