/* What the writers share. */
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

/** Stands for the empty stack, whose weight other tools would drop. Our readers undo it. */
#define NO_STACK_MARKER "[no stack]"

/** The row's weight in the default metric. */
double export_weight(const Profile *profile, uint32_t row);

/** Refuses a profile with a negative weight, which `format` cannot hold. */
Error *export_check_positive(const Profile *profile, const char *format);

/** Writes the number with every digit that it has, and never with an exponent. */
void export_number(FILE *out, double value);

/** The unit of export_weight. */
const char *export_unit(const Profile *profile);

/** When the row was sampled; NO_TIME unless each row is one timed sample. */
int64_t export_time(const Profile *profile, uint32_t row);

void export_json_string(FILE *out, const char *text);

/** "name (tid)", or as much of that as is known. */
char *export_thread_name(const Thread *thread);

/** Every row's number, by thread and then by time. */
uint32_t *export_order(const Profile *profile);

/* Only the frames and stacks that the rows use, so that nothing filtered out reaches the file. */
typedef struct {
    Profile *calls;  /* has no rows */
    StackId *of_row; /* in `calls`; never the empty stack */
} ExportTree;

/* PerfView shows processes and threads as the outermost frames. A raw export adds none. */
typedef enum { WITHOUT_THREAD_FRAMES, WITH_THREAD_FRAMES } ThreadFrames;

Error *export_tree(const Profile *profile, ThreadFrames thread_frames, ExportTree **ret);
void export_tree_free(ExportTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ExportTree, export_tree_free)
