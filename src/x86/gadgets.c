#include "x86/gadgets.h"

#include <string.h>

#include "x86/decode.h"

#define CANDIDATES 8
#define STORE_SIZES 4
#define LONGEST_GADGET 9

enum {
    RET = 0xc3,
    MOVE_BYTE = 0x88,
    MOVE = 0x89,
    PREFIX_LOW_BYTES = 0x40,
    PREFIX_16_BITS = 0x66,
    PREFIX_64_BITS = 0x48
};

struct candidates {
    int count;
    struct {
        struct store_gadget gadget;
        size_t length;
    } all[CANDIDATES];
};

struct gadgets {
    const struct module *module;
    struct candidates restorers, stores[STORE_SIZES];
};

static void add(struct candidates *candidates, struct store_gadget gadget, size_t length)
{
    if (candidates->count == CANDIDATES)
        return;
    candidates->all[candidates->count].gadget = gadget;
    candidates->all[candidates->count++].length = length;
}

/* `code` is an opcode at `address`, with its operands. The gadget has `length` bytes from there. */
static void consider_store(struct gadgets *gadgets, const uint8_t *code, uint64_t address,
                           int displacement_bytes, size_t length)
{
    struct store_gadget store = {address, code[1] & 7, code[1] >> 3 & 7,
                                 displacement_bytes ? (int8_t)code[2] : 0};

    if (code[1] >> 6 != displacement_bytes || store.base == RSP || store.base == RBP ||
        store.source == RSP || store.source == store.base)
        return;
    if (code[0] == MOVE_BYTE && store.source <= RBX)
        add(&gadgets->stores[0], store, length);
    if (code[0] == MOVE)
        add(&gadgets->stores[2], store, length);
    store.address--;
    if (code[0] == MOVE_BYTE && code[-1] == PREFIX_LOW_BYTES)
        add(&gadgets->stores[0], store, length + 1);
    if (code[0] == MOVE && (code[-1] == PREFIX_16_BITS || code[-1] == PREFIX_64_BITS))
        add(&gadgets->stores[code[-1] == PREFIX_16_BITS ? 1 : 3], store, length + 1);
}

/* What may come between is xor %eax, %eax. */
static void consider_return(struct gadgets *gadgets, const uint8_t *ret, uint64_t address)
{
    int between = ret[-2] == 0x31 && ret[-1] == 0xc0 ? 2 : 0;

    for (int displacement_bytes = 0; displacement_bytes <= 1; displacement_bytes++) {
        int before = 2 + displacement_bytes + between;

        consider_store(gadgets, ret - before, address - before, displacement_bytes, before + 1);
    }
}

struct gadgets *find_gadgets(const struct module *module)
{
    static const uint8_t restorer[] = {0x48, 0xc7, 0xc0, 0x0f, 0,
                                       0,    0,    0x0f, 0x05}; /* mov $15, %rax; syscall */
    struct gadgets *gadgets = KEEP_NEW(struct gadgets);

    gadgets->module = module;
    FOR_EACH (GElf_Phdr, load, module->loads) {
        const uint8_t *code = module->image + load->p_offset, *end = code + load->p_filesz;

        if (!(load->p_flags & PF_X) || load->p_filesz < LONGEST_GADGET)
            continue;
        for (const uint8_t *at = code; (at = memmem(at, end - at, restorer, sizeof(restorer)));
             at++)
            add(&gadgets->restorers, (struct store_gadget){load->p_vaddr + (at - code)},
                sizeof(restorer));
        for (const uint8_t *at = code + LONGEST_GADGET; (at = memchr(at, RET, end - at)); at++)
            consider_return(gadgets, at, load->p_vaddr + (at - code));
    }
    return gadgets;
}

static struct store_gadget choose(const struct module *module, const struct candidates *candidates,
                                  const struct process *process)
{
    for (int i = 0; i < candidates->count; i++) {
        struct store_gadget gadget = candidates->all[i].gadget;
        size_t length = candidates->all[i].length, available;
        const uint8_t *expected = module_bytes(module, gadget.address, &available);
        uint8_t found[LONGEST_GADGET];

        gadget.address += process_bias(process, module);
        if (process_read(process, gadget.address, found, length) &&
            memcmp(found, expected, length) == 0)
            return gadget;
    }
    return (struct store_gadget){0};
}

uint64_t choose_restorer(const struct gadgets *gadgets, const struct process *process)
{
    return choose(gadgets->module, &gadgets->restorers, process).address;
}

struct store_gadget choose_store(const struct gadgets *gadgets, const struct process *process,
                                 unsigned size)
{
    return choose(gadgets->module, &gadgets->stores[__builtin_ctz(size)], process);
}
