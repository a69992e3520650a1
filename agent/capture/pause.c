#include "agent/capture/pause.h"

#include <poll.h>
#include <string.h>

#include "agent/capture/pilot.h"
#include "agent/capture/session.h"

static Error *wait_and_tick(void *context, int fd)
{
    Pause *pause = context;
    poll(&(struct pollfd){fd, POLLIN}, 1, SESSION_TICK_MS);
    TRY(capture_tick(pause->capture));
    /* A child of the process can hold its sockets open after its death. */
    return target_is_alive(pause->target) ? NULL
                                          : error_new(ERROR_NOT_FOUND, "the process has exited");
}

Waiter pause_waiter(Pause *pause)
{
    return (Waiter){wait_and_tick, pause};
}

static Error *prepare(Pause *pause, TraceSink output, const char *dump_directory)
{
    const CaptureSpec *spec = pause->capture->spec;
    Waiter waiter = pause_waiter(pause);
    TRY(guard_new(pause->target, waiter, &pause->guard));
    TRY(pause_plan(spec, pause->target, output, &pause->plan));
    /* A frozen process would keep the command, and be paused whenever it thaws. */
    TRY(target_ping(pause->target, waiter));
    TRY(guard_drain(pause->guard, spec->kind->name, dump_directory, waiter));
    TRY(target_await_turn(pause->target, waiter, &pause->turn));
    TRY(target_ping(pause->target, waiter));
    pause->target->patience_ms = MAX_PAUSE_MS;
    return pause_plan(spec, pause->target, output, &pause->plan); /* draining takes a while */
}

Error *pause_begin(Capture *capture, TraceSink output, const char *dump_directory, Pause **ret)
{
    const Proc *proc = capture->target->proc;
    g_autoptr(Pause) pause = g_new0(Pause, 1);
    pause->capture = capture;
    TRY(target_open(proc->pid, proc->stat.start_ticks, &pause->target));
    Error *error = prepare(pause, output, dump_directory);
    if (error)
        return pause_end(pause, error);
    *ret = g_steal_pointer(&pause);
    return NULL;
}

Error *pause_begin_trace(Capture *capture, TraceSink output, Pause **ret)
{
    TRY(pause_begin(capture, output, NULL, ret));
    g_clear_pointer(&(*ret)->turn, turn_free);
    return NULL;
}

Error *pause_join_errors(Error *failure, Error *unresumed)
{
    if (!failure || !unresumed)
        return failure ?: unresumed;
    g_autoptr(Error) first = failure;
    return error_wrap(unresumed, "%s", first->message);
}

Error *pause_end(Pause *pause, Error *failure)
{
    g_clear_pointer(&pause->turn, turn_free);
    g_autoptr(Guard) guard = g_steal_pointer(&pause->guard);
    return pause_join_errors(failure, guard ? guard_resume(guard) : NULL);
}

void pause_free(Pause *pause)
{
    if (!pause)
        return;
    g_clear_pointer(&pause->turn, turn_free);
    guard_free(pause->guard);
    target_free(pause->target);
    g_free(pause);
}

json_t *pause_describe(const Pause *pause)
{
    json_t *start = capture_describe(pause->capture, NULL);
    json_object_set_new(start, "pause_ms", json_integer(pause->capture->pause_ms));
    json_object_set_new(start, "trigger", json_deep_copy(((Flight *)pause->capture)->trigger));
    return start;
}

const RecorderType *pause_recorder(const CaptureSpec *spec)
{
    return strcmp(spec->kind->name, "heap") == 0 ? &heap_recorder : &dump_recorder;
}
