/* `contrace list`: the built-in contracts, or a target's functions. */
#include <fnmatch.h>
#include <string.h>

#include "cli/commands.h"
#include "language/library.h"
#include "output/json.h"
#include "output/text.h"
#include "target/dwarf_types.h"
#include "target/symbols.h"
#include "target/usdt.h"
#include "x86/usdt_arguments.h"

/* A pattern without wildcards matches any part of a name. */
static bool is_wanted(const struct options *options, const char *name)
{
    FOR_EACH_POINTER (const char, pattern, options->words)
        if (strpbrk(pattern, "*?[") ? fnmatch(pattern, name, 0) == 0
                                    : strstr(name, pattern) != NULL)
            return true;
    return !options->words->len;
}

static void write_contract(struct sink *sink, const struct contract *contract)
{
    g_autofree char *signature = signature_text(contract->signature);
    const struct check *check = ELEMENT(struct check, contract->checks, 0);
    const char *kind = check->moments == MOMENT_ENTRY ? "pre" : "post";

    if (sink->is_json) {
        json_begin_record(sink, "contract");
        json_put_text(sink, "name", contract->name);
        json_put_text(sink, "signature", signature);
        json_put_text(sink, "meaning", contract->summary);
        json_put_text(sink, kind, span_label(check->condition->span));
        json_end_record(sink);
        return;
    }
    text_put(sink, STRONG, "%s", contract->name);
    text_put(sink, FAINT, "%s", signature);
    text_end_line(sink);
    text_put(sink, PLAIN, "    %s%s", contract->summary,
             check->moments == MOMENT_RETURN ? " Checked after the write." : "");
    text_end_line(sink);
    text_put(sink, PLACE, "    %s %s: %s", kind, check->name, span_label(check->condition->span));
    text_end_line(sink);
    sink_flush(sink);
}

static size_t list_definitions(const struct options *options, struct sink *sink,
                               const GPtrArray *definitions, const char *type)
{
    size_t count = 0;

    FOR_EACH_POINTER (const struct definition_head, head, definitions) {
        if (!is_wanted(options, head->name))
            continue;
        g_autoptr(GString) signature = g_string_new("(");
        FOR_EACH (struct formal, formal, head->formals)
            g_string_append_printf(signature, "%s%s%s%s%s%s", signature->len > 1 ? ", " : "",
                                   formal->type ?: "", formal->type ? " " : "", formal->name,
                                   formal->otherwise ? " = " : "",
                                   formal->otherwise ? span_label(formal->otherwise->span) : "");
        g_string_append_c(signature, ')');
        count++;
        if (sink->is_json) {
            json_begin_record(sink, type);
            json_put_text(sink, "name", head->name);
            json_put_text(sink, "signature", signature->str);
            json_put_text(sink, "meaning", head->summary);
            json_end_record(sink);
            continue;
        }
        text_put(sink, STRONG, "%s", head->name);
        text_put(sink, FAINT, "%s", signature->str);
        text_end_line(sink);
        text_put(sink, PLAIN, "    %s", head->summary);
        text_end_line(sink);
        sink_flush(sink);
    }
    return count;
}

static size_t list_contracts(const struct options *options, struct sink *sink)
{
    const GPtrArray *contracts = library()->contracts;
    size_t count = 0;

    FOR_EACH_POINTER (struct contract, contract, contracts) {
        if (strcmp(contract->name, contract->point.name) == 0 &&
            is_wanted(options, contract->name)) {
            write_contract(sink, contract);
            count++;
        }
    }
    return count;
}

static const struct signature *signature_of(struct module *module, const struct symbol *symbol)
{
    const struct signature *signature =
        symbol->type == STT_FUNC ? dwarf_signature(module, symbol->start) : NULL;

    return !signature && module_is_libc_at(module, symbol->start) ? library_signature(symbol->name)
                                                                  : signature;
}

static void write_function(struct sink *sink, struct module *module, const struct symbol *symbol,
                           const struct signature *signature)
{
    g_autofree char *text = signature ? signature_text(signature) : NULL;
    if (sink->is_json) {
        json_begin_record(sink, "function");
        json_put_text(sink, "name", symbol->name);
        json_put_text(sink, "signature", text);
        json_put_text(sink, "module", module->path);
        json_put_address(sink, "offset", symbol->start);
        json_put_flag(sink, "ifunc", symbol->type == STT_GNU_IFUNC);
        json_end_record(sink);
        return;
    }
    if (symbol->type != STT_NOTYPE)
        text_put(sink, FAINT, "\"%s\":", module->name);
    text_put(sink, STRONG, "%s", symbol->name);
    text_put(sink, PLAIN, "%s", text ?: "");
    text_end_line(sink);
    sink_flush(sink);
}

static int by_name(const void *left, const void *right)
{
    const struct symbol *a = *(const struct symbol *const *)left,
                        *b = *(const struct symbol *const *)right;

    return strcmp(a->name, b->name) ?: COMPARE(a->start, b->start);
}

static size_t list_functions(const struct options *options, struct sink *sink,
                             struct module *module)
{
    const GArray *symbols = module_symbols(module)->defined;
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    const struct symbol *previous = NULL;

    FOR_EACH (struct symbol, symbol, symbols)
        if (symbol_is_code(symbol) && !symbol->is_old_version && is_wanted(options, symbol->name) &&
            (symbol->is_exported || !module_is_libc(module)))
            g_ptr_array_add(wanted, symbol);
    g_ptr_array_sort(wanted, by_name);
    FOR_EACH_POINTER (const struct symbol, symbol, wanted) {
        if (!sink->is_closed && (!previous || by_name(&previous, &symbol) != 0))
            write_function(sink, module, symbol, signature_of(module, symbol));
        previous = symbol;
    }
    return wanted->len;
}

static size_t list_usdt_probes(const struct options *options, struct sink *sink,
                               struct module *module)
{
    const GArray *notes = module_usdt_notes(module);
    uint8_t words[ARGUMENT_REGISTERS];
    size_t count = 0;

    FOR_EACH (struct usdt_note, note, notes) {
        g_autofree char *name = g_strjoin(":", "usdt", note->provider, note->name, NULL);

        if (!is_wanted(options, name))
            continue;
        write_function(sink, module,
                       &(struct symbol){note->address, .name = name, .type = STT_NOTYPE},
                       usdt_signature(module, note->arguments, words));
        count++;
    }
    return count;
}

int command_list(const struct options *options, struct sink *sink)
{
    size_t count = 0;

    if (has_target(options)) {
        struct targets targets;

        if (!open_targets(options, &targets, (struct launch_options){0}))
            return EXIT_FAILED;
        FOR_EACH_POINTER (const struct process, process, targets.processes)
            FOR_EACH_POINTER (struct module, module, process->modules)
                count +=
                    list_functions(options, sink, module) + list_usdt_probes(options, sink, module);
        targets_abandon(&targets);
    } else {
        count = list_contracts(options, sink);
        count += list_definitions(options, sink, library()->charts, "chart");
        count += list_definitions(options, sink, library()->definitions, "temporal");
    }
    if (count)
        return EXIT_CLEAN;
    report_error("no %s matches '%s'; try a shorter pattern",
                 has_target(options) ? "function" : "built-in contract",
                 options->words->len ? (const char *)options->words->pdata[0] : "*");
    return EXIT_FAILED;
}
