/* The shared arithmetic, against the compiler's 128-bit integers. */
#include "unit.h"

#include "shared/value.h"

typedef __int128 wide;

#define UNKNOWN ((wide)1 << 100)

static wide widen(struct value value)
{
    if (!value_is_integer(value))
        return UNKNOWN;
    return value.state == VALUE_NEGATIVE ? (wide)(int64_t)value.bits : (wide)value.bits;
}

static wide expected(enum arithmetic operation, wide a, wide b)
{
    bool can_shift = b >= 0 && b < 64;
    wide product;

    if (operation == ARITHMETIC_MULTIPLY)
        return __builtin_mul_overflow(a, b, &product) ? UNKNOWN : product;

    const wide results[] = {
        [ARITHMETIC_ADD] = a + b,
        [ARITHMETIC_SUBTRACT] = a - b,
        [ARITHMETIC_DIVIDE] = b ? a / b : UNKNOWN,
        [ARITHMETIC_REMAINDER] = b ? a % b : UNKNOWN,
        [ARITHMETIC_SHIFT_LEFT] = can_shift ? a * ((wide)1 << b) : UNKNOWN,
        [ARITHMETIC_SHIFT_RIGHT] = can_shift ? a >> b : UNKNOWN,
        [ARITHMETIC_BIT_AND] = a & b,
        [ARITHMETIC_BIT_OR] = a | b,
        [ARITHMETIC_BIT_XOR] = a ^ b,
        [ARITHMETIC_MIN] = MIN(a, b),
        [ARITHMETIC_MAX] = MAX(a, b),
        [ARITHMETIC_EQUAL] = a == b,
        [ARITHMETIC_NOT_EQUAL] = a != b,
        [ARITHMETIC_LESS] = (a < b),
        [ARITHMETIC_LESS_EQUAL] = a <= b,
        [ARITHMETIC_GREATER] = (a > b),
        [ARITHMETIC_GREATER_EQUAL] = a >= b,
        [ARITHMETIC_AND] = a && b,
        [ARITHMETIC_OR] = a || b,
        [ARITHMETIC_IMPLIES] = !a || b,
    };
    return results[operation];
}

/* Mostly next to a power of two, where carries and overflows happen. */
static struct value random_value(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

    if (g_rand_int_range(random, 0, 4))
        bits = (2ULL << g_rand_int_range(random, 0, 64)) + g_rand_int_range(random, -2, 3);
    return g_rand_boolean(random) ? value_unsigned(bits) : value_signed((int64_t)-bits);
}

static void arithmetic_is_exact_or_unknown(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 200000; round++) {
        struct value a = random_value(random), b = random_value(random);

        for (enum arithmetic operation = 0; operation <= ARITHMETIC_IMPLIES; operation++) {
            wide exact = expected(operation, widen(a), widen(b));

            assert_true(widen(value_apply(operation, a, b)) ==
                        (exact < INT64_MIN || exact > UINT64_MAX ? UNKNOWN : exact));
        }
    }
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(arithmetic_is_exact_or_unknown)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
