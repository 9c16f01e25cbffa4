/* Picks the wanted members out of a JSON object. Building a tree of each would take five times as
 * long. */
#pragma once

#include "base/memory.h"

#define NO_SLOT (-1)

enum member_kind {
    MEMBER_ABSENT,
    MEMBER_NULL,
    MEMBER_TRUTH,
    MEMBER_NUMBER,
    MEMBER_STRING,
    MEMBER_ARRAY,
    MEMBER_OBJECT
};

struct member_picker {
    char separator; /* between the keys in a nested member's path */
    /* NO_SLOT if it is not wanted. The answer is mostly remembered. */
    int (*slot_of)(void *context, const char *path);
    /* A string is decoded, and anything else is as it was written. */
    void (*take)(void *context, int slot, enum member_kind kind, const char *text, size_t length);
    void *context;
};

struct json_walk;

struct json_walk *json_walk_new(struct member_picker picker);
void json_walk_free(struct json_walk *walk);

/*
 * The text starts with the object. Returns its length, or else 0: with `problem` set, for the
 * caller to free, if it is invalid, and not if it is only cut short.
 */
size_t walk_object(struct json_walk *walk, const char *text, size_t length, char **problem);
