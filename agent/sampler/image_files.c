#include "agent/sampler/image_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/sampler/image_server.h"
#include "lib/base/files.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* An O_PATH descriptor, or -1. Without a process, the path is one of ours. */
static int resolve(const Proc *proc, const char *path)
{
    if (!proc)
        return open(path, O_PATH | O_CLOEXEC);
    int fd = -1;
    error_free(proc_resolve(proc, path, S_IFREG, &fd));
    return fd;
}

/* Files of /proc and /sys have no size, and opening some of them has effects. */
static bool is_plain_file(int handle, struct stat *ret)
{
    return handle >= 0 && fstat(handle, ret) == 0 && S_ISREG(ret->st_mode) && ret->st_size > 0;
}

/* O_NONBLOCK, because a target that holds a lease on its file could otherwise make us wait. */
static int reopen(int handle)
{
    g_autofree char *path = fd_path(handle);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/*
 * For stat, overlayfs and btrfs make up devices that mappings do not show, and overlayfs may put a
 * layer's number in the inode's high bits. Inodes alone tell little outside the process's own root.
 */
static bool is_mapped_file(int handle, const MappedFile *file, bool is_in_its_root)
{
    struct stat found;
    struct statfs system;
    if (!is_plain_file(handle, &found))
        return false;
    if (found.st_dev == file->device && found.st_ino == file->inode)
        return true;
    if (!is_in_its_root || fstatfs(handle, &system) < 0)
        return false;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return (uint32_t)found.st_ino == (uint32_t)file->inode;
    return system.f_type == BTRFS_SUPER_MAGIC && found.st_ino == file->inode;
}

Error *image_file_open_mapped(const Proc *proc, const MappedFile *file, int *ret_fd)
{
    g_autofree char *link =
        g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);
    /* The first needs privilege, and the last serves when the process has gone. */
    enum { BY_MAPPING, BY_PATH, AS_PROGRAM, BY_OUR_PATH, WAYS };
    for (int way = proc ? BY_MAPPING : BY_OUR_PATH; way < WAYS; way++) {
        AUTO_FD handle = way == BY_PATH       ? resolve(proc, file->path)
                         : way == BY_OUR_PATH ? resolve(NULL, file->path)
                                              : openat(proc->fd, way == AS_PROGRAM ? "exe" : link,
                                                       O_PATH | O_CLOEXEC);
        if (!is_mapped_file(handle, file, way != BY_OUR_PATH))
            continue;
        int fd = reopen(handle);
        if (fd < 0)
            return error_errno("opening it");
        *ret_fd = fd;
        return NULL;
    }
    return error_hint(error_new(ERROR_NOT_FOUND, "it has been deleted or replaced, or is out of "
                                                 "this user's reach"),
                      "as root, such a file can be read for as long as it is mapped");
}

Error *image_file_open_vdso(int *ret_fd)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!vdso)
        return error_new(ERROR_NOT_FOUND, "this kernel has no vdso");
    AUTO_FD fd = memfd_create("fleetprof-vdso", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno("copying the vdso");
    /* Its section headers come last. */
    TRY(fd_write_all(fd, vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize,
                     "the vdso"));
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

/* The places that GDB's manual gives under "Separate Debug Files". */
static GPtrArray *list_debug_paths(const char *path, const Image *image)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *id = image_build_id(image), *link = image_debug_link(image);
    if (*id)
        g_ptr_array_add(paths,
                        g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
    if (*link && *path == '/') {
        g_autofree char *directory = g_path_get_dirname(path);
        g_ptr_array_add(paths, g_build_filename(directory, link, NULL));
        g_ptr_array_add(paths, g_build_filename(directory, ".debug", link, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
    }
    return paths;
}

int image_file_open_readable(const Proc *proc, const char *path)
{
    AUTO_FD handle = resolve(proc, path);
    struct stat found;
    if (!is_plain_file(handle, &found))
        return -1;
    /* A target must not have us read for it what it could not read itself. */
    if (proc && proc->uid != 0 && found.st_uid != proc->uid && !(found.st_mode & S_IROTH))
        return -1;
    return reopen(handle);
}

static bool offer(const Proc *proc, const char *path, bool (*accept)(void *context, int fd),
                  void *context)
{
    AUTO_FD fd = image_file_open_readable(proc, path);
    return fd >= 0 && accept(context, fd);
}

bool image_file_find_debug(const Proc *proc, const char *path, const Image *image,
                           int64_t patience_ms, bool (*accept)(void *context, int fd),
                           void *context)
{
    g_autoptr(GPtrArray) paths = list_debug_paths(path, image);
    for (size_t i = 0; proc && i < paths->len; i++)
        if (offer(proc, paths->pdata[i], accept, context))
            return true;
    /* The target chose the rest of each path, so in our root only this directory is searched. */
    for (size_t i = 0; i < paths->len; i++)
        if (g_str_has_prefix(paths->pdata[i], DEBUG_DIRECTORY "/") &&
            offer(NULL, paths->pdata[i], accept, context))
            return true;
    g_autofree char *fetched =
        *path == '/' ? image_server_fetch(image_build_id(image), patience_ms) : NULL;
    return fetched && offer(NULL, fetched, accept, context);
}
