#include "lib/profile/merge.h"

#include <math.h>
#include <string.h>

#include "lib/profile/tally.h"

static Profile *new_merged(const CallTree *tree, bool with_times)
{
    const Profile *model = tree->profile;
    ReadOptions options = {
        .raw = model->options.raw,
        .threads = true,
        .when = with_times && model->when,
        .every_sample = with_times && model->options.every_sample,
    };
    Profile *merged = profile_new(tree->names, &options);
    if (tree->metric > 0)
        profile_add_metric(merged, model->metrics[tree->metric].name,
                           model->metrics[tree->metric].unit);
    if (with_times && model->range_start_ns != NO_TIME)
        profile_set_range(merged, model->range_start_ns, model->range_end_ns);
    if (with_times)
        origin_copy(&merged->origin, &model->origin);
    else
        merged->origin.kind = g_strdup(model->origin.kind);
    return merged;
}

typedef struct {
    Merge *merge;
    bool with_times;
    StackId *stacks;   /* by node */
    ThreadId *threads; /* by the tree's thread, plus one; 0 until it is needed */
} Addition;

static ThreadId merged_thread(const Addition *addition, const CallTree *tree, uint32_t row)
{
    Merge *merge = addition->merge;
    ThreadId id = tree->profile->rows[row].thread;
    if (!addition->threads[id]) {
        /* A slice is kept as a thread with that number. */
        Thread thread = merge->keeps_threads
                            ? tree->profile->threads[id]
                            : (Thread){.tid = merge->sliced ? tree_row_slice(tree, row) : 0};
        addition->threads[id] =
            1 + profile_thread(merge->profile, thread.pid, thread.tid, thread.process, thread.name);
    }
    return addition->threads[id] - 1;
}

static void add_row(const Addition *addition, const CallTree *tree, uint32_t index)
{
    Profile *merged = addition->merge->profile;
    Row row = tree->profile->rows[index];
    row.stack = addition->stacks[tree->row_nodes[index]];
    row.thread = merged_thread(addition, tree, index);
    if (!addition->with_times)
        row.first_ns = row.last_ns = NO_TIME;
    double values[2] = {profile_values(tree->profile, index)[0]};
    values[merged->default_metric] = tree_row_value(tree, index);
    merged->threads[row.thread].samples += values[0];

    float *sums = profile_add_row(merged, &row, values);
    for (int bucket = 0; sums && bucket < WHEN_BUCKETS; bucket++)
        sums[bucket] += profile_when(tree->profile, index)[bucket];
}

static void add_slice(const CallTree *tree, const Slice *slice, void *context)
{
    const Addition *addition = context;
    Profile *merged = addition->merge->profile;
    const FrameTable *roots = addition->merge->slice_roots;
    if (roots && slice->id) {
        FrameId root =
            frames_intern(tree->names, NULL, roots->frames[slice->id].name, FRAME_MARKER);
        addition->stacks[0] = profile_stack(merged, 0, root);
    }
    for (uint32_t i = 1; i < slice->node_count; i++) {
        Stack node = tree->nodes[slice->nodes[i]];
        addition->stacks[slice->nodes[i]] =
            profile_stack(merged, addition->stacks[node.caller], node.frame);
    }
    for (uint32_t i = 0; i < slice->row_count; i++)
        add_row(addition, tree, slice->rows[i]);
}

static void add_tree(Merge *merge, const CallTree *tree, bool with_times)
{
    g_autofree StackId *stacks = g_new0(StackId, tree->node_count);
    g_autofree ThreadId *threads = g_new0(ThreadId, tree->profile->thread_count);
    tree_each_slice(tree, add_slice, &(Addition){merge, with_times, stacks, threads});
}

static void forget_times(Merge *merge)
{
    CallTree timed = merge_tree(merge);
    g_autoptr(Profile) old = merge->profile;
    merge->profile = new_merged(&timed, false);
    add_tree(merge, &timed, false);
}

Error *merge_add(Merge *merge, const CallTree *tree)
{
    bool first = merge->trees++ == 0;
    /* An empty profile may lack the metric that the others have, so it never sets the columns. */
    if (first || (merge->profile->row_count == 0 && tree->profile->row_count > 0)) {
        profile_free(merge->profile);
        merge->profile = new_merged(tree, first);
        merge->sliced = tree->thread_slices && !merge->keeps_threads && !merge->slice_roots;
    } else if (merge->trees == 2) {
        forget_times(merge);
    }
    add_tree(merge, tree, first);
    return profile_check(merge->profile);
}

static bool marks_cut_stack(const char *name)
{
    return strcmp(name, CUT_STACK_MARKER) == 0 || strcmp(name, "BROKEN") == 0;
}

Error *merge_fold(Merge *merge, double percent)
{
    CallTree tree = merge_tree(merge);
    tree.thread_slices = NULL;
    g_auto(Tally) by_name = {0};
    tally_add(&by_name, &tree);
    g_autofree double *inclusive = tree_exclusive(&tree);
    tree_accumulate(&tree, inclusive);
    double threshold = fabs(percent * inclusive[0] / 100);

    g_autoptr(Profile) folded = profile_new_like(merge->profile, tree.names);
    g_autofree StackId *stacks = g_new0(StackId, tree.node_count);
    g_autofree bool *removed = g_new0(bool, tree.node_count);
    for (StackId id = 1; id < tree.node_count; id++) {
        Stack node = tree.nodes[id];
        removed[id] =
            removed[node.caller] || (fabs(inclusive[id]) < threshold &&
                                     fabs(tally_cost(&by_name, node.frame).inclusive) < threshold &&
                                     !marks_cut_stack(tree_name(tree.names, node.frame)));
        stacks[id] = removed[id] ? stacks[node.caller]
                                 : profile_append_stack(folded, stacks[node.caller], node.frame);
    }
    profile_copy_rows(folded, merge->profile, stacks);
    TRY(profile_check(folded));
    profile_free(merge->profile);
    merge->profile = g_steal_pointer(&folded);
    return NULL;
}

CallTree merge_tree(Merge *merge)
{
    const Profile *profile = merge->profile;
    merge->row_nodes = g_renew(StackId, merge->row_nodes, profile->row_count);
    merge->thread_slices = g_renew(SliceId, merge->thread_slices, profile->thread_count);
    for (uint32_t row = 0; row < profile->row_count; row++)
        merge->row_nodes[row] = profile->rows[row].stack;
    for (ThreadId thread = 0; thread < profile->thread_count; thread++)
        merge->thread_slices[thread] = profile->threads[thread].tid;
    return (CallTree){
        .profile = profile,
        .names = profile->frames,
        .nodes = profile->stacks,
        .node_count = profile->stack_count,
        .row_nodes = merge->row_nodes,
        .metric = profile->default_metric,
        .thread_slices = merge->sliced ? merge->thread_slices : NULL,
    };
}

void merge_clear(Merge *merge)
{
    g_clear_pointer(&merge->profile, profile_free);
    g_clear_pointer(&merge->row_nodes, g_free);
    g_clear_pointer(&merge->thread_slices, g_free);
}
