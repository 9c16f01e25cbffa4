/* A statechart as a picture, which Graphviz lays out. */
#pragma once

#include "language/chart_syntax.h"

/* In the picture, state N has the id sN, and a transition tS-I: the I-th of those in state S. */
void append_dot(GString *out, const struct chart_syntax *chart);
/* As SVG, which is kept. NULL after an error. */
const char *draw_chart(const struct chart_syntax *chart);
