#include "lib/base/log.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/units.h"

static void append_field(GString *line, const char *name, const char *value)
{
    g_autofree char *safe = text_printable(value);
    if (*safe && !strpbrk(safe, " \"=")) {
        g_string_append_printf(line, " %s=%s", name, safe);
        return;
    }
    g_autoptr(GString) quoted = g_string_new(safe);
    g_string_replace(quoted, "\"", "\\\"", 0);
    g_string_append_printf(line, " %s=\"%s\"", name, quoted->str);
}

/* A stalled reader of the log must not stall a thread that a traced process is waiting for. */
static void write_or_drop(GString *line)
{
    static GMutex lock;
    static int64_t dropped;
    g_mutex_lock(&lock);
    g_string_truncate(line, MIN(line->len, PIPE_BUF - 64));
    if (dropped)
        append_field(line, "lines_dropped_before", LOG_NUMBER(dropped));
    g_string_append_c(line, '\n');
    bool written = poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0 &&
                   write(STDERR_FILENO, line->str, line->len) > 0;
    dropped = written ? 0 : dropped + 1;
    g_mutex_unlock(&lock);
}

void log_line(const char *level, const char *phrase, ...)
{
    g_autofree char *now = time_format(g_get_real_time());
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s %s %s", now, level, phrase);

    va_list fields;
    va_start(fields, phrase);
    for (const char *name; (name = va_arg(fields, const char *));) {
        const char *value = va_arg(fields, const char *);
        if (value)
            append_field(line, name, value);
    }
    va_end(fields);
    write_or_drop(line);
}

bool log_failure(const char *phrase, Error *error)
{
    if (!error)
        return false;
    log_warn(phrase, "error", error->message, "hint", error->hint);
    error_free(error);
    return true;
}

const char *log_format_number(char buffer[24], int64_t number)
{
    snprintf(buffer, 24, "%" PRId64, number);
    return buffer;
}
