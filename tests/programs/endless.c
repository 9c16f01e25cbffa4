/* Overflows a stack buffer by one byte, for each byte of its input. */
#include "target.h"

static void overflows(void)
{
    for (char line; read(STDIN_FILENO, &line, 1) == 1;) {
        char name[20];

        fill_then_overflow(name, sizeof(name));
        USE(name);
    }
}

SCENARIOS(SCENARIO(overflows))
