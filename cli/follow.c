/*
 * The agent writes to a nameless file, and we read behind it and give the disk space back. So a
 * slow reader of our output never holds up the process.
 */
#include "cli/follow.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/local_agent.h"
#include "lib/base/units.h"
#include "lib/dotnet/event_printer.h"
#include "lib/spec/provider.h"
#include "lib/views/events.h"

enum { CHUNK_BYTES = 256 * KIB };

const OptionSpec follow_options[] = {
    {"follow", NULL,
     "print live events of SOURCE, a pid or name on this host; --provider then turns them on", 'f'},
    {"pid", "N", "with --follow: the process, in place of SOURCE"},
    {"duration", "D", "with --follow: how long, up to the default of 10m"},
    {0},
};

typedef struct {
    int fd;
    off_t offset;
    EventPrinter *printer;
    uint64_t lost; /* as far as we have said so */
} Tail;

bool follow_is_asked(const Invocation *invocation)
{
    FOR_EACH_SPEC (spec, OPTION_GROUPS(follow_options))
        if (options_has(invocation->options, spec->name))
            return true;
    return false;
}

static Error *check_usage(const Options *options)
{
    static const char *const for_files[] = {"stacks", "types",       "last",      "limit", "csv",
                                            "since",  "from-offset", "to-offset", "until"};
    if (!options_has(options, "follow"))
        return error_new(ERROR_MISUSE, "--pid and --duration need --follow");
    for (size_t i = 0; i < G_N_ELEMENTS(for_files); i++)
        if (options_has(options, for_files[i]))
            return error_hint(error_new(ERROR_MISUSE, "--follow takes no --%s", for_files[i]),
                              "'fleetprof record events' makes a file, which does");
    const char *process = options_argument(options, 0);
    if (options_has(options, "pid") == (process != NULL))
        return error_new(ERROR_MISUSE, "--follow needs one process: a pid, or a name");
    if (process && strpbrk(process, "=:/{"))
        return error_hint(
            error_new(ERROR_MISUSE, "--follow reads a process of this host, not '%s'", process),
            "give its pid, or its service or process name");
    return NULL;
}

static Error *parse_providers(const Options *options, ProviderList *providers)
{
    for (size_t i = 0; i < options_count(options, "provider"); i++)
        TRY(provider_list_parse(providers, options_nth(options, "provider", i)));
    return providers->count ? NULL
                            : provider_list_parse(providers, "clr:GC+Exception+Contention:4");
}

static Error *start_agent(const Options *options, const ProviderList *providers, int fd,
                          LocalAgent *ret)
{
    const char *process = options_text(options, "pid") ?: options_argument(options, 0);
    bool is_pid = options_has(options, "pid") || !process[strspn(process, G_CSET_DIGITS)];
    g_autofree char *spelling = provider_list_format(providers);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "events", "--live", "-o-", is_pid ? "--pid" : "--name", process,
                            "--provider", spelling, "--duration",
                            options_text(options, "duration") ?: "10m", NULL);
    return local_agent_start(words, false, fd, ret);
}

/* Prints one chunk. *ret_more tells whether there may be another. */
static Error *print_chunk(Tail *tail, bool *ret_more)
{
    g_autofree void *chunk = g_malloc(CHUNK_BYTES);
    ssize_t size = pread(tail->fd, chunk, CHUNK_BYTES, tail->offset);
    *ret_more = size == CHUNK_BYTES;
    if (size <= 0)
        return size ? error_errno("reading the events") : NULL;
    tail->offset += size;
    fallocate(tail->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, tail->offset);
    TRY(event_printer_feed(tail->printer, chunk, size));

    uint64_t lost = event_printer_lost(tail->printer);
    if (lost > tail->lost)
        print_note("warning: %" PRIu64 " events were lost; turn on fewer", lost - tail->lost);
    tail->lost = lost;
    return NULL;
}

/* Goes on to the agent's end, also after a failure, so that the session stops in order. */
static Error *print_all(Tail *tail, LocalAgent *agent)
{
    g_autoptr(Error) error = NULL;
    for (bool runs = true, more = false; runs || (more && !error);) {
        runs = runs && local_agent_runs(agent, !more);
        if (error)
            continue;
        error = print_chunk(tail, &more);
        more &= !error;
        if (error && runs)
            kill(agent->pid, SIGTERM);
    }
    /* As any other command ends under `head`. */
    if (error && poll(&(struct pollfd){STDOUT_FILENO}, 1, 0) == 1) {
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
    return g_steal_pointer(&error);
}

Error *follow_run(Invocation *invocation)
{
    const Options *options = invocation->options;
    g_autoptr(ProviderList) providers = provider_list_new();
    g_autoptr(json_t) query = json_object();
    TRY(check_usage(options));
    TRY(parse_providers(options, providers));
    TRY(events_read_filters(options, query));
    json_object_del(query, "providers");

    AUTO_FD fd = -1;
    LocalAgent agent;
    TRY(file_scratch(&fd));
    TRY(start_agent(options, providers, fd, &agent));
    g_autoptr(EventPrinter) printer = event_printer_new(query, wants_json(invocation), stdout);
    TRY(print_all(&(Tail){fd, 0, printer}, &agent));
    TRY(local_agent_status(&agent, &invocation->status));
    for (const Provider *each = providers->rows; each->name && !invocation->status; each++)
        if (!event_printer_saw(printer, each->name))
            print_note("warning: the provider %s produced no events; check its spelling",
                       each->name);
    return NULL;
}
