/* PCRE2 regular expressions. */
#pragma once

#include "base/datum.h"

struct pattern;

/* NULL, with the problem, if it is not valid. */
struct pattern *pattern_compile(const char *text, const char **problem);

/* The first group, or else the whole match; undefined if there is none. It lasts until the next
 * call. */
struct datum pattern_match(struct pattern *pattern, const char *text);
