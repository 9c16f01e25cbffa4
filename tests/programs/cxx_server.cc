// Puts each request through strings, streams, containers, exceptions and every kind of new.
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "http.h"

struct alignas(128) Line {
    char bytes[200];
};

static std::vector<std::string> split(const std::string &request)
{
    std::istringstream stream(request);
    std::vector<std::string> words;

    for (std::string word; stream >> word;)
        words.push_back(word + " is a word of the request");
    return words;
}

static void remember(const std::string &word, unsigned number)
{
    static std::mutex lock;
    static std::map<std::string, std::string> cache;
    std::lock_guard<std::mutex> guard(lock);
    std::string &entry = cache["entry number " + std::to_string(number * 7919 % 512)];

    entry = entry.size() > 2000 ? word : entry + word;
    if (number % 8 == 0)
        throw std::runtime_error(word);
}

static int handle(const char *request, unsigned number)
{
    thread_local char latest[64];
    std::vector<std::string> words = split(request);
    std::unique_ptr<Line> line(new Line);
    size_t size = number % 16 ? 100 + number % 3000 : 300000;
    std::unique_ptr<char[]> block(new (std::nothrow) char[size]);

    strncpy(latest, words[0].c_str(), sizeof(latest) - 1);
    strncpy(line->bytes, latest, sizeof(line->bytes));
    memcpy(&block[size - sizeof(latest)], line->bytes, sizeof(latest));
    try {
        remember(&block[size - sizeof(latest)], number);
    } catch (const std::runtime_error &error) {
        return words[0] == error.what();
    }
    return number % 8 != 0;
}

int main(int count, char **arguments)
{
    return serve(arguments[count - 1]);
}
