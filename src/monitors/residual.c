#include "monitors/residual.h"

#include <string.h>

#define FEWEST_SWEPT 4096
#define SHORTCUT_BITS 8

enum term_kind {
    TERM_CONSTANT,
    TERM_CHOICE,   /* parts: a promise, and what is owed if it is kept and if it is not */
    TERM_PROMISE,  /* `node` holds from here on; parts: its bindings */
    TERM_SEQUENCE, /* parts: a residual, then a promise */
    TERM_UNKNOWN,  /* stands for any atom that could not be evaluated */
    TERM_BINDING,  /* parts: the earlier bindings, and a promise; or else a frozen value */
};

struct term {
    enum term_kind kind;
    const struct temporal *node;
    const struct term *parts[3];
    struct datum value;

    uint64_t serial; /* orders the variables */
    uint64_t advanced_in, ended_in;
    const struct term *advanced;
    bool holds_at_end, is_marked;
};

struct shortcut {
    const struct temporal *node;
    const struct term *bindings, *result;
};

struct terms {
    struct shortcut shortcuts[1 << SHORTCUT_BITS];
    GHashTable *all;
    GHashTable *choices; /* a memo, for this row */
    const struct term *truths[2], *unknown, *formula;
    GPtrArray *pasts; /* promises without values */
    uint64_t serial, pass;
    size_t swept_count;
    struct frame *frame;
    const bool *past;
};

static guint hash_term(const void *pointer)
{
    const struct term *term = pointer;
    __u64 digest = digest_word((uintptr_t)term->node, datum_hash(&term->value) + term->kind);

    for (int i = 0; i < 3; i++)
        digest = digest_word(digest, (uintptr_t)term->parts[i]);
    return (guint)digest;
}

static gboolean terms_match(const void *left, const void *right)
{
    const struct term *a = left, *b = right;

    return a->kind == b->kind && a->node == b->node &&
           memcmp(a->parts, b->parts, sizeof(a->parts)) == 0 &&
           datum_compare(&a->value, &b->value) == 0;
}

static void free_term(void *term)
{
    datum_free(&((struct term *)term)->value);
    g_free(term);
}

static const struct term *intern(struct terms *terms, struct term term)
{
    struct term *known = g_hash_table_lookup(terms->all, &term);

    if (known)
        return known;
    term.serial = ++terms->serial;
    term.value = datum_copy(term.value);
    known = g_memdup2(&term, sizeof(term));
    g_hash_table_add(terms->all, known);
    return known;
}

static const struct term *variable(struct terms *terms, const struct term *promise)
{
    return intern(terms, (struct term){TERM_CHOICE, .parts = {promise, terms->truths[true],
                                                              terms->truths[false]}});
}

static const struct term *branch(const struct term *residual, const struct term *promise,
                                 bool is_kept)
{
    return residual->kind == TERM_CHOICE && residual->parts[0] == promise
               ? residual->parts[is_kept ? 1 : 2]
               : residual;
}

/* If `test`, then `yes`, else `no`. */
static const struct term *choose(struct terms *terms, const struct term *test,
                                 const struct term *yes, const struct term *no)
{
    if (test->kind == TERM_CONSTANT || yes == no)
        return test == terms->truths[false] ? no : yes;
    if (yes == terms->truths[true] && no == terms->truths[false])
        return test;

    struct term asked = {TERM_CHOICE, .parts = {test, yes, no}};
    const struct term *answer = g_hash_table_lookup(terms->choices, &asked),
                      *newest = test->parts[0];
    if (answer)
        return answer;
    for (int i = 1; i < 3; i++)
        if (asked.parts[i]->kind == TERM_CHOICE &&
            asked.parts[i]->parts[0]->serial > newest->serial)
            newest = asked.parts[i]->parts[0];

    const struct term *kept = choose(terms, branch(test, newest, true), branch(yes, newest, true),
                                     branch(no, newest, true));
    const struct term *broken = choose(terms, branch(test, newest, false),
                                       branch(yes, newest, false), branch(no, newest, false));
    answer = kept == broken
                 ? kept
                 : intern(terms, (struct term){TERM_CHOICE, .parts = {newest, kept, broken}});
    g_hash_table_insert(terms->choices, g_memdup2(&asked, sizeof(asked)), (void *)answer);
    return answer;
}

