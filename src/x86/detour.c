#include "x86/detour.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "target/writing.h"
#include "x86/decode.h"
#include "x86/restart.h"

#define RED_ZONE 128
#define STATE_ALIGNMENT 64
#define LARGEST_STATE 16384
#define TILE_DATA 18 /* the part of the extended state that a thread has only on request */
#define SOFTWARE_BYTES_AT 464
#define RESTORES_ALL 7 /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */
#define DIRECTION_FLAG 0x400
#define MOST_CALLEE_STACK                                                                          \
    (1 << 20) /* further up, it is another stack, as a signal handler's is                         \
               */

/* The kernel's struct rt_sigframe, after a word that aligns it as a call would. */
struct signal_frame {
    uint64_t padding, return_address, flags, link;
    stack_t alternate_stack; /* an empty one is refused in silence, so the thread keeps its own */
    struct sigcontext context;
    uint64_t mask;
};

static_assert(sizeof(struct signal_frame) % 16 == 0, "each frame leaves the stack aligned");

/* What goes on the stack. It grows downwards, as that does. */
struct layout {
    uint64_t address;
    GByteArray *bytes;
};

static uint64_t put(struct layout *layout, const void *bytes, size_t size)
{
    size_t padding = (layout->address - size) % STATE_ALIGNMENT;

    g_byte_array_prepend(layout->bytes, (const uint8_t[STATE_ALIGNMENT]){0}, padding);
    g_byte_array_prepend(layout->bytes, bytes, size);
    return layout->address -= size + padding;
}

/* Kernels differ on where they look for the second magic number, so it is in both places. */
static size_t mark_extended_state(uint8_t *state, size_t whole_size)
{
    struct _fpx_sw_bytes marks = {FP_XSTATE_MAGIC1, .xstate_size = whole_size};
    uint32_t last_magic = FP_XSTATE_MAGIC2, unused;
    uint64_t in_use;

    memcpy(&marks.xstate_bv, state + SOFTWARE_BYTES_AT, sizeof(marks.xstate_bv));
    memcpy(&in_use, state + sizeof(struct user_fpregs_struct), sizeof(in_use));
    if ((marks.xstate_bv & ~in_use) >> TILE_DATA & 1) {
        __cpuid_count(0xd, TILE_DATA, unused, marks.xstate_size, unused, unused);
        marks.xstate_bv &= ~(1ULL << TILE_DATA);
    }
    marks.extended_size = marks.xstate_size + sizeof(last_magic);
    memcpy(state + SOFTWARE_BYTES_AT, &marks, sizeof(marks));
    memcpy(state + marks.xstate_size, &last_magic, sizeof(last_magic));
    memcpy(state + whole_size, &last_magic, sizeof(last_magic));
    return whole_size + sizeof(last_magic);
}

/* Returns its size, or 0. */
static size_t read_vector_state(pid_t thread, uint8_t *state)
{
    struct iovec whole = {state, LARGEST_STATE - sizeof(uint64_t)};

    if (ptrace(PTRACE_GETREGSET, thread, (long)NT_X86_XSTATE, &whole) == 0)
        return mark_extended_state(state, whole.iov_len);
    return ptrace(PTRACE_GETFPREGS, thread, NULL, state) == 0 ? sizeof(struct user_fpregs_struct)
                                                              : 0;
}

static struct sigcontext context_of(const thread_registers *from)
{
    return (struct sigcontext){from->r8,  from->r9,  from->r10,    from->r11, from->r12,
                               from->r13, from->r14, from->r15,    from->rdi, from->rsi,
                               from->rbp, from->rbx, from->rdx,    from->rax, from->rcx,
                               from->rsp, from->rip, from->eflags, from->cs,  .__pad0 = from->ss};
}

static void prepare_store(struct sigcontext *context, const struct step *step,
                          struct store_gadget gadget)
{
    uint64_t *const by_number[] = {
        [RAX] = &context->rax, [RCX] = &context->rcx, [RDX] = &context->rdx, [RBX] = &context->rbx,
        [RBP] = &context->rbp, [RSI] = &context->rsi, [RDI] = &context->rdi};

    *by_number[gadget.base] = step->address - gadget.displacement;
    *by_number[gadget.source] = step->integers[0];
    context->rip = gadget.address;
}

