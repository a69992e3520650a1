#include "lib/profile/sandwich.h"

Error *sandwich_add(Merge *merge, CallTree tree, FrameId method, SandwichHalf half)
{
    g_autofree Stack *nodes = g_memdup2(tree.nodes, tree.node_count * sizeof(Stack));
    g_autofree StackId *outermost = g_new0(StackId, tree.node_count); /* by node; 0 for none */
    for (StackId node = 1; node < tree.node_count; node++) {
        outermost[node] = outermost[nodes[node].caller] ?: nodes[node].frame == method ? node : 0;
        if (outermost[node] == node && half == SANDWICH_CALLEES)
            nodes[node].caller = 0;
    }
    g_autofree StackId *row_nodes = g_new(StackId, tree.profile->row_count);
    for (uint32_t row = 0; row < tree.profile->row_count; row++) {
        StackId node = tree.row_nodes[row];
        if (node == STACK_DROPPED || !outermost[node])
            row_nodes[row] = STACK_DROPPED;
        else
            row_nodes[row] = half == SANDWICH_CALLEES ? node : outermost[node];
    }
    tree.nodes = nodes;
    tree.row_nodes = row_nodes;
    tree.depth_first = false;
    return merge_add(merge, &tree);
}
