/* Values as the kernel packs them into rows and keys. */
#pragma once

#include "monitors/row.h"

/* Reads one value and moves past it. Text stays where it is. */
struct datum unpack_datum(const __u64 **words, enum datum_kind kind);

/* What OP_DIGEST gives for the same key. */
__u64 digest_key(const struct key *key);
