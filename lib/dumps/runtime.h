/* Which build of .NET a core's process ran. Strings that are returned are the caller's. */
#pragma once

#include "lib/dumps/core.h"

#define RUNTIME_FILE "libcoreclr.so"
#define DAC_FILE "libmscordaccore.so"

typedef struct {
    const CoreFile *file;
    char *build_id;
} RuntimeBuild;

/** Fails for a native process, and for one of another architecture than this machine's. */
Error *runtime_build_find(Core *core, RuntimeBuild *ret);
void runtime_build_clear(RuntimeBuild *build);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RuntimeBuild, runtime_build_clear)

/** ".NET 8.0.22 (build id 0fac…)". */
char *runtime_build_describe(const RuntimeBuild *build);

/** Fails when `library`, the bytes of a data access library, are of another build. Only
 * the runtime's own file tells, so that must have been given to core_add_file. */
Error *runtime_build_check_library(const RuntimeBuild *build, const uint8_t *library, size_t size);

/** Whether it is the runtime's library, which may have been deleted since it was loaded. */
bool runtime_is_at(const char *path);

/** Whether a dump may refer to this file's content: the runtime's library, or an assembly. */
bool runtime_reads_file(const char *path);

/** Whether `fd` starts as the file at such a path must. A name alone can be a link to anything. */
bool runtime_accepts_file(const char *path, int fd);
