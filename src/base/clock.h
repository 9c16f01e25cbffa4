#pragma once

#include <poll.h>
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
static inline int64_t monotonic_ns()
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* No row has the last time that there is, so what is due then never happens. */
#define NEVER INT64_MAX

static inline int64_t time_after(int64_t time, uint64_t duration)
{
    return __builtin_add_overflow(time, duration, &time) ? NEVER : time;
}

/* A deadline of 0 is none. */
static inline int poll_until(struct pollfd *watched, nfds_t count, int64_t deadline)
{
    int64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;

    return ppoll(watched, count,
                 deadline ? &(struct timespec){left / NS_PER_SECOND, left % NS_PER_SECOND} : NULL,
                 NULL);
}

static inline int64_t earlier_deadline(int64_t a, int64_t b)
{
    return a && (!b || a < b) ? a : b;
}
