/* Shows a job's targets on stderr: redrawn in place on a terminal, else a line for each change. */
#pragma once

#include "lib/base/json.h"

typedef struct {
    bool live;
    unsigned lines_drawn;
    json_t *shown; /* for each target, what was last said */
} Progress;

void progress_init(Progress *progress);
void progress_clear(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

void progress_show(Progress *progress, const json_t *job);

/** Prints a line that stays, above the targets. */
void progress_note(Progress *progress, const char *text);
