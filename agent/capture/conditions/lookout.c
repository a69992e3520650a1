#include "agent/capture/conditions/lookout.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/capture/claims.h"
#include "agent/capture/conditions/dispatch.h"
#include "agent/capture/conditions/log_filter.h"
#include "agent/capture/session.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

enum { TICK_MS = 100, BUFFER_MIB = 64, MAX_LEAVING_MS = 2000, MAX_SETTLING_MS = 10000 };

struct Lookout {
    Target *target;
    int pidfd; /* or -1 */
    Mailbox *mailbox;
    GPtrArray *watches;
    Needs needs;
    Claim *claim;
    GThread *thread;

    /* The thread's. */
    Session *session;
    Dispatch *dispatch;
    int64_t ticked_ns, active_ns;

    _Atomic int64_t leave_by_ms; /* 0 until it is told to end */
    atomic_bool is_ready, is_over;
    Error *failure; /* set before is_over */
};

static void tick_watches(Lookout *lookout, int64_t now_ns)
{
    if (now_ns - lookout->ticked_ns < TICK_MS * NS_PER_MS / 2)
        return;
    lookout->ticked_ns = now_ns;
    for (unsigned i = 0; i < lookout->watches->len; i++) {
        Watch *watch = lookout->watches->pdata[i];
        if (watch->watcher->tick)
            watch->watcher->tick(watch, now_ns);
    }
}

static Error *consume(void *context, const void *data, size_t size, bool *ret_ended)
{
    Lookout *lookout = context;
    Error *error = dispatch_feed(lookout->dispatch, data, size, monotonic_ns(), ret_ended);
    lookout->active_ns = monotonic_ns();
    return error;
}

static bool can_run(const Target *target)
{
    ProcStat stat;
    return proc_read_stat(target->proc->fd, "stat", &stat) && g_ascii_toupper(stat.state) != 'T';
}

static Error *tick_session(void *context)
{
    Lookout *lookout = context;
    int64_t now_ns = monotonic_ns();
    if (lookout->leave_by_ms && (!lookout->session || monotonic_ms() > lookout->leave_by_ms))
        return error_new(ERROR_TIMEOUT, "the lookout was ended");
    if (lookout->session && now_ns - lookout->active_ns >= TICK_MS * NS_PER_MS) {
        lookout->active_ns = now_ns;
        if (can_run(lookout->target))
            dispatch_idle(lookout->dispatch, TICK_MS, now_ns);
    }
    tick_watches(lookout, now_ns);
    return NULL;
}

static Error *open_session(Lookout *lookout)
{
    const Needs *needs = &lookout->needs;
    g_autoptr(GPtrArray) commands =
        ipc_start_watching(needs->providers->rows, BUFFER_MIB, needs->runtime_ids);
    TRY(session_start_any(lookout->target, needs->providers->rows, commands,
                          (SessionHandler){consume, tick_session, lookout}, &lookout->session));
    lookout->session->tick_ms = TICK_MS;
    lookout->dispatch = dispatch_new(lookout->watches, lookout->session->asked_ns);
    return NULL;
}

static void close_session(Lookout *lookout)
{
    if (lookout->session && session_is_open(lookout->session))
        error_free(session_end(lookout->session));
    if (lookout->dispatch)
        dispatch_finish(lookout->dispatch);
    g_clear_pointer(&lookout->session, session_abandon);
    g_clear_pointer(&lookout->dispatch, dispatch_free);
}

/* Unlike target_is_alive, this waits for the last thread, when the status is settled. */
static bool await_end(const Lookout *lookout)
{
    return poll(&(struct pollfd){lookout->pidfd, POLLIN}, 1, TICK_MS) > 0 ||
           (lookout->pidfd < 0 && !target_is_alive(lookout->target));
}

static Error *watch_events(Lookout *lookout)
{
    TRY(open_session(lookout));
    g_autoptr(LogFilter) filter = NULL;
    if (provider_find(lookout->needs.providers->rows, PROVIDER_LOGGING))
        filter = log_filter_new(lookout->session, lookout->mailbox);
    lookout->is_ready = true;
    while (!lookout->leave_by_ms && session_is_open(lookout->session)) {
        if (filter)
            log_filter_keep(filter);
        TRY(session_pump(lookout->session));
    }
    return NULL;
}

