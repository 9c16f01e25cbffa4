/* A value in user space: a field of a row, a key, or a statistic's result. */
#pragma once

#include "base/memory.h"
#include "shared/value.h"

/* A sum can outgrow 64 bits. Aligned like a word, so that a datum takes three. */
typedef __int128 wide_integer __attribute__((aligned(8)));

enum datum_kind {
    DATUM_UNDEFINED,
    DATUM_INTEGER,
    DATUM_ADDRESS,
    DATUM_TRUTH,
    DATUM_REAL,
    DATUM_TEXT
};

struct datum {
    enum datum_kind kind;
    bool is_cut;
    bool is_failure; /* undefined because something was unreadable or overflowed */
    union {
        wide_integer integer;
        double real;
        const char *text; /* borrowed, unless the datum came from datum_copy */
    };
};

static inline struct datum datum_undefined()
{
    return (struct datum){.kind = DATUM_UNDEFINED};
}

static inline struct datum datum_failure()
{
    return (struct datum){.kind = DATUM_UNDEFINED, .is_failure = true};
}

static inline struct datum datum_integer(wide_integer integer)
{
    return (struct datum){.kind = DATUM_INTEGER, .integer = integer};
}

static inline struct datum datum_truth(bool truth)
{
    return (struct datum){.kind = DATUM_TRUTH, .integer = truth};
}

static inline struct datum datum_text(const char *text)
{
    return (struct datum){.kind = DATUM_TEXT, .text = text};
}

static inline bool datum_is_whole(struct datum datum)
{
    return datum.kind >= DATUM_INTEGER && datum.kind <= DATUM_TRUTH;
}

static inline struct datum datum_from_value(struct value value, enum datum_kind kind)
{
    if (!value_is_integer(value))
        return datum_undefined();
    return (struct datum){
        .kind = kind,
        .integer = value.state == VALUE_NEGATIVE ? (wide_integer)(int64_t)value.bits : value.bits};
}

/* Undefined if it is not finite. */
struct datum datum_real(double real);
struct value datum_to_value(struct datum datum);
/* NaN unless it is a number. */
double datum_to_real(struct datum datum);

static inline bool datum_is_true(struct datum datum)
{
    return datum_is_whole(datum) ? datum.integer != 0 : datum.kind == DATUM_REAL && datum.real != 0;
}

/* `order` is negative, zero or positive. */
static inline bool order_satisfies(enum arithmetic comparison, int order)
{
    enum { BELOW = 1, SAME = 2, ABOVE = 4 };
    static const uint8_t orders[] = {
        [ARITHMETIC_EQUAL] = SAME,    [ARITHMETIC_NOT_EQUAL] = BELOW | ABOVE,
        [ARITHMETIC_LESS] = BELOW,    [ARITHMETIC_LESS_EQUAL] = BELOW | SAME,
        [ARITHMETIC_GREATER] = ABOVE, [ARITHMETIC_GREATER_EQUAL] = SAME | ABOVE};

    return orders[comparison] >> (COMPARE(order, 0) + 1) & 1;
}

struct datum datum_apply(enum arithmetic operation, struct datum a, struct datum b);
/* A total order: undefined, then numbers, then text. */
int datum_compare(const struct datum *a, const struct datum *b);
guint datum_hash(const struct datum *datum);

struct datum datum_copy(struct datum datum);
void datum_free(struct datum *datum);
/* Replaces a copy with a copy of another. */
void datum_assign(struct datum *copy, struct datum datum);

/* Digits, a hex address, true or false; not for text. Real numbers read back exactly. */
void append_number(GString *out, struct datum datum);
