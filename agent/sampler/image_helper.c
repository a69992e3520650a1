#include "agent/sampler/image_helper.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/sandbox.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/symbols/convert.h"
#include "lib/symbols/table.h"

/* The helper writes a table and exits with 0, or a message and exits with this. */
enum { EXIT_REFUSED = 10, MAX_MESSAGE_BYTES = 200 };
enum { HELPER_MEMORY_GIB = 1, HELPER_CPU_S = 20, HELPER_WALL_S = 60, POLL_US = 5000 };

/* One slow file must not cost the others their names, so quick ones get a last call. */
enum { QUICK_MS = 2000, LAST_CALL_MS = 5000 };

static const char *const helper_environment[] = {
#ifdef __SANITIZE_ADDRESS__ /* only its exit status is seen, so what serves a report is wasted */
    "ASAN_OPTIONS=malloc_context_size=0:symbolize=0",
#endif
    NULL,
};

static _Thread_local struct {
    bool (*is_overdue)(void *context);
    void *context;
    int64_t passed_ms; /* when it was first seen to have passed, or 0 */
} deadline;

static uint64_t size_of(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 ? file.st_size : 0;
}

Error *image_helper_enter_sandbox(int extra_fd)
{
    /* The files are mapped twice, which takes addresses but no memory. */
    uint64_t mapped_bytes = 2 * (size_of(STDIN_FILENO) + size_of(extra_fd));
    return sandbox_enter(&(Sandbox){
        .memory_bytes = HELPER_MEMORY_GIB * GIB + MIN(mapped_bytes, 16 * GIB),
        .cpu_s = HELPER_CPU_S,
        .file_bytes = TABLE_MAX_BYTES,
        .descriptors_only = true,
    });
}

static Error *convert(const char *input)
{
    int debug_fd = g_strcmp0(input, "elf+debug") == 0 ? CHILD_EXTRA_FD : -1;
    TRY(image_helper_enter_sandbox(debug_fd));
    if (g_strcmp0(input, "kallsyms") == 0)
        return convert_kallsyms(STDIN_FILENO, STDOUT_FILENO);
    return convert_elf(STDIN_FILENO, debug_fd, STDOUT_FILENO);
}

void image_helper_main(char **words)
{
    image_helper_exit(convert(words[0]));
}

void image_helper_exit(const Error *error)
{
    if (error)
        dprintf(STDOUT_FILENO, "%s", error->message);
    _exit(error ? EXIT_REFUSED
                : 0); /* exit handlers, a leak checker's above all, need more calls */
}

static Error *explain(int status, int output)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_REFUSED) {
        char message[MAX_MESSAGE_BYTES + 1] = "";
        if (pread(output, message, MAX_MESSAGE_BYTES, 0) > 0) {
            g_autofree char *printable = text_printable(message);
            return error_new(ERROR_BAD_DATA, "%s", printable);
        }
    }
    g_autofree char *how = child_describe(status);
    return error_new(ERROR_BAD_DATA,
                     "the helper that read it ended with %s; it may use %d GiB, %d seconds of CPU "
                     "and %d seconds in all",
                     how, HELPER_MEMORY_GIB, HELPER_CPU_S, HELPER_WALL_S);
}

void image_helper_set_deadline(bool (*is_overdue)(void *context), void *context)
{
    deadline.is_overdue = is_overdue;
    deadline.context = context;
    deadline.passed_ms = 0;
}

Error *image_helper_check_deadline(int64_t since_ms)
{
    int64_t now_ms = monotonic_ms();
    bool is_overdue = deadline.is_overdue && deadline.is_overdue(deadline.context);
    deadline.passed_ms = is_overdue ? deadline.passed_ms ?: now_ms : 0;
    if (is_overdue && (now_ms - since_ms > QUICK_MS || now_ms - deadline.passed_ms > LAST_CALL_MS))
        return error_new(ERROR_TIMEOUT, "the capture could wait no longer; a longer one may");
    return NULL;
}

static Error *await_helper(pid_t pid, int *ret_status)
{
    int64_t since_ms = monotonic_ms(), until_ms = since_ms + (int64_t)HELPER_WALL_S * 1000;
    for (; waitpid(pid, ret_status, WNOHANG) == 0; g_usleep(POLL_US)) {
        Error *overdue = image_helper_check_deadline(since_ms);
        if (overdue || monotonic_ms() >= until_ms) {
            *ret_status = child_stop(pid, SIGKILL, 0);
            return overdue;
        }
    }
    return NULL;
}

Error *image_helper_run(const char *command, const char *const *words, int fd, int extra_fd,
                        int *ret_answer_fd)
{
    TRY(image_helper_check_deadline(monotonic_ms()));
    AUTO_FD output = memfd_create("fleetprof-image", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    AUTO_FD nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (output < 0 || nowhere < 0)
        return error_errno("starting the helper");
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(0, NULL, true);
    g_ptr_array_add(arguments, "/proc/self/exe");
    g_ptr_array_add(arguments, (char *)command);
    for (; *words; words++)
        g_ptr_array_add(arguments, (char *)*words);
    ChildSpec child = {
        .arguments = (const char *const *)arguments->pdata,
        .environment = helper_environment,
        .directory = "/",
        .stdin_fd = fd,
        .stdout_fd = output,
        .stderr_fd = nowhere,
        .extra_fd = MAX(extra_fd, 0),
        .own_session = true,
        .death_signal = SIGKILL,
    };
    pid_t pid = 0;
    TRY(child_start(&child, &pid));
    int status = 0;
    TRY(await_helper(pid, &status));
    if (status != 0)
        return explain(status, output);
    if (fcntl(output, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return error_errno("sealing its table");
    *ret_answer_fd = g_steal_fd(&output);
    return NULL;
}

static Error *run_helper(const char *input, int fd, int extra_fd, int *ret_table_fd)
{
    return image_helper_run(IMAGE_HELPER_COMMAND, (const char *[]){input, NULL}, fd, extra_fd,
                            ret_table_fd);
}

Error *image_helper_convert_elf(int elf_fd, int debug_fd, int *ret_table_fd)
{
    return run_helper(debug_fd < 0 ? "elf" : "elf+debug", elf_fd, debug_fd, ret_table_fd);
}

Error *image_helper_convert_kallsyms(int kallsyms_fd, int *ret_table_fd)
{
    return run_helper("kallsyms", kallsyms_fd, -1, ret_table_fd);
}
