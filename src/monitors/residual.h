/*
 * What a temporal formula still owes, as a binary decision diagram whose variables are promises
 * about the rest of the trace. Equal residuals are the same pointer, so that only finitely many
 * exist unless values are frozen into them.
 */
#pragma once

#include "language/monitors.h"
#include "monitors/evaluate.h"

struct term;
struct terms;

struct terms *terms_new(const struct temporal *formula);
void terms_free(struct terms *terms);

const struct term *residual_of_formula(const struct terms *terms);
bool residual_is(const struct terms *terms, const struct term *residual, bool truth);

/* One bit for each `prev` that can arise. */
size_t past_count(const struct terms *terms);
void first_past(struct terms *terms, bool *past);

/* Begins a row. The other two give NULL and false if they depend on something unknown. */
void terms_take_row(struct terms *terms, struct frame *frame, const bool *past);
const struct term *residual_advance(struct terms *terms, const struct term *residual);
bool next_past(struct terms *terms, bool *past);

/* Its value if the trace stops here. */
bool residual_at_end(struct terms *terms, const struct term *residual, const bool *past);

/* To collect garbage, mark each residual that is still owed, then sweep. */
bool terms_need_sweeping(const struct terms *terms);
void residual_mark(const struct term *residual);
void terms_sweep(struct terms *terms);
