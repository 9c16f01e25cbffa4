/*
 * Integers with their mathematical value, from -2^63 to 2^64-1, and three-valued logic.
 * The kernel evaluates checks with this code, and the compiler folds constants with it.
 */
#pragma once

#include <linux/types.h>

#define SHARED_INLINE static inline __attribute__((always_inline))

enum value_state {
    VALUE_UNKNOWN,
    VALUE_NATURAL,
    VALUE_NEGATIVE,
    /* fits() found nothing wrong, but knew only an upper bound: its negation proves nothing. */
    VALUE_BOUNDED,
    /* Text that is not in the target's memory: an index into the literals, or the thread's name. */
    VALUE_LITERAL,
    VALUE_COMM,
    /* Packed text, whose length this is. Its bytes follow, padded with at least one zero. */
    VALUE_TEXT,
    VALUE_CUT_TEXT,
    /* The id of packed values, or the want of one because their table is full. */
    VALUE_INTERNED,
    VALUE_REFUSED,
};

struct value {
    __u64 bits; /* two's complement */
    __u64 state;
};

/* Ordered so that `and` is the minimum and `or` the maximum. */
enum truth { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_BOUNDED, TRUTH_TRUE, TRUTH_COUNT };

enum arithmetic {
    ARITHMETIC_ADD,
    ARITHMETIC_SUBTRACT,
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_DIVIDE,
    ARITHMETIC_REMAINDER,
    ARITHMETIC_SHIFT_LEFT,
    ARITHMETIC_SHIFT_RIGHT,
    ARITHMETIC_BIT_AND,
    ARITHMETIC_BIT_OR,
    ARITHMETIC_BIT_XOR,
    ARITHMETIC_MIN,
    ARITHMETIC_MAX,
    ARITHMETIC_EQUAL,
    ARITHMETIC_NOT_EQUAL,
    ARITHMETIC_LESS,
    ARITHMETIC_LESS_EQUAL,
    ARITHMETIC_GREATER,
    ARITHMETIC_GREATER_EQUAL,
    ARITHMETIC_AND,
    ARITHMETIC_OR,
    ARITHMETIC_IMPLIES,
};

SHARED_INLINE struct value value_unknown()
{
    return (struct value){0, VALUE_UNKNOWN};
}

SHARED_INLINE struct value value_unsigned(__u64 bits)
{
    return (struct value){bits, VALUE_NATURAL};
}

SHARED_INLINE struct value value_signed(__s64 number)
{
    return (struct value){(__u64)number, VALUE_NATURAL + ((__u64)number >> 63)};
}

SHARED_INLINE bool value_is_integer(struct value value)
{
    return value.state - VALUE_NATURAL <= VALUE_NEGATIVE - VALUE_NATURAL;
}

/* Bits 64 and up of an integer: 0 or -1. */
SHARED_INLINE __s64 value_high(struct value value)
{
    return (__s64)(VALUE_NATURAL - value.state);
}

SHARED_INLINE struct value value_from_halves(__s64 high, __u64 low)
{
    if (high == 0)
        return value_unsigned(low);
    return high == -1 && low >> 63 ? value_signed((__s64)low) : value_unknown();
}

SHARED_INLINE __u64 value_magnitude(struct value value)
{
    return (value.bits ^ (__u64)value_high(value)) - (__u64)value_high(value);
}

SHARED_INLINE struct value value_from_magnitude(bool negative, __u64 magnitude)
{
    return negative && magnitude ? value_from_halves(-1, -magnitude) : value_unsigned(magnitude);
}

/* The `width` bits (1 to 64) from bit `shift` up, as a C integer of that width. */
SHARED_INLINE struct value value_extract(__u64 bits, __u32 shift, __u32 width, bool is_signed)
{
    __u32 spare = (64 - width) & 63;
    __u64 aligned = (bits >> (shift & 63)) << spare;

    return is_signed ? value_signed((__s64)aligned >> spare) : value_unsigned(aligned >> spare);
}

SHARED_INLINE enum truth value_truth(struct value value)
{
    if (value_is_integer(value))
        return value.bits ? TRUTH_TRUE : TRUTH_FALSE;
    return value.state == VALUE_BOUNDED ? TRUTH_BOUNDED : TRUTH_UNKNOWN;
}

SHARED_INLINE struct value value_of_truth(enum truth truth)
{
    if (truth == TRUTH_UNKNOWN)
        return value_unknown();
    if (truth == TRUTH_BOUNDED)
        return (struct value){1, VALUE_BOUNDED};
    return value_unsigned(truth == TRUTH_TRUE);
}

