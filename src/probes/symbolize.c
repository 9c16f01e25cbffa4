#include "probes/symbolize.h"

#include <string.h>

#include "kernel/symbols.h"
#include "target/scopes.h"
#include "target/symbols.h"

struct symbolizer symbolizer_new(const struct roster *roster)
{
    return (struct symbolizer){
        roster, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    g_hash_table_unref(symbolizer->places);
}

static struct code_place place_in_kernel(uint64_t address)
{
    const struct kernel_symbol *function =
        (int64_t)address < 0 ? kernel_function_at(address) : NULL;

    if (address == UINT64_MAX) /* a tracepoint has no caller */
        return (struct code_place){.module = "kernel"};
    if (!function)
        return (struct code_place){.offset = address};
    return (struct code_place){function->name, .module = function->module ?: "kernel",
                               .offset = address - function->start};
}

static const GArray *places_in(struct symbolizer *symbolizer, struct module *module,
                               uint64_t address)
{
    void *key = GSIZE_TO_POINTER(address ^ (module ? (uint64_t)module->number << 47 : 0));
    GArray *places = g_hash_table_lookup(symbolizer->places, key);

    if (places)
        return places;
    places = NEW_ARRAY(struct code_place);
    g_hash_table_insert(symbolizer->places, key, places);
    if (!module) {
        struct code_place place = place_in_kernel(address);

        return g_array_append_val(places, place);
    }

    g_autoptr(GArray) sources = source_places_at(module, address);
    FOR_EACH (struct source_place, source, sources) {
        struct code_place place = {source->function, source->file, module->path,
                                   module->root,     source->line, address};

        if (places->len || !source->is_wrapper)
            g_array_append_val(places, place);
    }
    return places;
}

static const GArray *places_at(struct symbolizer *symbolizer, uint32_t serial, uint64_t address)
{
    const struct mapped *mapped =
        (int64_t)address > 0 ? roster_mapped_at(symbolizer->roster, serial, address) : NULL;

    return mapped ? places_in(symbolizer, mapped->module, address - mapped->bias)
                  : places_in(symbolizer, NULL, address);
}

struct code_place symbolize_offset(struct symbolizer *symbolizer, struct module *module,
                                   uint64_t address)
{
    return *ELEMENT(struct code_place, places_in(symbolizer, module, address), 0);
}

struct code_place symbolize_site(struct symbolizer *symbolizer, uint32_t serial, uint64_t address)
{
    return *ELEMENT(struct code_place, places_at(symbolizer, serial, address), 0);
}

const char *symbolize_return_address(struct symbolizer *symbolizer, uint64_t address)
{
    const struct mapped *mapped =
        (int64_t)address > 0 ? roster_mapped_at(symbolizer->roster, 0, address) : NULL;
    const GElf_Phdr *load = mapped ? module_load_at(mapped->module, address - mapped->bias) : NULL;

    if (mapped ? !load || !(load->p_flags & PF_X)
               : (int64_t)address > -2 || !kernel_function_at(address))
        return NULL;
    struct code_place place =
        mapped ? symbolize_offset(symbolizer, mapped->module, address - mapped->bias - 1)
               : place_in_kernel(address - 1);
    g_autofree char *file = place.file ? g_path_get_basename(place.file) : NULL;
    g_autofree char *where =
        file ? g_strdup_printf("%s:%d", file, place.line)
             : g_strdup_printf("%s+0x%lx", mapped ? mapped->module->name : place.module,
                               place.offset);
    g_autofree char *name = place.function ? g_strjoin(" ", place.function, where, NULL) : NULL;
    return g_intern_string(name ?: where);
}

static void name_variable(struct found_buffer *found, Dwarf_Die *die)
{
    struct source_place declared = declaration_place(die);

    found->name = die_name(die);
    found->origin.file = declared.file;
    found->origin.line = declared.line;
}

static void name_global(struct found_buffer *found, struct module *module, uint32_t id)
{
    const struct symbol *symbol = ELEMENT(struct symbol, module->global_names, id - 1);
    Dwarf_Die die;

    if (!module_is_libc(module) && find_variable_at(module, symbol->start, &die))
        name_variable(found, &die);
    found->name = found->name ?: symbol->name;
}

static struct found_buffer symbolize_buffer(struct symbolizer *symbolizer, uint32_t serial,
                                            const struct buffer *buffer)
{
    const struct mapped *mapped =
        buffer->region ? roster_mapped_at(symbolizer->roster, serial, buffer->origin) : NULL;
    struct module *module = mapped ? mapped->module : NULL;
    struct found_buffer found = {
        .region = buffer->region,
        .address = buffer->pointer,
        .need = buffer->need,
        .room = buffer->room,
        .size = buffer->start ? buffer->pointer - buffer->start + buffer->room : 0,
        .is_exact = buffer->exact};

    if (!buffer->region || !module)
        return found;
    if (buffer->region == REGION_HEAP) {
        found.origin = symbolize_site(symbolizer, serial, buffer->origin);
        found.is_allocation = true;
    } else if (buffer->region == REGION_STACK) {
        const GArray *places = places_at(symbolizer, serial, buffer->origin);

        found.origin = *ELEMENT(struct code_place, places, places->len - 1);
        found.origin.file = NULL;
        if (buffer->id && buffer->id <= module->slot_names->len)
            name_variable(&found, ELEMENT(Dwarf_Die, module->slot_names, buffer->id - 1));
    } else {
        found.origin = (struct code_place){
            .module = module->path, .root = module->root, .offset = buffer->origin - mapped->bias};
        if (buffer->id && buffer->id <= module->global_names->len)
            name_global(&found, module, buffer->id);
    }
    return found;
}

static bool has_term(const GArray *values, const char *label)
{
    FOR_EACH (struct found_value, value, values)
        if (strcmp(value->term->label, label) == 0)
            return true;
    return false;
}

static void add_value(struct violation *violation, const struct term *term,
                      const struct violation_message *message)
{
    struct found_value found = {.term = term, .value = message->registers[term->reg]};

    if (term->format == TERM_COMM) {
        found.text = message->comm;
        found.text_length = strlen(message->comm);
    } else if (term->shown_text >= 0 && message->shows_texts &&
               message->texts[term->shown_text].length <= TEXT_SIZE) {
        found.text = message->texts[term->shown_text].bytes;
        found.text_length = message->texts[term->shown_text].length;
        found.is_cut = found.text_length == TEXT_SIZE;
        found.text_length -= found.is_cut;
    }
    g_array_append_val(violation->values, found);
}

struct violation symbolize_violation(struct symbolizer *symbolizer,
                                     const struct compiled_check *check,
                                     const struct violation_message *message)
{
    struct violation violation = {
        .check = check,
        .time_ns = message->time,
        .count = message->count,
        .pid = message->who.pid,
        .tid = message->who.tid,
        .inner_pid = message->who.inner_pid,
        .comm = message->comm,
        .values = NEW_ARRAY(struct found_value),
        .stack = NEW_ARRAY(struct code_place),
        .buffer = symbolize_buffer(symbolizer, message->who.serial, &message->buffer),
    };

    FOR_EACH (struct term, term, check->terms)
        if (term_was_evaluated(check, term, message->registers) &&
            !has_term(violation.values, term->label))
            add_value(&violation, term, message);
    for (int i = 0; i < message->frame_count; i++) {
        const GArray *places = places_at(symbolizer, message->who.serial, message->frames[i]);

        if (i == message->site_frame)
            violation.site = violation.stack->len;
        g_array_append_vals(violation.stack, places->data, places->len);
    }
    return violation;
}

void violation_free(struct violation *violation)
{
    g_array_unref(violation->values);
    g_array_unref(violation->stack);
}