/* Bindings are a list, from the last parameter to the first. */
static const struct term *bound_promise(const struct term *bindings, int parameter)
{
    while (bindings->value.kind != DATUM_INTEGER || bindings->value.integer != parameter)
        bindings = bindings->parts[0];
    return bindings->parts[1];
}

static const struct term *promise_of(struct terms *terms, const struct temporal *node,
                                     const struct term *bindings)
{
    if (node->kind == TEMPORAL_PARAMETER)
        return bound_promise(bindings, node->parameter);
    return intern(terms, (struct term){TERM_PROMISE, node, {bindings}});
}

static struct datum evaluate_atom(struct terms *terms, const struct temporal *atom,
                                  const struct term *bindings)
{
    struct datum values[MAX_OPERANDS];

    for (; atom->reads_values && bindings; bindings = bindings->parts[0])
        values[bindings->value.integer] = bindings->parts[1]->value;
    terms->frame->variables = values;

    struct datum value = evaluate(atom->atom, terms->frame);
    terms->frame->variables = NULL;
    return value;
}

/* Without a row, values are left blank. NULL for a rule with no parameters. */
static const struct term *bind_call(struct terms *terms, const struct temporal *call,
                                    const struct term *outer, bool has_row)
{
    const struct term *bindings = NULL;

    for (int i = 0; i < call->rule->count; i++) {
        struct term frozen = {TERM_BINDING};
        bool is_value = call->rule->value_parameters >> i & 1;

        if (is_value && has_row)
            frozen.value = evaluate_atom(terms, call->operands[i], outer);
        bindings = intern(
            terms, (struct term){TERM_BINDING, .value = datum_integer(i),
                                 .parts = {bindings, is_value ? intern(terms, frozen)
                                                              : promise_of(terms, call->operands[i],
                                                                           outer)}});
    }
    return bindings;
}

static const struct term *without_values(struct terms *terms, const struct term *term)
{
    if (!term)
        return NULL;
    bool is_frozen = term->kind == TERM_BINDING && !term->parts[1];
    return intern(terms, (struct term){term->kind,
                                       term->node,
                                       {without_values(terms, term->parts[0]),
                                        without_values(terms, term->parts[1])},
                                       is_frozen ? datum_undefined() : term->value});
}

static const struct term *past_bit(struct terms *terms, const struct temporal *node,
                                   const struct term *bindings)
{
    guint index = 0;

    g_ptr_array_find(terms->pasts,
                     without_values(terms, promise_of(terms, node->operands[0], bindings)), &index);
    return terms->truths[terms->past && terms->past[index]];
}

typedef const struct term *meaning(struct terms *terms, const struct temporal *node,
                                   const struct term *bindings);

/* The Boolean operators, which mean the same at every stage. `leaf` gives the others their meaning.
 */
static const struct term *expand(struct terms *terms, const struct temporal *node,
                                 const struct term *bindings, meaning *leaf)
{
    const struct term *const *truths = terms->truths;

    if (node->kind == TEMPORAL_TRUE)
        return truths[true];
    if (node->kind == TEMPORAL_PARAMETER)
        return expand(terms, bound_promise(bindings, node->parameter)->node,
                      bound_promise(bindings, node->parameter)->parts[0], leaf);
    if (node->kind < TEMPORAL_NOT || node->kind > TEMPORAL_OR)
        return leaf(terms, node, bindings);

    const struct term *first = expand(terms, node->operands[0], bindings, leaf);
    if (node->kind == TEMPORAL_NOT)
        return choose(terms, first, truths[false], truths[true]);
    if (first == truths[node->kind == TEMPORAL_OR])
        return first;
    const struct term *second = expand(terms, node->operands[1], bindings, leaf);
    return node->kind == TEMPORAL_AND ? choose(terms, first, second, truths[false])
                                      : choose(terms, first, truths[true], second);
}

static const struct term *owed(struct terms *terms, const struct temporal *node,
                               const struct term *bindings)
{
    return variable(terms, promise_of(terms, node, bindings));
}

static const struct term *at_end(struct terms *terms, const struct temporal *node,
                                 const struct term *bindings)
{
    if (node->kind == TEMPORAL_PREVIOUS)
        return past_bit(terms, node, bindings);
    if (node->kind == TEMPORAL_THEN)
        return choose(terms, expand(terms, node->operands[0], bindings, at_end),
                      expand(terms, node->operands[1], bindings, at_end), terms->truths[false]);
    return terms->truths[node->kind == TEMPORAL_CALL && node->rule->definition->is_maximal];
}

