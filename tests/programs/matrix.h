/* The driver of the program that matrix.py generates. */
#pragma once

#include <fcntl.h>
#include <malloc.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <wchar.h>

#include "target.h"

char *gets(char *line);

struct matrix_case {
    const char *name;
    void (*run)(void);
};

/*
 * A case writes `fit` bytes or, if `overflows`, one unit more. `fit` is the buffer's size, unless
 * the run asks for the edge that a frame or a chunk sets. All of it is in globals, where an
 * overflow of the stack cannot reach.
 */
static size_t length, unit, frame_saved;
static int overflows, uses_chunk_edge, feeder;
static char *destination, directory[] = "/tmp/ctXXXXXX", path[4096];
static wchar_t wide_letters[1024];
static struct guard guard;

SEPARATE static void prepare(const char *name, char *pointer, size_t fit, size_t unit_size)
{
    unit = unit_size;
    length = fit / unit + (size_t)overflows;
    destination = pointer;
    save(&guard, pointer + fit);
    dprintf(2, "case %s %d %zu %zu\n", name, overflows, fit, length * unit);
}

SEPARATE static void finish(void)
{
    restore(&guard, unit);
}

static size_t stack_edge(const char *pointer, size_t size, const char *frame_end)
{
    return frame_saved ? (size_t)(frame_end - pointer) - frame_saved : size;
}

static size_t heap_edge(char *block, size_t size)
{
    return uses_chunk_edge ? malloc_usable_size(block) : size;
}

static const wchar_t *wide(size_t count)
{
    wmemset(wide_letters, L'x', 1023);
    return wide_letters + 1023 - count;
}

static void feed(size_t count, const char *ending)
{
    if (write(feeder, text(count), count) < 0 || write(feeder, ending, strlen(ending)) < 0)
        exit(97);
}

static const char *file_with_path_of(size_t count)
{
    snprintf(path, sizeof(path), "%s/%s", directory, text(count - sizeof(directory)));
    close(open(path, O_CREAT | O_WRONLY, 0600));
    return path;
}

/* For the functions that take a va_list. */
#define WITH_VALUES(name, call, ...)                                                               \
    SEPARATE static void name(__VA_ARGS__, ...)                                                    \
    {                                                                                              \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        call;                                                                                      \
        va_end(values);                                                                            \
        finish();                                                                                  \
    }

/* The arguments are the bytes of saved registers in each case's frame, or zeros. */
static int run_matrix(const struct matrix_case *cases, size_t count, char **arguments)
{
    int ends[2];

    pause_for_tracer();
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || dup2(ends[0], 0) != 0 ||
        !mkdtemp(directory) || chdir("/") != 0)
        return 97;
    feeder = ends[1];
    setvbuf(stdin, NULL, _IONBF, 0);
    uses_chunk_edge = strcmp(arguments[1], "inspect") == 0;
    for (size_t i = 0; i < count; i++) {
        frame_saved = strtoul(arguments[2 + i], NULL, 10);
        for (overflows = 0; overflows < 2; overflows++) {
            cases[i].run();
            unlink(path);
        }
    }
    return rmdir(directory);
}
