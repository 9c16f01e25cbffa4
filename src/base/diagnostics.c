#include "base/diagnostics.h"

#include <stdio.h>
#include <string.h>

void append_printable(GString *out, const char *text, size_t length)
{
    for (const char *at = text, *end = text + length; at < end;) {
        const char *plain = at;

        while (at < end && g_ascii_isprint(*at))
            at++;
        append_bytes(out, plain, at - plain);
        if (at == end)
            break;
        gunichar character = g_utf8_get_char_validated(at, end - at);

        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            g_string_append_unichar(out, character);
            at = g_utf8_next_char(at);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*at++);
        }
    }
}

G_GNUC_PRINTF(2, 0) static void print_line(const char *prefix, const char *format, va_list values)
{
    g_autofree char *message = g_strdup_vprintf(format, values);
    g_autoptr(GString) line = g_string_new(prefix);

    append_printable(line, message, strlen(message));
    fprintf(stderr, "%s\n", line->str);
}

void report_error(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    print_line("contrace: ", format, values);
    va_end(values);
}

void warn(const char *format, ...)
{
    va_list values;

    va_start(values, format);
    print_line("contrace: warning: ", format, values);
    va_end(values);
}

#define LONGEST_COMPARED_NAME 63

/* Edits that turn one name into the other, with a swap of neighbours counting as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char cost[LONGEST_COMPARED_NAME + 1][LONGEST_COMPARED_NAME + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            int best = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed), length = strlen(candidate);
    size_t limit = suggestion->best ? suggestion->distance - 1 : typed_length / 3 + 1;

    if (MAX(typed_length, length) > LONGEST_COMPARED_NAME ||
        MAX(typed_length, length) - MIN(typed_length, length) > limit)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
    if (distance && distance <= limit && distance < MAX(typed_length, length)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(const struct suggestion *suggestion)
{
    return suggestion->best ? keep(g_strdup_printf("; did you mean '%s'?", suggestion->best)) : "";
}
