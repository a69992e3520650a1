#include "agent/record_files.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/record_display.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static Error *open_next(RecordFiles *files)
{
    g_autofree char *path = path_numbered(files->path, files->count);
    mode_t mask = files->is_private ? umask(077) : 0;
    Error *error = output_open(path, &files->output);
    if (files->is_private)
        umask(mask);
    TRY(error);
    /* A pipe cannot be read back, and a slow one would hold up the target's stream. */
    return files->output->temporary ? NULL : file_scratch(&files->scratch);
}

Error *record_files_init(RecordFiles *files, const char *path, bool is_private)
{
    *files = (RecordFiles){path, .is_private = is_private, .scratch = -1};
    return open_next(files);
}

void record_files_clear(RecordFiles *files)
{
    g_clear_pointer(&files->output, output_free);
    fd_close(&files->scratch);
}

static Error *open_file(void *context, TraceSink *ret)
{
    RecordFiles *files = context;
    if (!files->output)
        TRY(open_next(files));
    *ret = (TraceSink){files->scratch >= 0 ? files->scratch : fileno(files->output->stream)};
    return NULL;
}

static Error *copy_to_stream(int fd, const OutputFile *output)
{
    /* The reader may never come, and there is no capture left to stop. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    char chunk[64 * KIB];
    for (off_t offset = 0;;) {
        ssize_t size = pread(fd, chunk, sizeof(chunk), offset);
        if (size <= 0)
            return size ? error_errno("reading the capture back") : NULL;
        TRY(fd_write_all(fileno(output->stream), chunk, size, output->path));
        offset += size;
    }
}

static void show_outcome(const CaptureOutcome *outcome, const char *path, bool is_temporary)
{
    if (!outcome->complete)
        text_print_line(stderr, "warning: the capture is incomplete: %s", outcome->reason);
    g_autofree char *size = size_format(outcome->bytes);
    const char *name = strcmp(path, "-") == 0 ? "stdout" : path;
    if (is_temporary)
        text_print_line(stderr, "received %s of events; the process was paused for %.2fs", size,
                        outcome->pause_ms / 1e3);
    else if (outcome->pause_ms)
        text_print_line(stderr, "wrote %s to %s; the process was paused for %.2fs", size, name,
                        outcome->pause_ms / 1e3);
    else
        text_print_line(stderr, "wrote %.1fs, %s, to %s", outcome->duration_ms / 1e3, size, name);
}

static Error *commit_file(void *context, const CaptureOutcome *outcome)
{
    RecordFiles *files = context;
    record_erase_progress();
    if (files->scratch >= 0)
        TRY(copy_to_stream(files->scratch, files->output));
    TRY(output_commit(files->output));
    record_files_clear(files);
    g_autofree char *path = path_numbered(files->path, files->count++);
    files->any_incomplete |= !outcome->complete;
    show_outcome(outcome, path, files->is_temporary);
    return NULL;
}

static void discard_file(void *context)
{
    record_files_clear(context);
}

CaptureSink record_files_sink(RecordFiles *files)
{
    return (CaptureSink){open_file, commit_file, discard_file, files};
}

static Error *open_live(void *context, TraceSink *ret)
{
    if (lseek(STDOUT_FILENO, 0, SEEK_END) != 0)
        return error_new(ERROR_MISUSE, "--live needs an empty file as stdout");
    *ret = (TraceSink){STDOUT_FILENO};
    return NULL;
}

static Error *commit_live(void *context, const CaptureOutcome *outcome)
{
    if (!outcome->complete)
        text_print_line(stderr, "warning: ended early: %s", outcome->reason);
    return NULL;
}

static void discard_live(void *context)
{
}

CaptureSink record_live_sink(void)
{
    return (CaptureSink){open_live, commit_live, discard_live};
}
