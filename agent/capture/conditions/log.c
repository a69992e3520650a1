/* Log lines: ILogger's, and those of the files that the host allows. */
#include "agent/capture/conditions/watch.h"
#include "agent/capture/policy.h"
#include "agent/target/log_files.h"
#include "lib/base/units.h"

enum { KEYWORD_FORMATTED_MESSAGE = 0x4, SILENCE_S = 60 };

typedef struct {
    LogFiles *files; /* or NULL */
    int64_t now_ns, started_ns;
    bool has_heard;
} Logs;

static void judge_line(void *context, const char *path, const char *line)
{
    Watch *watch = context;
    Logs *logs = watch->state;
    logs->has_heard = true;
    watch_fire_on_match(watch, NULL, line, (Sighting){logs->now_ns, .path = path});
}

static void pass_on_trouble(void *context, const char *problem)
{
    watch_warn(context, "%s", problem);
}

static Error *start(Watch *watch, Needs *needs)
{
    Logs *logs = watch->state;
    char **patterns = policy_get()->log_files;
    if (patterns)
        logs->files = log_files_new(watch->target->proc, patterns,
                                    (LogHandler){judge_line, pass_on_trouble, watch});
    g_autoptr(Error) no_runtime = target_check_runtime(watch->target);
    if (!no_runtime)
        return needs_add_logs(needs, KEYWORD_FORMATTED_MESSAGE);
    if (!patterns)
        return error_hint(error_wrap(g_steal_pointer(&no_runtime), "ILogger cannot be read"),
                          "to read a file, name it with log-file in the agent's config, or with "
                          "'record --log-file'");
    return NULL;
}

static void tick(Watch *watch, int64_t now_ns)
{
    Logs *logs = watch->state;
    logs->now_ns = now_ns;
    logs->started_ns = logs->started_ns ?: now_ns;
    if (logs->files)
        log_files_read(logs->files, now_ns);
    if (!logs->has_heard && now_ns - logs->started_ns > SILENCE_S * NS_PER_S) {
        watch_warn(watch,
                   "no log line came in %ds; ILogger's cannot be seen once a program has cleared "
                   "its logging providers, unless it calls AddEventSourceLogger",
                   SILENCE_S);
        logs->has_heard = true;
    }
}

static void read_last_lines(Watch *watch, int64_t at_ns)
{
    Logs *logs = watch->state;
    logs->now_ns = at_ns;
    if (logs->files)
        log_files_finish(logs->files);
}

static bool is_message(Watch *watch, EventType *type)
{
    return event_meaning(type) == MEANS_LOG;
}

static void judge_message(Watch *watch, const LiveEvent *event)
{
    static const char *const levels[] = {"Trace",   "Debug", "Information",
                                         "Warning", "Error", "Critical"};
    ((Logs *)watch->state)->has_heard = true;
    g_autoptr(json_t) fields = live_event_fields(event);
    uint64_t level = json_get_integer(fields, "Level");
    g_autofree char *head = g_strconcat(level < G_N_ELEMENTS(levels) ? levels[level] : "None", " ",
                                        json_get_text_or(fields, "LoggerName", ""), NULL);
    watch_fire_on_match(watch, head, json_get_text_or(fields, "FormattedMessage", ""),
                        (Sighting){event->at_ns});
}

static void clear(Watch *watch)
{
    log_files_free(((Logs *)watch->state)->files);
}

const Watcher log_watcher = {
    sizeof(Logs), start, tick, is_message, judge_message, .ended = read_last_lines, .clear = clear};
