#include "x86/abi.h"

#include "shared/code.h"

#define VECTOR_REGISTERS 8
#define MAX_NESTING 16
#define MAX_PARTS_SEEN 100000 /* unions of unions can have any number in 16 bytes */

struct classes {
    bool in_memory;
    bool is_integer[2]; /* for each 8 bytes; the others travel in vector registers */
    unsigned words, parts_seen;
    uint64_t alignment;
};

static void classify_part(struct classes *classes, const struct type *type, uint64_t offset,
                          int depth)
{
    if (depth > MAX_NESTING || ++classes->parts_seen > MAX_PARTS_SEEN) {
        classes->in_memory = true;
    } else if (type->kind == TYPE_RECORD) {
        const GArray *members = type->load_members(type);

        FOR_EACH (struct member, member, members) {
            if (member->bit_width && offset + member->bit_offset / 8 < 16)
                classes->is_integer[(offset + member->bit_offset / 8) / 8] = true;
            else if (!member->bit_width)
                classify_part(classes, member->type, offset + member->bit_offset / 8, depth + 1);
        }
    } else if (type->kind == TYPE_ARRAY) {
        for (uint64_t at = 0; type->target->size && at < MIN(type->size, 16);
             at += type->target->size)
            classify_part(classes, type->target, offset + at, depth + 1);
    } else if (type->size) {
        bool is_long_double = type->kind == TYPE_FLOAT && type->size > 8;

        classes->alignment = MAX(classes->alignment, type->size);
        classes->in_memory |= is_long_double || offset % type->size;
        for (uint64_t at = offset; at < MIN(offset + type->size, 16); at += 8)
            classes->is_integer[at / 8] |= type->kind != TYPE_FLOAT;
    }
}

static struct classes classify(const struct type *type)
{
    struct classes classes = {.in_memory = type->size > 16 || type->travels_by_address,
                              .words = MIN((type->size + 7) / 8, 2),
                              .alignment = 8};

    classify_part(&classes, type, 0, 0);
    return classes;
}

void abi_place_parameters(struct signature *signature)
{
    const struct type *result = signature->result;
    /* A record that is returned in memory takes the first register for its address. */
    int integers = result && result->kind == TYPE_RECORD && classify(result).in_memory;
    int vectors = 0;
    uint64_t stack = 0;

    FOR_EACH (struct parameter, parameter, signature->parameters) {
        if (parameter->type->travels_by_address)
            parameter->type = type_pointer_to(parameter->type);

        struct classes classes = classify(parameter->type);
        int integer_words = classes.is_integer[0] + classes.is_integer[1];
        int vector_words = (int)classes.words - integer_words;
        struct parameter placed = *parameter;

        if (classes.in_memory || integers + integer_words > ARGUMENT_REGISTERS ||
            vectors + vector_words > VECTOR_REGISTERS) {
            stack = (stack + classes.alignment - 1) / classes.alignment * classes.alignment;
            placed.location = LOCATION_STACK;
            placed.offset = 8 + stack;
            stack += (parameter->type->size + 7) / 8 * 8;
        } else {
            placed.location = LOCATION_REGISTERS;
            for (int word = 0; word < 2; word++)
                placed.registers[word] = classes.is_integer[word] ? integers++ : NO_REGISTER;
            vectors += vector_words;
        }
        if (parameter->location == LOCATION_UNPLACED)
            *parameter = placed;
    }
}

struct parameter abi_result(const struct type *type)
{
    struct classes classes = classify(type);
    struct parameter result = {.name = "result",
                               .type = type,
                               .location = LOCATION_REGISTERS,
                               .registers = {NO_REGISTER, NO_REGISTER}};

    if (!classes.in_memory && (classes.is_integer[0] || classes.is_integer[1]))
        result.registers[!classes.is_integer[0]] = REGISTER_RESULT;
    return result;
}

int abi_argument_in(unsigned dwarf_register)
{
    static const unsigned numbers[ARGUMENT_REGISTERS] = {5, 4, 1, 2, 8, 9};

    for (int i = 0; i < ARGUMENT_REGISTERS; i++)
        if (numbers[i] == dwarf_register)
            return i;
    return NO_REGISTER;
}
