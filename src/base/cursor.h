/* Reads the numbers of a binary format. Past the end, each is 0. */
#pragma once

#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool has_failed;
};

/* NULL if there are fewer. */
static inline const uint8_t *take_bytes(struct cursor *cursor, uint64_t count)
{
    const uint8_t *bytes = cursor->at;

    cursor->has_failed |= count > (uint64_t)(cursor->end - bytes);
    cursor->at = cursor->has_failed ? cursor->end : bytes + count;
    return cursor->has_failed ? NULL : bytes;
}

/* Of up to 8 bytes, with the lowest first. */
static inline uint64_t take_fixed(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = take_bytes(cursor, size);
    uint64_t number = 0;

    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static inline uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t number = 0, byte = 0x80;
    unsigned shift = 0;

    for (; byte & 0x80 && shift < 64; shift += 7)
        number |= ((byte = take_fixed(cursor, 1)) & 0x7f) << shift;
    return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
}
