#include "agent/daemon/condenser.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/sandbox.h"
#include "lib/dotnet/names.h"
#include "lib/dotnet/nettrace.h"
#include "lib/profile/packed.h"
#include "lib/profile/rewrite.h"

enum { HELPER_MEMORY_MIB = 512, HELPER_CPU_S = 10, HELPER_WALL_MS = 120000, POLL_US = 20000 };

/* The same steps as formats_read takes for a trace, without linking every format into the agent. */
static Error *condense(void)
{
    TRY(sandbox_enter(&(Sandbox){
        .memory_bytes = HELPER_MEMORY_MIB * MIB,
        .cpu_s = HELPER_CPU_S,
        .file_bytes = MAX_PACKED_CONTENT_BYTES,
        .descriptors_only = true,
    }));
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(STDIN_FILENO, &input));
    g_autoptr(Profile) literal = profile_new(NULL, &(ReadOptions){.figures = true});
    literal->origin.format = g_strdup("nettrace");
    TRY(nettrace_read(input, literal) ?: profile_check(literal));
    g_autoptr(Profile) tidy = NULL;
    TRY(profile_rename(literal, NULL, dotnet_tidy_frame, NULL, &tidy));
    profile_measure_quality(tidy);
    g_autoptr(GBytes) packed = NULL;
    TRY(profile_pack(tidy, &packed));
    return fd_write_all(STDOUT_FILENO, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed),
                        "the profile");
}

void condenser_main(void)
{
    _exit(condense() ? 1 : 0); /* exit handlers, a leak checker's above all, need more calls */
}

static int await_helper(pid_t pid, const atomic_bool *cancel)
{
    int status = 0;
    for (int64_t until_ms = monotonic_ms() + HELPER_WALL_MS; waitpid(pid, &status, WNOHANG) == 0;
         g_usleep(POLL_US))
        if (atomic_load(cancel) || monotonic_ms() >= until_ms)
            return child_stop(pid, SIGKILL, 0);
    return status;
}

Error *condense_trace(int fd, const atomic_bool *cancel, GBytes **ret)
{
    AUTO_FD output = memfd_create("fleetprof-profile", MFD_CLOEXEC);
    AUTO_FD nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (output < 0 || nowhere < 0)
        return error_errno("starting the helper");
    ChildSpec child = {
        .arguments = (const char *[]){"/proc/self/exe", CONDENSER_COMMAND, NULL},
        .environment = (const char *[]){NULL},
        .directory = "/",
        .stdin_fd = fd,
        .stdout_fd = output,
        .stderr_fd = nowhere,
        .own_session = true,
        .death_signal = SIGKILL,
    };
    pid_t pid = 0;
    TRY(child_start(&child, &pid));
    int status = await_helper(pid, cancel);
    g_autofree char *how = child_describe(status);
    if (status != 0)
        return error_new(ERROR_BAD_DATA, "the helper that read it ended with %s", how);

    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(g_steal_fd(&output), &input));
    g_autofree void *packed = g_malloc(input->size);
    TRY(input_read(input, 0, packed, input->size));
    *ret = g_bytes_new_take(g_steal_pointer(&packed), input->size);
    return NULL;
}
