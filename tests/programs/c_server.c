/* Splits each request into words, and keeps some of them for long. */
#include "http.h"

#define KEPT 512

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *kept[KEPT];

static void remember(const char *word, unsigned place)
{
    pthread_mutex_lock(&lock);
    if (!kept[place] || strlen(kept[place]) > 100) {
        free(kept[place]);
        kept[place] = strdup(word);
    } else {
        size_t size = strlen(kept[place]) + strlen(word) + 1;

        kept[place] = strcat(realloc(kept[place], size), word);
    }
    pthread_mutex_unlock(&lock);
}

static int handle(const char *request, unsigned number)
{
    static __thread char latest[64];
    char *copy = strdup(request), *joined = calloc(1, strlen(request) + 1), *rest, label[32];

    for (char *word = strtok_r(copy, " \r\n", &rest); word; word = strtok_r(NULL, " \r\n", &rest)) {
        strcat(joined, word);
        strncpy(latest, word, sizeof(latest) - 1);
    }
    sprintf(label, "%u:%.8s", number, latest);
    remember(label, number * 7919 % KEPT);

    int is_right = strncmp(joined, "GET/", 4) == 0 && strtoul(label, NULL, 10) == number;
    free(copy);
    free(joined);
    return is_right;
}

int main(int count, char **arguments)
{
    return serve(arguments[count - 1]);
}
