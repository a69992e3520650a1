#include "agent/capture/hook.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

enum { POLL_US = 10000, MAX_SHOWN_BYTES = 4096 };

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

static Error *run_shell(const char *command, const json_t *labels, int64_t timeout_ms, int output)
{
    g_auto(GStrv) environment = build_environment(labels);
    ChildSpec spec = {(const char *[]){"/bin/sh", "-c", command, NULL},
                      (const char *const *)environment,
                      .stdout_fd = output,
                      .stderr_fd = output,
                      .own_session = true,
                      .death_signal = SIGKILL};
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

static void show_last_lines(int output)
{
    char text[MAX_SHOWN_BYTES];
    off_t start = MAX(lseek(output, 0, SEEK_END) - (off_t)sizeof(text), 0);
    ssize_t size = pread(output, text, sizeof(text), start);
    if (size > 0)
        error_free(fd_write_all(STDERR_FILENO, text, size, "stderr"));
}

/* Our stderr may be a pipe whose reader died with the agent, and writing there would end a hook. */
Error *hook_run(const char *command, const json_t *labels, int64_t timeout_ms)
{
    AUTO_FD output = memfd_create("hook", MFD_CLOEXEC);
    if (output < 0)
        return error_errno("making room for its output");
    Error *error = run_shell(command, labels, timeout_ms, output);
    show_last_lines(output);
    return error;
}

Error *hook_check(const char *command)
{
    pid_t pid = 0;
    TRY(child_start(&(ChildSpec){(const char *[]){"/bin/sh", "-n", "-c", command, NULL}}, &pid));
    if (child_wait(pid) == 0)
        return NULL;
    return error_hint(error_new(ERROR_MISUSE, "the shell cannot parse: %s", command),
                      "in a config file, quote a whole value that holds ' #'");
}
