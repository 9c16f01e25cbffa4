#include "x86/trial_code.h"

__asm__(".pushsection .text\n"
        ".globl starts_emulated, starts_stepped\n"
        "starts_emulated: jmp 1f\n"
        "1: ret\n"
        "starts_stepped: xor %eax, %eax\n"
        "ret\n"
        ".popsection");
