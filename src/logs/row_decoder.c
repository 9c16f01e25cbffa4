#include "logs/row_decoder.h"

#include <string.h>

#include "logs/json_walk.h"
#include "logs/numbers.h"

#define SEPARATOR "\n"

enum { SLOT_NS, SLOT_PID, SLOT_TID, SLOT_INNER_PID };

struct member_text {
    enum member_kind kind;
    size_t offset; /* in the decoder's text */
};

struct event_slots {
    int whole, label;
    uint8_t index;
};

struct cell_slots {
    int value, hex, cut; /* NO_SLOT for the host's name */
    bool is_address;
};

struct row_decoder {
    struct json_walk *walk;
    GPtrArray *paths; /* by slot */
    GArray *members;  /* by slot */
    GArray *events, *cells;
    GString *text;
    uint32_t pid;
    const char *host;
};

static int find_slot(void *decoder, const char *path)
{
    guint slot;

    return g_ptr_array_find_with_equal_func(((struct row_decoder *)decoder)->paths, path,
                                            g_str_equal, &slot)
               ? (int)slot
               : NO_SLOT;
}

/* Takes over the path. */
static int add_slot(struct row_decoder *decoder, char *path)
{
    g_ptr_array_add(decoder->paths, path);
    g_array_set_size(decoder->members, decoder->paths->len);
    return find_slot(decoder, path);
}

static void keep_member(void *context, int slot, enum member_kind kind, const char *text,
                        size_t length)
{
    struct row_decoder *decoder = context;

    *ELEMENT(struct member_text, decoder->members, slot) =
        (struct member_text){kind, decoder->text->len};
    append_bytes(decoder->text, text, kind == MEMBER_OBJECT ? 0 : length);
    g_string_append_c(decoder->text, '\0');
}

struct row_decoder *row_decoder_new(const struct network *network, uint32_t pid, const char *host)
{
    static const char *const names[] = {
        [SLOT_NS] = "ns", [SLOT_PID] = "pid", [SLOT_TID] = "tid", [SLOT_INNER_PID] = "ns_pid"};
    struct row_decoder *decoder = g_new(struct row_decoder, 1);

    *decoder = (struct row_decoder){
        json_walk_new((struct member_picker){*SEPARATOR, find_slot, keep_member, decoder}),
        g_ptr_array_new_with_free_func(g_free),
        NEW_ARRAY(struct member_text),
        NEW_ARRAY(struct event_slots),
        NEW_ARRAY(struct cell_slots),
        g_string_new(NULL),
        pid,
        host};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        add_slot(decoder, g_strdup(names[i]));
    FOR_EACH (struct stream, stream, network->streams) {
        if (!stream->sends_rows)
            continue;
        struct event_slots slots = {
            add_slot(decoder, g_strjoin(SEPARATOR, "events", stream->event->name, NULL)),
            add_slot(decoder, g_strjoin(SEPARATOR, "events", stream->event->name, "is", NULL)),
            stream->event->index};

        g_array_append_val(decoder->events, slots);
    }
    return decoder;
}

void row_decoder_free(struct row_decoder *decoder)
{
    if (!decoder)
        return;
    json_walk_free(decoder->walk);
    g_ptr_array_unref(decoder->paths);
    g_array_unref(decoder->members);
    g_array_unref(decoder->events);
    g_array_unref(decoder->cells);
    g_string_free(decoder->text, true);
    g_free(decoder);
}

static int add_column(struct row_decoder *decoder, const struct event *event, int column,
                      const char *suffix)
{
    return column < 0 ? NO_SLOT
                      : add_slot(decoder, g_strdup_printf("events" SEPARATOR "%s" SEPARATOR "%d%s",
                                                          event->name, column, suffix));
}

void row_decoder_add_cell(struct row_decoder *decoder, const struct event *event, int column,
                          bool is_address)
{
    struct cell_slots slots = {add_column(decoder, event, column, ""),
                               add_column(decoder, event, column, "_hex"),
                               add_column(decoder, event, column, "_cut"), is_address};

    g_array_append_val(decoder->cells, slots);
}

