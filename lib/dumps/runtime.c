#include "lib/dumps/runtime.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#define CREATEDUMP_NOTE UINT64_C(0x7ffffff10000)
#define STAMP_PREFIX "@(#)Version "

#if defined(__x86_64__)
enum { THIS_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { THIS_MACHINE = EM_AARCH64 };
#endif

enum { MAX_STAMP_BYTES = 100, NOTE_RUNTIME_OFFSET = 32 };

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

bool runtime_accepts_file(const char *path, int fd)
{
    char head[SELFMAG + 1] = "";
    return pread(fd, head, SELFMAG, 0) == SELFMAG &&
           g_str_has_prefix(head, runtime_is_at(path) ? ELFMAG : "MZ");
}

/* createdump lists no file that was deleted, as by an upgrade, but notes where the runtime is. */
static const CoreFile *add_deleted_runtime(Core *core)
{
    static const char signature[] = "DIAGINFOHEADER";
    const uint8_t *note = core_view(core, CREATEDUMP_NOTE, sizeof(signature));
    uint64_t address = core_word(core, CREATEDUMP_NOTE + NOTE_RUNTIME_OFFSET);
    if (!note || memcmp(note, signature, sizeof(signature)) != 0 || !address)
        return NULL;
    for (uint32_t i = 0; i < core->files->len; i++)
        if (((CoreFile *)core->files->pdata[i])->address == address)
            return NULL; /* a single-file app */
    CoreFile *file =
        g_memdup2(&(CoreFile){g_strdup("/" RUNTIME_FILE " (deleted)"), address}, sizeof(*file));
    g_ptr_array_add(core->files, file);
    return file;
}

Error *runtime_build_find(Core *core, RuntimeBuild *ret)
{
    const CoreFile *file = NULL;
    for (uint32_t i = 0; !file && i < core->files->len; i++)
        if (runtime_is_at(((CoreFile *)core->files->pdata[i])->path))
            file = core->files->pdata[i];
    file = file ?: add_deleted_runtime(core);
    if (!file)
        return error_hint(error_new(ERROR_BAD_DATA,
                                    "it is the core of a native process, or of a single-file "
                                    ".NET app: it has no " RUNTIME_FILE),
                          "open it with gdb, or such an app's with dotnet-dump analyze");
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
    return g_strdup_printf(".NET %s (build id %s)",
                           g_ascii_isdigit(*version) ? version : "of an unknown version",
                           build->build_id ?: "unknown");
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
