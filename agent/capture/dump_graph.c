#include "agent/capture/dump_graph.h"

#include <string.h>
#include <unistd.h>

#include "agent/target/headroom.h"
#include "lib/base/files.h"
#include "lib/dotnet/dump.h"
#include "lib/dumps/helper.h"
#include "lib/dumps/runtime.h"

enum { MAX_FILES = 10000 };

/* A file's mappings are neighbours. */
static bool note_mapping(void *context, char *line)
{
    GPtrArray *paths = context;
    const char *path = strchr(g_strchomp(line), '/');
    bool is_new = path && (paths->len == 0 || strcmp(paths->pdata[paths->len - 1], path) != 0);
    if (is_new && runtime_reads_file(path))
        g_ptr_array_add(paths, g_strdup(path));
    return paths->len >= MAX_FILES;
}

static int open_module(void *capture, const char *path)
{
    int fd = -1;
    error_free(proc_open_own_file(((Capture *)capture)->target->proc, path, &fd));
    return fd;
}

static Error *open_library(const Proc *proc, const GPtrArray *paths, int *ret_fd)
{
    for (uint32_t i = 0; i < paths->len; i++) {
        if (!runtime_is_at(paths->pdata[i]))
            continue;
        if (!g_str_has_suffix(paths->pdata[i], RUNTIME_FILE))
            return error_new(ERROR_NOT_FOUND, "its runtime has been replaced since it started");
        g_autofree char *directory = g_path_get_dirname(paths->pdata[i]);
        g_autofree char *path = g_build_filename(directory, DAC_FILE, NULL);
        return proc_open_own_file(proc, path, ret_fd);
    }
    return error_new(ERROR_NOT_FOUND, "the process has gone, or has its runtime in its own file");
}

static Error *tick(void *capture)
{
    return capture_tick(capture);
}

static json_t *describe_graph(const json_t *about)
{
    Origin origin;
    origin_init(&origin);
    dump_origin_from(about, &origin);
    dump_origin_for_graph(&origin);
    json_t *described = origin_to_json(&origin);
    origin_clear(&origin);
    return described;
}

Error *dump_graph_make(Capture *capture, const Input *core, const json_t *about, Input **ret)
{
    const Proc *proc = capture->target->proc;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    proc_find_line(proc, "maps", note_mapping, paths);
    AUTO_FD library = -1;
    TRY(open_library(proc, paths, &library));

    /* The helper shares our cgroup, which may be the process's too. */
    g_autoptr(Proc) self = NULL;
    TRY(proc_open(getpid(), &self));
    g_autoptr(json_t) origin = describe_graph(about);
    DumpJob job = {DUMP_TASK_GRAPH,
                   core->fd,
                   library,
                   origin,
                   .memory_bytes = MAX(memory_room_read(self).free_bytes / 2, 1),
                   .is_background = true,
                   .paths = paths,
                   .open_file = open_module,
                   .tick = {tick, capture},
                   .context = capture};
    int fd = -1;
    TRY(dump_helper_run(&job, &fd));
    return input_from_fd(fd, ret);
}
