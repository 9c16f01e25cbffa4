#include "base/memory.h"

struct kept {
    void *memory;
    GDestroyNotify release;
};

static GArray *kept;
static guint kept_for_good;
static GMutex kept_lock;

void *keep_with(void *memory, GDestroyNotify release)
{
    struct kept entry = {memory, release};

    g_mutex_lock(&kept_lock);
    if (!kept)
        kept = NEW_ARRAY(struct kept);
    g_array_append_val(kept, entry);
    g_mutex_unlock(&kept_lock);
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

GArray *keep_fixed_array(size_t element_size, guint most)
{
    return keep_with(g_array_sized_new(false, true, element_size, most),
                     (GDestroyNotify)g_array_unref);
}

GPtrArray *keep_list()
{
    return keep_with(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

void release_kept()
{
    if (!kept)
        return;
    for (guint i = kept_for_good; i < kept->len; i++)
        ELEMENT(struct kept, kept, i)->release(ELEMENT(struct kept, kept, i)->memory);
    g_array_set_size(kept, kept_for_good);
}

void keep_for_good()
{
    kept_for_good = kept ? kept->len : 0;
}
