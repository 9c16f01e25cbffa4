/*
 * A small server on a loopback port, with a thread that plays its users. It prints how many
 * requests it served a second.
 *
 *     server REQUESTS [overload] [intruder]
 *
 * Short overloads come and go. With `overload`, a long one comes half way. With `intruder`,
 * somebody uses the account user3 from then on, with the usual commands in an unusual order.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define USERS 8
#define WORK 40000
#define CYCLE 400 /* requests from one short overload to the next */
#define SHORT_OVERLOAD 40
#define LONG_OVERLOAD 1500

enum { LOGIN, LIST, READ, WRITE, LOGOUT, COMMANDS };
static const char *const commands[] = {"login", "list", "read", "write", "logout"};

static struct sockaddr_in address = {AF_INET};
static long requests, served;
static bool has_overload, has_intruder;

static bool is_overloaded(void)
{
    return served % CYCLE >= CYCLE - SHORT_OVERLOAD ||
           (has_overload && served >= requests / 2 && served < requests / 2 + LONG_OVERLOAD);
}

__attribute__((noinline)) int serve(const char *user, const char *command)
{
    static unsigned seed;
    bool is_slow = rand_r(&seed) % 100 < (is_overloaded() ? 90 : 2);
    long work = WORK / 2 + rand_r(&seed) % WORK;
    unsigned digest = strlen(user) + strlen(command);

    for (work *= is_slow ? 8 : 1; work > 0; work--)
        digest = digest * digest + 1;
    return (int)(digest % 1000);
}

static int next_command(int command, unsigned *seed)
{
    static const int habits[COMMANDS][4] = {[LOGIN] = {LIST, LIST, LIST, READ},
                                            [LIST] = {READ, READ, READ, LIST},
                                            [READ] = {READ, WRITE, WRITE, LOGOUT},
                                            [WRITE] = {READ, READ, LOGOUT, LOGOUT},
                                            [LOGOUT] = {LOGIN, LOGIN, LOGIN, LOGIN}};

    return habits[command][rand_r(seed) % 4];
}

static void *play_users(void *unused)
{
    int connection = socket(AF_INET, SOCK_STREAM, 0), latest[USERS];
    unsigned seed = getpid();
    char reply[16];

    for (int user = 0; user < USERS; user++)
        latest[user] = LOGOUT;
    if (connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0)
        err(1, "connect");
    for (long i = 0; i < requests; i++) {
        int user = rand_r(&seed) % USERS;
        bool is_intruder = has_intruder && user == 3 && i >= requests / 2;

        latest[user] = is_intruder ? rand_r(&seed) % COMMANDS : next_command(latest[user], &seed);
        dprintf(connection, "user%d %s\n", user, commands[latest[user]]);
        if (read(connection, reply, sizeof(reply)) <= 0)
            err(1, "read");
    }
    close(connection);
    return NULL;
}

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t length = sizeof(address);
    char user[16], command[16];
    pthread_t users;

    requests = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    for (int i = 2; i < count; i++) {
        has_overload |= strcmp(arguments[i], "overload") == 0;
        has_intruder |= strcmp(arguments[i], "intruder") == 0;
    }
    if (requests <= 0 || has_overload + has_intruder != count - 2)
        errx(2, "usage: server REQUESTS [overload] [intruder]");
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0)
        err(1, "listen");
    pthread_create(&users, NULL, play_users, NULL);

    int connection = accept(listener, NULL, NULL);
    FILE *input = connection >= 0 ? fdopen(connection, "r") : NULL;

    if (!input)
        err(1, "accept");
    double began = seconds();
    for (; fscanf(input, "%15s %15s", user, command) == 2; served++)
        dprintf(connection, "%d\n", serve(user, command));
    printf("%.0f\n", (double)served / (seconds() - began));
    fclose(input);
    return pthread_join(users, NULL);
}
