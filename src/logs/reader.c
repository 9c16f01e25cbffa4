#include "logs/reader.h"

#include "logs/scan.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SPARE_SHEETS 7
#define BLANKS " \t\r\n"

struct reader {
    struct scan scan; /* first, so that a scan leads back to its reader */
    GThread *thread;
    GAsyncQueue *filled, *spare; /* an empty sheet among the filled ones marks the end */
    int stop_fd;
    uint64_t bytes_in_earlier_files;
    _Atomic uint64_t bytes_read;

    struct sheet *taken;
    bool has_ended;
};

static void hand_over(struct scan *scan)
{
    struct reader *reader = (struct reader *)scan;
    struct sheet *filled = scan->sheet;

    if (!filled->count)
        return;
    reader->bytes_read = reader->bytes_in_earlier_files + scan->input.bytes_read;
    scan->sheet = g_async_queue_pop(reader->spare);
    sheet_continue(scan->sheet, filled);
    g_async_queue_push(reader->filled, filled);
}

/* A CSV file may start with a bracket too, in a title such as [export]. */
static bool starts_as_json(struct scan *scan)
{
    const char *at;
    bool is_array;

    do {
        at = scan->input.text->str + strspn(scan->input.text->str, BLANKS);
        is_array = *at == '[';
        if (is_array)
            at += 1 + strspn(at + 1, BLANKS);
    } while (!*at && scan->input.text->len < LONGEST_ROW && scan_more(scan));
    return *at == '{' || (is_array && strchr("[]\"-0123456789", *at));
}

static bool scan_file(struct reader *reader, const char *path)
{
    struct scan *scan = &reader->scan;

    scan->sheet->file = strcmp(path, "-") ? path : "stdin";
    if (!input_open(&scan->input, path, reader->stop_fd)) {
        scan->problem = g_strdup_printf("cannot open %s: %s", path, g_strerror(errno));
        return false;
    }
    bool is_read = starts_as_json(scan) ? scan_json(scan) : scan_csv(scan);
    hand_over(scan);
    reader->bytes_in_earlier_files += scan->input.bytes_read;
    input_close(&scan->input);
    return is_read;
}

static void *scan_files(void *context)
{
    struct reader *reader = context;

    FOR_EACH_POINTER (const char, path, reader->scan.options->paths)
        if (!scan_file(reader, path))
            break;
    g_async_queue_push(reader->filled, reader->scan.sheet);
    return NULL;
}

struct reader *reader_start(const struct log_options *options, const struct columns *columns)
{
    struct reader *reader = g_new0(struct reader, 1);
    sigset_t every_signal, old_signals;

    reader->scan = (struct scan){.options = options,
                                 .columns = columns,
                                 .sheet = sheet_new(columns->names->len),
                                 .hand_over = hand_over,
                                 .has_slot = g_new0(bool, columns->names->len),
                                 .names = g_ptr_array_new_with_free_func(g_free)};
    reader->filled = g_async_queue_new();
    reader->spare = g_async_queue_new_full((GDestroyNotify)sheet_free);
    for (int i = 0; i < SPARE_SHEETS; i++)
        g_async_queue_push(reader->spare, sheet_new(columns->names->len));
    reader->stop_fd = eventfd(0, EFD_CLOEXEC);

    /* The thread inherits the mask, which leaves signals to the main thread. */
    sigfillset(&every_signal);
    pthread_sigmask(SIG_BLOCK, &every_signal, &old_signals);
    reader->thread = g_thread_new("log reader", scan_files, reader);
    pthread_sigmask(SIG_SETMASK, &old_signals, NULL);
    return reader;
}

struct sheet *reader_next(struct reader *reader)
{
    if (reader->has_ended)
        return NULL;
    if (reader->taken)
        g_async_queue_push(reader->spare, reader->taken);
    reader->taken = g_async_queue_pop(reader->filled);
    reader->has_ended = !reader->taken->count;
    return reader->has_ended ? NULL : reader->taken;
}

bool reader_await(struct reader *reader, uint64_t microseconds)
{
    struct sheet *next =
        reader->has_ended ? NULL : g_async_queue_timeout_pop(reader->filled, microseconds);

    if (next)
        g_async_queue_push_front(reader->filled, next);
    return next || reader->has_ended;
}

bool reader_has_failed(const struct reader *reader)
{
    return reader->scan.problem || (reader->scan.checked && !scan_has_every_column(&reader->scan));
}

bool reader_report(const struct reader *reader)
{
    return scan_report(&reader->scan);
}

uint64_t reader_bytes_read(const struct reader *reader)
{
    return reader->bytes_read;
}

void reader_stop(struct reader *reader)
{
    eventfd_write(reader->stop_fd, 1);
    while (reader_next(reader))
        continue;
    g_thread_join(reader->thread);
    close(reader->stop_fd);
    sheet_free(reader->taken);
    g_async_queue_unref(reader->filled);
    g_async_queue_unref(reader->spare);
    g_ptr_array_unref(reader->scan.names);
    g_free(reader->scan.has_slot);
    g_free(reader->scan.problem);
    g_free(reader);
}
