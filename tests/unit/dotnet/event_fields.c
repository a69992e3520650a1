#include "lib/dotnet/event_printer.h"
#include "lib/dotnet/event_rows.h"
#include "tests/unit/dotnet/synthetic.h"

#define BYTES(text) cursor_over(text, sizeof(text) - 1, 0)

static char *decoded(Cursor definition, bool version_6, Cursor payload)
{
    g_autoptr(Field) root = schema_read(definition, version_6);
    g_autoptr(json_t) fields = schema_decode(root, payload, 8);
    return json_to_text(fields);
}

static void test_the_types_of_version_6(void **state)
{
    assert_text(decoded(BYTES("\6\0"
                              "\3\0\1a\x14"         /* varint */
                              "\6\0\1b\x16\x17\4\0" /* 4 UTF-8 units */
                              "\4\0\1c\x19\x17"     /* UTF-8 at an absolute place */
                              "\4\0\1d\x18\x07"     /* 16-bit numbers at a relative one */
                              "\3\0\1e\x1a"         /* a bool of one byte */
                              "\3\0\1f\x0c"),
                        true,
                        BYTES("\5"
                              "sh\0\0"
                              "\x16\0\3\0"
                              "\x0c\0\4\0"
                              "\1"
                              "\xff\xff\xff\xff\xff\xff\xff\xff"
                              "sda"
                              "\1\0\xff\xff")),
                "{\"a\":-3,\"b\":\"sh\",\"c\":\"sda\",\"d\":[1,-1],\"e\":true,\"f\":"
                "\"18446744073709551615\"}");
}

static void test_what_no_field_explains_shows_as_bytes(void **state)
{
    Cursor two_numbers = BYTES("\2\0"
                               "\3\0\1a\x06"
                               "\3\0\1b\x0a");
    assert_text(decoded(two_numbers, true, BYTES("\7\1\2")), "{\"a\":7,\"(undecoded)\":\"0102\"}");
    assert_text(decoded(two_numbers, true, BYTES("\7\1\0\0\0\xee")),
                "{\"a\":7,\"b\":1,\"(undecoded)\":\"ee\"}");
    assert_text(decoded(BYTES("\2\0\3\0\1a"), true, BYTES("\7")), "{\"(undecoded)\":\"07\"}");
    assert_text(decoded(BYTES("\1\0\3\0\1a\x63"), true, BYTES("\7")), "{\"(undecoded)\":\"07\"}");
}

static void test_arrays_of_nothing_cannot_multiply(void **state)
{
    /* 65535 times 65535 times 65535 empty objects */
    assert_text(
        decoded(BYTES("\1\0\x0e\0\1a\x16\x16\x16\1\0\0\xff\xff\xff\xff\xff\xff"), true, BYTES("")),
        "{}");
}

static void test_the_runtimes_events_get_names_and_fields(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    put(&trace, 7 | UINT64_C(2) << 32, 8);
    put(&trace, 1 | UINT64_C(99) << 32, 8);
    add_event(&trace, RUNTIME, 1, "", 5, 3 * MS);
    add_event(&trace, RUNTIME, 9999, "", 5, 2 * MS);
    trace_end(&trace);
    g_autoptr(json_t) query = json_pack("{ss}", "about", "events");
    g_autoptr(Profile) profile = read_trace(&trace, (ReadOptions){.query = query});
    const json_t *rows = json_object_get(profile->origin.answer, "rows");
    assert_json_has(json_array_get(rows, 0), "\"name\":\"EventID(9999)\"");
    assert_json_has(
        json_array_get(rows, 1),
        "\"GC/Start\",\"fields\":{\"Count\":7,\"Depth\":2,\"Reason\":\"Induced\",\"Type\":99}");
}

static void test_version_6_has_activities_in_label_lists(void **state)
{
    g_auto(Trace) trace = trace_begin(6);
    put(&trace, 4 | UINT64_C(2) << 32, 8);
    put(&trace, 0x80 | 9 | 5 << 8, 2); /* list 4: a level */
    put(&trace, 5, 1);                 /* list 5: a key and value, and an activity */
    put_utf8(&trace, "key", 1);
    put_utf8(&trace, "value", 1);
    put(&trace, 0x80 | 1, 1);
    put(&trace, 0x1011, 8);
    put(&trace, 0, 8);
    add_block(&trace, TABLE_LABELS);
    uint32_t type = add_type(&trace, "Shop", 1, "Sold");
    put(&trace, EVENT_BLOCK_HEADER_BYTES | EVENT_BLOCK_COMPRESSED << 16, 4);
    put(&trace, 0, 8);
    put(&trace, 0, 8);
    for (uint64_t list = 5; list >= 4; list--)
        put(&trace, (EVENT_HAS_METADATA_ID | EVENT_HAS_ACTIVITY) | type << 8 | 1 << 16 | list << 24,
            4);
    add_block(&trace, TABLE_EVENTS);
    trace_end(&trace);
    g_autoptr(json_t) query = json_pack("{ss}", "about", "events");
    g_autoptr(Profile) profile = read_trace(&trace, (ReadOptions){.query = query});
    const json_t *rows = json_object_get(profile->origin.answer, "rows");
    assert_json_has(json_array_get(rows, 0),
                    "\"activity\":\"00001011-0000-0000-0000-000000000000\"");
    assert_null(json_object_get(json_array_get(rows, 1), "activity"));
}

static char *printed(const Trace *trace, size_t piece)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(EventPrinter) printer = event_printer_new(NULL, false, out);
    for (size_t at = 0; at < trace->file->len; at += piece)
        assert_ok(
            event_printer_feed(printer, trace->file->data + at, MIN(piece, trace->file->len - at)));
    fclose(out);
    return text;
}

static void test_a_stream_prints_the_same_however_it_is_cut(void **state)
{
    for (int version = 4; version <= 6; version += 2) {
        g_auto(Trace) trace = trace_begin(version);
        for (int i = 0; i < 20; i++) {
            put(&trace, i, 1 + i % 4);
            add_event(&trace, "Shop", 1, "Sold\e", 5, i * MS);
        }
        trace_end(&trace);
        g_autofree char *whole = printed(&trace, SIZE_MAX / 2);
        assert_contains(whole, "19.000 ms        5  Shop/Sold");
        assert_null(strchr(whole, '\e'));
        for (size_t piece = 1; piece < 200; piece += 7)
            assert_text(printed(&trace, piece), whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_types_of_version_6),
        cmocka_unit_test(test_what_no_field_explains_shows_as_bytes),
        cmocka_unit_test(test_arrays_of_nothing_cannot_multiply),
        cmocka_unit_test(test_the_runtimes_events_get_names_and_fields),
        cmocka_unit_test(test_version_6_has_activities_in_label_lists),
        cmocka_unit_test(test_a_stream_prints_the_same_however_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
