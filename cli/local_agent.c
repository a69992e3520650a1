#include "cli/local_agent.h"

#include <signal.h>
#include <sys/wait.h>

#include "lib/base/child.h"
#include "lib/base/signals.h"

enum { MOMENT_MS = 20 };

void local_agent_add_options(GStrvBuilder *words, const Options *options, OptionGroups groups)
{
    FOR_EACH_SPEC (spec, groups) {
        for (size_t i = 0; i < options_count(options, spec->name); i++) {
            g_autofree char *word =
                g_strconcat("--", spec->name, "=", options_nth(options, spec->name, i), NULL);
            g_strv_builder_add(words, word);
        }
    }
}

Error *local_agent_start(GStrvBuilder *words, bool launches, int stdout_fd, LocalAgent *ret)
{
    g_autofree char *program = NULL;
    TRY(child_find_program("agent", &program));
    g_auto(GStrv) rest = g_strv_builder_end(words);
    g_strv_builder_add_many(words, program, "record", NULL);
    g_strv_builder_addv(words, (const char **)rest);
    g_auto(GStrv) arguments = g_strv_builder_end(words);

    signals_block_stop();
    *ret = (LocalAgent){.launches = launches};
    ChildSpec child = {(const char *const *)arguments, .stdout_fd = stdout_fd,
                       .inherits_fds = launches, .death_signal = SIGTERM};
    return child_start(&child, &ret->pid);
}

bool local_agent_runs(LocalAgent *agent, bool wait)
{
    bool from_terminal = false;
    int number = signals_take_stop(wait ? MOMENT_MS : 0, &from_terminal);
    /* A launched command is to get the signal that it would have got without us, and only once. */
    if (number && !(agent->launches && from_terminal))
        kill(agent->pid, agent->launches ? number : SIGTERM);
    return waitpid(agent->pid, &agent->wait_status, WNOHANG) == 0;
}

Error *local_agent_status(const LocalAgent *agent, int *ret)
{
    g_autofree char *how = child_describe(agent->wait_status);
    if (!WIFEXITED(agent->wait_status))
        return error_new(ERROR_FAILED, "fleetprof-agent ended with %s", how);
    *ret = WEXITSTATUS(agent->wait_status);
    return NULL;
}
