/* A C program whose own functions run a C++ plugin's code, or look at their caller. */
#include <dlfcn.h>

#include "target.h"

SEPARATE int apply(int (*function)(int), int number)
{
    return function(number) + 1;
}

SEPARATE int knows_caller(void)
{
    Dl_info place;

    return dladdr(__builtin_return_address(0), &place);
}

int main(int count, char **arguments)
{
#ifdef LOADS
    int (*catch_from)(typeof(apply) *) = dlsym(dlopen(arguments[1], RTLD_NOW), "catch_from");

    printf("caught %d\n", catch_from(apply));
#endif
    printf("caller known %d\n", knows_caller());
    return 0;
}
