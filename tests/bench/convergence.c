/* How often the limit monitors are right after N independent letters. This is the kernel's own
 * code. */
#include <glib.h>
#include <stdint.h>
#include <stdio.h>

#include "shared/limit_monitors.h"

#define RUNS 200

struct source {
    const char *name;
    int letters;
    bool is_zipf; /* letter k weighs 1/k; otherwise the first weighs 1.1 and the others 1 */
    double *cumulative;
};

static void weigh(struct source *source)
{
    double total = 0;

    source->cumulative = g_new0(double, source->letters);
    for (int k = 0; k < source->letters; k++)
        source->cumulative[k] = total += source->is_zipf ? 1.0 / (k + 1) : k ? 1 : 1.1;
    for (int k = 0; k < source->letters; k++)
        source->cumulative[k] /= total;
}

static int letter_at(const struct source *source, double share)
{
    int low = 0, high = source->letters - 1;

    while (low < high) {
        int middle = (low + high) / 2;

        if (source->cumulative[middle] > share)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool is_near_middle(const struct source *source, struct value answer)
{
    return (int)answer.bits >= letter_at(source, 0.49) &&
           (int)answer.bits <= letter_at(source, 0.51);
}

static void measure(const struct source *source, long events, GRand *random)
{
    struct statistic_settings adaptive = {.low = value_signed(INT64_MIN),
                                          .high = value_signed(INT64_MAX)};
    struct statistic_settings plain = adaptive;
    int right[3] = {0};

    plain.steps_by_one = true;
    for (int run = 0; run < RUNS; run++) {
        struct limit_monitor mode = {0}, median = {0}, plain_median = {0};

        for (long i = 0; i < events; i++) {
            struct value letter = value_unsigned(letter_at(source, g_rand_double(random)));

            step_mode(&mode, letter);
            step_median(&median, &adaptive, letter);
            step_median(&plain_median, &plain, letter);
        }
        right[0] += mode.answer.bits == 0;
        right[1] += is_near_middle(source, median.answer);
        right[2] += is_near_middle(source, plain_median.answer);
    }
    printf("  %-12s %8d %8ld %5d%% %6d%% %12d%%\n", source->name, source->letters, events,
           100 * right[0] / RUNS, 100 * right[1] / RUNS, 100 * right[2] / RUNS);
}

int main()
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    puts("Right in 200 runs    letters   events   mode  median  plain_median");
    for (int is_zipf = 1; is_zipf >= 0; is_zipf--) {
        for (const int *letters = (const int[]){16, 1000, 1000000, 0}; *letters; letters++) {
            struct source source = {is_zipf ? "Zipf" : "near-uniform", *letters, is_zipf};

            weigh(&source);
            measure(&source, 10000, random);
            measure(&source, 1000000, random);
            g_free(source.cumulative);
        }
    }
    return 0;
}
