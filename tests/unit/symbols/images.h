/* Makes images in the test's own process. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/files.h"
#include "lib/symbols/convert.h"
#include "lib/symbols/image.h"
#include "tests/unit/check.h"

#define ARM64_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"

static inline const char *libc_path(void)
{
    Dl_info found;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &found));
    return found.dli_fname;
}

static inline int table_of(const char *path)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    int table = memfd_create("table", MFD_CLOEXEC);
    assert_ok(error_wrap(convert_elf(fd, -1, table), "%s", path));
    return table;
}

static inline Image *image_of(const char *path)
{
    AUTO_FD table = table_of(path);
    Image *image = NULL;
    assert_ok(image_open(table, &image));
    return image;
}

/** The lines that a program prints, with single spaces between their words. */
static inline char **lines_from(const char *const *command)
{
    g_autofree char *output = NULL;
    assert_true(g_spawn_sync(NULL, (char **)command, (char *[]){"LC_ALL=C", NULL},
                             G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, NULL, NULL));
    char *end = output;
    for (const char *at = output; *at; at++)
        if (*at != ' ' || (at[1] != ' ' && at[1] != '\n'))
            *end++ = *at;
    *end = '\0';
    return g_strsplit_set(output, "\n", -1);
}
