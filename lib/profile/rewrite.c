#include "lib/profile/rewrite.h"

Profile *profile_new_like(const Profile *model, FrameTable *frames)
{
    Profile *profile = profile_new(frames, &model->options);
    origin_copy(&profile->origin, &model->origin);
    for (uint32_t i = 1; i < model->metric_count; i++)
        profile_add_metric(profile, model->metrics[i].name, model->metrics[i].unit);
    profile->default_metric = model->default_metric;
    profile->sites = sites_ref(model->sites);
    if (model->homes && frames == model->frames)
        profile->homes = g_array_copy(model->homes);

    for (ThreadId i = 0; i < model->thread_count; i++) {
        const Thread *thread = &model->threads[i];
        ThreadId id =
            profile_thread(profile, thread->pid, thread->tid, thread->process, thread->name);
        profile->threads[id].samples = thread->samples;
    }
    if (model->range_start_ns != NO_TIME)
        profile_set_range(profile, model->range_start_ns, model->range_end_ns);
    profile->first_ns = model->first_ns;
    profile->last_ns = model->last_ns;
    return profile;
}

void profile_copy_row(Profile *to, const Row *row, const Profile *from, uint32_t index)
{
    float *sums = profile_add_row(to, row, profile_values(from, index));
    const float *buckets = profile_when(from, index);
    for (int bucket = 0; sums && buckets && bucket < WHEN_BUCKETS; bucket++)
        sums[bucket] += buckets[bucket];
}

void profile_copy_rows(Profile *to, const Profile *from, const StackId *stacks)
{
    for (uint32_t i = 0; i < from->row_count; i++) {
        Row row = from->rows[i];
        row.stack = stacks[row.stack];
        if (row.stack != STACK_DROPPED)
            profile_copy_row(to, &row, from, i);
    }
}

Error *profile_rename(const Profile *from, FrameTable *frames, FrameRenamer rename, void *context,
                      Profile **ret)
{
    g_autoptr(Profile) to = profile_new_like(from, frames);
    g_autofree FrameId *renamed_plus_one = g_new0(FrameId, from->frames->count);
    g_autofree StackId *stacks = g_new0(StackId, from->stack_count);

    for (StackId id = 1; id < from->stack_count; id++) {
        const Stack *stack = &from->stacks[id];
        if (!renamed_plus_one[stack->frame]) {
            Frame frame = *profile_leaf(from, id);
            renamed_plus_one[stack->frame] = rename(&frame, to->frames, context) + 1;
        }
        FrameId frame = renamed_plus_one[stack->frame] - 1;
        StackId caller = stacks[stack->caller];
        stacks[id] = frame ? profile_stack_at(to, caller, frame, profile_site(from, id)) : caller;
    }
    g_clear_pointer(&to->homes, g_array_unref);
    for (uint32_t i = 0; from->homes && i < from->homes->len; i++) {
        Home home = g_array_index(from->homes, Home, i);
        if (renamed_plus_one[home.frame])
            profile_add_home(to, renamed_plus_one[home.frame] - 1, home.site);
    }
    profile_copy_rows(to, from, stacks);
    TRY(profile_check(to));
    *ret = g_steal_pointer(&to);
    return NULL;
}
