/* A little of everything that the example statistics watch. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void log_in(const char *user)
{
    printf("%s is here\n", user);
}

__attribute__((noinline)) void log_out(const char *user)
{
    printf("%s has left\n", user);
}

__attribute__((noinline)) int handle_request(int log)
{
    for (int i = 0; i < 10; i++) {
        void *volatile block = malloc(100);

        free(block);
    }
    return write(log, "served\n", 7) == 7;
}

int main(void)
{
    int log = open("/dev/null", O_WRONLY), served = 0;

    log_in("first");
    log_in("second");
    served += handle_request(log) + handle_request(log);
    log_out("first");
    log_in("third");
    served += handle_request(log);
    log_out("second");
    return close(log) != 0 || served != 3;
}
