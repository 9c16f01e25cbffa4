// Exceptions and temporaries, which return probes and stack bounds must both survive.
#include <memory>
#include <stdexcept>
#include <string>

#include "target.h"

extern "C" SEPARATE int halve(int number)
{
    if (number % 2)
        throw std::runtime_error("odd");
    return number == 6 ? -1 : number / 2;
}

extern "C" bool catch_from(int (*apply)(int (*)(int), int))
{
    try {
        return apply(halve, 1) < 0;
    } catch (const std::runtime_error &) {
        return true;
    }
}

static void exceptions()
{
    int caught = 0;

    for (int i = 0; i < 10; i++) {
        try {
            halve(i);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    printf("caught %d\n", caught);
}

SEPARATE static void consume(const std::string &string)
{
    USE(string.data());
}

// The temporary's 32 bytes share the slot of the 20-byte array.
static void temporary()
{
    char name[20];

    consume(std::string(text(15)));
    strcpy(name, text(19));
    USE(name);
}

static void with_new()
{
    char *block = new char[21];

    fill_then_overflow(block, 21);
    delete[] block;
}

SEPARATE std::unique_ptr<char[]> regrow(std::unique_ptr<char[]> old, long size)
{
    USE(old.get());
    return std::unique_ptr<char[]>(new char[size]);
}

static void by_hidden_pointer()
{
    static auto kept = regrow(nullptr, 42);

    USE(kept.get());
}

SCENARIOS(SCENARIO(by_hidden_pointer), SCENARIO(exceptions), SCENARIO(temporary),
          SCENARIO(with_new))
