#include "cli/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/armed.h"
#include "cli/manual.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/spec/trigger.h"

enum { BAR_WIDTH = 20 };

void progress_init(Progress *progress)
{
    *progress =
        (Progress){.live = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
                   .shown = json_object()};
}

void progress_clear(Progress *progress)
{
    json_decref(progress->shown);
}

static char *name_of(const json_t *target)
{
    return g_strdup_printf("%s %s (pid %" PRId64 ")", json_get_text_or(target, "host", ""),
                           json_get_text_or(json_object_get(target, "labels"), "service", ""),
                           json_get_integer(target, "pid"));
}

static char *state_of(const json_t *job, const json_t *target)
{
    const char *state = json_get_text_or(target, "state", "");
    const char *error = json_get_text(target, "error");
    g_autofree char *conditions = settings_word_conditions(json_object_get(job, "settings"));
    g_autofree char *cause = trigger_word_cause(json_object_get(target, "trigger"));
    if (json_get_flag(target, "awaits_turn"))
        return g_strdup("fired, and waiting for its turn to pause");
    if (conditions && strcmp(state, "waiting") == 0)
        return g_strconcat("armed on ", conditions, error ? "; " : NULL, error, NULL);
    if (job_has_ring(job) && strcmp(state, "waiting") == 0)
        return g_strdup("filling its ring");
    if (strcmp(state, "unfired") == 0)
        return g_strjoin("; ", "nothing fired", error, NULL);
    if (cause)
        return g_strdup_printf("%s: capture:%s, fired by %s", state,
                               json_get_text_or(target, "id", ""), cause);
    return g_strjoin(": ", state, error, NULL);
}

static void show_changes(Progress *progress, const json_t *job)
{
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(job, "captures"), index, target) {
        g_autofree char *name = name_of(target);
        g_autofree char *state = state_of(job, target);
        /* An armed target has a row of its own beside those of its captures. */
        const char *key =
            job_is_armed(job) || job_has_ring(job) ? json_get_text_or(target, "id", name) : name;
        if (g_strcmp0(json_get_text(progress->shown, key), state) != 0)
            text_print_line(stderr, "%s: %s", name, state);
        json_object_set_new(progress->shown, key, json_string(state));
    }
}

static void erase(Progress *progress)
{
    if (progress->lines_drawn)
        fprintf(stderr, "\r\033[%uA\033[J", progress->lines_drawn);
    progress->lines_drawn = 0;
}

static void draw_target(const json_t *job, const json_t *target, int name_width,
                        int64_t duration_ns)
{
    g_autofree char *name = name_of(target);
    g_autofree char *state = state_of(job, target);
    g_autofree char *size = size_format(json_get_integer(target, "bytes"));
    double elapsed_s = json_get_number(target, "elapsed_ms") / 1e3;
    int filled =
        duration_ns ? (int)CLAMP(elapsed_s * 1e9 / duration_ns * BAR_WIDTH + 0.5, 0, BAR_WIDTH) : 0;
    if (!duration_ns && g_strcmp0(json_get_text(target, "state"), "done") == 0)
        filled = BAR_WIDTH;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', filled);
    text_print_line(stderr, "%-*s  [%s] %5.1fs %9s  %s", name_width, name, bar, elapsed_s, size,
                    state);
}

/* While it may be redrawn, the display must fit the screen, and no line may wrap. */
static void draw(Progress *progress, const json_t *job)
{
    const json_t *targets = json_object_get(job, "captures");
    bool final = g_strcmp0(json_get_text(job, "state"), "running") != 0;
    struct winsize screen = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &screen);
    size_t room = MAX(screen.ws_row ?: 24, 6) - 4, count = json_array_size(targets);
    int64_t duration_ns = 0;
    error_free(duration_parse(json_get_text_or(json_object_get(job, "settings"), "duration", "0"),
                              &duration_ns));

    int name_width = 0;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = name_of(json_array_get(targets, i));
        name_width = MAX(name_width, (int)strlen(name));
    }
    erase(progress);
    fputs(final ? "" : "\033[?7l", stderr);
    for (size_t i = 0; i < count && (final || progress->lines_drawn < room); i++) {
        const json_t *target = json_array_get(targets, i);
        if (count > room && g_strcmp0(json_get_text(target, "state"), "done") == 0)
            continue;
        draw_target(job, target, name_width, duration_ns);
        progress->lines_drawn++;
    }
    if (count > room) {
        fprintf(stderr, "%zu targets: %" PRId64 " done, %" PRId64 " failed\n", count,
                json_get_integer(job, "done"), json_get_integer(job, "failed"));
        progress->lines_drawn++;
    }
    fputs(final ? "\n" : "\033[?7h", stderr);
}

void progress_show(Progress *progress, const json_t *job)
{
    if (progress->live)
        draw(progress, job);
    else
        show_changes(progress, job);
}

void progress_note(Progress *progress, const char *text)
{
    erase(progress);
    text_print_line(stderr, "%s", text);
}
