#include "probes/sampling.h"

#include <bpf/bpf.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "probes/packed.h"

#define SAMPLING_INTERVAL_NS 100000000
#define REST_PER_WORK 10

enum { TICKS_IDLE = 3, TICKS_WAITING = 4, TICK_KINDS = 8 };

struct sampler sampler_new(const struct network *network, int rate_map)
{
    struct sampler sampler = {.network = network, .rate_map = rate_map};

    FOR_EACH (struct stream, stream, network->streams)
        sampler.is_needed |= stream->sample_rate != NULL;
    return sampler;
}

bool sampler_is_due(const struct sampler *sampler)
{
    return sampler->is_needed && monotonic_ns() >= sampler->due;
}

void sampler_rest(struct sampler *sampler, int64_t time_taken)
{
    sampler->due = monotonic_ns() + MAX(SAMPLING_INTERVAL_NS, REST_PER_WORK * time_taken);
}

/* The busy share of all CPUs since the last look. */
static void measure_load(struct sampler *sampler)
{
    g_autofree char *text = NULL;
    uint64_t busy = 0, all = 0;

    if (!g_file_get_contents("/proc/stat", &text, NULL, NULL) || !g_str_has_prefix(text, "cpu "))
        return;
    char *at = text + strlen("cpu ");
    for (int kind = 0; kind < TICK_KINDS; kind++) {
        uint64_t ticks = g_ascii_strtoull(at, &at, 10);

        all += ticks;
        busy += kind == TICKS_IDLE || kind == TICKS_WAITING ? 0 : ticks;
    }
    if (sampler->all_ticks && all < sampler->all_ticks + 2)
        return;
    sampler->load =
        fmin((double)(busy - sampler->busy_ticks) / (double)(all - sampler->all_ticks), 1);
    sampler->busy_ticks = busy;
    sampler->all_ticks = all;
}

static void set_rate(const struct sampler *sampler, struct engine *engine,
                     const struct stream *stream, const struct key *key)
{
    struct datum rate =
        engine_evaluate(engine, stream->sample_keys, stream->sample_rate, key, sampler->load);
    struct sample_key map_key = {stream->event->index, key ? digest_key(key) : 0};
    /* fmin takes an undefined rate as 1: what cannot be judged is watched. */
    __u64 threshold = (__u64)(fmax(fmin(datum_to_real(rate), 1), 0) * SAMPLE_ALWAYS);

    bpf_map_update_elem(sampler->rate_map, &map_key, &threshold, BPF_ANY);
}

void sampler_update(struct sampler *sampler, struct engine *engine)
{
    measure_load(sampler);
    FOR_EACH (struct stream, stream, sampler->network->streams) {
        if (!stream->sample_rate)
            continue;
        g_autoptr(GPtrArray) keys = engine_keys(engine, stream->sample_keys);

        set_rate(sampler, engine, stream, NULL);
        FOR_EACH_POINTER (const struct key, key, keys)
            set_rate(sampler, engine, stream, key);
    }
}
