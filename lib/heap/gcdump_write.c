#include <inttypes.h>
#include <string.h>

#include "lib/base/cursor.h"
#include "lib/heap/gcdump.h"
#include "lib/heap/gcdump_layout.h"

enum { BUFFER_BYTES = 64 * 1024, MAX_NUMBER_BYTES = 8, UNDEFINED_NODE_BYTES = 2 };

/* Without a file it only counts. */
typedef struct {
    FILE *file;
    uint64_t flushed;
    size_t used;
    uint8_t buffer[BUFFER_BYTES];
} Writer;

static void flush(Writer *out)
{
    if (out->file)
        fwrite(out->buffer, 1, out->used, out->file); /* ferror tells at the end */
    out->flushed += out->used;
    out->used = 0;
}

static inline uint64_t position(const Writer *out)
{
    return out->flushed + out->used;
}

static inline void put(Writer *out, uint64_t value, size_t size)
{
    if (G_UNLIKELY(out->used + MAX_NUMBER_BYTES > BUFFER_BYTES))
        flush(out);
    value = htole64(value);
    size_t used = out->used;
    memcpy(out->buffer + used, &value, sizeof(value));
    out->used = used + size;
}

static void put_unit(Writer *out, uint32_t unit)
{
    char bytes[6];
    int size = g_unichar_to_utf8(unit, bytes);
    for (int i = 0; i < size; i++)
        put(out, (uint8_t)bytes[i], 1);
}

/* The length counts UTF-16 units, and each half of a surrogate pair is encoded alone. */
static void put_string(Writer *out, const char *text)
{
    glong length = -1;
    g_autofree gunichar2 *units = text ? g_utf8_to_utf16(text, -1, NULL, &length, NULL) : NULL;
    put(out, (uint64_t)length, 4);
    for (glong i = 0; units && i < length; i++)
        put_unit(out, units[i]);
}

static inline size_t packed_size(int32_t value)
{
    uint32_t magnitude = value < 0 ? ~(uint32_t)value : (uint32_t)value;
    return g_bit_storage(magnitude) / 7 + 1;
}

/* Signed, seven bits a byte, most significant first. */
static inline void put_packed(Writer *out, int32_t value)
{
    size_t size = packed_size(value);
    uint64_t bytes = value & 0x7f;
    for (size_t i = 1; i < size; i++)
        bytes = bytes << 8 | 0x80 | ((value >> (7 * i)) & 0x7f);
    put(out, bytes, size);
}

/* Returns where the class is described, which later objects of it refer to. */
static uint64_t begin_object(Writer *out, const char *class_name, int version, int reader_version)
{
    put(out, GCDUMP_BEGIN, 1);
    uint64_t described_at = position(out);
    put(out, GCDUMP_BEGIN, 1);
    put(out, GCDUMP_NULL, 1);
    put(out, version, 4);
    put(out, reader_version, 4);
    put_string(out, class_name);
    put(out, GCDUMP_END, 1);
    return described_at;
}

static inline int32_t stored_size(const HeapGraph *graph, NodeId node)
{
    return (int32_t)MIN(graph->sizes[node], INT32_MAX);
}

static inline void put_node(Writer *out, const HeapGraph *graph, const int32_t *usual_sizes,
                            NodeId node)
{
    int32_t type = (int32_t)graph->node_types[node], size = stored_size(graph, node);
    put_packed(out, 2 * type + (size != usual_sizes[type]));
    if (size != usual_sizes[type])
        put_packed(out, size);
    put_packed(out, (int32_t)(graph->first_edges[node + 1] - graph->first_edges[node]));
    FOR_EACH_EDGE (edge, graph, node)
        put_packed(out, (int32_t)(graph->edges[edge] - node));
}

static inline size_t node_bytes(const HeapGraph *graph, const int32_t *usual_sizes, NodeId node)
{
    int32_t type = (int32_t)graph->node_types[node], size = stored_size(graph, node);
    size_t bytes = packed_size(2 * type) + (size != usual_sizes[type] ? packed_size(size) : 0) +
                   packed_size((int32_t)(graph->first_edges[node + 1] - graph->first_edges[node]));
    FOR_EACH_EDGE (edge, graph, node)
        bytes += packed_size((int32_t)(graph->edges[edge] - node));
    return bytes;
}

static void put_graph(Writer *out, const HeapGraph *graph)
{
    g_autofree int32_t *usual_sizes = g_new0(int32_t, graph->types->len);
    uint64_t total = 0;
    for (NodeId node = graph->node_count; node-- > 0;)
        total += usual_sizes[graph->node_types[node]] = stored_size(graph, node);

    begin_object(out, CLASS_GRAPH, 1, 0);
    put(out, total, 8);
    put(out, graph->root, 4);
    put(out, graph->types->len, 4);
    for (uint32_t type = 0; type < graph->types->len; type++) {
        put_string(out, heap_type(graph, type)->name);
        put(out, usual_sizes[type], 4);
        put_string(out, heap_type(graph, type)->module);
    }

    /* Microsoft's reader takes a node at offset 0 of the blob for one that was never defined. */
    uint64_t offset = UNDEFINED_NODE_BYTES;
    put(out, graph->node_count, 4);
    for (NodeId node = 0; node < graph->node_count; node++) {
        put(out, offset, 4);
        offset += node_bytes(graph, usual_sizes, node);
    }
    put(out, offset, 4);
    put(out, 0, UNDEFINED_NODE_BYTES);
    for (NodeId node = 0; node < graph->node_count; node++)
        put_node(out, graph, usual_sizes, node);

    put(out, graph->node_count, 4);
    for (NodeId node = 0; node < graph->node_count; node++)
        put(out, graph->addresses[node], 8);
    put(out, GCDUMP_BYTE, 1);
    put(out, graph->is_64_bit, 1);
    put(out, GCDUMP_END, 1);
}

