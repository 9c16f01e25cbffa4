/* Calls plugin.c, by its old version of scale if OLD is defined. */
#include "target.h"

int scale(int number), pick(int number);
extern char plugin_name[16];

#ifdef OLD
__asm__(".symver scale, scale@V1");
#endif

int main(void)
{
    pause_for_tracer();
    for (int i = 0; i < 5; i++)
        USE(scale(i) + pick(i));
    fill_then_overflow(plugin_name, sizeof(plugin_name));
    return 0;
}
