/* Reads the fields of a record that was written earlier. What is absent is 0 or NULL. */
#pragma once

#include <jansson.h>

#include "probes/findings.h"

static inline uint64_t count_in(const json_t *object, const char *key)
{
    double count = json_number_value(json_object_get(object, key));

    return count >= 0 && count < 0x1p64 ? (uint64_t)count : 0;
}

/* Interned. */
static inline const char *text_in(const json_t *object, const char *key)
{
    return g_intern_string(json_string_value(json_object_get(object, key)));
}

static inline uint64_t address_in(const json_t *object, const char *key)
{
    return g_ascii_strtoull(text_in(object, key) ?: "", NULL, 16);
}

static inline struct code_place stored_place(const json_t *place)
{
    return (struct code_place){text_in(place, "function"),   text_in(place, "file"),
                               text_in(place, "module"),     "",
                               (int)count_in(place, "line"), address_in(place, "offset")};
}
