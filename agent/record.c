#include "agent/record.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/capture/manual.h"
#include "agent/launch/launch.h"
#include "agent/record_armed.h"
#include "agent/record_display.h"
#include "agent/record_files.h"
#include "agent/record_pause.h"
#include "agent/target/process.h"
#include "lib/base/labels.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/spec/condition.h"

enum { MAX_NAMES_LISTED = 10, SAME_SIGNAL_MS = 1000 };

static const OptionSpec own_options[] = {
    {"live", NULL, "write to stdout, a file, at once, and without method names"},
    {"free-stdout", NULL, "send the command's stdout to stderr"},
    {"temporary", NULL, "the caller converts the file, so leave its name unsaid"},
    {"help", NULL, "show this help", .letter = 'h'},
    {0},
};
#define RECORD_GROUPS                                                                              \
    OPTION_GROUPS(record_options, spec_options, pause_dry_options, pause_host_options,             \
                  condition_host_options, own_options)

/* Lives as long as the process, because a signal may come at any time. */
static CaptureControl *control;

/* A terminal and a parent that forwards signals can both deliver one Ctrl-C. */
static void on_signal(int number)
{
    static _Atomic int64_t first_ms;
    if (!first_ms)
        first_ms = monotonic_ms();
    if (monotonic_ms() - first_ms > SAME_SIGNAL_MS)
        capture_control_abort(control);
    capture_control_stop(control);
}

static void handle_signals(void)
{
    control = capture_control_new();
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    signals_ignore_suspension();
    signal(SIGPIPE, SIG_IGN);
}

static bool has_name(const Process *process, const char *name)
{
    return g_strcmp0(json_get_text(process->labels, "service"), name) == 0 ||
           g_strcmp0(json_get_text(process->labels, "process"), name) == 0;
}

static char *describe_all(const GPtrArray *processes)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(processes->len, MAX_NAMES_LISTED); i++) {
        const Process *process = processes->pdata[i];
        g_string_append_printf(text, "%s%s (pid %d)", i ? ", " : "",
                               json_get_text_or(process->labels, "service", ""), process->pid);
    }
    if (processes->len > MAX_NAMES_LISTED)
        g_string_append(text, ", ...");
    return g_string_free(text, false);
}

static Error *find_by_name(const char *name, int64_t *ret_pid)
{
    g_autoptr(Scanner) scanner = scanner_new();
    const GPtrArray *all = scanner_scan(scanner);
    g_autoptr(GPtrArray) dotnet = g_ptr_array_new(), managed = g_ptr_array_new();
    g_autoptr(GPtrArray) native = g_ptr_array_new();
    for (size_t i = 0; i < all->len; i++) {
        Process *process = all->pdata[i];
        if (process->dotnet)
            g_ptr_array_add(dotnet, process);
        if (has_name(process, name))
            g_ptr_array_add(process->dotnet ? managed : native, process);
    }
    /* A service's wrapper script or helper often has its name too. */
    const GPtrArray *matches = managed->len ? managed : native;
    if (matches->len == 1) {
        *ret_pid = ((const Process *)matches->pdata[0])->pid;
        return NULL;
    }
    g_autofree char *choices = describe_all(matches->len ? matches : dotnet);
    if (matches->len > 1)
        return error_hint(
            error_new(ERROR_FAILED, "%u processes are named '%s': %s", matches->len, name, choices),
            "choose one with --pid");
    return error_hint(error_new(ERROR_NOT_FOUND, "no process is named '%s'", name),
                      ".NET processes running here: %s", dotnet->len ? choices : "none");
}

