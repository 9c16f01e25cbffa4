/* `contrace check`: syntax and types; with a target, its names as well. */
#include "cli/commands.h"
#include "language/parser.h"
#include "output/json.h"
#include "output/text.h"

static bool check_alone(const struct specification *specification)
{
    g_autoptr(GHashTable) routines = g_hash_table_new(g_str_hash, g_str_equal);
    struct program program = program_new();

    FOR_EACH_POINTER (struct contract, contract, specification->contracts) {
        const char *function = contract->point.name ?: span_text(contract->point.span);
        struct routine *routine = g_hash_table_lookup(routines, function);

        if (!routine) {
            routine = KEEP_NEW(struct routine);
            *routine = routine_new();
            g_hash_table_insert(routines, (void *)function, routine);
        }
        if (!compile_contract(&program, routine, contract, function, NULL))
            return false;
    }
    return true;
}

static bool check_against_target(const struct options *options,
                                 const struct specification *specification)
{
    struct process *process = open_target(options, (struct launch_options){0});
    struct plan plan;

    if (!process)
        return false;
    bool is_valid = plan_for(options, process, specification, &plan);
    abandon_target(options, process);
    return is_valid;
}

static bool check_source(const struct options *options, const struct source *source,
                         struct sink *sink)
{
    struct specification specification = {.contracts = keep_list()};

    if (!source || !parse_source(source, &specification))
        return false;
    guint count = specification.contracts->len;
    if (!(has_target(options) && count ? check_against_target(options, &specification)
                                       : check_alone(&specification)))
        return false;
    if (sink->is_json) {
        json_begin_record(sink, "checked");
        json_put_text(sink, "file", source->name);
        json_put_count(sink, "contracts", count);
        json_end_record(sink);
    } else {
        text_put(sink, PLAIN, "%s: %u contract%s, no errors", source->name, count, plural(count));
        text_end_line(sink);
        sink_flush(sink);
    }
    return true;
}

int command_check(const struct options *options, struct sink *sink)
{
    bool is_valid = options->words->len || options->sources->len ||
                    fail("there is nothing to check; give a FILE or -e TEXT");

    FOR_EACH_POINTER (const char, path, options->words)
        is_valid &= check_source(options, source_from_file(path), sink);
    FOR_EACH_POINTER (const struct source, source, options->sources)
        is_valid &= check_source(options, source, sink);
    return is_valid ? EXIT_CLEAN : EXIT_FAILED;
}
