/* What the test programs share. Each runs the scenario that its first argument names. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

/* Keeps an object in memory and alive up to here, and the call before from becoming a jump. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* Under -p, waits until the test has attached. Uses no function that has a built-in contract. */
static inline void pause_for_tracer(void)
{
    char byte;

    if (getenv("PAUSE") && (syscall(1, 1, "paused\n", 7) != 7 || syscall(0, 0, &byte, 1) < 0))
        exit(99);
}

/* A string of that length. */
static inline const char *text(size_t length)
{
    static char letters[(1 << 20) + 1];
    const size_t most = sizeof(letters) - 1;

    if (length && !letters[most - length])
        memset(letters + most - length, 'x', length);
    return letters + most - length;
}

/* Undoes an overflow, so that the program can go on to its next case. */
struct guard {
    volatile char *at;
    char bytes[64];
};

__attribute__((no_sanitize("address"))) static inline void save(struct guard *guard, void *end)
{
    guard->at = (volatile char *)end;
    for (size_t i = 0; i < sizeof(guard->bytes); i++)
        guard->bytes[i] = guard->at[i];
}

__attribute__((no_sanitize("address"))) static inline void restore(const struct guard *guard,
                                                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        guard->at[i] = guard->bytes[i];
}

/* Fills the `room` bytes at the pointer, and then writes one more. */
SEPARATE __attribute__((unused)) static void fill_then_overflow(char *pointer, size_t room)
{
    static __thread struct guard guard;

    strcpy(pointer, text(room - 1));
    guard.at = pointer + room;
    guard.bytes[0] = *guard.at;
    strcpy(pointer, text(room)); /* the overflow */
    restore(&guard, 1);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name) {#name, name}
#define SCENARIOS(...)                                                                             \
    int main(int count, char **arguments)                                                          \
    {                                                                                              \
        static const struct scenario all[] = {__VA_ARGS__};                                        \
        for (size_t i = 0; count > 1 && i < sizeof(all) / sizeof(all[0]); i++) {                   \
            if (strcmp(all[i].name, arguments[1]) == 0) {                                          \
                pause_for_tracer();                                                                \
                all[i].run();                                                                      \
                return 0;                                                                          \
            }                                                                                      \
        }                                                                                          \
        return 98;                                                                                 \
    }
