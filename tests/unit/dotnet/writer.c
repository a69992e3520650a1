#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/trace_file.h"
#include "lib/dotnet/writer.h"
#include "tests/unit/check.h"

enum { SAMPLE = 1, METHOD, RUNDOWN_END, METHODS = 3000, SYNC_TICKS = 10 };

/* A stream as a runtime writes it. */
typedef struct {
    GByteArray *bytes;
    uint32_t sequence;
} Stream;

static void describe(Stream *stream, uint32_t id, const char *provider, uint32_t event_id)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    append_little_endian(record, id, 4);
    append_utf16(record, provider);
    append_little_endian(record, event_id, 4);
    g_autoptr(EventEncoder) encoder = event_encoder_new();
    event_encoder_add(encoder, &(EventHeader){0}, cursor_over_array(record));
    event_encoder_flush(encoder, stream->bytes, 0, BLOCK_METADATA);
}

static void emit(Stream *stream, uint32_t id, int64_t ticks, int count)
{
    g_autoptr(EventEncoder) encoder = event_encoder_new();
    for (int i = 0; i < count; i++) {
        EventHeader event = {id, ++stream->sequence, .capture_thread_id = 7, .ticks = ticks};
        event_encoder_add(encoder, &event, cursor_over("Namespace.Class.Method(int32)", 29, 0));
    }
    event_encoder_flush(encoder, stream->bytes, 0, BLOCK_EVENTS);
}

/* Samples at ticks 100, 200 and 300 with a sequence point at 250, then a rundown if wanted. */
static GByteArray *make_stream(int methods)
{
    Stream stream = {g_byte_array_new()};
    append_trace_header(stream.bytes, &(TraceHeader){0, SYNC_TICKS, NS_PER_S, 8});

    describe(&stream, SAMPLE, "Microsoft-DotNETCore-SampleProfiler", 0);
    emit(&stream, SAMPLE, 100, 1);
    emit(&stream, SAMPLE, 200, 1);
    append_block(stream.bytes, 0, BLOCK_SEQUENCE_POINT,
                 cursor_over("\xfa\0\0\0\0\0\0\0\0\0\0\0", 12, 0));
    emit(&stream, SAMPLE, 300, 1);
    if (methods == 0)
        return stream.bytes;
    describe(&stream, METHOD, "Microsoft-Windows-DotNETRuntimeRundown", 144);
    emit(&stream, METHOD, 400, methods);
    describe(&stream, RUNDOWN_END, "Microsoft-Windows-DotNETRuntimeRundown", 146);
    emit(&stream, RUNDOWN_END, 400, 1);
    append_little_endian(stream.bytes, TAG_NULL, 1);
    return stream.bytes;
}

static TraceWriter *make_writer(TraceSink sink)
{
    g_autoptr(GByteArray) early = make_stream(METHODS);
    SpareRundown *spare = spare_rundown_new();
    assert_ok(spare_rundown_feed(spare, early->data, early->len));
    g_autoptr(json_t) start = json_pack("{ss}", "kind", "cpu");
    return trace_writer_new(sink, start, spare);
}

typedef struct {
    int samples, methods, spliced, polls, ends;
    bool complete;
    int64_t ticks;
    uint32_t agent_sequence;
    GHashTable *described;
} Content;

static Error *check_record(void *context, const EventHeader *event, Cursor record)
{
    assert_true(g_hash_table_add(context, GUINT_TO_POINTER(cursor_u32(&record))));
    return NULL;
}

static Error *check_event(void *context, const EventHeader *event, Cursor payload)
{
    Content *content = context;
    assert_true(g_hash_table_contains(content->described, GUINT_TO_POINTER(event->metadata_id)));
    assert_true(event->ticks >= content->ticks);
    content->ticks = event->ticks;
    if (event->capture_thread_id == AGENT_THREAD_ID)
        assert_int_equal(event->sequence, ++content->agent_sequence);
    content->samples += event->metadata_id == SAMPLE;
    content->methods += event->metadata_id == METHOD;
    content->spliced += event->metadata_id == METADATA_SPLICED_RUNDOWN + 1;
    content->polls += event->metadata_id == METADATA_PROCESS_CPU;
    if (event->metadata_id == METADATA_END) {
        content->ends++;
        content->complete = memmem(payload.at, cursor_left(&payload), "t\0r\0u\0e", 7);
    }
    return NULL;
}

static Error *check_block(void *context, const Block *block)
{
    Content *content = context;
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, check_record, content->described);
    if (block->kind == BLOCK_EVENTS)
        TRY(block_for_each_event(block, check_event, content));
    assert_true(block_latest_ticks(block) >= content->ticks);
    content->ticks = block_latest_ticks(block);
    return NULL;
}

static GByteArray *read_all(int fd)
{
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), lseek(fd, 0, SEEK_END));
    assert_int_equal(pread(fd, bytes->data, bytes->len, 0), bytes->len);
    return bytes;
}

