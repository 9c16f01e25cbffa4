/* `contrace diagram`: prints charts for Graphviz. */
#include "audit/diagram.h"

#include "cli/commands.h"
#include "language/library.h"
#include "language/parser.h"

static const struct chart_syntax *find_chart(const struct specification *own, const char *name)
{
    const GPtrArray *const shelves[] = {own->charts, library()->charts};
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < G_N_ELEMENTS(shelves); i++) {
        if (find_definition(shelves[i], name))
            return find_definition(shelves[i], name);
        FOR_EACH_POINTER (const struct definition_head, head, shelves[i])
            suggestion_consider(&suggestion, head->name);
    }
    report_error("there is no chart '%s'%s", name,
                 suggestion.best ? suggestion_text(&suggestion)
                                 : "; 'contrace list' shows the library's");
    return NULL;
}

int command_diagram(const struct options *options, struct sink *sink)
{
    struct specification own = specification_new();

    if (has_target(options) || !options->words->len) {
        report_error(
            "this takes the name of a chart, as in 'contrace diagram no_response', and no target");
        return EXIT_FAILED;
    }
    FOR_EACH_POINTER (const struct source, source, options->sources)
        if (!parse_source(source, &own))
            return EXIT_FAILED;
    FOR_EACH_POINTER (const char, name, options->words) {
        const struct chart_syntax *chart = find_chart(&own, name);

        if (!chart)
            return EXIT_FAILED;
        append_dot(sink->record, chart);
    }
    sink_flush(sink);
    return EXIT_CLEAN;
}
