#include "cli/record_heap.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/heap/stream.h"

/* Beside the output where that is a file, since the temporary directory may be memory. */
static char *spool_path(const OutputFile *output)
{
    g_autofree char *unique = g_uuid_string_random();
    if (output->temporary)
        return g_strdup_printf("%s.%.8s.nettrace", output->path, unique);
    return g_strdup_printf("%s/fleetprof-%s.nettrace", g_get_tmp_dir(), unique);
}

/* In the process's own container, the kernel would otherwise kill the larger of the two. */
static void volunteer_for_oom_kill(void)
{
    static const char most[] = "1000";
    AUTO_FD fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    error_free(fd_write_all(fd, most, strlen(most), "oom_score_adj"));
}

static Error *convert(const char *spool, OutputFile *output)
{
    g_autoptr(Input) trace = NULL;
    return input_open(spool, &trace) ?: heap_stream_convert(trace, output->stream)
               ?: output_commit(output);
}

/* Takes `opened`, which is the output at `path`, or NULL. */
static Error *finish(const char *spool, const char *path, OutputFile *opened)
{
    g_autoptr(OutputFile) output = opened;
    Error *error = (output ? NULL : output_open(path, &output)) ?: convert(spool, output);
    if (!error)
        print_note("wrote the snapshot to %s", strcmp(path, "-") ? path : "stdout");
    if (!error || error->code == ERROR_BAD_DATA) {
        unlink(spool);
        return error;
    }
    /* The process has been paused for it, so what may still be of use stays. */
    print_note("kept the runtime's events in %s, which 'fleetprof heap' reads too", spool);
    return error;
}

Error *record_heap(Invocation *invocation, Error *(*run_agent)(Invocation *invocation))
{
    const char *path = options_text(invocation->options, "output");
    bool several = g_strcmp0(options_text(invocation->options, "count") ?: "1", "1") != 0;
    if (!path || !*path || (strcmp(path, "-") == 0 && (several || isatty(STDOUT_FILENO))))
        return run_agent(invocation); /* which explains the misuse */
    g_autoptr(OutputFile) output = NULL;
    TRY(output_open(path, &output));
    g_autofree char *spool = spool_path(output);

    g_autoptr(json_t) values = json_copy(invocation->options->values);
    json_object_set_new(values, "output", json_pack("[o]", json_string_nocheck(spool)));
    json_object_set_new(values, "temporary", json_pack("[s]", "true"));
    Invocation spooling = *invocation;
    spooling.options = &(Options){values, invocation->options->arguments};
    TRY(run_agent(&spooling));
    invocation->status = spooling.status;
    volunteer_for_oom_kill(); /* only now, since the guard of the pause must not inherit it */

    /* With --count there are several. */
    g_autoptr(Error) first_error = NULL;
    for (unsigned number = 0;; number++) {
        g_autofree char *next_spool = path_numbered(spool, number);
        g_autofree char *next_path = path_numbered(path, number);
        if (access(next_spool, F_OK) != 0)
            return g_steal_pointer(&first_error);
        Error *error = finish(next_spool, next_path, g_steal_pointer(&output));
        if (first_error)
            error_report(error);
        else
            first_error = error;
    }
}
