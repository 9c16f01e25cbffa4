#include "language/syntax.h"

#include <string.h>

struct specification specification_new()
{
    return (struct specification){.contracts = keep_list(),
                                  .events = keep_list(),
                                  .statistics = keep_list(),
                                  .emitted = keep_list(),
                                  .charts = keep_list(),
                                  .definitions = keep_list(),
                                  .actions = keep_list(),
                                  .conditions = keep_array(sizeof(struct field)),
                                  .variables = keep_array(sizeof(struct field)),
                                  .hidden_events = keep_array(sizeof(struct hidden_event)),
                                  .model_values = keep_list(),
                                  .assignments = keep_array(sizeof(struct assignment))};
}

struct statistic *statistic_new(enum declared kind, const char *name, struct span span)
{
    struct statistic statistic = {.kind = kind,
                                  .name = name,
                                  .span = span,
                                  .keys = keep_array(sizeof(struct field)),
                                  .arguments = keep_array(sizeof(struct field))};

    return KEEP_COPY(statistic);
}

struct event *event_new(struct specification *specification, const char *name, struct span span)
{
    struct event *event = KEEP_NEW(struct event);

    *event = (struct event){.name = name,
                            .span = span,
                            .index = specification->events->len,
                            .fields = keep_array(sizeof(struct field))};
    if (specification->events->len == MAX_EVENTS)
        return NULL;
    g_ptr_array_add(specification->events, event);
    return event;
}

const struct expression *name_expression(const char *name, struct span span)
{
    struct expression expression = {
        .kind = EXPRESSION_NAME, .text = name, .span = span, .name_span = span};

    return KEEP_COPY(expression);
}

bool is_named(const struct expression *expression, const char *name)
{
    return expression->kind == EXPRESSION_NAME && strcmp(expression->text, name) == 0;
}

bool has_part(const struct expression *expression, bool (*matches)(const struct expression *))
{
    for (int i = 0; i < expression->operand_count; i++)
        if (has_part(expression->operands[i], matches))
            return true;
    return matches(expression);
}

bool is_call_of(const struct expression *expression, const char *name)
{
    return expression->kind == EXPRESSION_CALL && strcmp(expression->text, name) == 0;
}

const struct contract *first_probe(const struct specification *specification)
{
    FOR_EACH_POINTER (const struct contract, contract, specification->contracts)
        if (!contract->action)
            return contract;
    return NULL;
}

unsigned named_responses(const struct specification *specification)
{
    unsigned named = 0;

    FOR_EACH_POINTER (const struct contract, contract, specification->contracts)
        named |= contract->responses.chosen;
    FOR_EACH_POINTER (const struct statistic, statistic, specification->statistics)
        named |= statistic->responses.chosen;
    return named;
}

guint count_arguments(const struct responses *responses)
{
    guint count = 0;

    if (responses->orders)
        FOR_EACH (struct order, order, responses->orders)
            count += order->call->operand_count;
    return count;
}

const char *response_name(enum response response)
{
    static const char *const names[RESPONSE_KINDS] = {"log",  "core", "skip",
                                                      "stop", "term", "kill"};

    return names[__builtin_ctz(response)];
}

const void *find_definition(const GPtrArray *definitions, const char *name)
{
    FOR_EACH_POINTER (const struct definition_head, head, definitions)
        if (strcmp(head->name, name) == 0)
            return head;
    return NULL;
}

int formal_index(const struct definition_head *head, const char *name)
{
    for (guint i = 0; i < head->formals->len; i++)
        if (strcmp(ELEMENT(struct formal, head->formals, i)->name, name) == 0)
            return (int)i;
    return -1;
}

int key_index(const GArray *keys, const char *name)
{
    for (guint i = 0; i < keys->len; i++)
        if (strcmp(ELEMENT(struct field, keys, i)->name, name) == 0)
            return (int)i;
    return -1;
}
