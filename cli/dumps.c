#include "cli/dumps.h"

#include <fcntl.h>
#include <string.h>

#include "cli/runtimes.h"
#include "lib/base/files.h"
#include "lib/base/json_file.h"
#include "lib/base/labels.h"
#include "lib/dotnet/dump.h"
#include "lib/dumps/helper.h"
#include "lib/formats/formats.h"
#include "lib/formats/unpack.h"

enum { MAX_THREADS_BYTES = 256 * MIB };

const OptionSpec dump_options[] = {
    {"dac", "PATH", "for a dump: its runtime's " DAC_FILE ", or the directory of that"},
    {0},
};

static const char *given_library;

typedef struct {
    Input *unpacked;
    const Input *input;
    GMappedFile *mapped;
    Core *core;
    RuntimeBuild build;
    char *library;
} Dump;

static void dump_clear(Dump *dump)
{
    g_free(dump->library);
    runtime_build_clear(&dump->build);
    core_free(dump->core);
    g_clear_pointer(&dump->mapped, g_mapped_file_unref);
    input_free(dump->unpacked);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dump, dump_clear)

static Error *open_dump(const Input *file, Dump *dump, Origin *origin)
{
    if (dump_sniff(file))
        TRY(dump_read_origin(file, origin));
    TRY(unpack(file, &dump->unpacked));
    dump->input = dump->unpacked ?: file;
    TRY(core_map_file(dump->input->fd, &dump->mapped));
    TRY(core_parse((const uint8_t *)g_mapped_file_get_contents(dump->mapped),
                   g_mapped_file_get_length(dump->mapped), &dump->core));
    return runtime_build_find(dump->core, &dump->build);
}

/*
 * The helper only reads these, for the names and tables that a small dump leaves out. The runtime's
 * own come from beside the library, and an application's from where they were.
 */
static int open_module(void *context, const char *path)
{
    const Dump *dump = context;
    g_autofree char *was_in = g_path_get_dirname(path);
    g_autofree char *runtime_was_in = g_path_get_dirname(dump->build.file->path);
    if (!runtime_is_at(path) && strcmp(was_in, runtime_was_in) != 0)
        return runtimes_open_plain_file(path);
    g_autofree char *directory = g_path_get_dirname(dump->library);
    g_autofree char *name = g_path_get_basename(runtime_is_at(path) ? RUNTIME_FILE : path);
    g_autofree char *beside = g_build_filename(directory, name, NULL);
    return runtimes_open_plain_file(beside);
}

static Error *run_helper(Dump *dump, DumpTask task, const Origin *origin, Input **ret)
{
    AUTO_FD library = runtimes_open_plain_file(dump->library);
    if (library < 0)
        return error_errno("opening %s", dump->library);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (uint32_t i = 0; i < dump->core->files->len; i++) {
        const CoreFile *file = dump->core->files->pdata[i];
        if (runtime_reads_file(file->path))
            g_ptr_array_add(paths, file->path);
    }
    g_autoptr(json_t) about = origin_to_json(origin);
    DumpJob job = {task,           dump->input->fd,          library,        about,
                   .paths = paths, .open_file = open_module, .context = dump};
    int fd = -1;
    TRY(dump_helper_run(&job, &fd));
    return input_from_fd(fd, ret);
}

static Error *convert(const Input *file, Origin *origin, Input **ret)
{
    g_auto(Dump) dump = {0};
    TRY(open_dump(file, &dump, origin));
    dump_origin_for_graph(origin);
    TRY(runtimes_find_library(&dump.build, given_library, origin->warnings, &dump.library));
    return run_helper(&dump, DUMP_TASK_GRAPH, origin, ret);
}

static Error *make_gcdump(const Input *file, Input **ret)
{
    g_autoptr(Input) stored = NULL;
    if (dump_sniff(file))
        TRY(dump_copy_graph(file, &stored));
    if (stored) {
        *ret = g_steal_pointer(&stored);
        return NULL;
    }
    Origin origin;
    origin_init(&origin);
    Error *error = convert(file, &origin, ret);
    origin_clear(&origin);
    return error;
}

static json_t *list_modules(const Core *core)
{
    json_t *modules = json_array();
    for (uint32_t i = 0; i < core->files->len; i++) {
        const CoreFile *file = core->files->pdata[i];
        g_autofree char *build_id = core_build_id(core, file);
        bool is_managed = g_str_has_suffix(file->path, ".dll");
        g_autofree char *address = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", file->address);
        if (is_managed || build_id || strstr(file->path, ".so"))
            json_array_append_new(modules, json_pack("{ss ss ss ss?}", "path", file->path, "kind",
                                                     is_managed ? "managed" : "native", "address",
                                                     address, "build_id", build_id));
    }
    return modules;
}

static Error *add_threads(Dump *dump, Origin *origin, json_t *about)
{
    g_autoptr(Error) missing =
        runtimes_find_library(&dump->build, given_library, origin->warnings, &dump->library);
    if (missing && given_library)
        return g_steal_pointer(&missing);
    if (missing) {
        json_append_once(origin->warnings, "no threads are shown: %s; %s", missing->message,
                         missing->hint);
        return NULL;
    }
    g_autoptr(Input) answer = NULL;
    TRY(run_helper(dump, DUMP_TASK_THREADS, origin, &answer));
    if (answer->size > MAX_THREADS_BYTES)
        return error_new(ERROR_LIMIT, "its threads' stacks take more than 256 MiB");
    g_autoptr(json_t) found = NULL;
    TRY(json_file_read(answer, 0, answer->size, &found));
    const char *warning;
    for (size_t i = 0; (warning = json_nth_text(json_object_get(found, "warnings"), i)); i++)
        json_append_once(origin->warnings, "%s", warning);
    json_object_set(about, "threads", json_object_get(found, "threads"));
    return NULL;
}

static Error *describe(const Input *file, Origin *origin)
{
    g_auto(Dump) dump = {0};
    TRY(open_dump(file, &dump, origin));
    const Core *core = dump.core;
    g_autofree char *runtime = runtime_build_describe(&dump.build);
    json_t *about =
        json_pack("{so so}", "runtime", json_text(runtime), "modules", list_modules(core));
    json_object_set_new(origin->answer, DUMP_KIND, about);
    json_array_append_new(origin->processes, json_pack("{sI so}", "pid", (json_int_t)core->pid,
                                                       "name", json_text(core->name)));
    if (core->signal)
        json_object_set_new(about, "signal",
                            json_sprintf("%d (%s)", core->signal, g_strsignal(core->signal)));
    return add_threads(&dump, origin, about);
}

bool view_reads_dumps(const View *view)
{
    return view == view_find("info") || options_find(view->options, "live");
}

void dumps_enable(const Options *options)
{
    static const DumpReader reader = {make_gcdump, describe};
    given_library = options_text(options, "dac");
    formats_read_dumps_with(&reader);
}
