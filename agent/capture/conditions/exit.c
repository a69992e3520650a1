/* The end of the process, by its exit status. */
#include <string.h>
#include <sys/wait.h>

#include "agent/capture/conditions/watch.h"
#include "agent/target/exit_status.h"

enum { SIGNALLED = 128 }; /* as a shell reports it */

typedef struct {
    ExitWitness *witness;
} Ending;

static bool needs_status(const Condition *condition)
{
    return condition->kind == CONDITION_CRASH || condition->comparison;
}

static Error *start(Watch *watch, Needs *needs)
{
    Ending *ending = watch->state;
    ending->witness = exit_witness_new(watch->target->proc, EXIT_BY_ANY_MEANS);
    if (needs_status(watch->condition) && !exit_witness_is_sure(ending->witness))
        watch_warn(watch,
                   "the exit status may not be known, and then any exit fires; knowing it "
                   "takes Linux 6.15, or the host's namespaces and, before 6.6, CAP_NET_ADMIN");
    return NULL;
}

static void tick(Watch *watch, int64_t now_ns)
{
    exit_witness_listen(((Ending *)watch->state)->witness);
}

/* These are how a process is asked to end. */
static bool is_crash(int status)
{
    return WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM && WTERMSIG(status) != SIGINT &&
           WTERMSIG(status) != SIGHUP;
}

static void judge(Watch *watch, int64_t at_ns)
{
    const Condition *condition = watch->condition;
    int status = 0;
    if (!exit_witness_tell(((Ending *)watch->state)->witness, &status)) {
        watch_fire(watch, (Sighting){at_ns, "the process ended, and its status cannot be known"});
        return;
    }
    int code = WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    if (condition->kind == CONDITION_CRASH
            ? !is_crash(status)
            : condition->comparison && !condition_holds(condition, code))
        return;
    g_autofree char *message =
        WIFSIGNALED(status) ? g_strdup_printf("the process was killed by signal %d (%s)",
                                              WTERMSIG(status), g_strsignal(WTERMSIG(status)))
                            : g_strdup_printf("the process exited with status %d", code);
    watch_fire(watch, (Sighting){at_ns, message, .value = code, .unit = ""});
}

static void clear(Watch *watch)
{
    exit_witness_free(((Ending *)watch->state)->witness);
}

const Watcher exit_watcher = {sizeof(Ending), start, tick, .ended = judge, .clear = clear};
