/* A library for dlopen, whose constructor calls its function too. */
#include "target.h"

char greeting[12] __attribute__((aligned(64)));
int greetings;

SEPARATE void greet(const char *visitor)
{
    greetings++;
    strcpy(greeting, visitor);
    USE(greeting);
}

__attribute__((constructor)) static void begin(void)
{
    greet("first");
}