/* A runtime ends its sessions as it shuts down, which may be long before the process ends. */
static void watch_until_end(Lookout *lookout)
{
    enum { SHUTDOWN_MS = 10000 };
    int64_t silent_since_ms = monotonic_ms();
    for (; !await_end(lookout); tick_watches(lookout, monotonic_ns())) {
        if (lookout->leave_by_ms)
            return;
        if (lookout->needs.providers && monotonic_ms() > silent_since_ms + SHUTDOWN_MS)
            mailbox_warn(lookout->mailbox, "the runtime has ended the session, so only conditions "
                                           "on CPU, memory, log files and exit can still fire");
    }
    int64_t ended_ns = monotonic_ns();
    /* An exit comes last, whichever condition was given first. */
    for (int exits = 0; exits <= 1; exits++) {
        for (unsigned i = 0; i < lookout->watches->len; i++) {
            Watch *watch = lookout->watches->pdata[i];
            if (watch->watcher->ended && (watch->watcher == &exit_watcher) == exits)
                watch->watcher->ended(watch, ended_ns);
        }
    }
}

static void *run(void *context)
{
    Lookout *lookout = context;
    tick_watches(lookout, monotonic_ns());
    g_autoptr(Error) error = lookout->needs.providers ? watch_events(lookout) : NULL;
    if (error && lookout->session)
        session_abandon(g_steal_pointer(&lookout->session));
    close_session(lookout);
    if (error && !await_end(lookout) && target_is_alive(lookout->target)) {
        lookout->failure = error_wrap(g_steal_pointer(&error), "watching for conditions");
    } else {
        lookout->is_ready = true;
        watch_until_end(lookout);
    }
    lookout->is_over = true;
    return NULL;
}

static Error *add_watch(Lookout *lookout, const Condition *condition, int64_t sustained_ms)
{
    if (condition_needs_runtime(condition))
        TRY(target_check_runtime(lookout->target));
    Watch *watch = watch_new(condition, lookout->target, sustained_ms, lookout->mailbox);
    g_ptr_array_add(lookout->watches, watch);
    return watch->watcher->start(watch, &lookout->needs);
}

Error *lookout_start(const Target *target, const Conditions *conditions, int64_t sustained_ms,
                     Lookout **ret)
{
    g_autoptr(Lookout) lookout = g_new0(Lookout, 1);
    lookout->mailbox = mailbox_new();
    lookout->watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_free);
    /* The process is checked afterwards, so the descriptor is not another's with its pid. */
    lookout->pidfd = (int)syscall(SYS_pidfd_open, target->proc->pid, 0);
    TRY(target_open_any(target->proc->pid, target->proc->stat.start_ticks, &lookout->target));
    for (const Condition *row = conditions->rows; row < conditions->rows + conditions->count; row++)
        TRY(error_wrap(add_watch(lookout, row, sustained_ms), "condition '%s'", row->text));
    TRY(needs_finish(&lookout->needs));
    if (lookout->needs.providers)
        TRY(claim_take(lookout->target->proc, lookout->needs.providers->rows, &lookout->claim));
    lookout->thread = g_thread_new("lookout", run, lookout);
    *ret = g_steal_pointer(&lookout);
    return NULL;
}

Error *lookout_admits(const Lookout *lookout, const ProviderList *providers)
{
    const ProviderList *own = lookout->needs.providers;
    const char *name = own && providers ? providers_conflict(own->rows, providers->rows) : NULL;
    if (!name)
        return NULL;
    return error_hint(error_new(ERROR_CONFLICT,
                                "a condition reads %s with other settings than the capture, and "
                                "they hold for the whole process",
                                name),
                      "conditions read counters each second, and logs by the program's filters");
}

bool lookout_is_ready(Lookout *lookout)
{
    return lookout->is_ready;
}

Error *lookout_check(Lookout *lookout)
{
    return lookout->is_over ? error_copy(lookout->failure) : NULL;
}

bool lookout_take(Lookout *lookout, Firing *ret)
{
    return mailbox_take(lookout->mailbox, ret);
}

char *lookout_take_warning(Lookout *lookout)
{
    return mailbox_take_warning(lookout->mailbox);
}

void lookout_settle(Lookout *lookout)
{
    enum { STEP_MS = 10 };
    for (int waited_ms = 0; !lookout->is_over && waited_ms < MAX_SETTLING_MS; waited_ms += STEP_MS)
        g_usleep(STEP_MS * 1000UL);
}

void lookout_free(Lookout *lookout)
{
    if (!lookout)
        return;
    lookout->leave_by_ms = monotonic_ms() + MAX_LEAVING_MS;
    if (lookout->thread)
        g_thread_join(lookout->thread);
    g_clear_pointer(&lookout->claim, claim_free);
    g_ptr_array_unref(lookout->watches);
    needs_clear(&lookout->needs);
    mailbox_free(lookout->mailbox);
    fd_close(&lookout->pidfd);
    target_free(lookout->target);
    error_free(lookout->failure);
    g_free(lookout);
}
