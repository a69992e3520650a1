#include "lib/dotnet/event_pass.h"

Error *event_pass_run(EventPass *pass, EventHandler handler, void *context)
{
    const Survey *survey = pass->survey;
    if (!(survey->meanings & pass->wanted))
        return NULL;
    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(survey->input, &stream));
    bool all_listed = survey->has_rundown && survey->profile->origin.quality.complete;
    g_autoptr(StackNamer) namer =
        stack_namer_new(stream, survey->code, survey->profile, true, all_listed);
    pass->stream = stream;
    pass->namer = namer;
    Error *error = pass->in_file_order ? events_run(stream, pass->with_stacks, handler, context)
                                       : events_run_ordered(stream, pass->with_stacks, pass->wanted,
                                                            handler, context);
    pass->stream = NULL;
    pass->namer = NULL;
    return error ?: profile_check(survey->profile);
}

Error *event_pass_stack(EventPass *pass, const Event *event, StackId *ret)
{
    const NamedStack *named = NULL;
    if (pass->with_stacks)
        TRY(stack_namer_find(pass->namer, event, &named));
    *ret = named ? named->stack : 0;
    return NULL;
}

bool frame_has_prefix(const Frame *frame, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(frame->function, *prefixes))
            return true;
    return false;
}

StackId stack_without_leaves(const Profile *profile, StackId stack, const char *const *prefixes)
{
    /* A nameless frame goes only if a listed one called it: it may be the program's own. */
    StackId kept = stack;
    for (; stack && profile->stacks[stack].caller; stack = profile->stacks[stack].caller) {
        const Frame *frame = profile_leaf(profile, stack);
        if (frame_has_prefix(frame, prefixes))
            kept = profile->stacks[stack].caller;
        else if (!frame_is_unnamed(frame))
            break;
    }
    return kept;
}

bool window_holds(const Profile *profile, int64_t time_ns)
{
    const ReadOptions *options = &profile->options;
    time_ns = MAX(time_ns, 0);
    return !options->windowed || (time_ns >= options->from_ns && time_ns <= options->to_ns);
}

int64_t window_length_ns(const Profile *profile)
{
    const ReadOptions *options = &profile->options;
    int64_t length_ns = profile->origin.duration_ns;
    if (options->windowed)
        length_ns = CLAMP(options->to_ns, 0, length_ns) - CLAMP(options->from_ns, 0, length_ns);
    return MAX(length_ns, 0);
}

int window_stretch(const Profile *profile, int64_t time_ns, int count)
{
    double part = ((double)time_ns - (double)profile->options.from_ns) /
                  (double)MAX(window_length_ns(profile), 1);
    return (int)CLAMP(part * count, 0, count - 1);
}
