#include "base/ranges.h"

static const struct range *range_at(const GArray *ranges, guint index)
{
    return (const void *)(ranges->data +
                          (size_t)index * g_array_get_element_size((GArray *)ranges));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end)
{
    struct range range = {start, end};

    if (start < end)
        g_array_append_val(ranges, range);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

void ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_ranges);
}

void ranges_merge(GArray *ranges)
{
    guint count = 0;

    ranges_sort(ranges);
    FOR_EACH (struct range, range, ranges) {
        struct range *last = count ? ELEMENT(struct range, ranges, count - 1) : NULL;

        if (last && range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else
            *ELEMENT(struct range, ranges, count++) = *range;
    }
    g_array_set_size(ranges, count);
}

void ranges_intersect(GArray *ranges, const GArray *others)
{
    guint count = ranges->len;

    for (guint i = 0, j = 0; i < count && j < others->len;) {
        struct range a = *range_at(ranges, i), b = *range_at(others, j);

        ranges_add(ranges, MAX(a.start, b.start), MIN(a.end, b.end));
        if (a.end < b.end)
            i++;
        else
            j++;
    }
    if (count)
        g_array_remove_range(ranges, 0, count);
}

guint ranges_after(const GArray *ranges, uint64_t address)
{
    guint low = 0, high = ranges->len;

    while (low < high) {
        guint middle = low + (high - low) / 2;

        if (range_at(ranges, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const void *ranges_find(const GArray *ranges, uint64_t address)
{
    guint after = ranges_after(ranges, address);

    return after && address < range_at(ranges, after - 1)->end ? range_at(ranges, after - 1) : NULL;
}
