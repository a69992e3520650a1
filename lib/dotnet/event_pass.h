/* One more pass over a surveyed trace, for the events that have some meanings, in order of time. */
#pragma once

#include "lib/dotnet/ordered.h"
#include "lib/dotnet/stacks.h"
#include "lib/dotnet/survey.h"

typedef struct {
    const Survey *survey;
    Meanings wanted;
    bool with_stacks;
    bool in_file_order; /* which takes no memory */

    /* During the run. */
    EventStream *stream;
    StackNamer *namer;
} EventPass;

/** Reads nothing when the trace has no such event. */
Error *event_pass_run(EventPass *pass, EventHandler handler, void *context);

/** The event's stack in the survey's profile; 0 in a pass without stacks. */
Error *event_pass_stack(EventPass *pass, const Event *event, StackId *ret);

/** The stack without its innermost frames whose functions have one of the prefixes, or no name. */
StackId stack_without_leaves(const Profile *profile, StackId stack, const char *const *prefixes);

bool frame_has_prefix(const Frame *frame, const char *const *prefixes);

/** Whether the time lies between --from-offset and --to-offset. */
bool window_holds(const Profile *profile, int64_t time_ns);

/** How much of the capture lies between them. */
int64_t window_length_ns(const Profile *profile);

/** Which of `count` equal stretches of that is nearest to the time. */
int window_stretch(const Profile *profile, int64_t time_ns, int count);

static inline json_t *json_milliseconds(int64_t ns)
{
    return json_real((double)ns / NS_PER_MS);
}
