/* A service with a bug: it greets a visitor now and then, and one name is too long for it. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const visitors[] = {"build-agent", "nightly-backup", "integration-test-runner"};

static void greet(const char *visitor)
{
    char name[20];

    strcpy(name, visitor);
    printf("hello, %s\n", name);
}

int main(void)
{
    for (unsigned round = 0;; round++) {
        greet(visitors[round % 3]);
        usleep(200000);
    }
}
