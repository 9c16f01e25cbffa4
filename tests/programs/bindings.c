/* Calls functions that are bound in unusual ways, with arguments that a test knows. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

/* The linker may be told to put this far from the other code. */
__attribute__((section("far_code"))) SEPARATE int far_away(int number)
{
    return number + 1;
}

SEPARATE int nearby(int number)
{
    return number + 1;
}

static void two_places(void)
{
    for (int i = 0; i < 5; i++)
        USE(far_away(i) + nearby(i));
}

/* Lazy binding resolves memcmp before the second pause, and strcpy after it. */
static void ifuncs(void)
{
    char copy[16];

    USE(memcmp("early", "bird", 1));
    pause_for_tracer();
    for (size_t i = 1; i <= 3; i++)
        USE(memcmp(strcpy(copy, text(i)), "other", i));
}

/* As a program has it that was linked before glibc 2.34, when libpthread held these. */
#ifdef OLD
__asm__(".symver pthread_key_create, pthread_key_create@GLIBC_2.2.5");
__asm__(".symver pthread_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");
#endif

static void old_symbols(void)
{
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_key_t key;

    for (int i = 0; i < 5; i++)
        USE(pthread_key_create(&key, NULL) + pthread_cond_destroy(&condition));
}

/* Any other system call is fatal, such as the one by which newer kernels take a return probe. */
static void confined(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        exit(1);
    two_places();
}

SCENARIOS(SCENARIO(two_places), SCENARIO(ifuncs), SCENARIO(old_symbols), SCENARIO(confined))
