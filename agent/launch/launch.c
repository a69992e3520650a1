#include "agent/launch/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/launch/bundle.h"
#include "agent/launch/keeper.h"
#include "agent/launch/subject.h"
#include "agent/target/environment.h"
#include "agent/target/identity.h"
#include "lib/base/files.h"
#include "lib/base/labels.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { TICK_MS = 50, SAME_SIGNAL_MS = 1000, MAX_WRAPPER_CPU_MS = 100 };
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

typedef struct {
    const LaunchRequest *request;
    Port *port;
    Keeper *keeper;
    DebugOutput *debug_output;
    Bundle *bundle; /* with --children */
    Family *family;
    GPtrArray *subjects;
    Subject *native;  /* among them: the command under the kernel engine, from before its exec */
    Error *no_native; /* why that failed */
    int wake_fd;
    int64_t deadline_ms, signalled_ms;
    bool stopping, exited, relaying;
    int owed_signal;     /* goes to the command when the captures have their method names */
    unsigned unrecorded; /* runtimes that started while we were recording */
} Launch;

static void launch_clear(Launch *launch)
{
    g_clear_pointer(&launch->subjects, g_ptr_array_unref);
    error_free(launch->no_native);
    family_free(launch->family);
    bundle_free(launch->bundle);
    debug_output_free(launch->debug_output);
    port_free(launch->port);
    keeper_free(launch->keeper);
    fd_close(&launch->wake_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

static Subject *subject_at(const Launch *launch, size_t index)
{
    return launch->subjects->pdata[index];
}

/* Takes `process`. */
static Subject *add_subject(Launch *launch, Process *process, Family *family)
{
    const LaunchRequest *asked = launch->request;
    bool first = launch->subjects->len == 0;
    json_object_update_new(process->labels, json_deep_copy(asked->labels));
    CaptureRequest request = {
        .spec = asked->spec,
        .sink = launch->bundle ? bundle_sink(launch->bundle, process->pid) : asked->sink,
        .debug_output = first ? launch->debug_output : NULL,
        .family = family,
        .pilot = asked->pilot,
    };
    Subject *subject = subject_start(process, request, launch->wake_fd);
    g_ptr_array_add(launch->subjects, subject);
    if (first && !asked->spec->until_exit && launch->bundle)
        launch->deadline_ms = monotonic_ms() + asked->spec->duration_ms;
    return subject;
}

static void drop_native(Launch *launch)
{
    g_ptr_array_remove(launch->subjects, g_steal_pointer(&launch->native));
    launch->deadline_ms = INT64_MAX;
}

/* Whether all that the command has done so far is to start this runtime. */
static bool only_led_to(const Launch *launch, pid_t runtime)
{
    pid_t command = launch->keeper->command_pid;
    g_autoptr(Proc) proc = NULL;
    g_autoptr(Error) gone = proc_open(command, &proc);
    return !gone && !launch->native->ended &&
           (command == runtime || proc->stat.cpu_ns < MAX_WRAPPER_CPU_MS * NS_PER_MS);
}

static bool hold_runtime(void *context, pid_t pid)
{
    Launch *launch = context;
    if (launch->stopping || !family_contains(launch->family, pid))
        return false;
    if (launch->native && !launch->bundle && only_led_to(launch, pid))
        drop_native(launch);
    if (launch->subjects->len >= (launch->bundle ? MAX_LAUNCHED_PROCESSES + !!launch->native : 1)) {
        launch->unrecorded++;
        return false;
    }
    Process *process = NULL;
    g_autoptr(Error) gone = process_inspect(pid, &process);
    if (gone)
        return false;
    family_move_out(launch->family, pid);
    add_subject(launch, process, NULL);
    return true;
}

static bool can_do_without_runtime(const CaptureSpec *spec)
{
    return !spec->kernel.needs_runtime && spec->engine != ENGINE_RUNTIME &&
           (spec->kind->samples_stacks || kernel_spec_is_needed(&spec->kernel));
}

/* The kernel engine's probes follow one process each; only its clock follows a tree. */
static bool follows_native_children(const CaptureSpec *spec)
{
    return !spec->kernel.waits && !kernel_spec_is_needed(&spec->kernel);
}

/* Puts the kernel engine on the command's process, which is yet to run it. */
static Error *start_native(Launch *launch)
{
    const CaptureSpec *spec = launch->request->spec;
    Process *process = NULL;
    if (!can_do_without_runtime(spec))
        return NULL;
    TRY(process_inspect(launch->keeper->command_pid, &process));
    g_autofree char *program = g_path_get_basename(launch->request->command[0]);
    g_autoptr(GString) environment =
        proc_read(AT_FDCWD, "/proc/self/environ", MAX_ENVIRONMENT_BYTES);
    labels_set(process->labels, "process", program);
    labels_set(process->labels, "service", program);
    json_object_del(process->labels, "version");
    identify_service(environment, process->labels);

    bool whole_tree = launch->bundle && follows_native_children(spec);
    launch->native = add_subject(launch, process, whole_tree ? launch->family : NULL);
    while (!launch->native->attached) {
        poll(&(struct pollfd){launch->wake_fd, POLLIN}, 1, TICK_MS);
        eventfd_read(launch->wake_fd, &(eventfd_t){0});
    }
    if (!launch->native->ended) {
        if (launch->bundle && !whole_tree)
            text_print_line(stderr, "warning: of its children, only .NET processes are recorded");
        return NULL;
    }
    launch->no_native = g_steal_pointer(&launch->native->error);
    drop_native(launch);
    bool needed = spec->engine == ENGINE_KERNEL || kernel_spec_is_needed(&spec->kernel);
    /* A condition can need the runtime that is yet to start. */
    return needed && !trigger_is_set(&spec->trigger) ? g_steal_pointer(&launch->no_native) : NULL;
}

static void stop_recording(Launch *launch)
{
    launch->stopping = true;
    for (size_t i = 0; i < launch->subjects->len; i++)
        capture_control_stop(subject_at(launch, i)->request.control);
}

static bool is_recording(const Launch *launch)
{
    for (size_t i = 0; i < launch->subjects->len; i++)
        if (!subject_at(launch, i)->ended)
            return true;
    return false;
}

/* The terminal sends its Ctrl-C to the command too. */
static void take_signals(Launch *launch)
{
    bool from_terminal = false;
    int number = signals_take_stop(0, &from_terminal);
    if (number) {
        launch->signalled_ms = launch->signalled_ms ?: monotonic_ms();
        launch->owed_signal = from_terminal ? launch->owed_signal : number;
        stop_recording(launch);
    }
    if (number && monotonic_ms() > launch->signalled_ms + SAME_SIGNAL_MS)
        for (size_t i = 0; i < launch->subjects->len; i++)
            capture_control_abort(subject_at(launch, i)->request.control);
    if (launch->owed_signal && !is_recording(launch)) {
        keeper_signal(launch->keeper, launch->owed_signal);
        launch->owed_signal = 0;
    }
}

/* Tells whether the command has ended. */
static bool wait_a_moment(const Launch *launch)
{
    const struct pollfd own[] = {
        {launch->exited ? -1 : launch->keeper->link, POLLIN},
        {launch->relaying ? launch->keeper->stderr_pipe : -1, POLLIN},
        {launch->wake_fd, POLLIN},
    };
    g_autoptr(GArray) watched = g_array_new(false, false, sizeof(struct pollfd));
    port_watch(launch->port, g_array_append_vals(watched, own, G_N_ELEMENTS(own)));
    struct pollfd *all = (struct pollfd *)watched->data;
    poll(all, watched->len, TICK_MS);
    eventfd_read(launch->wake_fd, &(eventfd_t){0});
    return launch->exited || all[0].revents;
}

static void follow(Launch *launch)
{
    while (!launch->exited || is_recording(launch)) {
        launch->exited = wait_a_moment(launch);
        launch->relaying = launch->relaying && debug_output_relay(launch->debug_output);
        if (launch->exited || monotonic_ms() >= launch->deadline_ms)
            stop_recording(launch);
        take_signals(launch);
        port_serve(launch->port, hold_runtime, launch);
        for (size_t i = 0; i < launch->subjects->len; i++)
            if (subject_at(launch, i)->attached && subject_at(launch, i) != launch->native)
                port_resume(launch->port, subject_at(launch, i)->process->pid);
    }
}

static void warn_of_unrecorded(const Launch *launch)
{
    if (launch->unrecorded == 0)
        return;
    g_autofree char *limit = g_strdup_printf("the limit is %d", MAX_LAUNCHED_PROCESSES);
    text_print_line(stderr, "warning: %u more .NET process%s ran unrecorded; %s",
                    launch->unrecorded, text_plural_es(launch->unrecorded),
                    launch->bundle ? limit : "--children records them too");
}

static Error *conclude(Launch *launch)
{
    const char *hint =
        launch->no_native && launch->no_native->hint
            ? launch->no_native->hint
            : "it must pass on DOTNET_DiagnosticPorts, and not set DOTNET_EnableDiagnostics=0";
    if (launch->subjects->len == 0)
        return error_hint(error_new(ERROR_FAILED,
                                    "nothing was recorded: %s started no .NET runtime",
                                    launch->request->command[0]),
                          "%s", hint);
    warn_of_unrecorded(launch);
    for (size_t i = 0; i < launch->subjects->len; i++)
        subject_join(subject_at(launch, i));
    if (!launch->bundle || bundle_count(launch->bundle) == 0)
        return g_steal_pointer(&subject_at(launch, 0)->error);

    for (size_t i = 0; i < launch->subjects->len; i++)
        if (subject_at(launch, i)->error)
            text_print_line(stderr, "warning: %s", subject_at(launch, i)->error->message);
    return bundle_write(launch->bundle, &launch->request->sink);
}

static bool keeps_calls(const CaptureSpec *spec)
{
    return strcmp(spec->kind->name, "calls") == 0 && !spec->counting.inlining;
}

/* .NET aborts at a stack overflow as at any unhandled exception; only its output tells which. */
static void explain_crash(const CaptureSpec *spec, int status)
{
    if (keeps_calls(spec) &&
        (status == STATUS_SIGNALLED + SIGABRT || status == STATUS_SIGNALLED + SIGSEGV))
        text_print_line(stderr, "note: the command crashed; if of a stack overflow, try "
                                "--inlining on, which lets the JIT optimise tail calls");
}

static Error *start_keeper(Launch *launch)
{
    const LaunchRequest *request = launch->request;
    TRY(port_open(&launch->port));
    KeeperSpec spec = {request->command, launch->port, request->spec->kind->keeps_debug_output,
                       request->frees_stdout, keeps_calls(request->spec)};
    if (spec.keeps_calls)
        text_print_line(stderr, "note: the JIT will not optimise tail calls, so a recursion that "
                                "relies on that needs --inlining on");
    Error *error = keeper_start(&spec, &launch->keeper);
    if (error)
        port_remove(launch->port);
    else if (spec.pipes_stderr)
        launch->debug_output = debug_output_new(launch->keeper->stderr_pipe);
    launch->relaying = launch->debug_output;
    return error;
}

/* Each process of a tree takes several descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

Error *launch_run(const LaunchRequest *request, int *ret_status)
{
    g_auto(Launch) launch = {
        .request = request,
        .bundle = request->children ? bundle_new() : NULL,
        .subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .deadline_ms = INT64_MAX,
    };
    TRY(start_keeper(&launch));
    /* Only now, because the command would inherit them. */
    signals_block_stop();
    signals_ignore_suspension();
    raise_descriptor_limit();
    launch.family = family_new(launch.keeper->pid);
    TRY(start_native(&launch));

    g_autoptr(Error) failure = keeper_release(launch.keeper, request->command[0]);
    if (!failure)
        follow(&launch);
    int status = 0;
    g_autoptr(Error) lost = keeper_wait(launch.keeper, &status);
    if (failure) {
        *ret_status = failure->code == ERROR_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return g_steal_pointer(&failure);
    }
    *ret_status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
    explain_crash(request->spec, *ret_status);
    return conclude(&launch) ?: g_steal_pointer(&lost);
}
