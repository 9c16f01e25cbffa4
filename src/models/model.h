/* What `learn` makes, and its file. docs/hidden.md has the format. */
#pragma once

#include "models/chain.h"
#include "models/hmm.h"
#include "models/quantiser.h"

#define MODEL_FORMAT_VERSION 1
#define MAX_OBSERVATIONS 16

struct model {
    const char *name, *path;
    GPtrArray *states; /* their names */
    GArray *quantisers;
    struct hmm hmm;
    struct chain chain;
};

/* Adds the file's models to the list. */
bool models_read(const char *path, GPtrArray *models);
/* The text of a file, which the caller frees. */
char *models_to_text(const GPtrArray *models);

/* A place in a list of strings, or -1. */
static inline int text_index(const GPtrArray *texts, const char *text)
{
    guint index;

    return g_ptr_array_find_with_equal_func((GPtrArray *)texts, text, g_str_equal, &index)
               ? (int)index
               : -1;
}
