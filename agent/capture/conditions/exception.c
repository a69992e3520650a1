/* Exceptions as they are thrown, caught or not. */
#include <sys/wait.h>

#include "agent/capture/conditions/watch.h"
#include "agent/target/exit_status.h"
#include "lib/dotnet/payload.h"

typedef struct {
    ExitWitness *witness;
} Throws;

static Error *start(Watch *watch, Needs *needs)
{
    ((Throws *)watch->state)->witness = exit_witness_new(watch->target->proc, EXIT_BY_ANY_MEANS);
    return needs_add_runtime_event(needs, "Exception/Start");
}

static bool is_throw(Watch *watch, EventType *type)
{
    return event_meaning(type) == MEANS_EXCEPTION;
}

static void judge(Watch *watch, const LiveEvent *event)
{
    Cursor in = event->payload;
    g_autofree char *type = payload_text(&in);
    g_autofree char *message = payload_text(&in);
    watch_fire_on_match(watch, type, message, (Sighting){event->at_ns});
}

static void tick(Watch *watch, int64_t now_ns)
{
    exit_witness_listen(((Throws *)watch->state)->witness);
}

/* An unhandled exception aborts the runtime before it sends the event. It may be the wanted one. */
static void judge_abort(Watch *watch, int64_t at_ns)
{
    int status = 0;
    if (exit_witness_tell(((Throws *)watch->state)->witness, &status) && WIFSIGNALED(status) &&
        WTERMSIG(status) == SIGABRT)
        watch_fire(watch, (Sighting){at_ns, "the process aborted, as on an unhandled exception, "
                                            "whose type and message cannot be known"});
}

static void clear(Watch *watch)
{
    exit_witness_free(((Throws *)watch->state)->witness);
}

const Watcher exception_watcher = {sizeof(Throws),       start,         tick, is_throw, judge,
                                   .ended = judge_abort, .clear = clear};
