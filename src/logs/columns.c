#include "logs/columns.h"

#include <string.h>

char *plain_name(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *composed = g_utf8_normalize(valid, -1, G_NORMALIZE_ALL_COMPOSE);
    GString *plain = g_string_new(NULL);
    bool follows_gap = false;

    for (const char *at = composed; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool is_gap = !g_unichar_isalnum(character);

        if (!is_gap && follows_gap && plain->len)
            g_string_append_c(plain, '_');
        if (!is_gap)
            g_string_append_unichar(plain, g_unichar_tolower(character));
        follows_gap = is_gap;
    }
    return g_string_free(plain, false);
}

int columns_find(const struct columns *columns, const char *name)
{
    g_autofree char *plain = plain_name(name);
    guint slot;

    return g_ptr_array_find_with_equal_func(columns->names, plain, g_str_equal, &slot) ? (int)slot
                                                                                       : NO_SLOT;
}

static int add_column(struct columns *columns, const char *name)
{
    int slot = columns_find(columns, name);

    if (strcmp(name, WHOLE_ROW) == 0) {
        g_ptr_array_add(columns->names, g_strdup(name));
        return columns->whole_slot = (int)columns->names->len - 1;
    }
    if (slot != NO_SLOT)
        return slot;
    g_ptr_array_add(columns->names, plain_name(name));
    return (int)columns->names->len - 1;
}

void columns_init(struct columns *columns, const struct log_options *options)
{
    static const char *const usual_times[USUAL_TIME_SLOTS + 1] = {
        [SLOT_TIMESTAMP] = "timestamp", [SLOT_TIME] = "time", [SLOT_DATE] = "date"};
    const char *const *times = usual_times;

    *columns = (struct columns){.names = g_ptr_array_new_with_free_func(g_free),
                                .request_slots = g_new(int, options->cells->len),
                                .whole_slot = NO_SLOT};
    if (options->time_columns && *options->time_columns) {
        columns->named_times = g_strsplit(options->time_columns, ",", -1);
        times = (const char *const *)columns->named_times;
    }
    for (; *times; times++)
        add_column(columns, *times);
    columns->time_slots = (int)columns->names->len;
    for (guint i = 0; i < options->cells->len; i++)
        columns->request_slots[i] =
            add_column(columns, ELEMENT(struct cell_request, options->cells, i)->name);
}

void columns_clear(struct columns *columns)
{
    g_ptr_array_unref(columns->names);
    g_strfreev(columns->named_times);
    g_free(columns->request_slots);
}
