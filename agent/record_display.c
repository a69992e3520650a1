#include "agent/record_display.h"

#include <poll.h>
#include <unistd.h>

#include "agent/capture/manual.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define ERASE_LINE "\r\033[K"

void record_erase_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
}

bool record_can_print(void)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) == 1;
}

char *record_word_duration(const CaptureSpec *spec)
{
    return spec->until_exit ? g_strdup("the whole run")
                            : duration_format(spec->duration_ms * NS_PER_MS);
}

void record_explain_manual(const CaptureSpec *spec)
{
    g_autofree char *duration = record_word_duration(spec);
    text_print_line(stderr,
                    "attaching for %s; 'kill -USR1 %d' starts recording, -USR2 takes a snapshot, "
                    "and Ctrl-C stops",
                    duration, getpid());
}

bool record_only_fills_ring(const CaptureSpec *spec)
{
    return spec->ring_bytes && !spec->manual && !trigger_is_set(&spec->trigger);
}

void record_explain_ring(const CaptureSpec *spec)
{
    g_autofree char *duration = record_word_duration(spec);
    g_autofree char *kept = spec->before_ms ? duration_format(spec->before_ms * NS_PER_MS)
                                            : size_format(spec->ring_bytes);
    g_autofree char *by_hand =
        g_strdup_printf("'kill -USR2 %d' cuts a file, and Ctrl-C cuts the last", getpid());
    text_print_line(stderr, "keeping the last %s of %s for %s; %s", kept, spec->kind->name,
                    duration, manual_obeys_signals() ? by_hand : "Ctrl-C cuts the one file");
}

static bool waits(const CaptureSpec *spec)
{
    return trigger_is_set(&spec->trigger) || spec->ring_bytes;
}

static bool has_news(const RecordDisplay *display, CapturePhase phase)
{
    const CaptureSpec *spec = display->spec;
    if (phase == CAPTURE_WAITING)
        return !display->announced && record_only_fills_ring(spec);
    if (phase != CAPTURE_RECORDING)
        return false;
    if (spec->manual)
        return display->phase != phase;
    return !display->announced && (spec->kind->pauses || !waits(spec));
}

static void announce_recording(const RecordDisplay *display)
{
    const CaptureSpec *spec = display->spec;
    g_autofree char *duration = duration_format(spec->duration_ms * NS_PER_MS);
    g_autofree char *process = g_strdup_printf(
        "%s (pid %d)", json_get_text_or(display->process->labels, "service", "a process"),
        display->process->pid);
    if (spec->manual)
        text_print_line(stderr, "recording %s until the next snapshot", spec->kind->name);
    else if (spec->kind->pauses)
        text_print_line(stderr, "pausing %s for a %s", process, spec->kind->name);
    else
        text_print_line(stderr, "recording %s of %s for %s; Ctrl-C stops early", spec->kind->name,
                        spec->kernel.host_wide ? "this host" : process, duration);
}

void record_show_progress(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes)
{
    RecordDisplay *display = context;
    if (!record_can_print())
        return;
    if (has_news(display, phase)) {
        fputs(display->live ? ERASE_LINE : "", stderr);
        if (phase == CAPTURE_WAITING)
            record_explain_ring(display->spec);
        else
            announce_recording(display);
        display->announced = true;
    }
    display->phase = phase;
    if (!display->live)
        return;
    g_autofree char *size = size_format(bytes);
    if (phase == CAPTURE_WAITING && waits(display->spec))
        fputs(ERASE_LINE "armed; Ctrl-C stops", stderr);
    else
        fprintf(stderr, ERASE_LINE "%s  %.1fs  %s", capture_phase_name(phase), elapsed_ms / 1e3,
                size);
}
