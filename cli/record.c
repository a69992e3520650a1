/* record: has fleetprof-agent capture a process of this host, then prints the file's report. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/local_agent.h"
#include "cli/pausing.h"
#include "cli/record_heap.h"
#include "lib/spec/condition.h"
#include "lib/spec/spec.h"

/* The agent replaces the file, so a failure that left an earlier one shows by its inode. */
static ino_t regular_file_id(const char *path)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode) ? file.st_ino
                                                                                     : 0;
}

static volatile pid_t agent_pid;

static void pass_on(int number)
{
    kill(agent_pid, number);
}

static Error *run_agent(Invocation *invocation, char **command, int stdout_fd)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    local_agent_add_options(words, invocation->options, invocation->command->options);
    if (command && wants_json(invocation))
        g_strv_builder_add(words, "--free-stdout");
    if (options_has(invocation->options, "temporary")) /* which only record_heap sets */
        g_strv_builder_add(words, "--temporary");
    g_strv_builder_add_many(words, "--", options_argument(invocation->options, 0), NULL);
    if (command)
        g_strv_builder_addv(words, (const char **)command);

    LocalAgent agent;
    TRY(local_agent_start(words, command != NULL, stdout_fd, &agent));
    if (options_has(invocation->options, "manual") || options_has(invocation->options, "ring") ||
        options_has(invocation->options, "before") ||
        settings_have_conditions(invocation->options->values)) {
        agent_pid = agent.pid;
        signal(SIGUSR1, pass_on);
        signal(SIGUSR2, pass_on);
    }
    while (local_agent_runs(&agent, true))
        continue;
    signal(SIGUSR1, SIG_IGN); /* its pid may be another's from now on */
    signal(SIGUSR2, SIG_IGN);
    return local_agent_status(&agent, &invocation->status);
}

static Error *attach_agent(Invocation *invocation)
{
    return run_agent(invocation, NULL, 0);
}

static Error *estimate(Invocation *invocation, char **command)
{
    AUTO_FD answer = -1;
    TRY(file_scratch(&answer));
    TRY(run_agent(invocation, command, answer));
    g_autoptr(json_t) plan = lseek(answer, 0, SEEK_SET) == 0 ? json_loadfd(answer, 0, NULL) : NULL;
    if (plan)
        pausing_print_plan(invocation, plan);
    return NULL;
}

static Error *describe_dump(const Invocation *invocation, const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return error_errno("reading %s", path);
    g_autoptr(json_t) about = json_pack("{ss so sI sb}", "kind", "dump", "file", json_text(path),
                                        "bytes", (json_int_t)file.st_size, "sensitive", true);
    if (wants_json(invocation))
        print_json(about);
    return NULL;
}

static Error *record(Invocation *invocation)
{
    const char *path = options_text(invocation->options, "output") ?: "";
    g_auto(GStrv) command = NULL;
    TRY(record_command(invocation->options, &command));
    if (options_has(invocation->options, "dry-run"))
        return estimate(invocation, command);
    if (strcmp(path, "-") == 0 && wants_json(invocation))
        return error_new(ERROR_MISUSE, "--json and -o - would both write to stdout");
    ino_t earlier = regular_file_id(path);
    if (!command && strcmp(options_argument(invocation->options, 0), "heap") == 0)
        TRY(record_heap(invocation, attach_agent));
    else
        TRY(run_agent(invocation, command, 0));

    ino_t written = regular_file_id(path);
    if (!written || written == earlier)
        return NULL;
    if (strcmp(options_argument(invocation->options, 0), "dump") == 0)
        return describe_dump(invocation, path);
    const View *view = view_of_kind(options_argument(invocation->options, 0));
    Error *error = view_print_file(invocation, view, path);
    if (!command)
        return error;
    error_report(error); /* the status stays the command's */
    return NULL;
}

const Command record_commands[] = {
    {"record", "KIND -o FILE (--pid N | --name NAME | -- COMMAND...)", 1, ANY_NUMBER,
     "Capture a process of this host into a file, with no collector",
     .details =
         "Ctrl-C stops early and keeps what was recorded. A COMMAND is recorded from its\n"
         "start to its exit, unless --duration is given, and its exit status is passed on.\n",
     .examples = "fleetprof record cpu --name orders -o orders.nettrace\n"
                 "fleetprof record gc --pid 4182 --duration 8h -o night.nettrace\n"
                 "fleetprof record cpu --name orders --stop-on 'gc-pause>200ms' -o pause.nettrace\n"
                 "fleetprof record cpu --children -o build.nettrace -- dotnet build",
     .options = OPTION_GROUPS(record_options, spec_options, pause_dry_options, pause_host_options,
                              condition_host_options),
     .local = true, .run = record},
    {0},
};
