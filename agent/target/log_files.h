/*
 * Follows the new lines of a process's log files, through rotation by renaming or by truncation.
 * Paths are as the process sees them, and only files that it could read itself are opened.
 * Not thread-safe.
 */
#pragma once

#include "agent/target/procfs.h"

enum { MAX_LOG_FILES = 32, MAX_LOG_LINE_BYTES = 16384 };

typedef struct LogFiles LogFiles;

typedef struct {
    /** Valid UTF-8, without its ending. A longer line than the limit comes in pieces. */
    void (*line)(void *context, const char *path, const char *line);
    void (*trouble)(void *context, const char *problem); /* may repeat itself */
    void *context;
} LogHandler;

/** Misuse unless it is absolute, with * and ? only in the file's name, and known placeholders. */
Error *log_pattern_check(const char *pattern);

/** Starts at the files' present ends. `patterns` ends with NULL. Borrows `proc`. */
LogFiles *log_files_new(const Proc *proc, char *const *patterns, LogHandler handler);
void log_files_free(LogFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogFiles, log_files_free)

/** Reads a bounded amount. */
void log_files_read(LogFiles *files, int64_t now_ns);

/** Reads once more, and takes a line that lacks its ending as whole. */
void log_files_finish(LogFiles *files);
