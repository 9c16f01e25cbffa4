#include "logs/scan.h"

#include "base/diagnostics.h"

#define MOST_HINTS 1000
#define MOST_LISTED 12

bool scan_more(struct scan *scan)
{
    scan->hand_over(scan);
    return input_read(&scan->input);
}

bool scan_fail(struct scan *scan, uint64_t line, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    if (!scan->problem)
        scan->problem = g_strdup_printf("%s:%lu: %s", scan->sheet->file, line, message);
    return false;
}

bool scan_ended_well(struct scan *scan, uint64_t line)
{
    return !scan->input.problem ||
           scan_fail(scan, line, "cannot read the log: %s", scan->input.problem);
}

void scan_note_column(struct scan *scan, const char *name, int slot)
{
    if (slot != NO_SLOT)
        scan->has_slot[slot] = true;
    if (*name && scan->names->len < MOST_HINTS)
        g_ptr_array_add(scan->names, plain_name(name));
}

static const struct cell_request *missing_request(const struct scan *scan)
{
    for (guint i = 0; i < scan->options->cells->len; i++)
        if (!scan->has_slot[scan->columns->request_slots[i]] &&
            scan->columns->request_slots[i] != scan->columns->whole_slot)
            return ELEMENT(struct cell_request, scan->options->cells, i);
    return NULL;
}

static const char *missing_named_time(const struct scan *scan)
{
    for (GStrv name = scan->columns->named_times; name && *name; name++)
        if (!scan->has_slot[columns_find(scan->columns, *name)])
            return *name;
    return NULL;
}

static bool lacks_time(const struct scan *scan)
{
    return (scan->options->needs_time || scan->options->time_format || scan->options->sorts) &&
           !memchr(scan->has_slot, true, scan->columns->time_slots);
}

bool scan_has_every_column(const struct scan *scan)
{
    return !missing_named_time(scan) && !lacks_time(scan) && !missing_request(scan);
}

static const char *list_of_columns(const struct scan *scan)
{
    GString *list = g_string_new(NULL);

    for (guint i = 0; i < MIN(scan->names->len, MOST_LISTED); i++)
        g_string_append_printf(list, "%s%.40s", i ? ", " : "; the columns are ",
                               (const char *)scan->names->pdata[i]);
    if (scan->names->len > MOST_LISTED)
        g_string_append(list, " and more");
    return keep(g_string_free(list, false));
}

static const char *hint_for(const struct scan *scan, const char *name)
{
    g_autofree char *plain = plain_name(name);
    struct suggestion suggestion = {.typed = plain};

    FOR_EACH_POINTER (const char, known, scan->names)
        suggestion_consider(&suggestion, known);
    return suggestion.best ? suggestion_text(&suggestion) : list_of_columns(scan);
}

bool scan_report(const struct scan *scan)
{
    if (scan->problem)
        return fail("%s", scan->problem);
    if (!scan->checked)
        return true;
    const char *time = missing_named_time(scan);
    if (time)
        return fail("%s has no column '%s' for --time%s", scan->checked, time,
                    hint_for(scan, time));
    if (lacks_time(scan))
        return fail("%s has no column called time, timestamp or date, so name one with --time%s",
                    scan->checked, list_of_columns(scan));
    const struct cell_request *request = missing_request(scan);
    if (request)
        request->report_missing(request, scan->checked, hint_for(scan, request->name));
    return !request;
}
