#include <math.h>
#include <string.h>
#include <zlib.h>

#include "lib/base/cursor.h"
#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/formats/pprof.h"

typedef struct {
    FILE *out;
    z_stream gzip;
    GByteArray *file, *record, *inner; /* three levels of message */
    GHashTable *strings;               /* borrowed text to its index, plus one */

    /* pprof's values are whole numbers, so times become nanoseconds and other sums are rounded. */
    double scales[MAX_METRICS], remainders[MAX_METRICS];
} Writer;

static void put_number(GByteArray *message, unsigned field, uint64_t value)
{
    append_varint(message, field << 3 | WIRE_VARINT);
    append_varint(message, value);
}

static void put_bytes(GByteArray *message, unsigned field, const void *data, size_t size)
{
    append_varint(message, field << 3 | WIRE_BYTES);
    append_varint(message, size);
    g_byte_array_append(message, data, size);
}

/* Moves the content of `inner` into a field of `message`. */
static void put_message(GByteArray *message, unsigned field, GByteArray *inner)
{
    put_bytes(message, field, inner->data, inner->len);
    g_byte_array_set_size(inner, 0);
}

static uint64_t string_index(Writer *writer, const char *text)
{
    size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->strings, text));
    if (!known) {
        known = g_hash_table_size(writer->strings) + 1;
        g_hash_table_insert(writer->strings, (char *)text, GSIZE_TO_POINTER(known));
        put_bytes(writer->file, PPROF_STRING, text, strlen(text));
    }
    return known - 1;
}

static void flush(Writer *writer, int mode)
{
    uint8_t packed[16 * KIB];
    writer->gzip.next_in = writer->file->data;
    writer->gzip.avail_in = writer->file->len;
    do {
        writer->gzip.next_out = packed;
        writer->gzip.avail_out = sizeof(packed);
        deflate(&writer->gzip, mode);
        fwrite(packed, 1, sizeof(packed) - writer->gzip.avail_out, writer->out);
    } while (writer->gzip.avail_out == 0);
    g_byte_array_set_size(writer->file, 0);
}

static void finish_record(Writer *writer, unsigned field)
{
    put_message(writer->file, field, writer->record);
    if (writer->file->len > 64 * KIB)
        flush(writer, Z_NO_FLUSH);
}

static void write_header(Writer *writer, const Profile *profile)
{
    string_index(writer, "");
    for (uint32_t i = 0; i < profile->metric_count; i++) {
        const Metric *metric = &profile->metrics[i];
        double unit_ns = unit_nanoseconds(metric->unit);
        writer->scales[i] = unit_ns ?: 1;
        const char *unit = i == 0 ? "count" : unit_ns ? UNIT_NANOSECONDS : metric->unit;
        put_number(writer->record, PPROF_TYPE_NAME, string_index(writer, metric->name));
        put_number(writer->record, PPROF_TYPE_UNIT, string_index(writer, unit));
        finish_record(writer, PPROF_SAMPLE_TYPE);
    }
    put_number(writer->file, PPROF_DEFAULT_SAMPLE_TYPE,
               string_index(writer, profile->metrics[profile->default_metric].name));
    put_number(writer->file, PPROF_TIME_NANOS, (uint64_t)profile->origin.started_at_us * NS_PER_US);
    put_number(writer->file, PPROF_DURATION_NANOS, profile->origin.duration_ns);
}

/* A function and a location for each frame, both with the frame's id. */
static void write_frames(Writer *writer, const FrameTable *frames)
{
    for (FrameId id = 1; id < frames->count; id++) {
        put_number(writer->record, PPROF_ID, id);
        put_number(writer->record, PPROF_FUNCTION_NAME,
                   string_index(writer, frames->frames[id].name));
        finish_record(writer, PPROF_FUNCTION);

        put_number(writer->record, PPROF_ID, id);
        put_number(writer->inner, PPROF_LINE_FUNCTION, id);
        put_message(writer->record, PPROF_LOCATION_LINE, writer->inner);
        finish_record(writer, PPROF_LOCATION);
    }
}

static void put_label(Writer *writer, const char *key, const char *text, uint64_t number)
{
    if (!*text && !number)
        return;
    put_number(writer->inner, PPROF_LABEL_KEY, string_index(writer, key));
    if (*text)
        put_number(writer->inner, PPROF_LABEL_TEXT, string_index(writer, text));
    else
        put_number(writer->inner, PPROF_LABEL_NUMBER, number);
    put_message(writer->record, PPROF_SAMPLE_LABEL, writer->inner);
}

/* What rounding takes from one sample goes to the next, so that the total stays. */
static Error *put_values(Writer *writer, const Profile *profile, uint32_t row)
{
    for (uint32_t i = 0; i < profile->metric_count; i++) {
        double exact = profile_values(profile, row)[i] * writer->scales[i] + writer->remainders[i];
        if (fabs(exact) >= 0x1p63)
            return error_new(ERROR_LIMIT, "a weight of %g is too large for pprof", exact);
        writer->remainders[i] = exact - rint(exact);
        append_varint(writer->inner, llrint(exact));
    }
    put_message(writer->record, PPROF_SAMPLE_VALUE, writer->inner);
    return NULL;
}

static Error *write_profile(Writer *writer, const Profile *profile, const ExportTree *tree)
{
    write_header(writer, profile);
    write_frames(writer, tree->calls->frames);
    for (uint32_t row = 0; row < profile->row_count; row++) {
        for (StackId id = tree->of_row[row]; id; id = tree->calls->stacks[id].caller)
            append_varint(writer->inner, tree->calls->stacks[id].frame);
        put_message(writer->record, PPROF_SAMPLE_LOCATION, writer->inner);
        TRY(put_values(writer, profile, row));
        const Thread *thread = &profile->threads[profile->rows[row].thread];
        put_label(writer, "pid", "", thread->pid);
        put_label(writer, "tid", "", thread->tid);
        put_label(writer, "process", thread->process, 0);
        put_label(writer, "thread", thread->name, 0);
        finish_record(writer, PPROF_SAMPLE);
    }
    flush(writer, Z_FINISH);
    return NULL;
}

Error *pprof_write(const Profile *profile, FILE *out)
{
    g_autoptr(ExportTree) tree = NULL;
    TRY(export_tree(profile, WITHOUT_THREAD_FRAMES, &tree));
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_autoptr(GByteArray) record = g_byte_array_new();
    g_autoptr(GByteArray) inner = g_byte_array_new();
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    Writer writer = {
        .out = out, .file = file, .record = record, .inner = inner, .strings = strings};
    enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new(ERROR_FAILED, "out of memory for gzip");
    Error *error = write_profile(&writer, profile, tree);
    deflateEnd(&writer.gzip);
    return error;
}