static bool holds_at_end(struct terms *terms, const struct term *term)
{
    struct term *memo = (struct term *)term;

    if (term->kind == TERM_CONSTANT || term->kind == TERM_UNKNOWN)
        return term == terms->truths[true];
    if (term->ended_in == terms->pass)
        return term->holds_at_end;
    if (term->kind == TERM_CHOICE)
        memo->holds_at_end =
            holds_at_end(terms, term->parts[holds_at_end(terms, term->parts[0]) ? 1 : 2]);
    else if (term->kind == TERM_SEQUENCE)
        memo->holds_at_end =
            holds_at_end(terms, term->parts[0]) && holds_at_end(terms, term->parts[1]);
    else
        memo->holds_at_end =
            expand(terms, term->node, term->parts[0], at_end) == terms->truths[true];
    memo->ended_in = terms->pass;
    return term->holds_at_end;
}

static const struct term *advance(struct terms *terms, const struct term *term);

static bool is_in_doubt(const struct terms *terms, const struct term *residual)
{
    /* It is the newest variable of all, so it can only be at the top. */
    return residual->kind == TERM_CHOICE && residual->parts[0] == terms->unknown;
}

static const struct term *advance_sequence(struct terms *terms, const struct term *first,
                                           const struct term *then)
{
    const struct term *rest = advance(terms, first);

    if (rest != terms->truths[false] && !is_in_doubt(terms, rest))
        rest = variable(terms, intern(terms, (struct term){TERM_SEQUENCE, .parts = {rest, then}}));
    return holds_at_end(terms, first)
               ? choose(terms, rest, terms->truths[true], advance(terms, then))
               : rest;
}

/* What a `next` owes, or a call's bindings. Without value parameters, no row changes either. */
static const struct term *unfold(struct terms *terms, const struct temporal *node,
                                 const struct term *bindings)
{
    struct shortcut *known =
        &terms->shortcuts[((uintptr_t)node ^ (uintptr_t)bindings << 7) * 0x9e3779b97f4a7c15ULL >>
                          (64 - SHORTCUT_BITS)];

    if (node->kind == TEMPORAL_CALL && node->rule->value_parameters)
        return bind_call(terms, node, bindings, true);
    if (known->node != node || known->bindings != bindings)
        *known = (struct shortcut){node, bindings,
                                   node->kind == TEMPORAL_CALL
                                       ? bind_call(terms, node, bindings, true)
                                       : expand(terms, node->operands[0], bindings, owed)};
    return known->result;
}

static const struct term *after_row(struct terms *terms, const struct temporal *node,
                                    const struct term *bindings)
{
    struct datum value;

    switch (node->kind) {
    case TEMPORAL_ATOM:
        value = evaluate_atom(terms, node, bindings);
        return value.kind && value.kind != DATUM_TEXT ? terms->truths[datum_is_true(value)]
                                                      : variable(terms, terms->unknown);
    case TEMPORAL_NEXT:
        return unfold(terms, node, bindings);
    case TEMPORAL_PREVIOUS:
        return past_bit(terms, node, bindings);
    case TEMPORAL_THEN:
        return advance_sequence(terms, expand(terms, node->operands[0], bindings, owed),
                                promise_of(terms, node->operands[1], bindings));
    default:
        return expand(terms, node->rule->body, unfold(terms, node, bindings), after_row);
    }
}

static const struct term *advance(struct terms *terms, const struct term *term)
{
    struct term *memo = (struct term *)term;

    if (term->kind == TERM_CONSTANT)
        return term;
    if (term->advanced_in == terms->pass)
        return term->advanced;
    if (term->kind == TERM_SEQUENCE) {
        memo->advanced = advance_sequence(terms, term->parts[0], term->parts[1]);
    } else if (term->kind == TERM_PROMISE) {
        memo->advanced = expand(terms, term->node, term->parts[0], after_row);
    } else {
        const struct term *test = advance(terms, term->parts[0]);

        memo->advanced = test->kind == TERM_CONSTANT
                             ? advance(terms, term->parts[test == terms->truths[true] ? 1 : 2])
                             : choose(terms, test, advance(terms, term->parts[1]),
                                      advance(terms, term->parts[2]));
    }
    memo->advanced_in = terms->pass;
    return term->advanced;
}

