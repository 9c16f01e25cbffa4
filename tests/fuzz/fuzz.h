/* Each target takes one input, and aborts if contrace does wrong by it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

void fuzz_language(const uint8_t *data, size_t size);
void fuzz_suppressions(const uint8_t *data, size_t size);
void fuzz_times(const uint8_t *data, size_t size);
void fuzz_log(const uint8_t *data, size_t size);
void fuzz_model(const uint8_t *data, size_t size);
void fuzz_recording(const uint8_t *data, size_t size);
void fuzz_module(const uint8_t *data, size_t size);
void fuzz_heap(const uint8_t *data, size_t size);
void fuzz_sound_heap(const uint8_t *data, size_t size);

size_t mutate_text(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t mutate_in_place(uint8_t *data, size_t size, size_t room, unsigned seed);

/* The descriptor of a file in memory. */
int file_holding(const void *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}