static bool is_stream(const char *path)
{
    struct stat file;
    return strcmp(path, "-") == 0 ||
           (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

static Error *check_usage(const Options *options, bool launches)
{
    int choices = options_has(options, "pid") + options_has(options, "name") + launches +
                  options_has(options, "host-wide");
    if (choices != 1)
        return error_new(ERROR_MISUSE,
                         "give either --pid or --name, or --host-wide, or a command after --");
    if (options_has(options, "children") && !launches)
        return error_new(ERROR_MISUSE, "--children needs a command after --");
    if (options_has(options, "dry-run"))
        return launches ? error_new(ERROR_MISUSE, "--dry-run takes no command") : NULL;
    const char *path = options_text(options, "output");
    if (!path || !*path)
        return error_new(ERROR_MISUSE, "give a file to write with -o FILE");
    if (options_has(options, "manual") && options_has(options, "children"))
        return error_new(ERROR_MISUSE, "--manual drives one process, and takes no --children");
    if (strcmp(path, "-") == 0 && options_has(options, "manual"))
        return error_new(ERROR_MISUSE, "--manual writes a file for each snapshot, and not stdout");
    bool waits = options_has(options, "stop-on") || options_has(options, "start-on");
    if (waits && options_has(options, "children"))
        return error_new(ERROR_MISUSE, "a condition watches one process, and takes no --children");
    if (is_stream(path) && g_strcmp0(options_text(options, "count") ?: "1", "1") != 0)
        return error_new(ERROR_MISUSE,
                         "--count writes a file for each firing, and not stdout or a pipe");
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return error_new(ERROR_MISUSE, "a capture is binary, and stdout is a terminal");
    return NULL;
}

static Error *choose_process(const Options *options, Process **ret)
{
    int64_t pid = 0;
    TRY(options_integer(options, "pid", 1, INT32_MAX, &pid));
    if (options_has(options, "name"))
        TRY(find_by_name(options_text(options, "name"), &pid));
    /* The target of a host-wide capture is the agent, which is sure to last as long. */
    TRY(process_inspect(pid ? (pid_t)pid : getpid(), ret));
    if (!pid)
        json_object_clear((*ret)->labels);
    return NULL;
}

/* A stream has no numbered successor, and in a tree's one file overlapping cuts would add up. */
static bool takes_snapshots(const Options *options)
{
    return !is_stream(options_text(options, "output") ?: "") && !options_has(options, "children");
}

static Error *check_any_file(const RecordFiles *files, const RecordArmed *armed)
{
    if (trigger_is_set(&armed->spec->trigger))
        return record_armed_conclude(armed, files->count);
    return files->count ? NULL
                        : error_new(ERROR_FAILED, "nothing was recorded, since no start came");
}

static Error *capture_into(CaptureSink sink, const Pilot *pilot, RecordDisplay display)
{
    handle_signals();
    CaptureRequest request = {
        .spec = display.spec,
        .pid = display.process->pid,
        .start_ticks = display.process->start_ticks,
        .labels = display.process->labels,
        .sink = sink,
        .control = control,
        .progress = record_show_progress,
        .context = &display,
        .pilot = pilot,
    };
    Error *error = capture_run(&request);
    if (display.live)
        record_erase_progress();
    return error;
}

static Error *capture_to(const Options *options, const CaptureSpec *spec, const Process *process)
{
    g_auto(RecordFiles) files;
    bool holds_secrets = strcmp(spec->kind->name, "dump") == 0;
    TRY(record_files_init(&files, options_text(options, "output"), holds_secrets));
    files.is_temporary = options_has(options, "temporary");
    RecordArmed armed;
    RecordDisplay display = {spec, process, .live = isatty(STDERR_FILENO)};
    TRY(capture_into(record_files_sink(&files), record_armed_pilot(&armed, spec), display));
    /* A script must not go on to the next process while this one may still be drained. */
    if (spec_pauses(spec) && files.any_incomplete)
        return error_new(ERROR_FAILED, "the capture is kept, but did not end as it should");
    return check_any_file(&files, &armed);
}

static Error *launch_to(const Options *options, LaunchRequest request, int *ret_status)
{
    g_auto(RecordFiles) files;
    TRY(record_files_init(&files, options_text(options, "output"), false));
    request.sink = record_files_sink(&files);
    request.children = options_has(options, "children");
    request.frees_stdout = options_has(options, "free-stdout") || strcmp(files.path, "-") == 0;
    RecordArmed armed;
    request.pilot = record_armed_pilot(&armed, request.spec);
    return launch_run(&request, ret_status) ?: check_any_file(&files, &armed);
}

static Error *record(char **words, int *ret_status)
{
    g_autoptr(Options) options = options_new();
    TRY(options_add_words(options, RECORD_GROUPS, words));
    if (options_has(options, "help")) {
        puts("usage: fleetprof-agent record KIND [options] -o FILE (--pid N | --name NAME | -- "
             "COMMAND...)\n");
        options_print_help(stdout, RECORD_GROUPS);
        return NULL;
    }
    g_autoptr(CaptureSpec) spec = NULL;
    g_auto(GStrv) command = NULL;
    g_autoptr(json_t) given = json_object();
    TRY(record_command(options, &command));
    TRY((command ? spec_parse_launch : spec_parse)(options_argument(options, 0), options, &spec));
    TRY(options_labels(options, "label", given));
    TRY(check_usage(options, command));
    TRY(record_pause_configure(options, spec));
    if (!json_object_get(given, "host"))
        labels_set(given, "host", g_get_host_name());
    if (spec->manual || spec->ring_bytes || trigger_is_set(&spec->trigger))
        manual_catch_signals(spec->manual || takes_snapshots(options));
    if (spec->manual)
        record_explain_manual(spec);
    if (command && spec->kind->loads_code)
        text_print_line(stderr, "note: a library is loaded into the command, and slows it");
    if (command && record_only_fills_ring(spec))
        record_explain_ring(spec);
    if (command)
        return labels_check(given)
                   ?: launch_to(options, (LaunchRequest){spec, command, given}, ret_status);

    g_autoptr(Process) process = NULL;
    TRY(choose_process(options, &process));
    json_object_update(process->labels, given);
    TRY(labels_check(process->labels));
    if (options_has(options, "dry-run"))
        return record_pause_estimate(spec, process, options_text(options, "output"));
    if (spec->kind->loads_code)
        text_print_line(stderr, "note: " COUNTING_NOTICE);
    if (options_has(options, "live")) {
        spec->needs_rundown = false;
        return capture_into(record_live_sink(), NULL, (RecordDisplay){spec, process});
    }
    return capture_to(options, spec, process);
}

int record_main(char **words)
{
    int command_status = 0, own_status = error_report(record(words, &command_status));
    return command_status ?: own_status;
}
