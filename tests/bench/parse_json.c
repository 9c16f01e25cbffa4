/* The floor: parses each line of a file with jansson, and prints how many there were. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    FILE *file = count == 2 ? fopen(arguments[1], "r") : NULL;
    char *line = NULL;
    size_t size = 0, objects = 0;

    if (!file)
        return 2;
    while (getline(&line, &size, file) > 0) {
        json_auto_t *object = json_loads(line, 0, NULL);

        objects += object != NULL;
    }
    printf("%zu\n", objects);
    free(line);
    return fclose(file);
}
