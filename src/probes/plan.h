/* What to probe and what to run there. Making a plan attaches nothing. */
#pragma once

#include "language/program.h"
#include "probes/lookup.h"
#include "shared/processes.h"
#include "shared/tables.h"
#include "x86/placement.h"

enum heap_mode { HEAP_DEFAULT, HEAP_INSPECT, HEAP_TRACK };

enum return_method { RETURN_UNWATCHED, RETURN_BY_SWAP, RETURN_BY_EXITS };

/* That swapping a return address breaks the process. */
enum risk { RISK_UNKNOWN, RISK_NONE, RISK_LATER, /* it may yet load such code */ RISK_NOW };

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
    struct module *module; /* NULL in the kernel */
    enum point_kind kind;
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
    uint64_t address, semaphore;
    struct site site;
    bool is_emulated;
    const struct function *function; /* NULL for a place where a process waits for us */
};

/* The probes in one module. All processes that need the same ones there share them. */
struct module_plan {
    struct module *module;
    const struct module
        *executable; /* NULL unless it reads globals, which that may have taken over */
    enum risk risk;  /* RISK_UNKNOWN if that makes no difference */
    GPtrArray *functions;
    guint first_site, end_site;
    bool has_gaps; /* something that the user asked for is not probed */
};

/* The probes of a process that has certain modules. */
struct image {
    GPtrArray *functions;
    GArray *ifuncs; /* definitions, whose variants another process may not share */
    struct site_set sites;
    uint32_t site_set; /* the place of that among the plan's */
    enum heap_mode heap;
    bool has_glibc_heap, has_musl_heap, has_gaps;
    const struct module *jemalloc;
    struct jemalloc_tables jemalloc_tables;
};

/* It grows as processes come with modules that it has not met. */
struct plan {
    const struct specification *specification;
    enum heap_mode wanted_heap;
    bool needs_each; /* the user named the contracts */
    bool is_strict;  /* what cannot be probed is an error, not a gap */
    bool is_wide;    /* its probes are in every process that maps a file */
    bool follows;    /* children must get their own probes */

    /* Of the first target, and 0 with --cgroup and --all. */
    pid_t root;
    const struct module *first_executable; /* the one that contracts' addresses are in */
    unsigned default_responses;
    const struct image *first_image;

    struct program program;
    GPtrArray *bindings, *functions, *module_plans;
    GHashTable *images; /* lists, by their modules */
    GArray *site_sets;
    GArray *probes;         /* in the order of their site numbers */
    GPtrArray *blind_spots; /* calls of the user's own functions that no probe will see */
    bool has_uprobes;
};

static inline bool has_site(const struct site_set *set, guint site)
{
    return set->words[site / 64] >> site % 64 & 1;
}

static inline void add_site(struct site_set *set, guint site)
{
    set->words[site / 64] |= 1ULL << site % 64;
}

/* With the first few members set. Plans what is in the kernel. */
bool plan_begin(struct plan *plan, const struct network *network);
/* For a process that is linked. NULL after an error, or in silence if the process is stale. */
const struct image *plan_image(struct plan *plan, struct process *process, enum risk risk);
/* Adds the places where a process will wait for us, once it is linked and whenever it is again. */
void plan_waits(struct plan *plan, struct process *process, struct site_set *sites);
enum risk process_risk(const struct plan *plan, const struct process *process);
/* Whether anything needs to know where a process has its modules. */
bool plan_needs_layouts(const struct plan *plan);
/* Whether it has an action, or a response other than log. */
bool plan_responds(const struct plan *plan);
/* Whether it has nothing but actions there, so that its calls are not counted. */
bool only_steers(const struct binding *binding);

/* plan_missing.c */

/* Tells of the first contract whose function no process has had. */
bool plan_has_found_all(const struct plan *plan, const struct process *process);
/* For when it may come later: only warns, unless its name looks misspelt. */
bool plan_awaits_missing(const struct plan *plan, const struct process *process);

/* For the planner's other files. */
struct function *image_function(struct image *image, const struct definition *definition);
void add_contract(struct function *function, const struct definition *definition,
                  const struct contract *contract);
bool compile_bindings(struct plan *plan, const struct process *process,
                      const struct function *function);
bool number_bindings(struct plan *plan, const struct module_plan *part);
/* Gives its functions sites, and makes them the plan's. */
bool adopt_module_plan(struct plan *plan, struct module_plan *part);
const struct module_plan *plan_module(struct plan *plan, const struct process *process,
                                      struct module_plan draft);
void plan_allocator(struct plan *plan, const struct process *process, struct image *image);
bool plan_returns(struct plan *plan, struct module_plan *part);
bool plan_sites(struct plan *plan, struct module_plan *part);
void note_blind_spot(struct plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);
