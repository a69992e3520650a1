/* The helper's side. It ends with its one job, so it releases nothing. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/sandbox.h"
#include "lib/dumps/graph.h"
#include "lib/dumps/helper.h"
#include "lib/dumps/parcel.h"
#include "lib/dumps/runtime.h"
#include "lib/dumps/threads.h"
#include "lib/heap/gcdump.h"
#include "lib/profile/idmap.h"

enum { LOWEST_PRIORITY = 19 };

typedef struct {
    json_t *label;
    const uint8_t *bytes;
    size_t size;
} Mapped;

static Error *map(int fd, Mapped *ret)
{
    GMappedFile *file = NULL;
    TRY(core_map_file(fd, &file));
    ret->bytes = (const uint8_t *)g_mapped_file_get_contents(file);
    ret->size = g_mapped_file_get_length(file);
    return NULL;
}

/* The core is the first, and its label is the job. No descriptor is left for the library to use. */
static Error *receive_files(GArray *files)
{
    for (;;) {
        AUTO_FD fd = -1;
        Mapped file = {parcel_receive(CHILD_EXTRA_FD, &fd)};
        if (!file.label)
            return files->len ? NULL : error_new(ERROR_MISUSE, "the helper was given no dump");
        g_autoptr(Error) error = map(fd, &file);
        if (error && files->len == 0)
            return g_steal_pointer(&error);
        g_array_append_val(files, file);
    }
}

static void give_way(void)
{
    static const char most[] = "1000";
    setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    AUTO_FD fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    error_free(fd_write_all(fd, most, strlen(most), "oom_score_adj"));
}

static void answer(const Error *error)
{
    g_autoptr(json_t) content = json_object();
    if (error)
        json_object_update_new(content,
                               json_pack("{so so sb}", "message", json_text(error->message), "hint",
                                         json_text(error->hint), "is_bad_data",
                                         error->code == ERROR_BAD_DATA));
    parcel_send(CHILD_EXTRA_FD, content, -1);
}

/* GLib's only fatal error here is an allocation that failed. */
static void answer_out_of_memory(const char *domain, GLogLevelFlags level, const char *text,
                                 void *context)
{
    answer(&(Error){ERROR_LIMIT, "its graph needs more memory than the helper may take"});
    _exit(1);
}

static Error *confine(const json_t *job, const GArray *files, const Mapped *library)
{
    uint64_t mapped_bytes = 2 * library->size;
    for (uint32_t i = 0; i < files->len; i++)
        mapped_bytes += g_array_index(files, Mapped, i).size;
    if (json_get_flag(job, "is_background"))
        give_way();
    signal(SIGSEGV, SIG_DFL); /* a sanitizer would take the library's crash for ours */
    signal(SIGBUS, SIG_DFL);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, answer_out_of_memory, NULL);
    idmap_seed(); /* which reads /dev/urandom */
    dac_prepare();
    return sandbox_enter(&(Sandbox){
        .memory_bytes = mapped_bytes + json_get_integer(job, "memory_bytes"),
        .cpu_s = json_get_integer(job, "cpu_s"),
        .file_bytes = INT32_MAX,
        .descriptors_only = true,
        .loads_stdin = true,
    });
}

static Error *write_graph(Dac *dac, const json_t *job, json_t *warnings)
{
    Origin origin;
    origin_init(&origin);
    origin_from_json(&origin, json_object_get(job, "origin"));
    json_array_append_new(origin.processes, json_pack("{sI so}", "pid", (json_int_t)dac->core->pid,
                                                      "name", json_text(dac->core->name)));
    json_array_extend(origin.warnings, warnings);
    HeapGraph *graph = NULL;
    TRY(dump_graph_read(dac, &origin, &graph));
    return error_hint(gcdump_write(graph, &origin, stdout),
                      "it is written to TMPDIR first, and takes about 17 bytes for each object");
}

static Error *write_threads(const Dac *dac, json_t *warnings)
{
    g_autoptr(json_t) threads = json_pack("{sO}", "warnings", warnings);
    TRY(dump_threads_read(dac, threads));
    g_autofree char *text = json_to_text(threads);
    return fd_write_all(STDOUT_FILENO, text, strlen(text), "the threads");
}

/* The runtime's own are known to be of the right build. */
static void add_files(Core *core, const RuntimeBuild *build, const GArray *files, json_t *warnings)
{
    g_autofree char *runtime_directory = g_path_get_dirname(build->file->path);
    for (uint32_t i = 1; i < files->len; i++) {
        const Mapped *file = &g_array_index(files, Mapped, i);
        const char *path = json_get_text_or(file->label, "path", "");
        if (!core_add_file(core, path, file->bytes, file->size) &&
            !g_str_has_prefix(path, runtime_directory))
            json_append_once(warnings,
                             "names come from the assemblies that are now where the process "
                             "had its own, and are wrong if those have changed");
    }
}

static Error *work(void)
{
    g_autoptr(GArray) received = g_array_new(false, false, sizeof(Mapped));
    Mapped library = {0};
    TRY(receive_files(received) ?: map(STDIN_FILENO, &library));
    const Mapped *files = (const Mapped *)received->data;
    const json_t *job = files[0].label;
    TRY(confine(job, received, &library));

    g_autoptr(Core) core = NULL;
    g_auto(RuntimeBuild) build = {0};
    TRY(core_parse(files[0].bytes, files[0].size, &core) ?: runtime_build_find(core, &build));
    g_autoptr(json_t) warnings = json_array();
    add_files(core, &build, received, warnings);
    TRY(runtime_build_check_library(&build, library.bytes, library.size));
    Dac dac;
    TRY(dac_open(&dac, "/" DAC_FILE, core, build.file->address));
    return json_get_integer(job, "task") == DUMP_TASK_GRAPH ? write_graph(&dac, job, warnings)
                                                            : write_threads(&dac, warnings);
}

void dump_helper_main(void)
{
    answer(work());
    _exit(0);
}
