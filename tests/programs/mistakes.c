/* Each scenario does one thing rightly and then, if WRONG is set, wrongly. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "target.h"

#define IS_WRONG (getenv("WRONG") != NULL)

SEPARATE void heartbeat(int number)
{
    USE(number);
}

static void descriptor_leak(void)
{
    close(open("/dev/null", O_RDONLY));
    fclose(fdopen(open("/dev/null", O_RDONLY), "r"));
    if (IS_WRONG)
        USE(open("/dev/null", O_RDONLY));
    usleep(300000);
}

static void *free_and_exit(void *unused)
{
    void *volatile block = malloc(10);

    free(block);
    return NULL;
}

static void double_free(void)
{
    pthread_t thread;
    void *volatile block = malloc(5000);
    void *aligned = NULL;

    free(block);
    pthread_create(&thread, NULL, free_and_exit, NULL);
    pthread_join(thread, NULL);
    free(calloc(1, 5000));
    USE(posix_memalign(&aligned, 16, 5000));
    free(aligned);
    free(block = malloc(24));
    if (IS_WRONG)
        free(block); /* NOLINT(clang-analyzer-unix.Malloc): the mistake under test */
}

static void long_lock(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    if (IS_WRONG)
        usleep(200000);
    pthread_mutex_unlock(&mutex);
    usleep(100000);
}

static void check_then_use(void)
{
    USE(access(IS_WRONG ? "/dev/null" : "/dev/zero", R_OK));
    close(open("/dev/null", O_RDONLY));
}

static void missed_heartbeat(void)
{
    for (int i = 0; i < 20; i++) {
        heartbeat(i);
        usleep(IS_WRONG && i == 10 ? 300000 : 1000);
    }
}

static void copy_over(size_t old_length, size_t length)
{
    char from[64] = "", to[64] = "";

    memset(to, 'y', old_length);
    memset(from, 'x', length);
    USE(strcpy(to, from)); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
}

static void strcpy_published(void)
{
    copy_over(27, IS_WRONG ? 30 : 27);
}

static void strcpy_capacity(void)
{
    copy_over(0, IS_WRONG ? 27 : 26);
}

SCENARIOS(SCENARIO(descriptor_leak), SCENARIO(double_free), SCENARIO(long_lock),
          SCENARIO(check_then_use), SCENARIO(missed_heartbeat), SCENARIO(strcpy_published),
          SCENARIO(strcpy_capacity))
