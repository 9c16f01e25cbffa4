/* Known system calls. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "target.h"

#define BLOCKED_THREADS 100

SEPARATE int handle(const char *path, int leaks)
{
    int fd = open(path, O_RDONLY); /* the open */

    if (!leaks)
        close(fd);
    return fd;
}

static void opens(void)
{
    char null[] = "/dev/null", missing[] = "/missing";
    struct stat status;

    handle(null, 0);
    handle(missing, 0);
    fstat(handle(null, 1), &status);
    prctl(PR_SET_NAME, null + 5);
    usleep(300000);
}

static int gate[2];

static void *await_byte(void *unused)
{
    char byte;

    return read(gate[0], &byte, 1) == 1 ? NULL : gate;
}

static void blocked_threads(void)
{
    pthread_t threads[BLOCKED_THREADS];

    if (pipe(gate) != 0)
        exit(1);
    for (int i = 0; i < BLOCKED_THREADS; i++)
        pthread_create(&threads[i], NULL, await_byte, NULL);
    sleep(1);
    if (write(gate[1], text(BLOCKED_THREADS), BLOCKED_THREADS) != BLOCKED_THREADS)
        exit(1);
    for (int i = 0; i < BLOCKED_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void open_gate(int number)
{
    if (write(gate[1], "", 1) != 1)
        _exit(1);
}

static void interrupted(void)
{
    if (pipe(gate) != 0 || rename("/missing", "/absent") == 0)
        exit(1);
    signal(SIGALRM, open_gate);
    ualarm(100000, 0);
    exit(await_byte(NULL) != NULL);
}

static void writes_to_module(void)
{
    int fd = open("/proc/target", O_WRONLY);

    if (write(fd, text(27), 27) != 27 || write(fd, text(28), 28) != 28)
        exit(1);
}

static void *read_module(void *unused)
{
    char byte;

    return read(open("/proc/target", O_RDONLY), &byte, 1) == 1 ? NULL : gate;
}

static void blocks_in_module(void)
{
    pthread_t threads[BLOCKED_THREADS];

    for (int i = 0; i < BLOCKED_THREADS; i++)
        pthread_create(&threads[i], NULL, read_module, NULL);
    for (int i = 0; i < BLOCKED_THREADS; i++)
        pthread_join(threads[i], NULL);
}

SCENARIOS(SCENARIO(opens), SCENARIO(interrupted), SCENARIO(blocked_threads),
          SCENARIO(writes_to_module), SCENARIO(blocks_in_module))
