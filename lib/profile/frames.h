/*
 * Stores each distinct frame once, so that comparing frames compares integers. Profiles that share
 * a table can be merged without looking at a name. Reference-counted, not thread-safe.
 */
#pragma once

#include "lib/base/units.h"
#include "lib/profile/idmap.h"

#define MAX_FRAMES 4000000
#define MAX_FRAME_NAME_BYTES (64 * KIB)
#define MAX_FRAME_TABLE_BYTES (1 * GIB)

/** The function of a frame whose address has no name; also its module when that is unknown. */
#define UNNAMED "?"

/** The function of the marker at the root of a stack that lost its outer frames. */
#define CUT_STACK_MARKER "[cut stack]"

typedef uint32_t FrameId; /* 0 is no frame */

/* Stored in history: never renumber. */
typedef enum {
    FRAME_OTHER,
    FRAME_MANAGED,
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_MARKER, /* added by a reader or a view; no code */
    FRAME_KIND_COUNT,
} FrameKind;

/* The strings are valid UTF-8 and live as long as the table. */
typedef struct {
    const char *name;     /* "module!function", or the bare function: the frame's identity */
    const char *module;   /* "" when unknown */
    const char *function; /* points into `name` */
    FrameKind kind;       /* from the first time that the name was seen */
    bool unnamed;         /* see frame_is_unnamed */
} Frame;

typedef struct {
    Frame *frames;   /* by id; entry 0 has empty strings. Interning may move it */
    uint32_t count;  /* entry 0 included */
    bool overflowed; /* a limit was passed, and frames_intern returned 0 */

    uint32_t capacity;
    uint64_t bytes;
    IdMap index;
    GStringChunk *strings;
    GString *scratch;
} FrameTable;

FrameTable *frames_new(void);
FrameTable *frames_ref(FrameTable *table);
void frames_unref(FrameTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameTable, frames_unref)

/** Copies the text, replacing invalid UTF-8. `module` may be NULL. */
FrameId frames_intern(FrameTable *table, const char *module, const char *function, FrameKind kind);

/** The same from a whole name, split where a leading "module!" is. `name` need not end in NUL. */
FrameId frames_intern_name(FrameTable *table, const char *name, size_t length, FrameKind kind);

/** Whether the frame stands for an address that has no name. */
static inline bool frame_is_unnamed(const Frame *frame)
{
    return frame->unnamed;
}