static void put_ranges(Writer *out, const HeapGraph *graph)
{
    const HeapRange *ranges = (const HeapRange *)graph->ranges->data;
    uint64_t total = 0, described_at = 0;
    for (uint32_t i = 0; i < graph->ranges->len; i++)
        total += ranges[i].end - ranges[i].start;
    begin_object(out, CLASS_DOTNET_HEAP, 0, 0);
    put(out, total, 8);
    put(out, graph->ranges->len, 4);
    for (uint32_t i = 0; i < graph->ranges->len; i++) {
        if (described_at) {
            put(out, GCDUMP_BEGIN, 1);
            put(out, GCDUMP_REFERENCE, 1);
            put(out, described_at, 4);
        } else {
            described_at = begin_object(out, CLASS_SEGMENT, 1, 1);
        }
        put(out, ranges[i].start, 8);
        put(out, ranges[i].end, 8);
        for (int generation = 0; generation < GCDUMP_GENERATIONS; generation++)
            put(out, generation == ranges[i].generation ? ranges[i].end : 0, 8);
        put(out, GCDUMP_END, 1);
    }
    put(out, GCDUMP_END, 1);
}

/* The warnings come in plain words too, since PerfView shows the log. */
static char *make_log(const HeapGraph *graph, const Origin *origin)
{
    g_autoptr(json_t) note = origin_to_json(origin);
    json_t *sizes = json_array();
    json_object_set_new(note, "huge_objects", sizes);
    for (NodeId node = 0; node < graph->node_count; node++)
        if (graph->sizes[node] > INT32_MAX)
            json_array_append_new(sizes, json_pack("{sI sI}", "node", (json_int_t)node, "bytes",
                                                   (json_int_t)graph->sizes[node]));
    g_autofree char *text = json_to_text(note);
    GString *log = g_string_new(GCDUMP_NOTE_PREFIX);
    g_string_append_printf(log, "%s\n", text);
    for (size_t i = 0; i < json_array_size(origin->warnings); i++)
        g_string_append_printf(log, "WARNING: %s\n", json_nth_text(origin->warnings, i) ?: "");
    return g_string_free(log, false);
}

static void put_file(Writer *out, const HeapGraph *graph, const Origin *origin, const char *log)
{
    static const uint32_t float_one = 0x3f800000;
    const json_t *process = json_array_get(origin->processes, 0);
    put_string(out, GCDUMP_SIGNATURE);
    begin_object(out, CLASS_DUMP, GCDUMP_VERSION, GCDUMP_TAGGED_VERSION);
    put_graph(out, graph);
    put(out, graph->is_64_bit, 1);
    put(out, float_one, 4); /* the multipliers of counts and sizes */
    put(out, float_one, 4);
    put(out, GCDUMP_NULL, 1); /* no JavaScript heap */
    put_ranges(out, graph);
    put_string(out, log);
    put(out,
        origin->started_at_us ? UNIX_EPOCH_TICKS + (uint64_t)origin->started_at_us * TICKS_PER_US
                              : 0,
        8);
    put_string(out, json_get_text(origin->labels, "host"));
    put_string(out, json_get_text(process, "name"));
    put(out, json_get_integer(process, "pid"), 4);
    put(out, 0, 8); /* committed memory and working set */
    put(out, 0, 8);
    put(out, 0, 4); /* no multipliers by type */
    put(out, GCDUMP_END, 1);
    put(out, GCDUMP_END, 1);

    uint64_t references_at = position(out);
    put(out, 0, 4); /* an empty table of forward references */
    put(out, references_at, 4);
    put(out, references_at + 4, 4);
    flush(out);
}

/* Counting costs as much as writing, so it is left to graphs that could be too large. */
static bool surely_fits(const HeapGraph *graph)
{
    enum { WORST_NODE_BYTES = 27, WORST_EDGE_BYTES = 5 };
    return WORST_NODE_BYTES * (uint64_t)graph->node_count +
               WORST_EDGE_BYTES * (uint64_t)graph->first_edges[graph->node_count] <
           GIB;
}

Error *gcdump_write(const HeapGraph *graph, const Origin *origin, FILE *out)
{
    g_autofree char *log = make_log(graph, origin);
    g_autofree Writer *writer = g_new0(Writer, 1);
    if (!surely_fits(graph))
        put_file(writer, graph, origin, log);
    if (writer->flushed > INT32_MAX)
        return error_hint(error_new(ERROR_LIMIT,
                                    "%" PRIu32 " objects take %" PRIu64
                                    " MiB, and a .gcdump holds at most 2 GiB",
                                    graph->node_count, writer->flushed / MIB),
                          "--max-nodes %" PRIu64 " keeps what fits",
                          graph->node_count * UINT64_C(1900) / (writer->flushed / MIB));

    writer->file = out;
    writer->flushed = 0;
    put_file(writer, graph, origin, log);
    return fflush(out) != 0 || ferror(out) ? error_errno("writing the .gcdump") : NULL;
}
