#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND 1000000000

/* 0 if the clock cannot be read. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The clock that BPF programs read. */
static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* For poll: the wait until a deadline, where 0 is none. */
static inline int milliseconds_until(int64_t deadline)
{
    int64_t left = (deadline - monotonic_ns() + 999999) / 1000000;

    return !deadline ? -1 : left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
}

static inline int64_t earlier_deadline(int64_t a, int64_t b)
{
    return a && (!b || a < b) ? a : b;
}
