/* The built-in contracts: the files in contracts/, embedded in the binary. */
#pragma once

#include "language/syntax.h"

const struct specification *library();

/* Adds the built-in contracts of that name; with NULL, all of them. */
bool library_select(const char *name, struct specification *specification);

/* The signature of a function that has a built-in contract, or NULL. */
const struct signature *library_signature(const char *function);
