#include "audit/diagram.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define LINE_WIDTH 30
#define LINE_BREAK "<br align=\"left\"/>"
#define RED "\"#c62828\""
#define GREY "\"#5f6b7a\""

struct drawing {
    GString *out;
    const struct chart_syntax *chart;
    GHashTable *endings; /* the names of the Flag and End nodes so far */
};

static const struct state_syntax *state_at(const struct chart_syntax *chart, int index)
{
    return ELEMENT(struct state_syntax, chart->states, index);
}

static bool has_children(const struct chart_syntax *chart, int index)
{
    return index + 1 < (int)chart->states->len && state_at(chart, index + 1)->parent == index;
}

static int first_leaf(const struct chart_syntax *chart, int index)
{
    while (has_children(chart, index))
        index++;
    return index;
}

static int leaf_named(const struct chart_syntax *chart, const struct expression *name)
{
    int index = (int)chart->states->len - 1;

    while (index && !is_named(name, state_at(chart, index)->name))
        index--;
    return first_leaf(chart, index);
}

/* One line of a label, which is broken at spaces if it is long. */
static void append_line(GString *out, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    size_t width = 0;

    append_printable(printable, text, strlen(text));
    g_string_replace(printable, "\\", "\\\\", 0);

    g_auto(GStrv) words = g_strsplit(printable->str, " ", -1);
    for (char **word = words; *word; width += strlen(*word++) + 1) {
        g_autofree char *escaped = g_markup_escape_text(*word, -1);
        bool breaks = width && width + strlen(*word) > LINE_WIDTH;

        g_string_append_printf(out, "%s%s", breaks ? LINE_BREAK "  " : width ? " " : "", escaped);
        width = breaks ? 0 : width;
    }
    g_string_append(out, LINE_BREAK);
}

static void append_actions(GString *text, const GArray *actions)
{
    static const char *const before[] = {"",          "start ",  "start ",  "stop ",
                                         "remember ", "forget ", "partial", "if "};
    static const char *const between[] = {" = ", " for ", " at ", "", "", "", "", ""};

    FOR_EACH (struct action_syntax, action, actions) {
        g_string_append_printf(text, "%s%s%s%s%s", action == (void *)actions->data ? "" : "; ",
                               before[action->kind], action->name ? action->name->text : "",
                               between[action->kind],
                               action->value ? span_label(action->value->span) : "");
        if (action->body) {
            append_actions(g_string_append(text, " { "), action->body);
            g_string_append(text, " }");
        }
    }
}

static void append_clause(GString *out, const char *head, const GArray *actions)
{
    g_autoptr(GString) text = g_string_new(head);

    if (actions->len)
        append_actions(g_string_append(text, *head ? " / " : "/ "), actions);
    if (text->len)
        append_line(out, text->str);
}

static void append_transition(GString *out, const struct transition_syntax *transition)
{
    g_autoptr(GString) head = g_string_new(span_label(transition->trigger->span));

    if (transition->guard)
        g_string_append_printf(head, " [%s]", span_label(transition->guard->span));
    append_line(out, head->str);
    append_clause(out, "", transition->actions);
}

/* Its name, what it declares, and the transitions that do not leave it. */
static void append_state_label(const struct drawing *drawing, int index)
{
    static const char *const keywords[MEMBER_KINDS] = {"var", "timer", "queue"};
    const struct state_syntax *state = state_at(drawing->chart, index);
    g_autoptr(GString) details = g_string_new(NULL);
    GString *out = drawing->out;

    for (int kind = 0; kind < MEMBER_KINDS; kind++) {
        FOR_EACH (struct field, member, state->members[kind]) {
            g_autofree char *text = g_strconcat(keywords[kind], " ", member->name,
                                                kind == MEMBER_VARIABLE ? " = " : NULL,
                                                span_label(member->expression->span), NULL);

            append_line(details, text);
        }
    }
    append_clause(details, state->entry->len ? "entry" : "", state->entry);
    append_clause(details, state->exit->len ? "exit" : "", state->exit);
    g_string_append_printf(
        out,
        "label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"2\"><tr><td><font "
        "point-size=\"13\"><b>%s</b></font></td></tr>",
        state->name);
    if (details->len)
        g_string_append_printf(
            out, "<tr><td align=\"left\"><font color=" GREY ">%s</font></td></tr>", details->str);
    for (guint i = 0; i < state->transitions->len; i++) {
        const struct transition_syntax *transition =
            ELEMENT(struct transition_syntax, state->transitions, i);

        if (transition->target)
            continue;
        /* Graphviz gives a cell an id only if it has a title, and puts a_ before it. */
        g_string_append_printf(out, "<tr><td align=\"left\" id=\"t%d-%u\" title=\"stays\">on ",
                               index, i);
        append_transition(out, transition);
        g_string_append(out, "</td></tr>");
    }
    g_string_append(out, "</table>>");
}

static bool is_left(const struct state_syntax *state)
{
    FOR_EACH (struct transition_syntax, transition, state->transitions)
        if (transition->target)
            return true;
    return false;
}

