/* Splits a source into tokens. */
#pragma once

#include "language/source.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_WORD,
    TOKEN_SYMBOL,
    TOKEN_INTEGER,
    TOKEN_REAL,
    TOKEN_STRING
};

struct token {
    enum token_kind kind;
    struct span span;
    const char *text; /* a string's, with its escapes undone */
    uint64_t number;
    double real;
};

/* The last token is TOKEN_END. Line breaks inside ( ) and [ ] are dropped. NULL after an error. */
GArray *tokenize(const struct source *source);

/* In nanoseconds; 0 if there is no such unit. */
uint64_t time_unit(const char *name);
