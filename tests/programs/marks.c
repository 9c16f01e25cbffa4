/* USDT probes with each kind of operand. It prints how often their semaphore was up. */
#define _SDT_HAS_SEMAPHORES                                                                        \
    1 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)                          \
       */
#include <sys/sdt.h>

#include "target.h"

__attribute__((section(".probes"))) volatile unsigned short shop_sold_semaphore,
    shop_opened_semaphore;
long stock = 100;

SEPARATE void sell(const char *item, int count)
{
    volatile short discount = -3;

    stock -= count;
    if (count > 0)
        STAP_PROBE5(shop, sold, item, count, discount, 42, stock);
    else
        STAP_PROBE5(shop, sold, "refund", count, discount, -42, stock);
}

int main(void)
{
    int enabled = 0;

    pause_for_tracer();
    STAP_PROBE(shop, opened);
    for (int count = -1; count < 3; count++) {
        enabled += shop_sold_semaphore > 0;
        sell("tea", count);
    }
    printf("enabled %d\n", enabled);
    fflush(stdout);
    pause_for_tracer();
    return shop_sold_semaphore && getenv("PAUSE");
}
