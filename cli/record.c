/* record: has fleetprof-agent capture a process of this host, then prints the file's report. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/pausing.h"
#include "lib/base/child.h"
#include "lib/base/signals.h"
#include "lib/spec/spec.h"

static GPtrArray *agent_arguments(const Invocation *invocation, const char *program)
{
    GPtrArray *words = g_ptr_array_new_null_terminated(8, g_free, true);
    g_ptr_array_add(words, g_strdup(program));
    g_ptr_array_add(words, g_strdup("record"));
    FOR_EACH_SPEC (spec, invocation->command->options)
        for (size_t i = 0; i < options_count(invocation->options, spec->name); i++)
            g_ptr_array_add(words,
                            g_strconcat("--", spec->name, "=",
                                        options_nth(invocation->options, spec->name, i), NULL));
    g_ptr_array_add(words, g_strdup("--"));
    g_ptr_array_add(words, g_strdup(options_argument(invocation->options, 0)));
    return words;
}

static Error *run_agent(const Invocation *invocation, int stdout_fd, int *ret_status)
{
    g_autofree char *program = NULL;
    TRY(child_find_program("agent", &program));
    g_autoptr(GPtrArray) words = agent_arguments(invocation, program);
    signals_block_stop();
    pid_t pid = 0;
    TRY(child_start(&(ChildSpec){(const char *const *)words->pdata, .stdout_fd = stdout_fd,
                                 .death_signal = SIGTERM},
                    &pid));

    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0)
        if (signals_wait_for_stop(20))
            kill(pid, SIGTERM);
    g_autofree char *how = child_describe(status);
    if (!WIFEXITED(status))
        return error_new(ERROR_FAILED, "fleetprof-agent ended with %s", how);
    *ret_status = WEXITSTATUS(status);
    return NULL;
}

static Error *estimate(Invocation *invocation)
{
    AUTO_FD answer = -1;
    TRY(file_scratch(&answer));
    TRY(run_agent(invocation, answer, &invocation->status));
    g_autoptr(json_t) plan = lseek(answer, 0, SEEK_SET) == 0 ? json_loadfd(answer, 0, NULL) : NULL;
    if (plan)
        pausing_print_plan(invocation, plan);
    return NULL;
}

static Error *record(Invocation *invocation)
{
    if (options_has(invocation->options, "dry-run"))
        return estimate(invocation);
    const char *path = options_text(invocation->options, "output") ?: "";
    if (strcmp(path, "-") == 0 && wants_json(invocation))
        return error_new(ERROR_MISUSE, "--json and -o - would both write to stdout");
    TRY(run_agent(invocation, 0, &invocation->status));

    struct stat file;
    if (invocation->status != 0 || strcmp(path, "-") == 0 || stat(path, &file) < 0 ||
        !S_ISREG(file.st_mode))
        return NULL;
    if (strcmp(options_argument(invocation->options, 0), "dump") == 0) {
        g_autoptr(json_t) about =
            json_pack("{ss so sI sb}", "kind", "dump", "file", json_text(path), "bytes",
                      (json_int_t)file.st_size, "sensitive", true);
        if (wants_json(invocation))
            print_json(about);
        return NULL;
    }
    return view_print_file(invocation, view_of_kind(options_argument(invocation->options, 0)),
                           path);
}

const Command record_commands[] = {
    {"record", "KIND (--pid N | --name NAME) -o FILE", 1, 1,
     "Capture a process of this host into a file, with no collector",
     .details = "KIND is cpu. Ctrl-C stops early and keeps what was recorded.\n",
     .examples = "fleetprof record cpu --name orders -o orders.nettrace\n"
                 "fleetprof record cpu --pid 4182 --duration 1m -o slow.nettrace",
     .options = OPTION_GROUPS(record_options, spec_options, pause_dry_options, pause_host_options),
     .local = true, .run = record},
    {0},
};
