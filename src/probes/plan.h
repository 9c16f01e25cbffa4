/* What to probe and what to run there. Making a plan attaches nothing. */
#pragma once

#include "language/program.h"
#include "probes/lookup.h"
#include "shared/sites.h"
#include "x86/placement.h"

enum heap_mode { HEAP_DEFAULT, HEAP_INSPECT, HEAP_TRACK };

enum return_method { RETURN_UNWATCHED, RETURN_BY_SWAP, RETURN_BY_EXITS };

/* The contracts on one function, under each name by which they know it. */
struct binding {
    uint16_t index;
    struct definition definition;
    GPtrArray *names, *contracts;
    struct routine routine;
};

/* An IFUNC or function that leads to a piece of code. */
struct alias {
    const char *name;
    uint64_t symbol;
    uint16_t binding; /* NO_BINDING if no contract is on it */
};

/* A piece of code. Several IFUNCs can choose the same one. */
struct function {
    struct module *module;
    const char *name;
    GPtrArray *bindings;
    GArray *aliases; /* empty unless the code is shared */
    enum allocator_role allocator;
    struct placement placement;
    enum return_method return_method;
    GArray *exits;
    bool forwards;
    uint16_t site;
};

struct probe {
    struct module *module;
    uint64_t address;
    struct site site;
    bool is_emulated;
};

struct plan {
    struct process *process;
    struct program program;
    GPtrArray *bindings, *functions;
    GArray *probes;         /* in the order of their site numbers */
    GPtrArray *blind_spots; /* calls of the user's own functions that no probe will see */
    bool has_glibc_heap;
    enum heap_mode heap;
};

/* With `needs_each`, a built-in contract whose function the target lacks is an error. */
bool plan_make(struct plan *plan, struct process *process,
               const struct specification *specification, const struct network *network,
               enum heap_mode heap, bool needs_each);

/* For the planner's other files. */
struct function *plan_function(struct plan *plan, const struct definition *definition);
void plan_allocator(struct plan *plan, enum heap_mode heap);
bool plan_returns(struct plan *plan, bool needs_each);
bool plan_sites(struct plan *plan);
