#include "lib/profile/outline.h"

#include <string.h>

/* With its parent's key, that of a line which stands for the children left out. */
#define OTHER_KEY_BIT (UINT32_C(1) << 31)

/* A node of the outline's tree. Siblings lie side by side, heaviest first. */
typedef struct {
    OutlineLine line;
    uint32_t parent;
    uint32_t first_child, child_count, shown_children;
    uint32_t first_climber, climber_count; /* inverted: the rows that pass through it */
    StackId node;                          /* otherwise */
    bool on_path;
} Branch;

/* A row on its way from its innermost frame to the root. */
typedef struct {
    uint32_t row;
    StackId node; /* the next one to visit */
} Climber;

typedef struct {
    const CallTree *tree;
    OutlineOptions options;
    GArray *branches;

    double *exclusive, *inclusive; /* by node */
    StackId *first_callee, *next_callee;

    Climber *climbers;
    uint64_t steps;
} Builder;

static void builder_clear(Builder *builder)
{
    g_array_unref(builder->branches);
    g_free(builder->exclusive);
    g_free(builder->inclusive);
    g_free(builder->first_callee);
    g_free(builder->next_callee);
    g_free(builder->climbers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Builder, builder_clear)

/* Adding a branch may move the others. */
static Branch *branch_at(const Builder *builder, uint32_t index)
{
    return &g_array_index(builder->branches, Branch, index);
}

static void plant_root(Builder *builder)
{
    const CallTree *tree = builder->tree;
    Branch root = {.on_path = true};
    if (builder->options.inverted) {
        builder->climbers = g_new(Climber, tree->profile->row_count);
        for (uint32_t row = 0; row < tree->profile->row_count; row++) {
            builder->climbers[root.climber_count++] = (Climber){row, tree->row_nodes[row]};
            root.line.inclusive += tree_row_value(tree, row);
        }
    } else {
        builder->exclusive = tree_exclusive(tree);
        builder->inclusive = tree_exclusive(tree);
        tree_accumulate(tree, builder->inclusive);
        builder->first_callee = g_new0(StackId, tree->node_count);
        builder->next_callee = g_new0(StackId, tree->node_count);
        for (StackId node = 1; node < tree->node_count; node++) {
            builder->next_callee[node] = builder->first_callee[tree->nodes[node].caller];
            builder->first_callee[tree->nodes[node].caller] = node;
        }
        root.line.inclusive = builder->inclusive[0];
    }
    g_array_append_val(builder->branches, root);
}

static void add_callees(Builder *builder, uint32_t parent)
{
    StackId caller = branch_at(builder, parent)->node;
    branch_at(builder, parent)->line.exclusive = builder->exclusive[caller];
    for (StackId node = builder->first_callee[caller]; node; node = builder->next_callee[node]) {
        Branch child = {
            .line = {builder->tree->nodes[node].frame, .inclusive = builder->inclusive[node]},
            .parent = parent,
            .node = node};
        g_array_append_val(builder->branches, child);
    }
}

static int compare_climbers(const void *a, const void *b, void *context)
{
    const Stack *nodes = context;
    FrameId left = nodes[((const Climber *)a)->node].frame;
    FrameId right = nodes[((const Climber *)b)->node].frame;
    return (left > right) - (left < right);
}

/* Sorts the parent's climbers by their next frame, and makes a child of each run. */
static void add_callers(Builder *builder, uint32_t parent)
{
    const Stack *nodes = builder->tree->nodes;
    uint32_t at = branch_at(builder, parent)->first_climber;
    uint32_t end = at + branch_at(builder, parent)->climber_count;
    Climber *climbers = builder->climbers;
    builder->steps += end - at;
    for (uint32_t i = at + 1; i < end; i++) {
        if (nodes[climbers[i].node].frame != nodes[climbers[at].node].frame) {
            qsort_r(climbers + at, end - at, sizeof(Climber), compare_climbers, (void *)nodes);
            builder->steps += (uint64_t)(end - at) * g_bit_storage(end - at);
            break;
        }
    }
    while (at < end) {
        Branch child = {
            .line.name = nodes[climbers[at].node].frame, .parent = parent, .first_climber = at};
        for (; at < end && nodes[climbers[at].node].frame == child.line.name; at++) {
            child.line.inclusive += tree_row_value(builder->tree, climbers[at].row);
            child.climber_count++;
            climbers[at].node = nodes[climbers[at].node].caller;
        }
        if (child.line.name)
            g_array_append_val(builder->branches, child);
        else
            branch_at(builder, parent)->line.exclusive = child.line.inclusive;
    }
}

static int compare_branches(const Builder *builder, const Branch *left, const Branch *right,
                            OutlineOrder order)
{
    const char *left_name = tree_name(builder->tree->names, left->line.name);
    const char *right_name = tree_name(builder->tree->names, right->line.name);
    if (order == OUTLINE_BY_INCLUSIVE)
        return compare_costs(left->line.inclusive, left_name, right->line.inclusive, right_name);
    if (order == OUTLINE_BY_EXCLUSIVE)
        return compare_costs(left->line.exclusive, left_name, right->line.exclusive, right_name);
    return strcmp(left_name, right_name);
}

static int compare_weights(const void *a, const void *b, void *builder)
{
    return compare_branches(builder, a, b, OUTLINE_BY_INCLUSIVE);
}

static int compare_for_listing(const void *a, const void *b, void *builder)
{
    return compare_branches(builder, a, b, ((const Builder *)builder)->options.order);
}

static void sort_children(Builder *builder, const Branch *parent, uint32_t count,
                          GCompareDataFunc compare)
{
    if (count > 1)
        qsort_r(branch_at(builder, parent->first_child), count, sizeof(Branch), compare, builder);
}

/* Ties go to the name, then to the parent shown first, so the order of the input has no say. */
static int compare_candidates(const void *a, const void *b, void *context)
{
    const Builder *builder = context;
    const Branch *left = branch_at(builder, GPOINTER_TO_UINT(a));
    const Branch *right = branch_at(builder, GPOINTER_TO_UINT(b));
    return compare_weights(left, right, context)
               ?: (int)branch_at(builder, left->parent)->line.key -
                      (int)branch_at(builder, right->parent)->line.key;
}

static void offer_next_child(const Builder *builder, uint32_t parent, GTree *candidates)
{
    const Branch *branch = branch_at(builder, parent);
    void *child = GUINT_TO_POINTER(branch->first_child + branch->shown_children);
    if (branch->shown_children == branch->child_count)
        return;
    if (branch->shown_children == 0 || !branch_at(builder, branch->first_child)->on_path)
        g_tree_insert(candidates, child, NULL);
}

uint32_t outline_path_key(const char *name)
{
    uint32_t hash = 2166136261U;
    for (const char *at = name; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 16777619U;
    return hash & 0xffffff;
}

/* Puts the child that the path leads to first. */
static void follow_path(Builder *builder, const Branch *parent)
{
    if (!parent->on_path || parent->line.depth >= builder->options.path_length)
        return;
    for (uint32_t i = 0; i < parent->child_count; i++) {
        Branch *first = branch_at(builder, parent->first_child), child = first[i];
        if (outline_path_key(tree_name(builder->tree->names, child.line.name)) ==
            builder->options.path[parent->line.depth]) {
            child.on_path = true;
            first[i] = *first;
            *first = child;
            return;
        }
    }
}

static void expand(Builder *builder, uint32_t index, GTree *candidates)
{
    uint32_t first_child = builder->branches->len;
    if (builder->options.inverted)
        add_callers(builder, index);
    else
        add_callees(builder, index);
    Branch *branch = branch_at(builder, index);
    branch->first_child = first_child;
    branch->child_count = builder->branches->len - first_child;
    sort_children(builder, branch, branch->child_count, compare_weights);
    follow_path(builder, branch);
    offer_next_child(builder, index, candidates);
}

static Error *grow(Builder *builder)
{
    g_autoptr(GTree) candidates = g_tree_new_with_data(compare_candidates, builder);
    expand(builder, 0, candidates);
    for (uint32_t shown = 1; shown <= builder->options.limit && g_tree_nnodes(candidates);
         shown++) {
        if (shown > MAX_OUTLINE_LINES || builder->steps > MAX_INVERSION_STEPS)
            return error_hint(
                error_new(ERROR_LIMIT, "the tree is too large to show past %u nodes", shown - 1),
                "give a lower --limit, or --fold-percent");
        void *heaviest = g_tree_node_key(g_tree_node_first(candidates));
        g_tree_remove(candidates, heaviest);
        Branch *branch = branch_at(builder, GPOINTER_TO_UINT(heaviest));
        Branch *parent = branch_at(builder, branch->parent);
        branch->line.key = shown;
        branch->line.depth = parent->line.depth + 1;
        parent->shown_children++;
        offer_next_child(builder, branch->parent, candidates);
        expand(builder, GPOINTER_TO_UINT(heaviest), candidates);
    }
    return NULL;
}

typedef struct {
    Breakdown *breakdown;
    const uint32_t *keys; /* by node; 0 for one that is not shown */
} SliceSums;

static void add_slice(const CallTree *tree, const Slice *slice, void *context)
{
    const SliceSums *sums = context;
    slice_accumulate(tree, slice);
    for (uint32_t i = 0; i < slice->node_count; i++) {
        StackId node = slice->nodes[i];
        if (node == 0 || sums->keys[node])
            breakdown_add(sums->breakdown, sums->keys[node], slice->id, slice->values[node]);
    }
}

static void break_down(const Builder *builder, Breakdown *breakdown)
{
    const CallTree *tree = builder->tree;
    g_autofree uint32_t *keys = g_new0(uint32_t, tree->node_count);
    for (uint32_t index = 0; index < builder->branches->len; index++) {
        const Branch *branch = branch_at(builder, index);
        uint32_t key = branch->line.key;
        if (index > 0 && !key && !builder->options.other)
            continue;
        if (index > 0 && !key)
            key = OTHER_KEY_BIT | branch_at(builder, branch->parent)->line.key;
        keys[branch->node] = key;
        for (uint32_t i = 0; i < branch->climber_count; i++) {
            uint32_t row = builder->climbers[branch->first_climber + i].row;
            breakdown_add(breakdown, key, tree_row_slice(tree, row), tree_row_value(tree, row));
        }
    }
    if (!builder->options.inverted)
        tree_each_slice(tree, add_slice, &(SliceSums){breakdown, keys});
}

/* Returns its index. */
static uint32_t add_other(Builder *builder, OutlineLine parent)
{
    Branch other = {.line = {builder->options.other, OTHER_KEY_BIT | parent.key, parent.depth + 1,
                             .inclusive = parent.left_out}};
    g_array_append_val(builder->branches, other);
    return builder->branches->len - 1;
}

static GArray *list_lines(Builder *builder)
{
    GArray *lines = g_array_new(false, false, sizeof(OutlineLine));
    g_autoptr(GArray) pending = g_array_new(false, true, sizeof(uint32_t));
    g_array_set_size(pending, 1);
    while (pending->len > 0) {
        uint32_t index = g_array_index(pending, uint32_t, pending->len - 1);
        Branch *branch = branch_at(builder, index);
        g_array_set_size(pending, pending->len - 1);
        branch->line.left_out_count = branch->child_count - branch->shown_children;
        for (uint32_t i = branch->shown_children; i < branch->child_count; i++)
            branch->line.left_out += branch_at(builder, branch->first_child + i)->line.inclusive;
        g_array_append_val(lines, branch->line);
        if (builder->options.other && branch->line.left_out_count) {
            uint32_t other = add_other(builder, branch->line);
            g_array_append_val(pending, other);
            branch = branch_at(builder, index);
        }

        sort_children(builder, branch, branch->shown_children, compare_for_listing);
        for (uint32_t i = branch->shown_children; i-- > 0;) {
            uint32_t child = branch->first_child + i;
            g_array_append_val(pending, child);
        }
    }
    return lines;
}

Error *outline_build(const CallTree *tree, OutlineOptions options, Outline *ret)
{
    g_auto(Builder) builder = {tree, options, g_array_new(false, false, sizeof(Branch))};
    plant_root(&builder);
    TRY(grow(&builder));
    *ret = (Outline){0};
    if (tree->thread_slices)
        break_down(&builder, &ret->by_slice);
    ret->lines = list_lines(&builder);
    return NULL;
}

void outline_clear(Outline *outline)
{
    g_clear_pointer(&outline->lines, g_array_unref);
    breakdown_clear(&outline->by_slice);
}