char *row_decoder_take(struct row_decoder *decoder, const char *line, size_t length)
{
    char *problem;

    memset(decoder->members->data, 0, decoder->members->len * sizeof(struct member_text));
    decoder->text->len = 0;
    append_bytes(decoder->text, "", 1);
    size_t used = walk_object(decoder->walk, line, length, &problem);

    if (used && used + strspn(line + used, " \t\r\n") == length)
        return NULL;
    return problem ?: g_strdup(used ? "more follows a row on its line" : "a row is cut short");
}

static enum member_kind kind_in(const struct row_decoder *decoder, int slot)
{
    return ELEMENT(struct member_text, decoder->members, slot)->kind;
}

/* Empty if it is absent. */
static char *text_in(const struct row_decoder *decoder, int slot)
{
    return decoder->text->str + ELEMENT(struct member_text, decoder->members, slot)->offset;
}

static int64_t integer_in(const struct row_decoder *decoder, int slot)
{
    struct decimal number;

    return read_plain_number(text_in(decoder, slot), &number) && number.is_whole
               ? (int64_t)number.digits
               : strtoll(text_in(decoder, slot), NULL, 10);
}

int64_t row_decoder_time(const struct row_decoder *decoder)
{
    return integer_in(decoder, SLOT_NS);
}

/* In place. Two cells may share it, so it is marked as done. */
static const char *decode_hex(struct row_decoder *decoder, int slot)
{
    char *text = text_in(decoder, slot);
    size_t length = strlen(text) / 2;

    if (kind_in(decoder, slot) != MEMBER_STRING)
        return text;
    for (size_t i = 0; i < length; i++)
        text[i] =
            (char)(g_ascii_xdigit_value(text[2 * i]) * 16 + g_ascii_xdigit_value(text[2 * i + 1]));
    text[length] = '\0';
    ELEMENT(struct member_text, decoder->members, slot)->kind = MEMBER_NULL;
    return text;
}

static struct datum read_cell(struct row_decoder *decoder, const struct cell_slots *slots)
{
    const char *text = text_in(decoder, slots->value);

    switch (kind_in(decoder, slots->value)) {
    case MEMBER_ABSENT:
        return datum_undefined();
    case MEMBER_TRUTH:
        return datum_truth(*text == 't');
    case MEMBER_NUMBER:
        return strpbrk(text, ".eE") ? datum_real(g_ascii_strtod(text, NULL))
                                    : datum_integer(integer_in(decoder, slots->value));
    case MEMBER_ARRAY:
        return datum_integer(strtoull(text + strcspn(text, "0123456789"), NULL, 10));
    case MEMBER_STRING:
        if (slots->is_address)
            return (struct datum){DATUM_ADDRESS, .integer = strtoull(text, NULL, 16)};
        return (struct datum){DATUM_TEXT, kind_in(decoder, slots->cut),
                              .text = kind_in(decoder, slots->hex) ? decode_hex(decoder, slots->hex)
                                                                   : text};
    default:
        return datum_failure();
    }
}

void row_decoder_fill(struct row_decoder *decoder, struct row *row, struct datum *cells)
{
    row->host = decoder->host;
    row->pid = kind_in(decoder, SLOT_PID) ? integer_in(decoder, SLOT_PID) : decoder->pid;
    row->tid = integer_in(decoder, SLOT_TID);
    row->inner_pid = integer_in(decoder, SLOT_INNER_PID);
    row->labels = row->present = 0;
    FOR_EACH (struct event_slots, event, decoder->events) {
        row->present |= (uint64_t)(kind_in(decoder, event->whole) != MEMBER_ABSENT) << event->index;
        row->labels |= (uint64_t)(*text_in(decoder, event->label) == 't') << event->index;
    }
    FOR_EACH (struct cell_slots, slots, decoder->cells)
        *cells++ = slots->value == NO_SLOT ? datum_text(decoder->host) : read_cell(decoder, slots);
}
