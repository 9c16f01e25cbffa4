/* Memory for the things that last as long as the job: syntax trees, types and names. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* Takes over g_malloc'ed memory. */
void *keep(void *memory);
void *keep_with(void *memory, GDestroyNotify release);
GArray *keep_array(size_t element_size);
/* Up to `most` elements never move, so another thread can read those that it knows of. */
GArray *keep_fixed_array(size_t element_size, guint most);
GPtrArray *keep_list();
void release_kept();
/* For running many jobs in one process: release_kept spares what has been kept so far. */
void keep_for_good();

#define KEEP_NEW(type) ((type *)keep(g_new0(type, 1)))
#define KEEP_COPY(value) ((typeof(value) *)keep(g_memdup2(&(value), sizeof(value))))

#define NEW_ARRAY(type) g_array_new(false, true, sizeof(type))
#define ELEMENT(type, array, index) (&g_array_index(array, type, index))
#define LAST_ELEMENT(type, array) ((array)->len ? ELEMENT(type, array, (array)->len - 1) : NULL)

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration. */
#define FOR_EACH(type, item, array)                                                                \
    for (type *item = (type *)(void *)(array)->data;                                               \
         item && item < (type *)(void *)(array)->data + (array)->len; item++)

#define FOR_EACH_POINTER(type, item, list)                                                         \
    for (type **item##_at = (type **)(list)->pdata, *item;                                         \
         item##_at && item##_at < (type **)(list)->pdata + (list)->len && (item = *item##_at);     \
         item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For sorting: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* g_string_append_len, inline as GLib has it from 2.76 on. A record is made of many short pieces.
 */
static inline void append_bytes(GString *out, const char *bytes, size_t length)
{
    if (G_UNLIKELY(out->len + length >= out->allocated_len)) {
        g_string_append_len(out, bytes, (gssize)length);
        return;
    }
    *(char *)mempcpy(out->str + out->len, bytes, length) = '\0';
    out->len += length;
}
