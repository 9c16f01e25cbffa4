/* The targets that are text. Each goes through the commands, as a user's file would. */
#include <getopt.h>
#include <unistd.h>

#include "fuzz.h"
#include "logs/stamp.h"
#include "probes/suppress.h"

int contrace_main(int count, char **arguments);
#define main contrace_main
#include "cli/main.c" /* NOLINT(bugprone-suspicious-include): libFuzzer has the real main. */
#undef main

#define CONTRACE(...) contrace((const char *[]){"contrace", __VA_ARGS__, NULL})

static const char charges[] = "time,amount,description,HiddenState\n"
                              "0,900,PAYROLL,N\n1,-20,CHECK,N\n1,,,S\n2.5,7.5,CASINO,S\n"
                              "4,18446744073709551615,CASINO,S\n9,-9223372036854775808,x,N\n";

bool __real_sink_open(struct sink *sink, const char *path, enum format format);

/* A contract can name a file to log to, and a fuzzed one could name any. */
/* NOLINTNEXTLINE(misc-use-internal-linkage): the linker sends calls of sink_open here. */
bool __wrap_sink_open(struct sink *sink, const char *path, enum format format)
{
    return __real_sink_open(sink, path ? "/dev/null" : NULL, format);
}

static int contrace(const char **arguments)
{
    optind = 0;
    return run((int)g_strv_length((char **)arguments), (char **)arguments);
}

static void close_file(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static const char *path_holding(const void *data, size_t size)
{
    int fd = file_holding(data, size);

    keep_with(GINT_TO_POINTER(fd), close_file);
    return keep(g_strdup_printf("/proc/self/fd/%d", fd));
}

/* The log is brief, since even a period of 1ns takes a step each time. */
void fuzz_language(const uint8_t *data, size_t size)
{
    const char *path = path_holding(data, size);

    if (CONTRACE("check", path) == EXIT_CLEAN)
        CONTRACE("replay", "-f", path, "--time-format=us", path_holding(charges, strlen(charges)));
}

void fuzz_suppressions(const uint8_t *data, size_t size)
{
    GArray *suppressions = keep_array(sizeof(struct suppression));

    if (suppressions_read(path_holding(data, size), suppressions))
        is_suppressed(suppressions, "memcpy", "memcpy",
                      &(struct code_place){.function = "f", .file = "/a/b.c", .module = ""});
}

/* The first line is the format, if it is not empty, and each of the others is a time. */
void fuzz_times(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    g_autoptr(GString) log = g_string_new("time,n\n");
    struct stamp stamp;

    if (!*text)
        return;
    for (char **line = lines + 1; *line; line++) {
        parse_stamp(*line, &stamp);
        parse_formatted_stamp(*line, lines[0], &stamp);
        g_string_append_printf(log, "\"%s\",1\n", *line);
    }
    CONTRACE("replay", "-e", "event e = row; emit e(n); rule r = too_close(E: e, T: 1s)",
             path_holding(log->str, log->len), *lines[0] ? "--time-format" : NULL, lines[0]);
}

/* The length chooses the options, so that any log is a seed as it stands. */
void fuzz_log(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"--json", "--text", "--sort", "--reverse",
                                          "--decimal=comma"};

    CONTRACE("replay", "-e",
             "event e = row when amount > 0 with word = match(description, \"[A-Z]+\")\n"
             "emit e(amount, description); stat s = variance(e.amount) per word\n"
             "stat t = top(description, 2); rule r = too_far(E: e, T: 5s) per description",
             options[size % G_N_ELEMENTS(options)], path_holding(data, size));
}

void fuzz_model(const uint8_t *data, size_t size)
{
    CONTRACE("replay", "-e",
             "model mood { observe amount; observe description }\n"
             "event e = row when mood == \"S\"; rule r = too_close(E: e, T: 2s)\n"
             "stat p = probability(mood == \"S\"); stat s = max(surprise(mood))",
             "--every-row", "--model", path_holding(data, size),
             path_holding(charges, strlen(charges)));
}

/* These are the events of tests/data/format_1.recording. */
void fuzz_recording(const uint8_t *data, size_t size)
{
    const char *path = path_holding(data, size);

    CONTRACE("replay", "-e",
             "event opens = call note; event closes = call note; event e = call note; emit e\n"
             "contract note { pre small: value < 4 }\n"
             "stat s = sum(e.value) per word, host\n"
             "rule r = no_response(P: opens, Q: closes, T: 1ms) per key",
             size % 2 ? "--json" : "--text", "--host=a", path,
             size % 3 ? NULL : path_holding(data, size));
}
