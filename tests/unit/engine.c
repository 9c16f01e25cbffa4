/* The order of rows and timers at one instant, which real probes cannot be made to hit. */
#include "unit.h"

#include "language/parser.h"
#include "monitors/engine.h"

struct entry {
    int seconds, event, port, bytes;
};

enum { OPEN, SEND };

#define SECOND 1000000000LL

static void note_reading(const struct reading *reading, void *log)
{
    g_string_append_printf(log, "%s=%g@%lld ", reading->measure->name,
                           datum_to_real(reading->value), reading->time / SECOND);
}

static void assert_readings(const char *statistics, const struct entry *entries, size_t count,
                            int end, const char *expected)
{
    struct specification specification = specification_new();
    struct network network;
    g_autoptr(GString) log = g_string_new(NULL);

    assert_true(parse_source(source_from_text("events", "event open = call f; event send = call g"),
                             &specification));
    assert_true(parse_source(source_from_text("statistics", statistics), &specification));
    assert_true(network_build(&network, &specification, false));

    struct engine *engine = engine_new(&network, (struct engine_limits){100}, 0,
                                       (struct engine_listener){note_reading, log});
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        const GArray *columns = ELEMENT(struct stream, network.streams, entry->event)->columns;
        struct datum values[2];
        struct row row = {.time = entry->seconds * SECOND,
                          .labels = 1U << entry->event,
                          .present = 1U << entry->event};

        for (guint i = 0; i < columns->len; i++)
            values[i] = datum_integer(
                g_str_has_suffix(ELEMENT(struct column, columns, i)->label, "port") ? entry->port
                                                                                    : entry->bytes);
        row.columns[entry->event] = values;
        engine_step(engine, &row);
    }
    engine_advance(engine, end * SECOND);
    assert_string_equal(log->str, expected);
    engine_free(engine);
    release_kept();
}

static const struct entry transfers[] = {{0, OPEN, 1},    {1, SEND, 1, 10}, {2, OPEN, 2},
                                         {3, SEND, 2, 5}, {4, SEND, 1, 30}, {6, SEND, 1, 7}};

static void a_row_on_a_deadline_is_in_time(void **state)
{
    assert_readings("stat sent = sum(send.bytes) from open for 4s per port; stat typical = "
                    "mean(sent.closed); emit typical",
                    transfers, G_N_ELEMENTS(transfers), 7,
                    "sent=40@4 typical=40@4 sent=5@6 typical=22.5@6 ");
}

static void a_row_on_a_boundary_belongs_to_the_new_period(void **state)
{
    assert_readings("stat n = count(send) from every(2s) until every(2s)", transfers,
                    G_N_ELEMENTS(transfers), 10, "n=1@4 n=1@6 n=1@8 n=0@10 ");
}

static void a_reset_on_the_deadline_forestalls_it(void **state)
{
    assert_readings("stat quiet = count(after(2s, send)); emit quiet", transfers,
                    G_N_ELEMENTS(transfers), 20, "quiet=1@8 ");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_on_a_deadline_is_in_time),
        cmocka_unit_test(a_row_on_a_boundary_belongs_to_the_new_period),
        cmocka_unit_test(a_reset_on_the_deadline_forestalls_it)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
