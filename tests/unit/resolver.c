/* The interpreter of IFUNC resolvers, against the real ones. */
#include "unit.h"

#include <sys/wait.h>
#include <unistd.h>

#include "target/symbols.h"
#include "x86/resolver.h"

static void interpreting_a_resolver_equals_calling_it(void **state)
{
    pid_t twin = fork();
    int compared = 0;

    if (twin == 0)
        _exit(sleep(60) != 0);
    struct process *process = process_open(twin, false);
    assert_non_null(process);

    const struct mapped *mapped = process_mapped_at(process, (uint64_t)sleep);
    struct module *libc = mapped->module;
    const GArray *symbols = module_symbols(libc)->defined;
    FOR_EACH (struct symbol, symbol, symbols) {
        if (symbol->type != STT_GNU_IFUNC || !symbol->is_exported)
            continue;
        uint64_t chosen = ((uint64_t (*)(void))(mapped->bias + symbol->start))();

        /* The clock functions choose the vDSO. */
        if (process_mapped_at(process, chosen) == mapped) {
            assert_int_equal(interpret_resolver(process, libc, symbol->start),
                             chosen - mapped->bias);
            compared++;
        }
    }
    assert_true(compared > 40);
    kill(twin, SIGKILL);
    waitpid(twin, NULL, 0);
    process_close(process);
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(interpreting_a_resolver_equals_calling_it)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
