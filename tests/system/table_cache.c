/*
 * Linked into the agent of a test build. Hundreds of agents would each convert the same libc, .NET
 * and kernel symbols under the sanitizers. Where TEST_TABLE_CACHE names a directory, the first to
 * convert a file leaves its table there for the others.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"

/* The linker's --wrap sends the agent's calls to the first of each pair. */
Error *cached_elf(int elf_fd, int debug_fd, int *ret_fd) __asm__("__wrap_image_helper_convert_elf");
Error *real_elf(int elf_fd, int debug_fd, int *ret_fd) __asm__("__real_image_helper_convert_elf");
Error *cached_kallsyms(int fd, int *ret_fd) __asm__("__wrap_image_helper_convert_kallsyms");
Error *real_kallsyms(int fd, int *ret_fd) __asm__("__real_image_helper_convert_kallsyms");

/* NULL without a cache, or without a key. */
static char *path_of(const char *key)
{
    const char *directory = g_getenv("TEST_TABLE_CACHE");
    return directory && key ? g_build_filename(directory, key, NULL) : NULL;
}

static bool find(const char *path, int *ret_fd)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        *ret_fd = fd;
    return fd >= 0;
}

/* An agent of another user, or in a container, cannot; it then does without. */
static void keep(const char *path, int table_fd)
{
    g_autoptr(GMappedFile) table = path ? g_mapped_file_new_from_fd(table_fd, false, NULL) : NULL;
    if (table)
        error_free(file_replace(path, g_mapped_file_get_contents(table),
                                g_mapped_file_get_length(table), 0600));
}

/* NULL for a file without a name, such as the copy of the vdso. */
static char *identify(int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || file.st_nlink == 0)
        return NULL;
    return g_strdup_printf("%ju-%ju-%jd.%ld", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                           (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

Error *cached_elf(int elf_fd, int debug_fd, int *ret_fd)
{
    g_autofree char *elf = identify(elf_fd);
    g_autofree char *debug = debug_fd < 0 ? g_strdup("alone") : identify(debug_fd);
    g_autofree char *key = elf && debug ? g_strconcat(elf, "+", debug, NULL) : NULL;
    g_autofree char *path = path_of(key);
    if (!find(path, ret_fd)) {
        TRY(real_elf(elf_fd, debug_fd, ret_fd));
        keep(path, *ret_fd);
    }
    return NULL;
}

Error *cached_kallsyms(int fd, int *ret_fd)
{
    /* The first lines tell whether this reader is shown addresses. */
    char start[512] = "";
    g_autofree char *key = pread(fd, start, sizeof(start) - 1, 0) > 0
                               ? g_strdup_printf("kernel-%x", g_str_hash(start))
                               : NULL;
    g_autofree char *path = path_of(key);
    if (!find(path, ret_fd)) {
        TRY(real_kallsyms(fd, ret_fd));
        keep(path, *ret_fd);
    }
    return NULL;
}
