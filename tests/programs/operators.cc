// Every kind of operator new.
#include <new>
#include <utility>

#include "claims.h"

struct alignas(64) Line {
    char bytes[64];
};

static void every_new()
{
    for (int round = 0; round < 2; round++) {
        auto *one = new std::pair<char[20], char>;
        char *many = new char[37], *spared = new (std::nothrow) char[38];
        Line *line = new Line, *lines = new (std::nothrow) Line[9];

        claim_exactly(one, 21);
        claim_exactly(many, 37);
        claim_exactly(spared, 38);
        claim_exactly(line, 64);
        claim_exactly(lines, sizeof(Line[9]));
        delete one;
        delete[] many;
        delete[] spared;
        delete line;
        delete[] lines;
    }
}

// One call, from one depth, fails and then succeeds.
static void new_after_bad_alloc()
{
    for (volatile size_t size = 1UL << 62; size; size = size > 37 ? 37 : 0) {
        try {
            char *block = new char[size];

            claim_exactly(block, size);
            delete[] block;
        } catch (const std::bad_alloc &) {
            puts("caught");
        }
    }
}

SCENARIOS(SCENARIO(every_new), SCENARIO(new_after_bad_alloc))