static void find_pasts(struct terms *terms, const struct term *promise, GHashTable *seen)
{
    const struct temporal *node = promise->node;

    if (!g_hash_table_add(seen, (void *)promise))
        return;
    if (node->kind == TEMPORAL_PREVIOUS)
        g_ptr_array_add(terms->pasts,
                        (void *)promise_of(terms, node->operands[0], promise->parts[0]));
    if (node->kind == TEMPORAL_CALL)
        find_pasts(
            terms,
            promise_of(terms, node->rule->body, bind_call(terms, node, promise->parts[0], false)),
            seen);
    for (int i = 0; node->kind != TEMPORAL_CALL && i < 2 && node->operands[i]; i++)
        find_pasts(terms, promise_of(terms, node->operands[i], promise->parts[0]), seen);
}

struct terms *terms_new(const struct temporal *formula)
{
    struct terms *terms = g_new0(struct terms, 1);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    terms->all = g_hash_table_new_full(hash_term, terms_match, free_term, NULL);
    terms->choices = g_hash_table_new_full(hash_term, terms_match, g_free, NULL);
    terms->pasts = g_ptr_array_new();
    for (int truth = 0; truth < 2; truth++)
        terms->truths[truth] =
            intern(terms, (struct term){TERM_CONSTANT, .value = datum_truth(truth)});
    terms->unknown = intern(terms, (struct term){TERM_UNKNOWN});
    ((struct term *)terms->unknown)->serial = UINT64_MAX;
    terms->formula = expand(terms, formula, NULL, owed);
    find_pasts(terms, promise_of(terms, formula, NULL), seen);
    return terms;
}

void terms_free(struct terms *terms)
{
    g_hash_table_unref(terms->all);
    g_hash_table_unref(terms->choices);
    g_ptr_array_unref(terms->pasts);
    g_free(terms);
}

const struct term *residual_of_formula(const struct terms *terms)
{
    return terms->formula;
}

bool residual_is(const struct terms *terms, const struct term *residual, bool truth)
{
    return residual == terms->truths[truth];
}

size_t past_count(const struct terms *terms)
{
    return terms->pasts->len;
}

void terms_take_row(struct terms *terms, struct frame *frame, const bool *past)
{
    terms->pass++;
    terms->frame = frame;
    terms->past = past;
}

void first_past(struct terms *terms, bool *past)
{
    terms_take_row(terms, NULL, NULL);
    FOR_EACH_POINTER (const struct term, promise, terms->pasts)
        *past++ = holds_at_end(terms, promise);
}

const struct term *residual_advance(struct terms *terms, const struct term *residual)
{
    residual = advance(terms, residual);
    return is_in_doubt(terms, residual) ? NULL : residual;
}

bool next_past(struct terms *terms, bool *past)
{
    FOR_EACH_POINTER (const struct term, promise, terms->pasts) {
        const struct term *held = residual_advance(terms, promise);

        if (!held)
            return false;
        *past++ = held == terms->truths[true];
    }
    return true;
}

bool residual_at_end(struct terms *terms, const struct term *residual, const bool *past)
{
    terms_take_row(terms, NULL, past);
    return holds_at_end(terms, residual);
}

static size_t terms_count(const struct terms *terms)
{
    return g_hash_table_size(terms->all);
}

bool terms_need_sweeping(const struct terms *terms)
{
    return terms_count(terms) + g_hash_table_size(terms->choices) >
           3 * terms->swept_count + FEWEST_SWEPT;
}

void residual_mark(const struct term *residual)
{
    if (!residual || residual->is_marked)
        return;
    ((struct term *)residual)->is_marked = true;
    for (int i = 0; i < 3; i++)
        residual_mark(residual->parts[i]);
}

static gboolean is_garbage(void *key, void *value, void *unused)
{
    struct term *term = key;

    term->is_marked = !term->is_marked;
    return term->is_marked;
}

void terms_sweep(struct terms *terms)
{
    const struct term *const roots[] = {terms->truths[0], terms->truths[1], terms->unknown,
                                        terms->formula};

    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
        residual_mark(roots[i]);
    FOR_EACH_POINTER (const struct term, promise, terms->pasts)
        residual_mark(promise);
    memset(terms->shortcuts, 0, sizeof(terms->shortcuts));
    g_hash_table_remove_all(terms->choices);
    g_hash_table_foreach_remove(terms->all, is_garbage, NULL);
    terms->swept_count = terms_count(terms);
}
