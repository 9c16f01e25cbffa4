#include "probes/packed.h"

#include <string.h>

#include "shared/messages.h"

struct datum unpack_datum(const __u64 **words, enum datum_kind kind)
{
    struct value value = {(*words)[0], (*words)[1]};

    *words += 2;
    if (value.state == VALUE_UNKNOWN)
        return datum_failure();
    if (value.state == VALUE_BOUNDED)
        return datum_truth(true);
    if (value.state != VALUE_TEXT && value.state != VALUE_CUT_TEXT)
        return datum_from_value(value, kind);

    struct datum text = datum_text((const char *)*words);
    text.is_cut = value.state == VALUE_CUT_TEXT;
    *words += text_words(value.bits);
    return text;
}

__u64 digest_key(const struct key *key)
{
    __u64 digest = 0;

    for (unsigned i = 0; i < key->count; i++) {
        const struct datum *datum = &key->values[i];
        struct value head = datum_to_value(*datum);
        __u64 text[TEXT_SIZE / 8] = {0};

        if (datum->kind == DATUM_TEXT)
            head = (struct value){g_strlcpy((char *)text, datum->text, TEXT_SIZE),
                                  datum->is_cut ? VALUE_CUT_TEXT : VALUE_TEXT};
        digest = digest_word(digest_word(digest, head.bits), head.state);
        for (size_t word = 0;
             datum->kind == DATUM_TEXT && word < MIN(text_words(head.bits), G_N_ELEMENTS(text));
             word++)
            digest = digest_word(digest, text[word]);
    }
    return digest;
}
