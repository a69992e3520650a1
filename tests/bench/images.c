/*
 * usage: images FILE...
 * What it costs the agent to make and hold the table of each ELF file, and of the kernel.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/sampler/image_helper.h"
#include "agent/sampler/images.h"
#include "lib/base/log.h"

static double cpu_ms(void)
{
    double total = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        total += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
                 (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
    }
    return total;
}

static Error *find(const char *path, uint64_t *ret_file_bytes, Image **ret)
{
    if (!path)
        return images_find_kernel(ret);
    struct stat file;
    if (stat(path, &file) < 0)
        return error_errno("opening %s", path);
    *ret_file_bytes = file.st_size;
    return images_find(NULL, &(MappedFile){.device = file.st_dev, file.st_ino, path}, ret);
}

static Error *measure(const char *path)
{
    enum { LOOKUPS = 1000000 };
    g_autoptr(Image) image = NULL;
    uint64_t file_bytes = 1;
    double started_ms = cpu_ms();
    TRY(find(path, &file_bytes, &image));
    double made_ms = cpu_ms();
    for (uint64_t i = 0; i < LOOKUPS; i++)
        image_find_rule(image, i * 7919 % file_bytes, &(UnwindRule){0});
    g_autofree char *name = g_path_get_basename(path ?: "kernel");
    printf("%-28s %9zu %9.0f %9.0f\n", name, image_size(image) / 1024, made_ms - started_ms,
           (cpu_ms() - made_ms) * 1e6 / LOOKUPS);
    return NULL;
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[1], IMAGE_HELPER_COMMAND) == 0)
        image_helper_main(argv + 2);
    printf("%-28s %9s %9s %9s\n", "file", "table KiB", "CPU ms", "lookup ns");
    bool failed = false;
    for (int i = 1; i <= argc; i++) /* the NULL at the end stands for the kernel */
        failed |= log_failure("no table", measure(argv[i]));
    return failed;
}
