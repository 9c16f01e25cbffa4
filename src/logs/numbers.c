#include "logs/numbers.h"

#include "base/diagnostics.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_DIGITS ((wide_integer)1000000000000000 * 1000000000000000)
#define EXACT_IN_DOUBLE ((wide_integer)1 << 53)

static void add_digit(struct decimal *number, char digit)
{
    if (number->digits < MOST_DIGITS)
        number->digits = number->digits * 10 + (digit - '0');
    else
        number->exponent++;
}

static size_t count_digits(const char *text)
{
    size_t count = 0;

    while (g_ascii_isdigit(text[count]))
        count++;
    return count;
}

/* The length of a thousands separator that has its three digits after it, or 0. */
static size_t separator_length(const char *at, char mark)
{
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};

    for (size_t i = 0; *at && *at != mark && i < G_N_ELEMENTS(separators); i++) {
        size_t length = strlen(separators[i]);

        if (!strncmp(at, separators[i], length) && count_digits(at + length) == 3)
            return length;
    }
    return 0;
}

static const char *parse_exponent(const char *at, struct decimal *number)
{
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
    size_t count = count_digits(digits);
    if (!count || count > 3)
        return at;
    number->exponent += (int)strtol(at + 1, NULL, 10);
    number->is_whole = false;
    return digits + count;
}

static bool parse_with_mark(const char *at, char mark, struct decimal *number)
{
    size_t minus = *at == '-' ? 1 : g_str_has_prefix(at, "\u2212") ? strlen("\u2212") : 0;

    at += minus ? minus : *at == '+';
    size_t count = count_digits(at), skipped;
    bool may_be_grouped = count && count <= 3 && *at != '0';
    *number = (struct decimal){.is_whole = true, .has_leading_zero = count > 1 && *at == '0'};
    do {
        while (g_ascii_isdigit(*at))
            add_digit(number, *at++);
        skipped = may_be_grouped ? separator_length(at, mark) : 0;
        at += skipped;
    } while (skipped);
    if (*at == mark) {
        number->is_whole = false;
        for (at++; g_ascii_isdigit(*at); count++, number->exponent--)
            add_digit(number, *at++);
    }
    if (minus)
        number->digits = -number->digits;
    return count && !*parse_exponent(at, number);
}

/* The decimal mark that alone makes a number of the text, or 0. */
static char proved_mark(const char *text)
{
    struct decimal number;
    bool takes_point = parse_with_mark(text, '.', &number);

    if (takes_point == parse_with_mark(text, ',', &number))
        return 0;
    /* 192.168.100.200 is more likely an address than a number, so it proves nothing. */
    if (!takes_point && !strchr(text, ','))
        return 0;
    return takes_point ? '.' : ',';
}

static char mark_of_column(const struct sheet *sheet, size_t row, size_t slot)
{
    char mark = 0;

    for (; row < sheet->count && !mark; row++)
        mark = proved_mark(sheet_cell(sheet, row, slot));
    return mark;
}

static void settle(struct number_style *style, const struct sheet *sheet, size_t row, size_t slot)
{
    const char *text = sheet_cell(sheet, row, slot);
    bool has_comma = strchr(text, ',');

    style->mark = mark_of_column(sheet, row, slot);
    /* Outside a semicolon file, a comma in another column is no reason to doubt 1.234. */
    for (size_t other = 0; other < sheet->slots && (has_comma || sheet->has_semicolons); other++)
        style->mark = (char)(style->mark ?: mark_of_column(sheet, 0, other));
    if (style->mark || (has_comma && !sheet->has_semicolons))
        return;
    style->mark = has_comma ? ',' : '.';
    style->is_assumed = true;
    if (sheet->has_semicolons && !has_comma)
        warn("%s:%lu: the point in '%s' is taken for a decimal point, not a thousands separator",
             sheet->file, sheet_line(sheet, row), text);
}

enum number_result read_styled_number(struct number_style *style, const struct sheet *sheet,
                                      size_t row, size_t slot, struct decimal *number)
{
    const char *text = sheet_cell(sheet, row, slot);

    if (style->mark && !style->is_assumed && parse_with_mark(text, style->mark, number))
        return NUMBER_READ;
    if (!strpbrk(text, ".,"))
        return parse_with_mark(text, '.', number) ? NUMBER_READ : NUMBER_NONE;
    char proved = proved_mark(text);
    if (proved) {
        if (style->mark && style->mark != proved)
            return NUMBER_AMBIGUOUS;
        style->mark = proved;
        style->is_assumed = false;
    } else if (!parse_with_mark(text, '.', number)) {
        return NUMBER_NONE;
    } else if (!style->mark) {
        settle(style, sheet, row, slot);
    } else if (!strchr(text, style->mark)) {
        return NUMBER_AMBIGUOUS;
    }
    return style->mark && parse_with_mark(text, style->mark, number) ? NUMBER_READ
                                                                     : NUMBER_AMBIGUOUS;
}

static struct datum datum_from_fraction(const struct decimal *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int64_t half = 1000000000000000000;
    wide_integer size = ABS(number->digits);
    char text[64];

    /* Both operands are exact, so the one rounding is the right one. */
    if (size <= EXACT_IN_DOUBLE && ABS(number->exponent) < (int)G_N_ELEMENTS(powers)) {
        double digits = (double)(int64_t)number->digits, power = powers[ABS(number->exponent)];

        return datum_real(number->exponent < 0 ? digits / power : digits * power);
    }
    snprintf(text, sizeof(text), "%s%ld%018lde%d", number->digits < 0 ? "-" : "",
             (int64_t)(size / half), (int64_t)(size % half), number->exponent);
    return datum_real(g_ascii_strtod(text, NULL));
}

struct datum datum_from_number(const struct decimal *number, const char *text, enum cell_use use)
{
    /* A long run of digits is an identifier, which rounding would merge with others. */
    if (use == CELL_AS_EITHER &&
        (number->has_leading_zero || (number->is_whole && number->exponent)))
        return datum_text(text);
    return number->is_whole && !number->exponent ? datum_integer(number->digits)
                                                 : datum_from_fraction(number);
}

struct datum datum_from_word(const char *text, enum cell_use use)
{
    guint64 address;

    if (use != CELL_AS_TEXT && text[0] == '0' && g_ascii_tolower(text[1]) == 'x' &&
        g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &address, NULL))
        return (struct datum){.kind = DATUM_ADDRESS, .integer = address};
    if (use != CELL_AS_TEXT &&
        (!g_ascii_strcasecmp(text, "true") || !g_ascii_strcasecmp(text, "false")))
        return datum_truth(g_ascii_tolower(*text) == 't');
    return *text && use != CELL_AS_NUMBER ? datum_text(text) : datum_undefined();
}

struct datum cell_from_text(const char *text, enum cell_use use)
{
    struct decimal number;

    if (use == CELL_AS_KEY) {
        const char *digits = text + (*text == '-');

        use = !digits[strspn(digits, "0123456789")] && strcmp(text, "-0") != 0 ? CELL_AS_EITHER
                                                                               : CELL_AS_TEXT;
    }
    if (use != CELL_AS_TEXT && parse_with_mark(text, '.', &number))
        return datum_from_number(&number, text, use);
    return datum_from_word(text, use);
}
