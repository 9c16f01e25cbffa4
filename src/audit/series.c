#include "audit/series.h"

#include "output/json.h"

static struct bucket join(struct bucket early, struct bucket late)
{
    if (!early.count || !late.count)
        return early.count ? early : late;
    return (struct bucket){early.count + late.count, MIN(early.least, late.least),
                           MAX(early.most, late.most), early.sum + late.sum, late.last};
}

static void widen(struct series *series)
{
    for (size_t i = 0; i < SERIES_BUCKETS; i++)
        series->buckets[i] = i < SERIES_BUCKETS / 2
                                 ? join(series->buckets[2 * i], series->buckets[2 * i + 1])
                                 : (struct bucket){0};
    series->shift++;
}

struct bucket *series_reach(struct series *series, struct moment_in_log moment)
{
    if (moment.time > 0 && !series->is_timed) {
        for (int width = 1; width < SERIES_BUCKETS; width *= 2)
            widen(series);
        series->shift = 0;
        series->is_timed = true;
    }

    uint64_t place = series->is_timed ? (uint64_t)MAX(moment.time, 0) : moment.row;
    while (place >> series->shift >= SERIES_BUCKETS)
        widen(series);
    return &series->buckets[place >> series->shift];
}

void series_add(struct series *series, struct moment_in_log moment, double value)
{
    struct bucket *bucket = series_reach(series, moment);

    *bucket = join(*bucket, (struct bucket){1, value, value, value, value});
}

void json_put_series(struct sink *sink, const char *key, struct series *series,
                     struct moment_in_log end)
{
    series_reach(series, end);
    json_open(sink, key, '[');
    for (uint64_t i = 0; i < SERIES_BUCKETS; i++) {
        const struct bucket *bucket = &series->buckets[i];

        if (!bucket->count)
            continue;
        json_open(sink, NULL, '{');
        json_put_count(sink, "from", i << series->shift);
        json_put_count(sink, "to", (i + 1) << series->shift);
        json_put_count(sink, "count", bucket->count);
        json_put_real(sink, "least", bucket->least);
        json_put_real(sink, "most", bucket->most);
        json_put_real(sink, "mean", bucket->sum / (double)bucket->count);
        json_put_real(sink, "last", bucket->last);
        json_close(sink, '}');
    }
    json_close(sink, ']');
}
