/*
 * The input is a list of events, and not a file, so that every one reaches what reads its meaning:
 * a byte each for the type, the thread, the step in time and the payload's size, then the payload.
 */
#include <math.h>

#include "lib/dotnet/encoder.h"
#include "lib/dotnet/event_printer.h"
#include "lib/dotnet/known_events.h"
#include "lib/dotnet/nettrace.h"
#include "lib/profile/costs.h"
#include "tests/fuzz/fuzz.h"

enum { STACKS = 4, TICKS_PER_SECOND = 1000 };

static uint32_t define_types(GByteArray *file)
{
    uint32_t count = 0;
    g_autoptr(EventEncoder) encoder = event_encoder_new();
    for (const KnownEvent *known = known_events; known->provider; known++) {
        if (known->meaning == MEANS_NOTHING ||
            (known->meaning == MEANS_BOOKKEEPING && known->id != 0))
            continue;
        g_autoptr(GByteArray) row = g_byte_array_new();

        append_little_endian(row, ++count, 4);
        append_utf16(row, known->provider);
        append_little_endian(row, known->id, 4);
        append_utf16(row, known->name ?: "Other");
        event_encoder_add(encoder, &(EventHeader){0}, cursor_over_array(row));
    }
    event_encoder_flush(encoder, file, 0, BLOCK_METADATA);
    return count;
}

static void begin_file(GByteArray *file)
{
    append_trace_header(file, &(TraceHeader){0, 0, TICKS_PER_SECOND, 8, .pid = 1, .processors = 1});

    g_autoptr(GByteArray) stacks = g_byte_array_new();
    append_little_endian(stacks, 1 | (uint64_t)STACKS << 32, 8);
    for (uint64_t depth = 1; depth <= STACKS; depth++) {
        append_little_endian(stacks, depth * 8, 4);
        for (uint64_t at = depth; at > 0; at--)
            append_little_endian(stacks, at << 8, 8);
    }
    append_block(file, 0, BLOCK_STACKS, cursor_over_array(stacks));
}

static GByteArray *make_file(Cursor in)
{
    GByteArray *file = g_byte_array_new();
    begin_file(file);
    uint32_t count = define_types(file);
    g_assert(count > 0);
    g_autoptr(EventEncoder) encoder = event_encoder_new();
    for (EventHeader event = {0}; cursor_more(&in);) {
        event.metadata_id = 1 + cursor_u8(&in) % count;
        uint8_t place = cursor_u8(&in);
        event.thread_id = place % 16;
        event.stack_id = place / 16;
        event.ticks += cursor_u8(&in);
        event.sequence++;
        uint8_t size = cursor_u8(&in);
        event_encoder_add(encoder, &event, cursor_sub(&in, MIN(size, cursor_left(&in))));
    }
    event_encoder_flush(encoder, file, 0, BLOCK_EVENTS);
    append_little_endian(file, TAG_NULL, 1);
    return file;
}

static void read_with(const Input *input, ReadOptions options)
{
    g_autoptr(Profile) profile = profile_new(NULL, &options);
    g_autoptr(Error) error = nettrace_read(input, profile);
    for (size_t i = 0; !error && i < (size_t)profile->row_count * profile->metric_count; i++)
        g_assert(isfinite(profile->values[i]) && profile->values[i] >= 0);
    profile_free(error ? NULL : profile_select_cost(profile, options.metric));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const abouts[] = {"events",     "gc",       "counters", "jit",
                                         "exceptions", "timeline", "intervals"};
    g_autoptr(GByteArray) file = make_file(cursor_over(data, size, 0));
    g_autoptr(Input) input = input_from_memory(file->data, file->len);
    read_with(input,
              (ReadOptions){.figures = true, .threads = true, .requests = true, .when = true});
    g_autoptr(json_t) query =
        json_pack("{ss si sb sb}", "about", abouts[size % G_N_ELEMENTS(abouts)], "limit", 2,
                  "stacks", true, "any_kind", true);
    read_with(input, (ReadOptions){.query = query});

    FILE *nowhere = fopen("/dev/null", "we");
    g_autoptr(EventPrinter) printer = event_printer_new(NULL, size % 2, nowhere);
    for (unsigned at = 0; at < file->len; at += 999)
        g_assert(!event_printer_feed(printer, file->data + at, MIN(999, file->len - at)));
    fclose(nowhere);
    return 0;
}
