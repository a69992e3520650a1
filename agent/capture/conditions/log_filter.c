#include "agent/capture/conditions/log_filter.h"

#include "agent/capture/conditions/needs.h"
#include "lib/base/units.h"
#include "lib/dotnet/splitter.h"

enum { KEYWORD_META = 0x1, BUFFER_MIB = 1, LOOK_INTERVAL_MS = 1000 };

static const Provider providers[] = {
    {PROVIDER_LOGGING, KEYWORD_META, LEVEL_CRITICAL, APP_LOG_FILTER}, {0}};

struct LogFilter {
    Session *session;
    Mailbox *mailbox;
    Session *setter; /* or NULL */
    Splitter *splitter;
    bool is_lost;
    int64_t look_at_ms;
    /* Other tools' sessions. What they read cannot be known, only that they come and go. */
    unsigned foreign, fewest_foreign; /* since the filter was set */
};

LogFilter *log_filter_new(Session *session, Mailbox *mailbox)
{
    unsigned foreign = session_count_foreign(session->target);
    if (foreign > 0)
        mailbox_warn(mailbox, "another tool is tracing the process; if it reads ILogger with a "
                              "filter of its own, it now gets what the program's filters allow");
    session->reads_logs = true;
    return g_memdup2(&(LogFilter){session, mailbox, .foreign = foreign, .fewest_foreign = foreign},
                     sizeof(LogFilter));
}

static Error *discard(void *context, const void *data, size_t size, bool *ret_ended)
{
    LogFilter *filter = context;
    TRY(splitter_feed(filter->splitter, data, size, NULL, NULL));
    *ret_ended = filter->splitter->ended;
    return NULL;
}

static Error *tick(void *context)
{
    const SessionHandler *handler = &((LogFilter *)context)->session->handler;
    return handler->tick(handler->context);
}

static Error *stop_setter(LogFilter *filter, Turn **ret_turn)
{
    Error *error = session_await_turn(filter->session, ret_turn);
    if (!error && filter->setter)
        error = session_stop(filter->setter, *ret_turn);
    filter->session->handler.beside = NULL;
    g_clear_pointer(&filter->setter, session_free);
    g_clear_pointer(&filter->splitter, splitter_free);
    return error;
}

static Error *set_again(LogFilter *filter)
{
    g_autoptr(Turn) turn = NULL;
    TRY(stop_setter(filter, &turn));
    filter->splitter = splitter_new();
    TRY(session_start(filter->session->target, providers, BUFFER_MIB, WITHOUT_RUNDOWN,
                      (SessionHandler){discard, tick, filter, filter->session}, &filter->setter));
    filter->setter->reads_logs = false; /* or two lookouts would set each other off for ever */
    filter->session->handler.beside = filter->setter;
    return NULL;
}

/* While a tool that came after us is still there, the filter may be its own, and is left alone. */
void log_filter_keep(LogFilter *filter)
{
    bool ours_ended = atomic_exchange(&filter->session->lost_logs, false);
    if (!ours_ended && monotonic_ms() < filter->look_at_ms)
        return;
    filter->look_at_ms = monotonic_ms() + LOOK_INTERVAL_MS;
    unsigned foreign = session_count_foreign(filter->session->target);
    filter->is_lost |= ours_ended || foreign < filter->foreign;
    filter->foreign = foreign;
    filter->fewest_foreign = MIN(filter->fewest_foreign, foreign);
    if (!filter->is_lost)
        return;
    if (!ours_ended && foreign > filter->fewest_foreign) {
        mailbox_warn(filter->mailbox, "other tools are tracing the process, and ILogger's messages "
                                      "may be missed until they have ended");
        return;
    }
    g_autoptr(Error) error = set_again(filter);
    filter->is_lost = error != NULL;
    filter->fewest_foreign = foreign;
    if (error && session_is_open(filter->session) && target_is_alive(filter->session->target)) {
        g_autofree char *text =
            g_strconcat("ILogger's messages may be missed: ", error->message, NULL);
        mailbox_warn(filter->mailbox, text);
    }
}

void log_filter_free(LogFilter *filter)
{
    g_autoptr(Turn) turn = NULL;
    if (filter && filter->setter)
        error_free(stop_setter(filter, &turn));
    if (filter)
        splitter_free(filter->splitter);
    g_free(filter);
}