static void prepare_call(struct sigcontext *context, const struct step *step, struct layout *layout,
                         uint64_t scratch, const uint8_t *state)
{
    uint64_t *const arguments[ARGUMENT_REGISTERS] = {&context->rdi, &context->rsi, &context->rdx,
                                                     &context->rcx, &context->r8,  &context->r9};
    struct user_fpregs_struct vectors;

    for (int i = 0; i < step->integer_count; i++)
        *arguments[i] = step->texts[i]
                            ? put(layout, step->texts[i], strlen(step->texts[i]) + 1)
                            : step->integers[i] + (step->in_scratch >> i & 1 ? scratch : 0);
    memcpy(&vectors, state, sizeof(vectors));
    memset(vectors.padding, 0, sizeof(vectors.padding));
    vectors.swd = vectors.ftw = 0;
    for (size_t i = 0; i < step->real_count; i++)
        memcpy(&vectors.xmm_space[4 * i], &step->reals[i], sizeof(step->reals[i]));
    context->__fpstate_word = put(layout, &vectors, sizeof(vectors));
    context->rax = step->real_count;
    context->rip = step->address;
}

/* The last of the frames restores the thread. */
static const char *lay_out(struct layout *layout, struct signal_frame *frames,
                           const struct process *process, const struct gadgets *gadgets,
                           pid_t thread, const GArray *steps)
{
    struct signal_frame *last = &frames[steps->len];
    uint8_t state[LARGEST_STATE];
    size_t state_size = read_vector_state(thread, state);
    uint64_t scratch = put(layout, (const uint8_t[SCRATCH_BYTES]){0}, SCRATCH_BYTES);

    if (!state_size || ptrace(PTRACE_GETSIGMASK, thread, sizeof(last->mask), &last->mask) != 0)
        return "the thread has gone";
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = ELEMENT(struct step, steps, i);

        frames[i] = *last;
        frames[i].mask |= step->blocks_signals ? UINT64_MAX : 0;
        frames[i].context.eflags &= ~DIRECTION_FLAG;
        if (!step->size) {
            prepare_call(&frames[i].context, step, layout, scratch, state);
            continue;
        }
        struct store_gadget gadget = choose_store(gadgets, process, step->size);

        if (!gadget.address)
            return "the program has no instruction with which a thread could store that";
        prepare_store(&frames[i].context, step, gadget);
    }
    last->context.__fpstate_word = put(layout, state, state_size);
    layout->address -= (steps->len + 1) * sizeof(*frames);
    for (guint i = 0; i < steps->len; i++)
        frames[i].context.rsp = layout->address + (i + 1) * sizeof(*frames) +
                                offsetof(struct signal_frame, return_address);
    g_byte_array_prepend(layout->bytes, (const uint8_t *)frames,
                         (steps->len + 1) * sizeof(*frames));
    return NULL;
}

const char *begin_detour(struct detour *detour, const struct process *process,
                         const struct gadgets *gadgets, pid_t thread, thread_registers after,
                         const GArray *steps)
{
    g_autofree struct signal_frame *frames = g_new0(struct signal_frame, steps->len + 1);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct layout layout = {after.rsp - RED_ZONE, bytes};
    uint64_t restorer = choose_restorer(gadgets, process);
    char unused;

    if (has_shadow_stack(thread))
        return "the thread has a shadow stack";
    if (!restorer)
        return "the program has no code that returns from a signal handler";
    if (!rewind_call(&after))
        return "the thread is in a system call that cannot be made again";
    leave_restartable_sequence(thread, &after);
    frames[steps->len] = (struct signal_frame){
        .return_address = restorer, RESTORES_ALL, .context = context_of(&after)};
    const char *problem = lay_out(&layout, frames, process, gadgets, thread, steps);

    if (problem)
        return problem;
    /* Reading makes the main thread's stack grow, which writing does not. */
    process_read(process, layout.address, &unused, sizeof(unused));
    if (!is_writable(thread, layout.address, bytes->len) ||
        !write_memory(thread, layout.address, bytes->data, bytes->len))
        return "the thread's stack has no room";
    *detour = (struct detour){layout.address, steps->len};
    after.rip = restorer;
    after.rsp = layout.address + offsetof(struct signal_frame, flags);
    /* A signal that ppoll and its like were waiting for must stay pending until they are called
     * again. */
    ptrace(PTRACE_SETSIGMASK, thread, sizeof(frames->mask), &frames[steps->len].mask);
    return set_registers(thread, &after) ? NULL : "the thread has gone";
}

int detour_progress(const struct detour *detour, const thread_registers *registers)
{
    uint64_t distance = registers->rsp - offsetof(struct signal_frame, flags) - detour->first_frame;
    uint64_t last = detour->step_count * sizeof(struct signal_frame);

    if (call_number(registers) == SYS_rt_sigreturn && distance <= last &&
        distance % sizeof(struct signal_frame) == 0)
        return (int)(distance / sizeof(struct signal_frame));
    return distance > last && distance < MOST_CALLEE_STACK ? DETOUR_LEFT : DETOUR_BUSY;
}
