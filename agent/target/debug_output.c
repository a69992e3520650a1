#include "agent/target/debug_output.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"

enum { MAX_QUEUED_BYTES = 1 * MIB, PIPE_BYTES = 64 * KIB, LAST_WAIT_MS = 500 };

struct DebugOutput {
    int fd;
    GMutex lock;
    GString *unfinished;
    GByteArray *lines; /* each is its time, then its text with the NUL */
    uint64_t dropped;
};

DebugOutput *debug_output_new(int fd)
{
    DebugOutput *output = g_new0(DebugOutput, 1);
    output->fd = fd;
    output->unfinished = g_string_new(NULL);
    output->lines = g_byte_array_new();
    g_mutex_init(&output->lock);
    return output;
}

void debug_output_free(DebugOutput *output)
{
    if (!output)
        return;
    g_mutex_clear(&output->lock);
    g_string_free(output->unfinished, true);
    g_byte_array_unref(output->lines);
    g_free(output);
}

static void end_line(DebugOutput *output)
{
    GString *line = output->unfinished;
    int64_t now_ns = monotonic_ns();
    if (output->lines->len > MAX_QUEUED_BYTES) {
        output->dropped++;
    } else if (line->len > 0) {
        g_byte_array_append(output->lines, (const uint8_t *)&now_ns, sizeof(now_ns));
        g_byte_array_append(output->lines, (const uint8_t *)line->str, line->len + 1);
    }
    g_string_truncate(line, 0);
}

static void split_lines(DebugOutput *output, const char *bytes, ssize_t size)
{
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || output->unfinished->len == MAX_DEBUG_LINE_BYTES)
            end_line(output);
        if (!strchr("\r\n", bytes[i])) /* nor a NUL */
            g_string_append_c(output->unfinished, bytes[i]);
    }
}

bool debug_output_relay(DebugOutput *output)
{
    char chunk[PIPE_BYTES];
    g_mutex_lock(&output->lock);
    ssize_t size = read(output->fd, chunk, sizeof(chunk));
    bool open = size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
    split_lines(output, chunk, size);
    g_mutex_unlock(&output->lock);
    /* Outside the lock: a paused terminal must not hold up the recorder. */
    if (size > 0)
        error_free(fd_write_all(STDERR_FILENO, chunk, size, "stderr"));
    return open;
}

static void await_empty_pipe(const DebugOutput *output)
{
    int64_t deadline_ms = monotonic_ms() + LAST_WAIT_MS;
    int unread = 0;
    while (ioctl(output->fd, FIONREAD, &unread) == 0 && unread > 0 && monotonic_ms() < deadline_ms)
        g_usleep(1000);
}

void debug_output_take(DebugOutput *output, bool last, DebugLineHandler *handle, void *context)
{
    if (last)
        await_empty_pipe(output);
    g_mutex_lock(&output->lock);
    if (last)
        end_line(output);
    for (size_t at = 0; at < output->lines->len;) {
        int64_t time_ns;
        memcpy(&time_ns, output->lines->data + at, sizeof(time_ns));
        const char *text = (const char *)output->lines->data + at + sizeof(time_ns);
        handle(context, time_ns, text);
        at += sizeof(time_ns) + strlen(text) + 1;
    }
    if (output->dropped) {
        g_autofree char *note =
            g_strdup_printf("[%" G_GUINT64_FORMAT " lines were not recorded]", output->dropped);
        handle(context, monotonic_ns(), note);
    }
    g_byte_array_set_size(output->lines, 0);
    output->dropped = 0;
    g_mutex_unlock(&output->lock);
}
