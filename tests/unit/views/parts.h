/* Sources that tests build in memory, and views run on them. */
#pragma once

#include "lib/views/view.h"
#include "tests/unit/check.h"

/** An array that owns its profiles. */
typedef GPtrArray Parts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parts, g_ptr_array_unref)

Parts *parts_new(void);

/** A source of one part. `lines` is as for part_add_lines. */
Parts *parts_of(const char *lines);

/** Appends an empty part that is read with threads and When. `frames` may be NULL. */
Profile *parts_add(Parts *parts, FrameTable *frames);

/** Interns "outer;inner". */
StackId part_stack(Profile *part, const char *frames);

/** Adds lines of "outer;inner COUNT", giving every metric that value. */
void part_add_lines(Profile *part, const char *lines);

/** Runs a command line such as "top --fold '^lib!'". `base` is NULL unless the view compares. */
Error *try_view(const char *command, Parts *base, Parts *parts, json_t **ret);
json_t *run_view(const char *command, Parts *parts);

/** The file that a view writes. */
char *written_by_view(const char *command, Parts *base, Parts *parts);

/** The report's array `member` as "NAME=A/B NAME=A/B", from the numbers under two keys or one. */
char *describe(const json_t *report, const char *member, const char *key, const char *other_key);

/** Runs `top --sort name OPTIONS`, and describes each name's exclusive and inclusive cost. */
char *top_of(Parts *parts, const char *options);

/** The row that has this name. */
json_t *row_named(const json_t *report, const char *name);
