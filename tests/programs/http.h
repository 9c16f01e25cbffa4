/* Just enough of HTTP for wrk, with a thread for each connection. */
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "target.h"

/* Whether the work for the request with this number came out right. */
static int handle(const char *request, unsigned number);

static void *converse(void *connection)
{
    int peer = (int)(long)connection;
    char request[1024], reply[128];
    struct timeval now;
    ssize_t length;

    for (unsigned number = 0; (length = read(peer, request, sizeof(request) - 1)) > 0; number++) {
        request[length] = 0;
        gettimeofday(&now, NULL);
        length = snprintf(reply, sizeof(reply), "HTTP/1.1 %d -\r\nContent-Length: 0\r\n\r\n",
                          handle(request, number) ? 200 : 500);
        if (write(peer, reply, length) != length)
            break;
    }
    close(peer);
    return NULL;
}

static int serve(const char *port)
{
    struct sockaddr_in address = {
        AF_INET, htons(strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t thread;

    signal(SIGPIPE, SIG_IGN);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, 64) != 0)
        return 1;
    for (long peer; (peer = accept(listener, NULL, NULL)) >= 0; pthread_detach(thread))
        pthread_create(&thread, NULL, converse, (void *)peer);
    return 1;
}
