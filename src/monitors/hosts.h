/* Monitors with the key `host`, over the rows of hosts whose recordings end at different times. */
#pragma once

#include "monitors/engine.h"

/* Each is NULL if it is not known. */
const char *host_of_key(const struct measure *measure, const struct key *key);
const char *host_of_flag(const struct flag *flag);

/* engine_finish for the keys of one host, which then start anew if more of its rows come. */
void engine_finish_host(struct engine *engine, const char *host, bool is_final);
