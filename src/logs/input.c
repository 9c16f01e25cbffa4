#include "logs/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/text_file.h"

#define PIECE_SIZE ((size_t)128 * 1024)
#define PAUSE_MS 10

bool input_open(struct input *input, const char *path, int stop_fd)
{
    /* Without O_NONBLOCK, opening a named pipe waits for a writer and cannot be stopped. */
    int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                               : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return false;
    *input = (struct input){
        .fd = fd, .stop_fd = stop_fd, .text = g_string_new(NULL), .undecoded = g_string_new(NULL)};
    return true;
}

void input_close(struct input *input)
{
    close(input->fd);
    g_string_free(input->text, true);
    g_string_free(input->undecoded, true);
    if (input->decoder)
        g_iconv_close(input->decoder);
}

static void read_bytes(struct input *input, GString *bytes)
{
    struct pollfd waits[] = {{input->fd, POLLIN}, {input->stop_fd, POLLIN}};
    size_t old = bytes->len;
    ssize_t got;

    g_string_set_size(bytes, old + PIECE_SIZE);
    do {
        got = poll(waits, G_N_ELEMENTS(waits), -1);
        if (waits[1].revents)
            errno = ECANCELED;
        got = got < 0 || waits[1].revents ? -1 : read(input->fd, bytes->str + old, PIECE_SIZE);
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    if (got < 0)
        input->problem = g_strerror(errno);
    input->has_ended = got <= 0;
    input->bytes_read += MAX(got, 0);
    g_string_set_size(bytes, old + MAX(got, 0));
}

static void read_byte_order_mark(struct input *input)
{
    GString *bytes = input->undecoded;

    if (bytes->len < strlen(UTF8_MARK) && !input->has_ended)
        return;
    input->knows_encoding = true;
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff")) {
        input->decoder = g_iconv_open("UTF-8", "UTF-16");
        return;
    }
    if (g_str_has_prefix(bytes->str, UTF8_MARK))
        g_string_erase(bytes, 0, strlen(UTF8_MARK));
    input->undecoded = input->text;
    input->text = bytes;
}

static void decode(struct input *input)
{
    size_t old = input->text->len, left = input->undecoded->len, room = 2 * left;
    char *from = input->undecoded->str, *to = g_string_set_size(input->text, old + room)->str + old;

    if (g_iconv(input->decoder, &from, &left, &to, &room) == (gsize)-1 &&
        (errno != EINVAL || input->has_ended))
        input->problem = "it is not valid UTF-16";
    g_string_truncate(input->text, to - input->text->str);
    g_string_erase(input->undecoded, 0, from - input->undecoded->str);
}

bool input_read(struct input *input)
{
    size_t old = input->text->len;

    while (input->text->len == old && !input->has_ended && !input->problem) {
        read_bytes(input,
                   input->knows_encoding && !input->decoder ? input->text : input->undecoded);
        if (!input->knows_encoding)
            read_byte_order_mark(input);
        if (input->decoder)
            decode(input);
    }
    const char *nul = memchr(input->text->str + old, '\0', input->text->len - old);
    if (nul) {
        g_string_truncate(input->text, nul - input->text->str);
        input->problem = "it holds a NUL byte; unpack it, or save it as CSV in UTF-8";
    }
    return input->text->len > old;
}

void input_read_ahead(struct input *input)
{
    size_t had = input->text->len;

    while (had > PIECE_SIZE && input->text->len < 2 * had &&
           poll(&(struct pollfd){input->fd, POLLIN}, 1, PAUSE_MS) > 0 && input_read(input))
        continue;
}

void input_consume(struct input *input, size_t length)
{
    g_string_erase(input->text, 0, (gssize)length);
}

size_t count_line_breaks(const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += text[i] == '\r' || (text[i] == '\n' && (!i || text[i - 1] != '\r'));
    return count;
}
