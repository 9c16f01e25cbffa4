/* Function entries that tempt a tracer to probe in the wrong place. Each is called 10 times. */
#include "target.h"

#define FUNCTION(name, code)                                                                       \
    long name(long *pointer, long count);                                                          \
    __asm__(".text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name              \
            ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", .-" #name)

FUNCTION(plain, "mov %rsi, %rax; test %rax, %rax; jz 1f; 1: ret");
FUNCTION(landing_pad, "endbr64; push %rbx; pop %rbx; ret");
FUNCTION(moves_argument, "mov %rsi, %r10; xor %esi, %esi; jz 1f; 1: ret");
FUNCTION(takes_stack, "sub $24, %rsp; jmp 1f; 1: add $24, %rsp; ret");
FUNCTION(has_side_entrance, "mov %rsi, %rax; .Lside: cmp $1, %rax; jb 1f; 1: ret");
FUNCTION(side_entrance, "lea 1(%rsi), %rax; jmp .Lside");

FUNCTION(loops, "mov %rsi, %rax; 1: dec %rax; jnz 1b; ret");
FUNCTION(loops_from_afar, "mov %rsi, %rax; 1: dec %rax; jz 2f; .skip 300, 0x90; jnz 1b; 2: ret");
FUNCTION(loses_argument, "shl $2, %rsi; jmp 1f; 1: ret");
FUNCTION(writes_first, "movq $1, (%rdi); jmp 1f; 1: ret");
FUNCTION(takes_own_address,
         "mov %rsi, %rax; 1: dec %rax; jz 2f; lea 1b(%rip), %rdx; jmp *%rdx; 2: ret");
FUNCTION(only_returns, "ret");

int main(void)
{
    long (*const all[])(long *, long) = {
        plain, landing_pad,     moves_argument, takes_stack,  has_side_entrance, side_entrance,
        loops, loops_from_afar, loses_argument, writes_first, takes_own_address, only_returns};

    for (size_t i = 0; i < 10 * sizeof(all) / sizeof(all[0]); i++)
        all[i / 10](&(long){0}, 5);
    return 0;
}
