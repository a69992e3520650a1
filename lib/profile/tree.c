#include "lib/profile/tree.h"

#include <math.h>
#include <string.h>

double *tree_exclusive(const CallTree *tree)
{
    double *values = g_new0(double, tree->node_count);
    for (uint32_t row = 0; row < tree->profile->row_count; row++)
        if (tree->row_nodes[row] != STACK_DROPPED)
            values[tree->row_nodes[row]] += tree_row_value(tree, row);
    return values;
}

void tree_accumulate(const CallTree *tree, double *values)
{
    for (StackId node = tree->node_count - 1; node > 0; node--)
        values[tree->nodes[node].caller] += values[node];
}

static int compare_row_slices(const void *a, const void *b, void *tree)
{
    SliceId left = tree_row_slice(tree, *(const uint32_t *)a);
    SliceId right = tree_row_slice(tree, *(const uint32_t *)b);
    return (left > right) - (left < right);
}

/* The rows that were kept, slice by slice, and in their own order within each. */
static GArray *rows_by_slice(const CallTree *tree)
{
    GArray *rows = g_array_sized_new(false, false, sizeof(uint32_t), tree->profile->row_count);
    bool sorted = true;
    SliceId latest = 0;
    for (uint32_t row = 0; row < tree->profile->row_count; row++) {
        if (tree->row_nodes[row] == STACK_DROPPED)
            continue;
        g_array_append_val(rows, row);
        sorted &= tree_row_slice(tree, row) >= latest;
        latest = tree_row_slice(tree, row);
    }
    if (!sorted)
        g_array_sort_with_data(rows, compare_row_slices, (void *)tree);
    return rows;
}

/* Appends those of `leaf` and its callers that are not listed yet, and returns the new count. */
static uint32_t list_path(const CallTree *tree, StackId leaf, bool *listed, StackId *nodes,
                          uint32_t count)
{
    for (StackId node = leaf; !listed[node]; node = tree->nodes[node].caller)
        count++;
    uint32_t at = count;
    for (StackId node = leaf; !listed[node]; node = tree->nodes[node].caller) {
        listed[node] = true;
        nodes[--at] = node;
    }
    return count;
}

void tree_each_slice(const CallTree *tree, SliceVisitor visit, void *context)
{
    g_autoptr(GArray) rows = rows_by_slice(tree);
    g_autofree bool *listed = g_new0(bool, tree->node_count);
    g_autofree StackId *nodes = g_new0(StackId, tree->node_count);
    g_autofree double *values = g_new0(double, tree->node_count);

    for (uint32_t at = 0; at < rows->len;) {
        const uint32_t *first = &g_array_index(rows, uint32_t, at);
        Slice slice = {tree_row_slice(tree, *first), first, nodes, .node_count = 1, values};
        listed[0] = true;
        for (; at < rows->len && tree_row_slice(tree, first[slice.row_count]) == slice.id; at++) {
            uint32_t row = first[slice.row_count++];
            values[tree->row_nodes[row]] += tree_row_value(tree, row);
            slice.node_count =
                list_path(tree, tree->row_nodes[row], listed, nodes, slice.node_count);
        }
        visit(tree, &slice, context);
        for (uint32_t i = 0; i < slice.node_count; i++) {
            listed[nodes[i]] = false;
            values[nodes[i]] = 0;
        }
    }
}

void slice_accumulate(const CallTree *tree, const Slice *slice)
{
    for (uint32_t i = slice->node_count - 1; i > 0; i--)
        slice->values[tree->nodes[slice->nodes[i]].caller] += slice->values[slice->nodes[i]];
}

/* Cells are numbered from 1. */
static BreakdownCell *cell_at(const Breakdown *breakdown, uint32_t number)
{
    return number ? &g_array_index(breakdown->cells, BreakdownCell, number - 1) : NULL;
}

void breakdown_add(Breakdown *breakdown, uint32_t key, SliceId slice, double value)
{
    if (!breakdown->cells)
        breakdown->cells = g_array_new(false, false, sizeof(BreakdownCell));
    uint32_t fresh = breakdown->cells->len + 1;
    uint32_t number = idmap_intern(&breakdown->cell_index, idmap_pair(key, slice), fresh);
    if (number != fresh) {
        g_array_index(breakdown->cells, BreakdownCell, number - 1).value += value;
        return;
    }
    BreakdownCell cell = {slice, .value = value};
    uint32_t first = idmap_intern(&breakdown->first_cells, key, fresh);
    if (first != fresh) {
        BreakdownCell *head = &g_array_index(breakdown->cells, BreakdownCell, first - 1);
        cell.next = head->next;
        head->next = fresh;
    }
    g_array_append_val(breakdown->cells, cell);
}

const BreakdownCell *breakdown_next(const Breakdown *breakdown, uint32_t key,
                                    const BreakdownCell *previous)
{
    return cell_at(breakdown, previous ? previous->next : idmap_get(&breakdown->first_cells, key));
}

void breakdown_clear(Breakdown *breakdown)
{
    idmap_clear(&breakdown->cell_index);
    idmap_clear(&breakdown->first_cells);
    g_clear_pointer(&breakdown->cells, g_array_unref);
}

int compare_costs(double left, const char *left_name, double right, const char *right_name)
{
    if (fabs(left) != fabs(right))
        return fabs(left) > fabs(right) ? -1 : 1;
    return strcmp(left_name, right_name);
}
