/*
 * Limit monitors, after Ferrère, Henzinger and Kragl (2020): a few counters, over chunks of the
 * stream of length 1, 2, 3 and so on. The caller serialises the steps.
 */
#pragma once

#include "statistics.h"

struct limit_monitor {
    __u64 chunks, position; /* chunks that have ended, and letters into the current one */
    struct value answer;    /* for a formula, a bit for each atom */
    union {
        struct {
            struct value contender;
            __u64 answer_count, contender_count;
            __u64 answer_slot; /* which of the caller's two texts is the answer's */
        };
        struct {
            __u64 below, above, step;
            __s64 direction;
        };
        struct {
            __u64 atom, atom_bits;
            __s64 balance;
        };
    };
};

SHARED_INLINE bool ends_chunk(struct limit_monitor *monitor)
{
    if (++monitor->position <= monitor->chunks)
        return false;
    monitor->position = 0;
    return true;
}

SHARED_INLINE __u64 values_match(struct value a, struct value b)
{
    return a.bits == b.bits && a.state == b.state;
}

/* Returns the slot in which the caller must keep this letter's text, or -1. */
SHARED_INLINE int step_mode(struct limit_monitor *monitor, struct value letter)
{
    int slot = -1;

    if (!monitor->position) {
        if (!monitor->chunks) {
            monitor->answer = letter;
        } else if (monitor->contender_count > monitor->answer_count) {
            monitor->answer = monitor->contender;
            monitor->answer_slot ^= 1;
        }
        slot = (int)(monitor->answer_slot ^ (monitor->chunks != 0));
        monitor->contender = letter;
        monitor->answer_count = monitor->contender_count = 0;
    }
    monitor->answer_count += values_match(letter, monitor->answer);
    monitor->contender_count += values_match(letter, monitor->contender);
    monitor->chunks += ends_chunk(monitor);
    return slot;
}

/* Both fit in 64 bits, since a range is cut to that. */
SHARED_INLINE __u64 distance(struct value low, struct value high)
{
    return high.bits - low.bits;
}

SHARED_INLINE void move_median(struct limit_monitor *monitor,
                               const struct statistic_settings *settings)
{
    __s64 direction =
        2 * monitor->below >= monitor->chunks ? -1 : 2 * monitor->above >= monitor->chunks;
    __u64 step = monitor->step, span = distance(settings->low, settings->high);

    if (!direction || settings->steps_by_one)
        step = 1;
    else if (direction != monitor->direction)
        step = step / 2 + (step < 2);
    else
        step = step / 4 + 1 > span - step ? span + (span != ~0ULL) : step + (step + 3) / 4;
    monitor->step = step;
    monitor->direction = direction;

    __u64 room = direction < 0 ? distance(settings->low, monitor->answer)
                               : distance(monitor->answer, settings->high);
    __u64 bits = monitor->answer.bits + direction * (step < room ? step : room);
    monitor->answer =
        settings->low.state == VALUE_NEGATIVE ? value_signed((__s64)bits) : value_unsigned(bits);
}

SHARED_INLINE void step_median(struct limit_monitor *monitor,
                               const struct statistic_settings *settings, struct value letter)
{
    if (!monitor->position) {
        if (monitor->chunks)
            move_median(monitor, settings);
        else if (value_less(letter, settings->low))
            monitor->answer = settings->low;
        else
            monitor->answer = value_less(settings->high, letter) ? settings->high : letter;
        monitor->below = monitor->above = 0;
    }
    /* Through memory, so that the verifier need not follow each way of getting here. */
    __asm__ volatile("" ::: "memory");
    monitor->below += value_less(letter, monitor->answer);
    monitor->above += value_less(monitor->answer, letter);
    monitor->chunks += ends_chunk(monitor);
}

/* Each atom gets a chunk of its own, and `chunks` counts rounds over all of them. */
SHARED_INLINE void step_formula(struct limit_monitor *monitor,
                                const struct statistic_settings *settings, __u64 labels)
{
    const struct atom *atom = &settings->atoms[monitor->atom & (MAX_ATOMS - 1)];

    monitor->balance -= atom->threshold;
    for (int i = 0; i < MAX_FORMULA_EVENTS; i++)
        monitor->balance += atom->weights[i] * (__s64)has_label(labels, settings->events[i]);
    if (!ends_chunk(monitor))
        return;
    monitor->atom_bits |= (__u64)(monitor->balance > 0) << (monitor->atom & (MAX_ATOMS - 1));
    monitor->balance = 0;
    if (++monitor->atom < settings->atom_count)
        return;
    monitor->answer = value_unsigned(monitor->atom_bits);
    monitor->atom = monitor->atom_bits = 0;
    monitor->chunks++;
}
