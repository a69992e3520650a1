#include "agent/capture/hook.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/units.h"

enum { POLL_US = 10000 };

/* Our own FLEETPROF_ variables hold tokens. */
static char **build_environment(const json_t *labels)
{
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (char **variable = environ; *variable; variable++)
        if (!g_str_has_prefix(*variable, "FLEETPROF_"))
            g_strv_builder_add(variables, *variable);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)labels, name, value) {
        g_autofree char *upper = g_ascii_strup(name, -1);
        g_autofree char *variable =
            g_strconcat("FLEETPROF_", upper, "=", json_string_value(value), NULL);
        g_strv_builder_add(variables, variable);
    }
    return g_strv_builder_end(variables);
}

Error *hook_run(const char *command, const json_t *labels, int64_t timeout_ms)
{
    g_auto(GStrv) environment = build_environment(labels);
    ChildSpec spec = {(const char *[]){"/bin/sh", "-c", command, NULL},
                      (const char *const *)environment, .stdout_fd = STDERR_FILENO,
                      .own_session = true, .death_signal = SIGKILL};
    pid_t pid = 0;
    TRY(child_start(&spec, &pid));

    int status = 0;
    for (int64_t until_ms = monotonic_ms() + timeout_ms; waitpid(pid, &status, WNOHANG) == 0;) {
        if (monotonic_ms() > until_ms) {
            kill(-pid, SIGKILL);
            child_wait(pid);
            g_autofree char *limit = duration_format(timeout_ms * NS_PER_MS);
            return error_new(ERROR_TIMEOUT, "timed out after %s", limit);
        }
        g_usleep(POLL_US);
    }
    g_autofree char *how = child_describe(status);
    return status == 0 ? NULL : error_new(ERROR_FAILED, "it ended with %s", how);
}
