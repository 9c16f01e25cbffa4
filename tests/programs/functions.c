/* Functions of every shape, for contracts of the user's own. */
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "target.h"

enum state { CLOSED, OPEN = 5, BROKEN = -2 };

typedef struct conn {
    enum state state;
    size_t offset;
    unsigned ready : 1, level : 4;
    int delta : 7;
    union {
        short port;
        char tag[2];
    };
    struct {
        int id;
    } inner;
    struct conn *next;
    char name[12];
    int counts[2][3];
} conn_t;

int limit = 4096;
static long negative = -7;
char banner[27] = "hello";
const char *motto = "be exact";
struct conn last = {.offset = 99};

SEPARATE static int parse_header(conn_t *conn, size_t len)
{
    static int calls;

    USE(++calls + negative--);
    if (len > 4096)
        return -1;
    conn->offset += len;
    return (int)len;
}

static void parse(void)
{
    struct conn next = {.state = BROKEN},
                conn = {OPEN,         10,   1,     9,       -33,
                        {.port = -2}, {77}, &next, "alpha", {{1, 2, 3}, {4, 5, 6}}};

    parse_header(&conn, 20);
    parse_header(&conn, 5000);
    parse_header(&conn, 0);
}

struct pair {
    int first;
    float ratio;
    long second;
};

struct large {
    long words[4];
};

SEPARATE int mixed(double scale, int count, struct pair pair, signed char small, struct large large,
                   bool flag)
{
    return (int)(scale * count) + pair.first + (int)pair.ratio + (int)pair.second + small +
           (int)large.words[3] + flag;
}

SEPARATE long eight(int a, long b, unsigned c, short d, long e, long f, int g, long h)
{
    long sum = a + b + c + d + e + f + g + h;

    *(volatile long *)&h = 0;
    return sum;
}

SEPARATE int ignores_first(int unused, int used)
{
    USE(used);
    return used;
}

SEPARATE struct large make_large(int seed)
{
    return (struct large){{seed}};
}

static void shapes(void)
{
    USE(mixed(1.5, -4, (struct pair){11, 2.0F, -12}, -13, (struct large){{1, 2, 3, 14}}, true));
    USE(eight(-1, 2, 4000000000U, -4, 5, 6, -7, 8));
    USE(make_large(15).words[0]);
    USE(ignores_first(16, 17));
}

SEPARATE void pair(int64_t a, uint64_t b)
{
    USE(a + (int64_t)b);
}

static void pairs(void)
{
    char line[64];

    while (fgets(line, sizeof(line), stdin)) {
        char *rest;
        int64_t a = strtoll(line, &rest, 10);

        pair(a, strtoull(rest, NULL, 10));
    }
}

SEPARATE void say(const char *words)
{
    USE(words);
}

static void lengths(void)
{
    static const size_t all[] = {0, 1, 254, 255, 256, 511, 512, 513, 4095, 4096, 70000, 1 << 20};
    char *pages = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)
        say(text(all[i]));
    /* A page that was never touched, a string that ends with its page, and one that does not end.
     */
    munmap(pages + 8192, 4096);
    say(pages);
    say(memset(pages + 8192 - 301, 'y', 300));
    say(memset(pages + 8192 - 301, 'y', 301));
    say(NULL);
}

/* The literal is on a page of the file that nothing has read. */
static void untouched_literal(void)
{
    static const struct {
        char before[1 << 20], literal[16], after[1 << 20];
    } far = {"a", "seven..", "b"};

    say(far.literal);
}

static void say_environment(void)
{
    prctl(PR_SET_NAME, getenv("NAME") ?: "plain");
    say(getenv("WORDS"));
}

SEPARATE long depth(long levels)
{
    long below = levels ? depth(levels - 1) + 1 : 0;

    USE(below);
    return below;
}

static void recursion(void)
{
    USE(depth(40));
}

static void deep_recursion(void)
{
    USE(depth(99));
}

static jmp_buf escape;

SEPARATE int maybe_jump(int number)
{
    if (number % 2)
        longjmp(escape, 1);
    return number;
}

static void jumps(void)
{
    for (volatile int i = 0; i < 10; i++)
        if (!setjmp(escape))
            maybe_jump(i);
}

SEPARATE void nap(unsigned milliseconds)
{
    USE(usleep(milliseconds * 1000));
}

static void naps(void)
{
    nap(0);
    nap(300);
}

SEPARATE void my_copy(char *to, const char *from)
{
    while ((*to++ = *from++))
        USE(to);
}

static void own_copy(void)
{
    char *block = malloc(10);

    my_copy(block, text(9));
    my_copy(block, text(10));
}

#ifdef COROUTINES
static ucontext_t contexts[2];

SEPARATE int yield(int from)
{
    swapcontext(&contexts[from], &contexts[!from]);
    return from;
}

static void other_side(void)
{
    for (;;)
        yield(1);
}

static void coroutines(void)
{
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    makecontext(&contexts[1], other_side, 0);
    for (int i = 0; i < 10; i++)
        yield(0);
}

SEPARATE int ends_in_jump(const char *words)
{
    return puts(words);
}
#else
#define coroutines abort
#endif

SCENARIOS(SCENARIO(parse), SCENARIO(shapes), SCENARIO(pairs), SCENARIO(lengths),
          SCENARIO(untouched_literal), SCENARIO(say_environment), SCENARIO(recursion),
          SCENARIO(deep_recursion), SCENARIO(jumps), SCENARIO(naps), SCENARIO(own_copy),
          SCENARIO(coroutines))
