/* A shared library, with a function in two versions and an IFUNC of its own. */
#include "target.h"

char plugin_name[16];

void overflow_own_stack(void)
{
    char own[21];

    fill_then_overflow(own, sizeof(own));
    USE(own);
}

SEPARATE int scale_old(int number)
{
    return number * 2;
}

SEPARATE int scale_new(int number)
{
    return number * 3;
}

__asm__(".symver scale_old, scale@V1\n.symver scale_new, scale@@V2");

SEPARATE static int pick_first(int number)
{
    return number + 1;
}

SEPARATE static int pick_second(int number)
{
    return number + 2;
}

static volatile int wants_second = 1;

static int (*resolve_pick(void))(int)
{
    return wants_second ? pick_second : pick_first;
}

int pick(int number) __attribute__((ifunc("resolve_pick")));

__attribute__((constructor)) static void construct(void)
{
    strcpy(plugin_name, text(3));
}
