/* What an accumulator's words mean. */
#pragma once

#include "base/datum.h"
#include "shared/statistics.h"

/* Adds another CPU's share. */
void accumulator_merge(struct accumulator *into, const struct accumulator *part,
                       enum aggregate aggregate);
/* For the aggregates from count to max. Sums are exact, and the others are rounded once. */
struct datum accumulator_result(const struct accumulator *accumulator, enum aggregate aggregate);

/* The same statistics once a real number has been among the values, by Welford's method. */
struct real_moments {
    uint64_t count;
    long double sum, squared_deviations;
    double least, greatest;
};

struct real_moments *real_moments_from(const struct accumulator *integers);
void real_moments_add(struct real_moments *moments, double value);
struct datum real_moments_result(const struct real_moments *moments, enum aggregate aggregate);
