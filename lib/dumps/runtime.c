#include "lib/dumps/runtime.h"

#include <elf.h>
#include <string.h>

#define STAMP_PREFIX "@(#)Version "

#if defined(__x86_64__)
enum { THIS_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { THIS_MACHINE = EM_AARCH64 };
#endif

enum { MAX_STAMP_BYTES = 100 };

static char *find_stamp(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = size ? memmem(bytes, size, STAMP_PREFIX, strlen(STAMP_PREFIX)) : NULL;
    if (!found)
        return NULL;
    const char *stamp = (const char *)found + strlen(STAMP_PREFIX);
    size_t room = MIN((size_t)((const char *)bytes + size - stamp), MAX_STAMP_BYTES);
    return g_utf8_make_valid(stamp, (gssize)strnlen(stamp, room));
}

bool runtime_is_at(const char *path)
{
    return g_str_has_suffix(path, "/" RUNTIME_FILE) ||
           g_str_has_suffix(path, "/" RUNTIME_FILE " (deleted)");
}

bool runtime_reads_file(const char *path)
{
    return runtime_is_at(path) || g_str_has_suffix(path, ".dll");
}

Error *runtime_build_find(const Core *core, RuntimeBuild *ret)
{
    const CoreFile *file = NULL;
    for (uint32_t i = 0; !file && i < core->files->len; i++)
        if (runtime_is_at(((CoreFile *)core->files->pdata[i])->path))
            file = core->files->pdata[i];
    if (!file)
        return error_hint(
            error_new(ERROR_BAD_DATA,
                      "it is the core of a native process, which had not loaded " RUNTIME_FILE),
            "open it with gdb; for a single-file .NET app, with dotnet-dump analyze");
    if (core->machine != THIS_MACHINE)
        return error_hint(error_new(ERROR_BAD_DATA,
                                    "it is of another processor than this machine's (ELF machine "
                                    "%u), and so is the library that reads it",
                                    core->machine),
                          "run fleetprof on a machine like the one that it came from");
    *ret = (RuntimeBuild){file, core_build_id(core, file)};
    return NULL;
}

void runtime_build_clear(RuntimeBuild *build)
{
    g_free(build->build_id);
}

/* The dump does not reliably hold the version, but an installed runtime's directory is named for
 * it. */
char *runtime_build_describe(const RuntimeBuild *build)
{
    g_autofree char *directory = g_path_get_dirname(build->file->path);
    g_autofree char *version = g_path_get_basename(directory);
    return g_strdup_printf(
        "%s%s (build id %s)", g_ascii_isdigit(*version) ? ".NET " : "the runtime in ",
        g_ascii_isdigit(*version) ? version : directory, build->build_id ?: "unknown");
}

/* A runtime and its library have different build ids, and the same stamp. */
Error *runtime_build_check_library(const RuntimeBuild *build, const uint8_t *library, size_t size)
{
    g_autofree char *stamp = find_stamp(library, size);
    g_autofree char *wanted = find_stamp(build->file->content, build->file->size);
    if (!wanted || g_strcmp0(stamp, wanted) == 0)
        return NULL;
    return error_new(ERROR_CONFLICT,
                     "the data access library has version %s, and the runtime beside it %s",
                     stamp ?: "none", wanted);
}
