#include "language/library.h"

#include <string.h>

#include "language/parser.h"

/* The Makefile joins contracts/ into this file. */
static const char library_text[] = {
#embed "library.contract" suffix(, 0)
};

const struct specification *library()
{
    static struct specification built_in;

    if (built_in.contracts)
        return &built_in;
    built_in = specification_new();
    parse_source(source_from_text("built-in", library_text), &built_in);
    FOR_EACH_POINTER (struct contract, contract, built_in.contracts)
        contract->is_built_in = true;
    return &built_in;
}

bool library_select(const char *name, struct specification *specification)
{
    struct suggestion suggestion = {.typed = name};
    const GPtrArray *contracts = library()->contracts;
    bool found = false;

    FOR_EACH_POINTER (struct contract, contract, contracts) {
        if (name && strcmp(contract->name, name) != 0) {
            suggestion_consider(&suggestion, contract->name);
            continue;
        }
        found = true;
        if (!g_ptr_array_find(specification->contracts, contract, NULL))
            g_ptr_array_add(specification->contracts, contract);
    }
    if (found)
        return true;
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return fail("'%s' is not a built-in contract; read a file with -f FILE, or start a program "
                    "with -- COMMAND",
                    name);
    return fail("there is no built-in contract '%s'%s", name,
                suggestion.best ? suggestion_text(&suggestion)
                                : "; 'contrace list' shows them, and -e or -f takes your own");
}

const struct signature *library_signature(const char *function)
{
    const GPtrArray *contracts = library()->contracts;

    FOR_EACH_POINTER (struct contract, contract, contracts)
        if (strcmp(contract->point.name, function) == 0)
            return contract->signature;
    return NULL;
}