/* Checks what every file must satisfy: framing, unique ids, order of time, no gaps, one end. */
static Content check_file(int fd)
{
    g_autoptr(GByteArray) bytes = read_all(fd);
    g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
    g_autoptr(Splitter) splitter = splitter_new();
    Content content = {.described = described};
    assert_ok(splitter_feed(splitter, bytes->data, bytes->len, check_block, &content));
    assert_true(splitter->ended);
    assert_int_equal(splitter->offset, bytes->len);
    assert_int_equal(content.ends, 1);
    return content;
}

static void test_a_whole_stream_keeps_its_own_rundown(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(TraceWriter) writer = make_writer((TraceSink){fd});
    for (int64_t ticks = 20; ticks < 400; ticks += 40)
        trace_writer_add_process_cpu(writer, ticks, 0);
    g_autoptr(GByteArray) stream = make_stream(5);
    for (size_t i = 0; i < stream->len; i++)
        assert_ok(trace_writer_feed(writer, stream->data + i, 1));
    assert_true(trace_writer_stream_ended(writer));
    assert_ok(trace_writer_close(writer, NULL));

    Content content = check_file(fd);
    assert_true(content.complete);
    assert_int_equal(content.samples, 3);
    assert_int_equal(content.polls, 10);
    assert_int_equal(content.methods, 5);
    assert_int_equal(content.spliced, 0);
    assert_in_range(trace_writer_bytes(writer), 1, METHODS * 29 / 10);

    assert_ok(trace_salvage(fd, "killed"));
    assert_true(check_file(fd).complete);
}

static void test_a_stream_cut_anywhere_closes_with_names(void **state)
{
    g_autoptr(GByteArray) stream = make_stream(2);
    int samples = 0;
    for (size_t size = 0; size < stream->len; size += 7) {
        AUTO_FD fd = memfd_create("capture", 0);
        g_autoptr(TraceWriter) writer = make_writer((TraceSink){fd});
        assert_ok(trace_writer_feed(writer, stream->data, size));
        g_autoptr(Error) empty = trace_writer_close(writer, "cut");
        if (empty) {
            assert_int_equal(samples, 0);
            continue;
        }
        Content content = check_file(fd);
        assert_false(content.complete);
        assert_true(content.spliced == METHODS || content.methods == 2);
        assert_in_range(content.samples, samples, samples + 1);
        samples = content.samples;
    }
    assert_int_equal(samples, 3);
}

static void test_salvage_mends_a_file_cut_anywhere_even_while_closing(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(TraceWriter) writer = make_writer((TraceSink){fd});
    g_autoptr(GByteArray) stream = make_stream(0);
    trace_writer_add_process_cpu(writer, 150, 0);
    assert_ok(trace_writer_feed(writer, stream->data, stream->len));
    size_t open_size = trace_writer_bytes(writer);
    assert_ok(trace_writer_close(writer, "cut"));
    g_autoptr(GByteArray) whole = read_all(fd);

    for (size_t size = 0; size < whole->len; size += size % 2 && size > open_size ? 9001 : 13) {
        AUTO_FD left = memfd_create("leftover", 0);
        assert_ok(fd_write_all(left, whole->data, size, "leftover"));
        assert_ok(fd_write_all(left, "\0\0\0\0", size < open_size ? 0 : 4, "leftover"));
        g_autoptr(Error) empty = trace_salvage(left, "killed");
        if (empty) {
            assert_contains(empty->message, "nothing was recorded");
            assert_true(size < open_size);
            continue;
        }
        Content content = check_file(left);
        assert_int_equal(content.spliced, METHODS);
        assert_true(size < open_size || content.samples == 3);
    }
}

static Error *reserve_from(void *context, uint64_t bytes)
{
    uint64_t *room = context;
    if (bytes > *room)
        return error_new(ERROR_NO_SPACE, "the spool is full");
    *room -= bytes;
    return NULL;
}

static void test_a_refusal_leaves_a_named_file(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    uint64_t room = 10000;
    g_autoptr(TraceWriter) writer = make_writer((TraceSink){fd, reserve_from, &room});
    g_autoptr(GByteArray) stream = make_stream(METHODS);
    assert_error(trace_writer_feed(writer, stream->data, stream->len), ERROR_NO_SPACE, "is full");
    assert_int_equal(trace_writer_bytes(writer), 10000 - room);
    assert_ok(trace_writer_close(writer, "the spool is full"));
    Content content = check_file(fd);
    assert_int_equal(content.samples, 3);
    assert_int_equal(content.spliced, METHODS);
}

static void test_a_target_cannot_use_the_agents_ids(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(TraceWriter) writer = make_writer((TraceSink){fd});
    g_autoptr(GByteArray) bytes = make_stream(0);
    emit(&(Stream){bytes}, METADATA_END, 500, 1);
    assert_error(trace_writer_feed(writer, bytes->data, bytes->len), ERROR_BAD_DATA, "poses as");
    assert_ok(trace_writer_close(writer, "forged"));
    assert_int_equal(check_file(fd).samples, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_whole_stream_keeps_its_own_rundown),
        cmocka_unit_test(test_a_stream_cut_anywhere_closes_with_names),
        cmocka_unit_test(test_salvage_mends_a_file_cut_anywhere_even_while_closing),
        cmocka_unit_test(test_a_refusal_leaves_a_named_file),
        cmocka_unit_test(test_a_target_cannot_use_the_agents_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
