/* Our reading of unwinding rules, against libdw's. */
#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>

#include "unit.h"
#include "x86/abi.h"
#include "x86/frames.h"

static void assert_saved_bp(Dwarf_Frame *frame, const struct frame_rule *rule)
{
    Dwarf_Op space[3], *ops;
    size_t count;

    assert_int_equal(dwarf_frame_register(frame, DWARF_BP, space, &ops, &count), 0);
    assert_int_equal(count == 0, rule->bp == BP_UNCHANGED);
    if (rule->bp == BP_AT_CFA)
        assert_int_equal((int32_t)ops[count - 1].number, rule->bp_offset);
}

static void assert_row(Dwarf_CFI *oracle, uint64_t address, const struct frame_rule *rule)
{
    Dwarf_Frame *frame;
    Dwarf_Op *ops;
    size_t count;
    bool is_signal;

    assert_int_equal(dwarf_cfi_addrframe(oracle, address, &frame), 0);
    dwarf_frame_info(frame, NULL, NULL, &is_signal);
    assert_int_equal(is_signal, rule->cfa == CFA_SIGNAL);
    if (!is_signal) {
        assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
        assert_int_equal(count, rule->cfa == CFA_AT_BP ? 2 : 1);
        assert_int_equal((int32_t)(count == 1 ? ops->number2 : ops->number), rule->cfa_offset);
        assert_true(count == 2 || ops->number == (rule->cfa == CFA_SP ? DWARF_SP : DWARF_BP));
        assert_saved_bp(frame, rule);
    }
    free(frame);
}

static void rows_agree_with_libdw(void **state)
{
    static const char *const paths[] = {"/lib/x86_64-linux-gnu/libc.so.6", "/bin/bash",
                                        "/proc/self/exe"};

    elf_version(EV_CURRENT);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct module *module = module_open(open(paths[i], O_RDONLY | O_CLOEXEC), paths[i], "");
        Dwarf_CFI *oracle = dwarf_getcfi_elf(module->elf);
        g_autoptr(GArray) rows = frame_table(module);

        assert_true(rows->len > 1000);
        FOR_EACH (struct range_row, row, rows) {
            assert_row(oracle, row->start, &row->frame);
            assert_row(oracle, row->end - 1, &row->frame);
        }
        dwarf_cfi_end(oracle);
        module_close(module);
    }
    release_kept();
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_agree_with_libdw)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
