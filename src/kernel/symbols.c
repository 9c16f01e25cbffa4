#include "kernel/symbols.h"

#include <bpf/bpf.h>

#include "kernel/skeletons.h"
#include "module_symbol.skel.h"

static void read_line(GArray *symbols, char *line)
{
    char *rest;
    struct kernel_symbol symbol = {strtoull(line, &rest, 16)};

    if (strlen(rest) < strlen(" T x"))
        return;
    symbol.is_code = strchr("tTwW", rest[1]) != NULL;
    symbol.name = strtok_r(rest + strlen(" T "), "\t", &rest);
    symbol.module = strtok_r(NULL, "[]", &rest);
    g_array_append_val(symbols, symbol);
}

const GArray *kernel_symbols()
{
    static GArray *symbols;
    char *text = NULL, *rest;

    if (symbols)
        return symbols;
    symbols = keep_array(sizeof(struct kernel_symbol));
    if (!g_file_get_contents("/proc/kallsyms", &text, NULL, NULL))
        return symbols;
    for (char *line = strtok_r(keep(text), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        read_line(symbols, line);
    ranges_sort(symbols);
    for (guint i = symbols->len; i-- > 0;) {
        struct kernel_symbol *symbol = ELEMENT(struct kernel_symbol, symbols, i);

        symbol->end = i + 1 == symbols->len             ? symbol->start
                      : symbol[1].start > symbol->start ? symbol[1].start
                                                        : symbol[1].end;
    }
    return symbols;
}

const struct kernel_symbol *kernel_symbol(const char *name, const char *module, bool is_code)
{
    const GArray *symbols = kernel_symbols();
    const struct kernel_symbol *best = NULL;

    FOR_EACH (struct kernel_symbol, symbol, symbols)
        if (symbol->is_code == is_code && strcmp(symbol->name, name) == 0 &&
            (!best || g_strcmp0(symbol->module, module) == 0))
            best = symbol;
    return best;
}

const struct kernel_symbol *kernel_function_at(uint64_t address)
{
    const struct kernel_symbol *symbol =
        (const struct kernel_symbol *)ranges_find(kernel_symbols(), address);

    return symbol && symbol->is_code ? symbol : NULL;
}

static uint64_t size_in_module(const struct kernel_symbol *symbol)
{
    const struct kernel_symbol *module = kernel_symbol("__this_module", symbol->module, false);
    struct module_symbol_bpf *bpf = module ? module_symbol_bpf__open_and_load() : NULL;
    LIBBPF_OPTS(bpf_test_run_opts, run);

    if (!bpf)
        return 0;
    bpf->bss->module_address = module->start;
    bpf->bss->symbol_address = symbol->start;
    bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.find_size), &run);

    uint64_t size = bpf->bss->symbol_size;
    module_symbol_bpf__destroy(bpf);
    return size;
}

uint64_t kernel_symbol_size(const struct kernel_symbol *symbol)
{
    return symbol->module ? size_in_module(symbol) : 0;
}
