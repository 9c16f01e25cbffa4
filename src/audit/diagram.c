#include "audit/diagram.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define LINE_WIDTH 44
#define MOST_RANKED_TRANSITIONS 100 /* beyond this, dot can take minutes to route them */
#define LINE_BREAK "<br align=\"left\"/>"
#define RED "\"#c62828\""
#define GREY "\"#5f6b7a\""

struct drawing {
    GString *out;
    const struct chart_syntax *chart;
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
        /* Graphviz gives a cell an id only if it is a link, and puts a_ before it. */
        g_string_append_printf(out, "<tr><td align=\"left\" id=\"t%d-%u\" href=\"#\">on ", index,
                               i);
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
    /* The chart's own clauses stand beside its states, since a page has more width than height. */
    if (index)
        g_string_append_printf(drawing->out, "subgraph cluster%d {\nid=s%d\n", index, index);
    else
        g_string_append(drawing->out, "head [class=head shape=plain style=solid ");
    append_state_label(drawing, index);
    g_string_append(drawing->out, index ? "\n" : "]\nhead -> start [style=invis]\n");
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
    /* Nothing leads to the dashed box, so it would drift to the far left. */
    if (is_left(state) && index > first_leaf(chart, 0))
        g_string_append_printf(drawing->out, "s%d -> s%d [style=invis]\n", first_leaf(chart, 0),
                               index);
    else if (is_left(state))
        g_string_append_printf(drawing->out, "start -> s%d [style=invis]\n", index);
}

static void append_ending(GString *out, bool flags)
{
    const char *name = flags ? "Flag" : "End";

    g_string_append_printf(
        out, "%s [id=%s shape=doublecircle style=filled margin=0.02 label=<<b>%s</b>> %s]\n", name,
        name, name,
        flags ? "class=flag color=" RED " fontcolor=" RED " fillcolor=\"#fdecea\"" : "class=end");
}

/* States stand in the order in which they are written, and loops take turns above and below. */
static void append_route(GString *out, int from, int to, unsigned *loops)
{
    g_string_append_printf(out, "s%d -> s%d [%s", MIN(from, to), MAX(from, to),
                           to < from                      ? "dir=back "
                           : to == from && (*loops)++ % 2 ? "tailport=s headport=s "
                                                          : "");
}

/* One that flags and resumes goes straight to that state, since a node between tangles the rest. */
static void append_edge(const struct drawing *drawing, int index, guint place, unsigned *loops)
{
    const struct transition_syntax *transition =
        ELEMENT(struct transition_syntax, state_at(drawing->chart, index)->transitions, place);
    GString *out = drawing->out;

    if (!transition->target)
        return;

    bool flags = is_named(transition->target, "Flag");
    const struct expression *target =
        flags ? transition->resume ?: drawing->chart->resume : transition->target;
    bool ends = !target || is_named(target, "End");

    if (ends) {
        append_ending(out, flags);
        g_string_append_printf(out, "s%d -> %s [", index, transition->target->text);
    } else {
        append_route(out, index, leaf_named(drawing->chart, target), loops);
    }
    g_string_append_printf(out, "id=\"t%d-%u\" %slabel=<", index, place,
                           flags ? "class=flags color=" RED " fontcolor=" RED " " : "");
    append_transition(out, transition);
    g_string_append(out, flags && !ends ? "<b>Flag</b>" LINE_BREAK ">]\n" : ">]\n");
}

void append_dot(GString *out, const struct chart_syntax *chart)
{
    struct drawing drawing = {out, chart};
    guint transitions = 0;

    g_string_append_printf(
        out,
        "digraph \"%s\" {\n"
        "graph [rankdir=LR newrank=true nodesep=0.3 ranksep=0.25 pad=0.1 labelloc=t labeljust=l "
        "style=rounded\n"
        "       color=" GREY " fontname=Helvetica fontsize=11]\n"
        "node [shape=box style=\"rounded,filled\" margin=\"0.1,0.07\" height=0.4 width=0.4 "
        "color=" GREY "\n"
        "      fillcolor=\"#f4f6f9\" fontname=Helvetica fontsize=11]\n"
        "edge [arrowsize=0.7 color=" GREY " fontname=Helvetica fontsize=11]\n"
        "start [class=start shape=point width=0.12 fillcolor=" GREY "]\n",
        chart->head.name);
    FOR_EACH (struct state_syntax, state, chart->states)
        transitions += state->transitions->len;
    if (transitions > MOST_RANKED_TRANSITIONS)
        g_string_append(out, "graph [layout=fdp maxiter=100 overlap=prism]\n");
    append_state(&drawing, 0);
    g_string_append_printf(out, "start -> s%d [weight=100]\n", first_leaf(chart, 0));
    for (int index = 0; index < (int)chart->states->len; index++)
        for (guint place = 0, loops = 0; place < state_at(chart, index)->transitions->len; place++)
            append_edge(&drawing, index, place, &loops);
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
