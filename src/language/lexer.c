#include "language/lexer.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "shared/code.h"

#define MAX_TOKENS 1000000

/* Longest first. */
static const char *const symbols[] = {
    "...", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "(", ")", "[", "]", "{", "}", ",",
    ";",   ":",  "?",  ".",  "+",  "-",  "*",  "/",  "%",  "&",  "|", "^", "~", "!", "<", ">", "="};

static const struct {
    const char *name;
    uint64_t nanoseconds;
} units[] = {{"ns", 1},         {"us", 1000},         {"ms", 1000000},
             {"s", 1000000000}, {"min", 60000000000}, {"h", 3600000000000}};

uint64_t time_unit(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strcmp(name, units[i].name) == 0)
            return units[i].nanoseconds;
    return 0;
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '$')
        length++;
    return length;
}

static bool scan_integer(struct token *token, const char *text)
{
    char *rest;
    bool is_binary = g_ascii_strncasecmp(text, "0b", 2) == 0;

    token->kind = TOKEN_INTEGER;
    token->span.end += word_length(text);
    errno = 0;
    token->number = g_ascii_strtoull(is_binary ? text + 2 : text, &rest, is_binary ? 2 : 0);
    bool overflows = errno == ERANGE;
    g_autofree char *suffix = g_strndup(rest, word_length(rest));
    bool is_valid = strspn(suffix, "uUlL") == strlen(suffix) && !(is_binary && rest == text + 2);

    if (time_unit(suffix)) {
        is_valid = true;
        overflows |= __builtin_mul_overflow(token->number, time_unit(suffix), &token->number);
    }
    if (overflows)
        span_error(token->span, "this number does not fit in 64 bits");
    else if (!is_valid)
        span_error(token->span, "this is not a number; the units are ns, us, ms, s, min and h");
    else
        return true;
    return false;
}

/* With a unit, it is a whole number of nanoseconds. */
static bool scan_real(struct token *token, const char *text)
{
    char *rest;

    token->kind = TOKEN_REAL;
    token->real = g_ascii_strtod(text, &rest);
    token->span.end += rest - text + word_length(rest);
    if (!word_length(rest))
        return true;

    g_autofree char *suffix = g_strndup(rest, word_length(rest));
    double nanoseconds = token->real * (double)time_unit(suffix);
    if (!time_unit(suffix) || nanoseconds >= 0x1p63) {
        span_error(token->span,
                   "this is not a number or a time; the units are ns, us, ms, s, min and h");
        return false;
    }
    token->kind = TOKEN_INTEGER;
    token->number = (uint64_t)llround(nanoseconds);
    return true;
}

/* Decodes the escape after a backslash, and moves past it. -1 if there is no such escape. */
static int scan_escape(const char **text)
{
    static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *letter = **text ? strchr(letters, **text) : NULL;
    int base = **text == 'x' ? 16 : 8, value = 0, digits = 0;

    *text += letter || base == 16;
    if (letter)
        return meanings[letter - letters];
    for (; digits < (base == 16 ? 2 : 3) && (unsigned)g_ascii_xdigit_value(**text) < (unsigned)base;
         digits++)
        value = value * base + g_ascii_xdigit_value(*(*text)++);
    return digits && value <= UINT8_MAX ? value : -1;
}

static bool scan_quoted(struct token *token, const char *text)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    const char *at = text + 1, *problem = NULL;

    while (!problem && *at != *text) {
        if (!*at || *at == '\n' || *at == '\r') {
            problem = "this quote is not closed on its line";
            break;
        }
        int byte = (unsigned char)*at++;
        if (byte == '\\')
            byte = scan_escape(&at);
        if (byte < 0)
            problem = "unknown escape; write \\\\ for a backslash";
        g_string_append_c(bytes, (char)byte);
    }
    token->span.end += at - text + !problem;
    token->kind = *text == '"' ? TOKEN_STRING : TOKEN_INTEGER;
    token->text = keep(g_strdup(bytes->str));
    token->number = (unsigned char)bytes->str[0];

    if (!problem && *text == '\'' && bytes->len != 1)
        problem = "single quotes hold one byte; strings take double quotes";
    if (!problem && *text == '"' && strlen(bytes->str) != bytes->len)
        problem = "a string cannot hold a NUL";
    if (!problem && bytes->len >= TEXT_SIZE)
        problem = "a string can be at most 255 bytes long";
    if (problem)
        span_error(token->span, "%s", problem);
    return !problem;
}

static bool scan_token(struct token *token, const char *text)
{
    const char *after_digits = text + strspn(text, "0123456789");

    if (after_digits > text)
        return (after_digits[0] == '.' && g_ascii_isdigit(after_digits[1])
                    ? scan_real
                    : scan_integer)(token, text);
    if (*text == '"' || *text == '\'')
        return scan_quoted(token, text);
    if (word_length(text)) {
        token->kind = TOKEN_WORD;
        token->span.end += word_length(text);
        token->text = span_text(token->span);
        return true;
    }
    if (*text == '\n' || *text == '\r') {
        token->kind = TOKEN_NEWLINE;
        token->span.end++;
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        if (strncmp(text, symbols[i], strlen(symbols[i])) == 0) {
            token->kind = TOKEN_SYMBOL;
            token->span.end += strlen(symbols[i]);
            token->text = symbols[i];
            return true;
        }
    }
    gunichar character = g_utf8_get_char_validated(text, -1);
    token->span.end += g_unichar_validate(character) ? g_utf8_next_char(text) - text : 1;
    span_error(token->span, "the language has no '%s'%s", span_text(token->span),
               *text & 0x80 ? "; outside strings and comments it is plain ASCII" : "");
    return false;
}

static size_t blank_length(const char *text)
{
    const char *at = text + strspn(text, " \t\f\v");

    /* Text copied from a web page brings no-break spaces. */
    while (strncmp(at, "\xc2\xa0", 2) == 0)
        at += 2 + strspn(at + 2, " \t\f\v");
    return at - text + (*at == '#' ? strcspn(at, "\r\n") : 0);
}

GArray *tokenize(const struct source *source)
{
    GArray *tokens = keep_array(sizeof(struct token));
    int brackets = 0;

    for (uint32_t at = 0;;) {
        at += blank_length(source->text + at);

        struct token token = {.span = {source, at, at}, .text = ""};
        if (source->text[at] && !scan_token(&token, source->text + at))
            return NULL;
        if (tokens->len == MAX_TOKENS && token.kind != TOKEN_END) {
            span_error(token.span, "this text has more than %d words and symbols; split it",
                       MAX_TOKENS);
            return NULL;
        }
        at = token.span.end;
        if (token.kind == TOKEN_SYMBOL)
            brackets +=
                (strchr("([", token.text[0]) != NULL) - (strchr(")]", token.text[0]) != NULL);

        const struct token *last = LAST_ELEMENT(struct token, tokens);
        if (token.kind != TOKEN_NEWLINE || (brackets <= 0 && last && last->kind != TOKEN_NEWLINE))
            g_array_append_val(tokens, token);
        if (token.kind == TOKEN_END)
            return tokens;
    }
}
