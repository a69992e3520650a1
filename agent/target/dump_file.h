/*
 * The file into which a runtime writes its dump. It is made beforehand, in a new directory, and
 * with the rights of the process and none of the agent's. Afterwards it is only read through the
 * descriptor that made it, so no link that the process plants leads anywhere.
 */
#pragma once

#include "agent/target/procfs.h"

#define DUMP_FILE_NAME "core"

typedef struct {
    int parent, directory, fd;
    char *name; /* of the directory */
    const char *file_name;
} DumpFile;

/** A new name for the directory, inside `parent`. */
char *dump_file_choose_directory(const char *parent);

Error *dump_file_create(const Proc *proc, const char *directory, DumpFile **ret);

/** The same for another file that the process needs. It borrows `file_name`. */
Error *dump_file_create_named(const Proc *proc, const char *directory, const char *file_name,
                              DumpFile **ret);

/** Also takes the file out of the file system. Those who have it open go on using it. */
void dump_file_free(DumpFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DumpFile, dump_file_free)

/** Removes what a killed agent left. `proc` is NULL when the process has gone. */
void dump_file_remove(const Proc *proc, const char *directory);