SHARED_INLINE enum truth truth_not(enum truth truth)
{
    if (truth == TRUTH_FALSE)
        return TRUTH_TRUE;
    return truth == TRUTH_TRUE ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

SHARED_INLINE bool value_less(struct value a, struct value b)
{
    return a.state == b.state ? a.bits < b.bits : a.state == VALUE_NEGATIVE;
}

SHARED_INLINE struct value value_add(struct value a, struct value b)
{
    __u64 sum = a.bits + b.bits;

    return value_from_halves(value_high(a) + value_high(b) + (sum < a.bits), sum);
}

/* By halves, because BPF has no 128-bit product. */
SHARED_INLINE struct value value_product(bool negative, __u64 x, __u64 y)
{
    __u64 large = x > y ? x : y, small = x > y ? y : x;
    __u64 low = (large & 0xffffffff) * small;
    __u64 high = (large >> 32) * small + (low >> 32);

    if ((small | high) >> 32)
        return value_unknown();
    return value_from_magnitude(negative, high << 32 | (low & 0xffffffff));
}

SHARED_INLINE struct value value_logic(enum arithmetic operation, struct value a, struct value b)
{
    enum truth left = value_truth(a), right = value_truth(b);

    if (operation == ARITHMETIC_AND)
        return value_of_truth(left < right ? left : right);
    if (operation == ARITHMETIC_IMPLIES)
        left = truth_not(left);
    return value_of_truth(left > right ? left : right);
}

SHARED_INLINE struct value value_scale(enum arithmetic operation, struct value a, struct value b)
{
    bool negative = a.state != b.state;
    __u64 x = value_magnitude(a), y = value_magnitude(b);

    if (operation == ARITHMETIC_MULTIPLY)
        return value_product(negative, x, y);
    if (!y)
        return value_unknown();
    if (operation == ARITHMETIC_DIVIDE)
        return value_from_magnitude(negative, x / y);
    return value_from_magnitude(a.state == VALUE_NEGATIVE, x % y);
}

SHARED_INLINE struct value value_shift(enum arithmetic operation, struct value a, struct value b)
{
    if (b.bits > 63)
        return value_unknown();
    if (operation == ARITHMETIC_SHIFT_RIGHT)
        return a.state == VALUE_NEGATIVE ? value_signed((__s64)a.bits >> b.bits)
                                         : value_unsigned(a.bits >> b.bits);
    __u64 shifted = value_magnitude(a) << b.bits;
    if (shifted >> b.bits != value_magnitude(a))
        return value_unknown();
    return value_from_magnitude(a.state == VALUE_NEGATIVE, shifted);
}

SHARED_INLINE struct value value_apply(enum arithmetic operation, struct value a, struct value b)
{
    if (operation >= ARITHMETIC_AND)
        return value_logic(operation, a, b);
    if (!value_is_integer(a) || !value_is_integer(b))
        return value_unknown();

    switch (operation) {
    case ARITHMETIC_ADD:
        return value_add(a, b);
    case ARITHMETIC_SUBTRACT:
        return value_from_halves(value_high(a) - value_high(b) - (a.bits < b.bits),
                                 a.bits - b.bits);
    case ARITHMETIC_MULTIPLY:
    case ARITHMETIC_DIVIDE:
    case ARITHMETIC_REMAINDER:
        return value_scale(operation, a, b);
    case ARITHMETIC_SHIFT_LEFT:
    case ARITHMETIC_SHIFT_RIGHT:
        return value_shift(operation, a, b);
    case ARITHMETIC_BIT_AND:
        return value_from_halves(value_high(a) & value_high(b), a.bits & b.bits);
    case ARITHMETIC_BIT_OR:
        return value_from_halves(value_high(a) | value_high(b), a.bits | b.bits);
    case ARITHMETIC_BIT_XOR:
        return value_from_halves(value_high(a) ^ value_high(b), a.bits ^ b.bits);
    case ARITHMETIC_MIN:
        return value_less(a, b) ? a : b;
    case ARITHMETIC_MAX:
        return value_less(a, b) ? b : a;
    case ARITHMETIC_EQUAL:
        return value_unsigned(a.bits == b.bits && a.state == b.state);
    case ARITHMETIC_NOT_EQUAL:
        return value_unsigned(a.bits != b.bits || a.state != b.state);
    case ARITHMETIC_LESS:
        return value_unsigned(value_less(a, b));
    case ARITHMETIC_LESS_EQUAL:
        return value_unsigned(!value_less(b, a));
    case ARITHMETIC_GREATER:
        return value_unsigned(value_less(b, a));
    default:
        return value_unsigned(!value_less(a, b));
    }
}
