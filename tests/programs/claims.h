/* Claims about buffers, which a test compares with fits(). Nothing is written. */
#pragma once

#include "target.h"

SEPARATE void claim(void *pointer, size_t size, int is_true) __asm__("claim");

void claim(void *pointer, size_t size, int is_true)
{
    USE(pointer);
    USE(size + is_true);
}

static inline void claim_exactly(void *pointer, size_t room)
{
    claim(pointer, room, 1);
    claim(pointer, room + 1, 0);
}