static void append_state(const struct drawing *drawing, int index)
{
    const struct chart_syntax *chart = drawing->chart;
    const struct state_syntax *state = state_at(chart, index);

    if (!has_children(chart, index)) {
        g_string_append_printf(drawing->out, "s%d [id=s%d ", index, index);
        append_state_label(drawing, index);
        g_string_append(drawing->out, "]\n");
        return;
    }
    if (index)
        g_string_append_printf(drawing->out, "subgraph cluster%d {\nid=s%d\n", index, index);
    append_state_label(drawing, index);
    g_string_append_c(drawing->out, '\n');
    if (is_left(state))
        g_string_append_printf(
            drawing->out,
            "s%d [class=any style=\"rounded,dashed\" fontcolor=" GREY " label=\"%s%s\"]\n", index,
            index ? "anywhere in\\n" : "any state", index ? state->name : "");
    for (int child = index + 1; child < (int)chart->states->len; child++)
        if (state_at(chart, child)->parent == index)
            append_state(drawing, child);
    if (index)
        g_string_append(drawing->out, "}\n");
}

/* Returns the name of the node that it leads to. A Flag has a node for each state that it resumes
 * in. */
static const char *target_of(const struct drawing *drawing,
                             const struct transition_syntax *transition)
{
    const struct expression *resume = transition->resume ?: drawing->chart->resume;
    bool flags = is_named(transition->target, "Flag");

    if (!flags && !is_named(transition->target, "End"))
        return keep(g_strdup_printf("s%d", leaf_named(drawing->chart, transition->target)));

    int leaf = flags && resume && !is_named(resume, "End") ? leaf_named(drawing->chart, resume) : 0;
    char *node = keep(g_strdup_printf("%s%d", transition->target->text, leaf));

    if (!g_hash_table_add(drawing->endings, node))
        return node;
    g_string_append_printf(
        drawing->out, "%s [id=%s shape=%s style=filled margin=0.03 label=<<b>%s</b>> %s]\n", node,
        node, leaf ? "circle" : "doublecircle", transition->target->text,
        flags ? "class=flag color=" RED " fontcolor=" RED " fillcolor=\"#fdecea\"" : "class=end");
    if (leaf)
        g_string_append_printf(
            drawing->out, "%s -> s%d [id=resume%d style=dashed fontcolor=" GREY " label=resume]\n",
            node, leaf, leaf);
    return node;
}

static void append_edges(const struct drawing *drawing, int index)
{
    const GArray *transitions = state_at(drawing->chart, index)->transitions;

    for (guint i = 0; i < transitions->len; i++) {
        const struct transition_syntax *transition =
            ELEMENT(struct transition_syntax, transitions, i);

        if (!transition->target)
            continue;
        g_string_append_printf(drawing->out, "s%d -> %s [id=\"t%d-%u\" label=<", index,
                               target_of(drawing, transition), index, i);
        append_transition(drawing->out, transition);
        g_string_append(drawing->out, ">]\n");
    }
}

void append_dot(GString *out, const struct chart_syntax *chart)
{
    g_autoptr(GHashTable) endings = g_hash_table_new(g_str_hash, g_str_equal);
    struct drawing drawing = {out, chart, endings};

    g_string_append_printf(
        out,
        "digraph \"%s\" {\n"
        "graph [rankdir=LR nodesep=0.3 ranksep=0.25 pad=0.1 labelloc=t labeljust=l style=rounded\n"
        "       color=" GREY " fontname=Helvetica fontsize=11]\n"
        "node [shape=box style=\"rounded,filled\" margin=\"0.1,0.07\" height=0.4 width=0.4 "
        "color=" GREY "\n"
        "      fillcolor=\"#f4f6f9\" fontname=Helvetica fontsize=11]\n"
        "edge [arrowsize=0.7 color=" GREY " fontname=Helvetica fontsize=11]\n"
        "start [class=start shape=point width=0.12 fillcolor=" GREY "]\n",
        chart->head.name);
    append_state(&drawing, 0);
    g_string_append_printf(out, "start -> s%d\n", first_leaf(chart, 0));
    for (int index = 0; index < (int)chart->states->len; index++)
        append_edges(&drawing, index);
    g_string_append(out, "}\n");
}

static void read_from(void *fd)
{
    dup2(GPOINTER_TO_INT(fd), STDIN_FILENO);
}

static const char *run_dot(int input, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *complaint = NULL;
    char *svg;
    int status;

    if (!g_spawn_sync(NULL, (char *[]){"dot", "-Tsvg", NULL}, NULL, G_SPAWN_SEARCH_PATH, read_from,
                      GINT_TO_POINTER(input), &svg, &complaint, &status, &error)) {
        report_error("charts are laid out by Graphviz, so install that (on Debian: apt install "
                     "graphviz): %s",
                     error->message);
        return NULL;
    }
    keep(svg);
    if (g_spawn_check_wait_status(status, &error) && strstr(svg, "</svg>"))
        return strstr(svg, "<svg");
    report_error("Graphviz's dot could not lay out '%s': %.200s", name,
                 *complaint ? g_strchomp(complaint)
                 : error    ? error->message
                            : "it gave no picture");
    return NULL;
}

const char *draw_chart(const struct chart_syntax *chart)
{
    g_autoptr(GString) dot = g_string_new(NULL);
    int input = memfd_create("chart", MFD_CLOEXEC);
    const char *svg = NULL;

    append_dot(dot, chart);
    if (input >= 0 && pwrite(input, dot->str, dot->len, 0) == (ssize_t)dot->len)
        svg = run_dot(input, chart->head.name);
    else
        report_error("cannot pass '%s' to Graphviz: %s", chart->head.name, g_strerror(errno));
    if (input >= 0)
        close(input);
    return svg;
}
