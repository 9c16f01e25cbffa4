#include "x86/usdt_arguments.h"

#include "shared/code.h"
#include "target/symbols.h"

/* In the order of struct pt_regs. */
static const char *const register_names[] = {
    "r15[dwb]?",  "r14[dwb]?", "r13[dwb]?", "r12[dwb]?",       "[re]?bpl?",  "[re]?bx|bl",
    "r11[dwb]?",  "r10[dwb]?", "r9[dwb]?",  "r8[dwb]?",        "[re]?ax|al", "[re]?cx|cl",
    "[re]?dx|dl", "[re]?sil?", "[re]?dil?", [19] = "[re]?spl?"};

struct reading {
    struct module *module;
    uint8_t *words;
    int used;
};

/* NO_REGISTER for one that a probe cannot read, or one too many. */
static int take_register(struct reading *reading, const char *name)
{
    for (size_t word = 0; word < G_N_ELEMENTS(register_names); word++) {
        g_autofree char *whole =
            register_names[word] ? g_strdup_printf("^(%s)$", register_names[word]) : NULL;
        int place = 0;

        if (!whole || !g_regex_match_simple(whole, name, 0, 0))
            continue;
        while (place < reading->used && reading->words[place] != word)
            place++;
        if (place == ARGUMENT_REGISTERS)
            break;
        reading->words[place] = word;
        reading->used = MAX(reading->used, place + 1);
        return place;
    }
    return NO_REGISTER;
}

/* Such as 8, -16, counter, counter+4 or 4+counter. Returns whether it names a symbol. */
static bool add_up(struct reading *reading, const char *sum, struct parameter *parameter)
{
    bool has_symbol = false;

    for (size_t length; *sum; sum += length) {
        length = 1 + strcspn(sum + 1, "+-");

        g_autofree char *term = g_strndup(sum, length);
        char *end;
        uint64_t number = strtoull(term, &end, 0);
        const struct symbol *symbol =
            *end ? module_symbol(reading->module, term + (*term == '+')) : NULL;

        parameter->offset += symbol ? symbol->start : number;
        parameter->location = *end && !symbol ? LOCATION_GONE : parameter->location;
        has_symbol |= symbol != NULL;
    }
    return has_symbol;
}

static void place(struct reading *reading, char *operand, struct parameter *parameter)
{
    char *base = strstr(operand, "(%");

    if (*operand == '%') {
        parameter->registers[0] = take_register(reading, operand + 1);
        parameter->location =
            parameter->registers[0] == NO_REGISTER ? LOCATION_GONE : LOCATION_REGISTERS;
        return;
    }
    if (base) {
        base[strcspn(base, ")")] = '\0';
        *base = '\0';
        base += strlen("(%");
    }

    bool is_global = *operand != '$' && (!base || strcmp(base, "rip") == 0);
    parameter->location = *operand == '$' ? LOCATION_CONSTANT
                          : is_global     ? LOCATION_GLOBAL
                                          : LOCATION_INDIRECT;
    if (add_up(reading, operand + (*operand == '$'), parameter) != is_global ||
        (base && !is_global &&
         (parameter->registers[0] = take_register(reading, base)) == NO_REGISTER))
        parameter->location = LOCATION_GONE;
}

const struct signature *usdt_signature(struct module *module, const char *operands, uint8_t *words)
{
    struct signature signature = {keep_array(sizeof(struct parameter)), .fixes_locations = true};
    struct reading reading = {module, words};
    g_auto(GStrv) parts = g_strsplit(operands, " ", -1);

    for (char **part = parts; *part && **part; part++) {
        char *operand = strchr(*part, '@');
        long size = operand ? strtol(*part, NULL, 10) : 8;
        const char *type = keep(g_strdup_printf("%sint%ld_t", size < 0 ? "" : "u", labs(size) * 8));
        struct parameter parameter = {keep(g_strdup_printf("arg%u", signature.parameters->len)),
                                      type_standard(type) ?: &type_size,
                                      LOCATION_GONE,
                                      {NO_REGISTER, NO_REGISTER},
                                      .module = module->number};

        if (type_standard(type) && !(operand && operand[-1] == 'f'))
            place(&reading, operand ? operand + 1 : *part, &parameter);
        g_array_append_val(signature.parameters, parameter);
    }
    return KEEP_COPY(signature);
}
