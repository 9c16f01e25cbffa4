#include "probes/suppress.h"

#include <fnmatch.h>
#include <string.h>

#include "shared/tables.h"
#include "target/scopes.h"
#include "target/symbols.h"

static const char *const field_names[SUPPRESSION_FIELDS] = {"contract", "function", "file",
                                                            "module"};

/* Reads "field:pattern", which a space may split in two, and moves past it. */
static bool read_term(char ***words, struct suppression *suppression, struct span line)
{
    char *word = *(*words)++;
    size_t length = strcspn(word, ":=");
    const char *name = keep(g_strndup(word, length)),
               *pattern = word + length + (word[length] != 0);
    struct suggestion suggestion = {.typed = name};

    if (!*pattern && **words)
        pattern = *(*words)++;
    for (int field = 0; field < SUPPRESSION_FIELDS; field++) {
        suggestion_consider(&suggestion, field_names[field]);
        if (strcmp(name, field_names[field]) != 0)
            continue;
        if (!*pattern || suppression->patterns[field]) {
            span_error(line, "a line takes one pattern after '%s:'", name);
            return false;
        }
        suppression->patterns[field] = keep(g_strdup(pattern));
        return true;
    }
    span_error(line, "expected contract:, function:, file: or module:, not '%s'%s", word,
               suggestion_text(&suggestion));
    return false;
}

static bool read_line(struct span line, GArray *suppressions)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = NULL;
    struct suppression suppression = {0};

    if (!g_shell_parse_argv(span_text(line), NULL, &words, &error)) {
        if (error->code != G_SHELL_ERROR_EMPTY_STRING)
            span_error(line, "a quote is not closed on this line");
        return error->code == G_SHELL_ERROR_EMPTY_STRING;
    }
    for (char **word = words; *word;)
        if (!read_term(&word, &suppression, line))
            return false;
    g_array_append_val(suppressions, suppression);
    return true;
}

bool suppressions_read(const char *path, GArray *suppressions)
{
    const struct source *source = source_from_file(path);

    for (uint32_t at = 0; source && source->text[at];) {
        at += strspn(source->text + at, " \t\r\n");

        struct span line = {source, at, at + strcspn(source->text + at, "\r\n")};
        if (line.end > at && source->text[at] != '#' && !read_line(line, suppressions))
            return false;
        at = line.end;
    }
    return source != NULL;
}

static bool name_matches(const char *pattern, const char *name)
{
    return name && fnmatch(pattern, name, 0) == 0;
}

/* The whole path, or any number of its last parts. */
static bool path_matches(const char *pattern, const char *path)
{
    for (const char *part = path; part; part = strchr(part + 1, '/'))
        if (name_matches(pattern, part) || (*part == '/' && name_matches(pattern, part + 1)))
            return true;
        else if (!*part)
            break;
    return false;
}

static bool allows_name(const struct suppression *suppression, int field, const char *name)
{
    return !suppression->patterns[field] || name_matches(suppression->patterns[field], name);
}

static bool allows_path(const struct suppression *suppression, int field, const char *path)
{
    return !suppression->patterns[field] || path_matches(suppression->patterns[field], path);
}

/* `function:` names the caller, or the probed function itself. */
bool is_suppressed(const GArray *suppressions, const char *contract, const char *function,
                   const struct code_place *site)
{
    site = site ?: &(struct code_place){0};
    FOR_EACH (struct suppression, suppression, suppressions)
        if (allows_name(suppression, BY_CONTRACT, contract) &&
            (allows_name(suppression, BY_FUNCTION, function) ||
             allows_name(suppression, BY_FUNCTION, site->function)) &&
            allows_path(suppression, BY_FILE, site->file) &&
            allows_path(suppression, BY_MODULE, site->module))
            return true;
    return false;
}

struct matched_code {
    const struct suppression *suppression;
    GArray *in_function, *in_file;
};

static void match_scopes(struct matched_code *code, Dwarf_Die *parent, int depth)
{
    const char *function = code->suppression->patterns[BY_FUNCTION];
    const char *file = code->suppression->patterns[BY_FILE];

    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            if (function && name_matches(function, die_name(&child)))
                add_die_ranges(&child, code->in_function);
            if (file && path_matches(file, die_file(&child, DW_AT_decl_file)))
                add_die_ranges(&child, code->in_file);
        }
        if (depth < MAX_DIE_DEPTH)
            match_scopes(code, &child, depth + 1);
    }
}

static void match_code(struct matched_code *code, struct module *module)
{
    const char *const *patterns = code->suppression->patterns;
    const GArray *symbols = module_symbols(module)->defined;
    Dwarf_Die die;

    if ((patterns[BY_FUNCTION] || patterns[BY_FILE]) && !module_is_libc(module))
        for (Dwarf_CU *unit = NULL; next_unit(module, &unit, &die);)
            match_scopes(code, &die, 0);
    FOR_EACH (struct symbol, symbol, symbols) {
        g_autofree char *stem = g_strndup(symbol->name, strcspn(symbol->name, "."));

        if (patterns[BY_FUNCTION] && symbol_is_code(symbol) &&
            (name_matches(patterns[BY_FUNCTION], stem) ||
             name_matches(patterns[BY_FUNCTION], symbol->name)))
            ranges_add(code->in_function, symbol->start, symbol->end);
    }
    if (!patterns[BY_FILE])
        ranges_add(code->in_file, 0, tagged_key(1, 0) - 1);
    ranges_merge(code->in_file);
    ranges_merge(code->in_function);
    ranges_intersect(code->in_function, code->in_file);
}

GArray *suppression_table(const GArray *suppressions, const GArray *subjects, struct module *module)
{
    g_autoptr(GArray) keys = NEW_ARRAY(struct range);
    GArray *rows = NEW_ARRAY(struct range_row);

    FOR_EACH (struct suppression, suppression, suppressions) {
        g_autoptr(GArray) in_function = NEW_ARRAY(struct range);
        g_autoptr(GArray) in_file = NEW_ARRAY(struct range);
        const char *pattern = suppression->patterns[BY_MODULE];

        if (pattern && !path_matches(pattern, module->path) && !module_is_called(module, pattern))
            continue;
        match_code(&(struct matched_code){suppression, in_function, in_file}, module);
        for (guint i = 0; i < subjects->len; i++) {
            const struct subject *subject = ELEMENT(struct subject, subjects, i);
            const GArray *code =
                allows_name(suppression, BY_FUNCTION, subject->function) ? in_file : in_function;

            FOR_EACH (struct range, range, code)
                if (allows_name(suppression, BY_CONTRACT, subject->contract->name))
                    ranges_add(keys, tagged_key(i, range->start), tagged_key(i, range->end));
        }
    }
    ranges_merge(keys);
    FOR_EACH (struct range, range, keys)
        g_array_append_vals(rows, (&(struct range_row){.start = range->start, .end = range->end}),
                            1);
    return rows;
}
