#include "agent/launch/subject.h"

#include <sys/eventfd.h>

static void note_progress(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes)
{
    Subject *subject = context;
    if (phase != CAPTURE_STARTING && !atomic_exchange(&subject->attached, true))
        eventfd_write(subject->wake_fd, 1);
}

static void *run(void *context)
{
    Subject *subject = context;
    subject->error = capture_run(&subject->request);
    subject->ended = true;
    subject->attached = true;
    eventfd_write(subject->wake_fd, 1);
    return NULL;
}

Subject *subject_start(Process *process, CaptureRequest request, int wake_fd)
{
    Subject *subject = g_new0(Subject, 1);
    request.pid = process->pid;
    request.start_ticks = process->start_ticks;
    request.labels = process->labels;
    request.control = capture_control_new();
    request.progress = note_progress;
    request.context = subject;
    subject->process = process;
    subject->request = request;
    subject->wake_fd = wake_fd;
    subject->thread = g_thread_new("capture", run, subject);
    return subject;
}

void subject_join(Subject *subject)
{
    if (subject->thread)
        g_thread_join(g_steal_pointer(&subject->thread));
}

void subject_free(Subject *subject)
{
    capture_control_abort(subject->request.control);
    subject_join(subject);
    capture_control_free(subject->request.control);
    process_free(subject->process);
    error_free(subject->error);
    g_free(subject);
}
