#include "base/datum.h"

#include <math.h>
#include <string.h>

struct datum datum_real(double real)
{
    return isfinite(real) ? (struct datum){.kind = DATUM_REAL, .real = real} : datum_undefined();
}

struct value datum_to_value(struct datum datum)
{
    return datum_is_whole(datum)
               ? value_from_halves((int64_t)(datum.integer >> 64), (uint64_t)datum.integer)
               : value_unknown();
}

static long double to_long_real(struct datum datum)
{
    if (datum.kind == DATUM_REAL)
        return datum.real;
    return datum_is_whole(datum) ? (long double)datum.integer : NAN;
}

double datum_to_real(struct datum datum)
{
    if (datum_is_whole(datum) && datum.integer == (int64_t)datum.integer)
        return (double)(int64_t)datum.integer;
    return datum.kind == DATUM_REAL ? datum.real : (double)to_long_real(datum);
}

static struct value truth_value(struct datum datum)
{
    return !datum.kind || datum.kind == DATUM_TEXT ? value_unknown()
                                                   : value_unsigned(datum_is_true(datum));
}

int datum_compare(const struct datum *a, const struct datum *b)
{
    if (datum_is_whole(*a) && datum_is_whole(*b))
        return COMPARE(a->integer, b->integer);
    if (a->kind == DATUM_TEXT && b->kind == DATUM_TEXT)
        return strcmp(a->text, b->text) ?: COMPARE(a->is_cut, b->is_cut);
    if (isnan(to_long_real(*a)) || isnan(to_long_real(*b)))
        return COMPARE(a->kind, b->kind);
    return COMPARE(to_long_real(*a), to_long_real(*b));
}

guint datum_hash(const struct datum *datum)
{
    if (datum->kind == DATUM_TEXT)
        return g_str_hash(datum->text);
    uint64_t bits = datum_is_whole(*datum) ? (uint64_t)datum->integer : 0;

    /* A real number that equals an integer must hash as that does. */
    if (datum->kind == DATUM_REAL)
        bits = fabs(datum->real) < 0x1p127 && datum->real == trunc(datum->real)
                   ? (uint64_t)(__int128)datum->real
                   : g_double_hash(&datum->real);
    return (guint)(bits * 0x9e3779b97f4a7c15ULL >> 32);
}

static struct datum apply_to_reals(enum arithmetic operation, double a, double b)
{
    switch (operation) {
    case ARITHMETIC_ADD:
        return datum_real(a + b);
    case ARITHMETIC_SUBTRACT:
        return datum_real(a - b);
    case ARITHMETIC_MULTIPLY:
        return datum_real(a * b);
    case ARITHMETIC_DIVIDE:
        return datum_real(a / b);
    case ARITHMETIC_REMAINDER:
        return datum_real(fmod(a, b));
    default:
        return datum_undefined();
    }
}

static struct datum apply_to_integers(enum arithmetic operation, struct datum a, struct datum b)
{
    __int128 x = a.integer, y = b.integer, result;

    switch (operation) {
    case ARITHMETIC_ADD:
        return __builtin_add_overflow(x, y, &result) ? datum_failure() : datum_integer(result);
    case ARITHMETIC_SUBTRACT:
        return __builtin_sub_overflow(x, y, &result) ? datum_failure() : datum_integer(result);
    case ARITHMETIC_MULTIPLY:
        return __builtin_mul_overflow(x, y, &result) ? datum_failure() : datum_integer(result);
    case ARITHMETIC_DIVIDE:
        if (y == -1)
            return apply_to_integers(ARITHMETIC_SUBTRACT, datum_integer(0), a);
        return y ? datum_integer(x / y) : datum_undefined();
    case ARITHMETIC_REMAINDER:
        return y ? datum_integer(y == -1 ? 0 : x % y) : datum_undefined();
    default:
        a = datum_from_value(value_apply(operation, datum_to_value(a), datum_to_value(b)),
                             DATUM_INTEGER);
        return a.kind ? a : datum_failure();
    }
}

struct datum datum_apply(enum arithmetic operation, struct datum a, struct datum b)
{
    struct datum undefined = {.is_failure = a.is_failure || b.is_failure};

    if (operation >= ARITHMETIC_AND) {
        struct value truth = value_logic(operation, truth_value(a), truth_value(b));

        return value_is_integer(truth) ? datum_truth(truth.bits) : undefined;
    }
    if (!a.kind || !b.kind || (a.kind == DATUM_TEXT) != (b.kind == DATUM_TEXT))
        return undefined;
    if (operation >= ARITHMETIC_EQUAL)
        return datum_truth(order_satisfies(operation, datum_compare(&a, &b)));
    if (operation >= ARITHMETIC_MIN)
        return (datum_compare(&a, &b) < 0) == (operation == ARITHMETIC_MIN) ? a : b;
    if (datum_is_whole(a) && datum_is_whole(b))
        return apply_to_integers(operation, a, b);
    return apply_to_reals(operation, datum_to_real(a), datum_to_real(b));
}

struct datum datum_copy(struct datum datum)
{
    if (datum.kind == DATUM_TEXT)
        datum.text = g_strdup(datum.text);
    return datum;
}

void datum_free(struct datum *datum)
{
    if (datum->kind == DATUM_TEXT)
        g_free((char *)datum->text);
    *datum = datum_undefined();
}

void datum_assign(struct datum *copy, struct datum datum)
{
    datum = datum_copy(datum);
    datum_free(copy);
    *copy = datum;
}

/* printf has no format for 128 bits, and would take most of the time of a printed row. */
static void append_integer(GString *out, wide_integer integer)
{
    char digits[48], *at = digits + sizeof(digits);
    unsigned __int128 wide = integer < 0 ? -(unsigned __int128)integer : (unsigned __int128)integer;

    for (; wide > UINT64_MAX; wide /= 10)
        *--at = (char)('0' + wide % 10);
    for (uint64_t rest = wide; rest || at == digits + sizeof(digits); rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (integer < 0)
        *--at = '-';
    append_bytes(out, at, digits + sizeof(digits) - at);
}

static void append_real(GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (g_ascii_strtod(g_ascii_formatd(text, sizeof(text), "%.15g", real), NULL) != real)
        g_ascii_dtostr(text, sizeof(text), real);
    g_string_append(out, text);
    if (!strpbrk(text, ".e"))
        g_string_append(out, ".0");
}

void append_number(GString *out, struct datum datum)
{
    if (datum.kind == DATUM_REAL)
        append_real(out, datum.real);
    else if (datum.kind == DATUM_ADDRESS)
        g_string_append_printf(out, "0x%lx", (uint64_t)datum.integer);
    else if (datum.kind == DATUM_TRUTH)
        append_bytes(out, datum.integer ? "true" : "false",
                     datum.integer ? strlen("true") : strlen("false"));
    else
        append_integer(out, datum.integer);
}
