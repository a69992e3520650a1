#include "lib/heap/addresses.h"

#include <inttypes.h>

enum { PAGE_BITS = 11, MAX_RUNS_IN_PAGE = (1 << PAGE_BITS) / 8 };

typedef struct {
    NodeId first;
    uint32_t count;
    uint32_t next; /* another run of the same page, or 0 */
} Run;

static inline Run *run_at(const AddressIndex *index, uint32_t id)
{
    return &g_array_index(index->runs, Run, id);
}

static Error *add_run(AddressIndex *index, NodeId first, uint32_t count)
{
    uint64_t address = index->graph->addresses[first];
    uint32_t id = index->runs->len;
    g_array_append_val(index->runs, ((Run){first, count}));
    uint32_t last = idmap_intern(&index->pages, address >> PAGE_BITS, id);
    if (last == id)
        return NULL;
    for (int runs = 1; run_at(index, last)->next; last = run_at(index, last)->next)
        if (++runs > MAX_RUNS_IN_PAGE)
            return error_new(ERROR_BAD_DATA, "objects overlap at address 0x%" PRIx64, address);
    run_at(index, last)->next = id;
    return NULL;
}

Error *address_index_init(AddressIndex *index, const HeapGraph *graph)
{
    *index = (AddressIndex){graph, .runs = g_array_new(false, true, sizeof(Run))};
    g_array_set_size(index->runs, 1);
    const uint64_t *addresses = graph->addresses;
    for (NodeId first = 0, end; first < graph->node_count; first = end) {
        for (end = first + 1; end < graph->node_count && addresses[end] > addresses[end - 1] &&
                              addresses[end] >> PAGE_BITS == addresses[first] >> PAGE_BITS;)
            end++;
        TRY(add_run(index, first, end - first));
    }
    return NULL;
}

void address_index_clear(AddressIndex *index)
{
    idmap_clear(&index->pages);
    g_clear_pointer(&index->runs, g_array_unref);
}

NodeId address_index_find(const AddressIndex *index, uint64_t address)
{
    const uint64_t *addresses = index->graph->addresses;
    for (uint32_t id = idmap_get(&index->pages, address >> PAGE_BITS); id;
         id = run_at(index, id)->next) {
        NodeId node = run_at(index, id)->first;
        for (uint32_t count = run_at(index, id)->count; count > 1; count -= count / 2)
            node += addresses[node + count / 2] <= address ? count / 2 : 0;
        if (addresses[node] == address)
            return node;
    }
    return NO_NODE;
}
