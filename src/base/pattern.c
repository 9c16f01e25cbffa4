#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MAX_STACK_BYTES (256 << 20) /* reserved, and used only as a long text needs it */

struct pattern {
    pcre2_code *code;
    pcre2_match_data *found;
    pcre2_jit_stack *stack;
    pcre2_match_context *context;
    GString *result;
};

static void free_pattern(void *pointer)
{
    struct pattern *pattern = pointer;

    pcre2_match_data_free(pattern->found);
    pcre2_jit_stack_free(pattern->stack);
    pcre2_match_context_free(pattern->context);
    pcre2_code_free(pattern->code);
    g_string_free(pattern->result, true);
    g_free(pattern);
}

struct pattern *pattern_compile(const char *text, const char **problem)
{
    PCRE2_UCHAR message[256];
    PCRE2_SIZE offset;
    int error;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(error, message, sizeof(message));
        *problem = keep(g_strdup_printf("this pattern is wrong at its character %zu: %s", offset,
                                        (const char *)message));
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);

    struct pattern pattern = {code, pcre2_match_data_create_from_pattern(code, NULL),
                              pcre2_jit_stack_create(1 << 15, MAX_STACK_BYTES, NULL),
                              pcre2_match_context_create(NULL), g_string_new(NULL)};
    pcre2_jit_stack_assign(pattern.context, NULL, pattern.stack);
    return keep_with(g_memdup2(&pattern, sizeof(pattern)), free_pattern);
}

struct datum pattern_match(struct pattern *pattern, const char *text)
{
    int groups = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
                             pattern->found, pattern->context);
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(pattern->found);

    if (groups <= 0)
        return groups == PCRE2_ERROR_NOMATCH ? datum_undefined() : datum_failure();
    if (groups > 1 && ends[2] != PCRE2_UNSET)
        ends += 2;
    g_string_truncate(pattern->result, 0);
    return datum_text(
        g_string_append_len(pattern->result, text + ends[0], (gssize)(ends[1] - ends[0]))->str);
}
