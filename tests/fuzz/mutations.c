/* Changes that leave an input well-formed enough to get past its outermost parser. */
#include <glib.h>
#include <string.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

struct word {
    const uint8_t *bytes;
    size_t length;
};

static bool is_in_word(uint8_t byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '"';
}

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

static struct word some_word(const uint8_t *data, size_t size, unsigned *seed)
{
    size_t start = below(size, seed), end = start;

    while (start && is_in_word(data[start - 1]))
        start--;
    while (end < size && is_in_word(data[end]))
        end++;
    return (struct word){data + start, end - start};
}

static struct word some_edge(unsigned *seed)
{
    static const char edges[] =
        "0 -1 1 64 65536 2147483648 -2147483648 9223372036854775807 -9223372036854775808 "
        "18446744073709551615 1e308 1e-320 0.5 1ns 9999h \"\" null true [] {} [0] ";
    const char *at = edges + below(sizeof(edges) - 1, seed);

    while (at > edges && at[-1] != ' ')
        at--;
    return (struct word){(const uint8_t *)at, strcspn(at, " ")};
}

/* Half the time, a word gives way to another of the input's, or to a value at an edge. */
size_t mutate_text(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (!size || below(2, &seed))
        return LLVMFuzzerMutate(data, size, room);
    struct word old = some_word(data, size, &seed);
    struct word new = below(2, &seed) ? some_word(data, size, &seed) : some_edge(&seed);
    g_autoptr(GByteArray) text = g_byte_array_new();

    g_byte_array_append(text, data, old.bytes - data);
    g_byte_array_append(text, new.bytes, new.length);
    g_byte_array_append(text, old.bytes + old.length, data + size - old.bytes - old.length);
    if (text->len > room || !text->len)
        return size;
    memcpy(data, text->data, text->len);
    return text->len;
}

/* Offsets stay true, since nothing moves. */
size_t mutate_in_place(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (size < 16 || !below(16, &seed))
        return LLVMFuzzerMutate(data, size, room);
    for (size_t changes = 1 + below(8, &seed); changes; changes--)
        LLVMFuzzerMutate(data + below(size - 15, &seed), 16, 16);
    return size;
}
