/* C types and signatures, whether a contract spelt them out or DWARF describes them. */
#pragma once

#include "base/memory.h"

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD, /* struct or union */
    TYPE_FUNCTION,
    TYPE_NAMED,   /* known by name only, until it is looked up in the target */
    TYPE_UNTYPED, /* a global of which only the size is known */
    TYPE_ANY,     /* whatever a target will turn out to say: for checking without one */
};

struct type;

struct member {
    const char *name; /* NULL for an anonymous record or a base class */
    const struct type *type;
    uint64_t bit_offset;
    uint32_t bit_width; /* 0 unless a bit field */
};

struct type {
    enum type_kind kind;
    bool is_signed;
    bool travels_by_address; /* a C++ class that cannot be copied bit by bit */
    const char *name;
    uint64_t size;
    const struct type *target; /* of a pointer or an array */
    /* Records load their members on demand, since types refer to one another in cycles. */
    GArray *(*load_members)(const struct type *type);
    void *origin;
};

enum location_kind {
    LOCATION_UNPLACED,
    LOCATION_REGISTERS,
    LOCATION_STACK,
    LOCATION_GONE,          /* the optimiser removed the parameter */
    LOCATION_INDIRECT,      /* at `offset` from the address in the first register */
    LOCATION_CONSTANT,      /* `offset` is its value */
    LOCATION_GLOBAL,        /* at the address `offset` in the module */
    LOCATION_RELATIVE_TEXT, /* a tracepoint's string: the 16 bits at `offset` say where it is */
};

#define NO_REGISTER (-1)

struct parameter {
    const char *name; /* NULL for _ */
    const struct type *type;
    enum location_kind location;
    int registers[2]; /* an argument register for each 8 bytes, or NO_REGISTER */
    uint64_t offset;  /* on the stack, from the return address; in a tracepoint, from its start */
    uint32_t module;  /* its number */
};

struct signature {
    GArray *parameters;
    const struct type *result; /* NULL if not stated */
    bool is_variadic;
    bool fixes_locations; /* whatever types a contract gives */
};

extern const struct type type_void, type_any, type_char, type_number, type_truth, type_size;

const struct type *type_integer(const char *name, uint64_t size, bool is_signed);
const struct type *type_pointer_to(const struct type *target);
const struct type *type_array_of(const struct type *element, uint64_t count);
/* For a variable of which nothing else is known. */
const struct type *type_of_size(uint64_t size);
/* The same type under another name. */
const struct type *type_alias(const struct type *type, const char *name);
/* size_t, uint32_t and the like; NULL for any other name. */
const struct type *type_standard(const char *name);

/* Looks inside anonymous members too. `names` gets every name that was passed over. */
bool type_find_member(const struct type *record, const char *name, struct member *found,
                      GPtrArray *names);

/* "(char *dst, size_t n) -> int" */
char *signature_text(const struct signature *signature);
