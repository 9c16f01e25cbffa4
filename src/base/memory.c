#include "base/memory.h"

struct kept {
    void *memory;
    GDestroyNotify release;
};

static GArray *kept;

void *keep_with(void *memory, GDestroyNotify release)
{
    struct kept entry = {memory, release};

    if (!kept)
        kept = NEW_ARRAY(struct kept);
    g_array_append_val(kept, entry);
    return memory;
}

void *keep(void *memory)
{
    return keep_with(memory, g_free);
}

GArray *keep_array(size_t element_size)
{
    return keep_with(g_array_new(false, true, element_size), (GDestroyNotify)g_array_unref);
}

GPtrArray *keep_list(void)
{
    return keep_with(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

void release_kept(void)
{
    if (!kept)
        return;
    FOR_EACH (struct kept, entry, kept)
        entry->release(entry->memory);
    g_clear_pointer(&kept, g_array_unref);
}
