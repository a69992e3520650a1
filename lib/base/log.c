#include "lib/base/log.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/metrics.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* A line stays within PIPE_BUF, so that it is written whole. */
enum { MAX_LINE_BYTES = PIPE_BUF - 64, MAX_VALUE_BYTES = 1024 };

static const Meter lines = {"fleetprof_log_lines_total", "Lines logged", {"level"}};
static bool as_json;

const OptionSpec log_options[] = {
    {"log-format", "FORMAT", "text, with name=value pairs, or json (default text)"},
    {0},
};

Error *log_configure(const Options *options)
{
    int format = 0;
    TRY(options_choice(options, "log-format", (const char *[]){"text", "json", NULL}, &format));
    as_json = format == 1;
    meter_add(&lines, 0, LABELLED("warn"));
    return NULL;
}

static char *format_field(const char *name, const char *value)
{
    g_autofree char *safe = text_printable(value);
    safe[MIN(strlen(safe), MAX_VALUE_BYTES)] = '\0';
    if (as_json) {
        g_autoptr(json_t) text = json_text(safe);
        g_autofree char *quoted = json_dumps(text, JSON_ENCODE_ANY);
        return g_strdup_printf(",\"%s\":%s", name, quoted);
    }
    if (*safe && !strpbrk(safe, " \"="))
        return g_strdup_printf(" %s=%s", name, safe);
    g_autoptr(GString) quoted = g_string_new(safe);
    g_string_replace(quoted, "\\", "\\\\", 0); /* or one could undo the escape of a quote */
    g_string_replace(quoted, "\"", "\\\"", 0);
    return g_strdup_printf(" %s=\"%s\"", name, quoted->str);
}

/* A stalled reader of the log must not stall a thread that a traced process is waiting for. */
static void write_or_drop(GString *line)
{
    static GMutex lock;
    static int64_t dropped;
    g_mutex_lock(&lock);
    g_autofree char *note =
        dropped ? format_field("lines_dropped_before", LOG_NUMBER(dropped)) : NULL;
    g_string_append_printf(line, "%s%s\n", note ?: "", as_json ? "}" : "");
    bool written = poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0 &&
                   write(STDERR_FILENO, line->str, line->len) > 0;
    dropped = written ? 0 : dropped + 1;
    g_mutex_unlock(&lock);
}

void log_line(const char *level, const char *phrase, ...)
{
    g_autofree char *now = time_format(g_get_real_time());
    g_autofree char *message = as_json ? format_field("message", phrase) : NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    if (as_json)
        g_string_printf(line, "{\"time\":\"%s\",\"level\":\"%s\"%s", now, level, message);
    else
        g_string_printf(line, "%s %s %s", now, level, phrase);

    va_list fields;
    va_start(fields, phrase);
    for (const char *name; (name = va_arg(fields, const char *));) {
        const char *value = va_arg(fields, const char *);
        g_autofree char *field = value ? format_field(name, value) : NULL;
        if (field && line->len + strlen(field) <= MAX_LINE_BYTES)
            g_string_append(line, field);
    }
    va_end(fields);
    meter_add(&lines, 1, LABELLED(level));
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
