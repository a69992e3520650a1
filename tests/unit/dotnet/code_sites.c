/* From an address to a line: IL maps, line tables in a trace, and the forms that sites travel in.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/line_tables.h"
#include "lib/profile/codec.h"
#include "lib/profile/compact.h"
#include "tests/unit/dotnet/synthetic.h"

enum { TOKEN = 0x06000001, JITTED = 8, FIRST = 0x1000, SECOND = 0x2000, PRECOMPILED = 0x3000 };
enum { HUGE = 0x5000, FULL_MAP_ENTRIES = 7000 };
#define PDB_ID "11111111111111111111111111111111"

static void add_body(Trace *trace, uint64_t start, uint32_t flags, uint64_t version)
{
    uint64_t fields[] = {1, MODULE_ID, start, METHOD_BYTES | (uint64_t)TOKEN << 32};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put(trace, fields[i], 8);
    put(trace, flags, 4);
    put_utf16(trace, "P");
    put_utf16(trace, "M");
    put_utf16(trace, "void  ()");
    put(trace, 0, 2);
    put(trace, version, 8);
    add_event(trace, RUNDOWN, 144, "", 1, 100 * MS);
}

/* The native offsets are 0x30, 0x20, 0x10 and 0, since the runtime does not sort by them. */
static void add_map(Trace *trace, uint64_t version, const int32_t il[4], uint64_t il_version)
{
    put(trace, 1, 8);
    put(trace, version, 8);
    put(trace, 4 << 8, 3);
    for (int i = 0; i < 4; i++)
        put(trace, (uint32_t)il[3 - i], 4);
    for (int i = 0; i < 4; i++)
        put(trace, 0x30 - 0x10 * i, 4);
    put(trace, 0, 2);
    put(trace, il_version, 8);
    add_event(trace, RUNDOWN, 150, "", 1, 100 * MS);
}

/* Its last entry is at 0x10. */
static void add_full_map(Trace *trace, uint64_t version)
{
    put(trace, 1, 8);
    put(trace, version, 8);
    put(trace, FULL_MAP_ENTRIES << 8, 3);
    for (int i = 0; i < FULL_MAP_ENTRIES; i++)
        put(trace, 5, 4);
    for (int i = 1; i <= FULL_MAP_ENTRIES; i++)
        put(trace, i == FULL_MAP_ENTRIES ? 0x10 : 0, 4);
    add_event(trace, RUNDOWN, 150, "", 1, 100 * MS);
}

/* A sample at `address` in a method with several bodies, in a file that has its line table. */
static Input *make_trace(uint64_t address, uint64_t il_version)
{
    g_auto(Trace) trace = trace_begin(4);
    add_sample(&trace, 1, MS, MANAGED, STACK(address));
    add_map(&trace, 2, (int32_t[]){-2, 5, 9, -3}, 0);
    add_map(&trace, 3, (int32_t[]){-2, 9, -1, 5}, il_version);
    add_body(&trace, FIRST, JITTED, 2);
    add_body(&trace, SECOND, JITTED, 3);
    add_body(&trace, PRECOMPILED, 0, 0);
    add_full_map(&trace, 4);
    add_body(&trace, HUGE, JITTED, 4);
    for (int i = 0; i < 3; i++)
        put(&trace, i ? 0 : MODULE_ID, 8);
    put_utf16(&trace, "/srv/App.dll");
    put(&trace, 0, 4);
    for (int i = 0; i < GUID_BYTES; i++)
        put(&trace, 0x11, 1);
    put(&trace, 1, 4);
    put_utf16(&trace, "C:\\build\\App.pdb");
    add_event(&trace, RUNDOWN, 154, "", 1, 100 * MS);
    append_sequence_point(trace.file, 0, 100 * MS);
    trace_end(&trace);

    int fd = memfd_create("trace", 0);
    assert_ok(fd_write_all(fd, trace.file->data, trace.file->len, "the trace"));
    g_autoptr(json_t) tables = json_loads(
        "{\"" PDB_ID
        "\": {\"documents\": [{\"path\": \"/src/P.cs\"}], \"methods\": {\"100663297\": "
        "{\"points\": [0,0,10, 4,0,11, 9,0,12, 20,0,13], \"first\": 10, \"last\": 13}}}}",
        0, NULL);
    assert_ok(line_tables_append((TraceSink){fd}, tables));
    Input *input = NULL;
    assert_ok(input_from_fd(fd, &input));
    return input;
}

/* As a worker would hand it over. */
static Profile *read_at(uint64_t address, uint64_t il_version)
{
    g_autoptr(Input) input = make_trace(address, il_version);
    g_autoptr(Profile) profile = profile_new(NULL, &(ReadOptions){.lines = true});
    assert_ok(nettrace_read(input, profile));
    assert_true(profile->origin.quality.complete && !profile->origin.quality.lost_events);
    g_autoptr(GBytes) encoded = profile_encode(profile);
    Profile *decoded = NULL;
    assert_ok(profile_decode(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded), &decoded));
    return decoded;
}

static void test_each_body_goes_by_its_own_map(void **state)
{
    static const struct {
        uint64_t address, il_version;
        uint32_t line, gap;
    } cases[] = {
        {FIRST, 0, 10},
        {FIRST + 0x11, 0, 11},
        {FIRST + 0x20, 0, 11}, /* a return address belongs to the call before it */
        {FIRST + 0x21, 0, 12},
        {FIRST + 0x31, 0, 13},
        {SECOND + 0x11, 0, 12},
        {SECOND + 0x21, 0, 0, GAP_UNMAPPED},
        {SECOND + 0x11, 1, 0, GAP_REWRITTEN},
        {HUGE + 1, 0, 11},
        {HUGE + 0x21, 0, 0, GAP_NO_MAP},
        {PRECOMPILED + 1, 0, 0, GAP_PRECOMPILED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) profile = read_at(cases[i].address, cases[i].il_version);
        Site site = sites_get(profile->sites, profile_site(profile, profile->rows[0].stack));
        assert_int_equal(site.line, cases[i].line);
        assert_int_equal(site.gap, cases[i].gap);
        assert_string_equal(json_get_text(site_unit(profile->sites, site), "pdb_name"), "App.pdb");
        assert_string_equal(profile_leaf(profile, profile->rows[0].stack)->name, "App!P.M()");
    }
}

static void test_only_the_methods_of_stacks_are_wanted(void **state)
{
    for (uint64_t address = PRECOMPILED; address <= PRECOMPILED + METHOD_BYTES;
         address += METHOD_BYTES) {
        g_autoptr(Input) input = make_trace(address, 0);
        g_autoptr(json_t) units = NULL;
        assert_ok(line_tables_list_wanted(input, &units));
        assert_int_equal(json_array_size(units), address == PRECOMPILED);
        if (address == PRECOMPILED)
            assert_json_has(units, "\"wanted\":[100663297]");
    }
}

static Error *only_frame(void *frames, const int64_t *ids, size_t count, FrameId *ret_frames)
{
    *ret_frames = frames_intern(frames, "App", "P.M()", FRAME_MANAGED);
    return NULL;
}

static void test_history_keeps_where_a_method_begins(void **state)
{
    g_autoptr(Profile) profile = read_at(FIRST + 0x21, 0);
    g_autoptr(GBytes) compact = compact_encode(profile, (int64_t[]){0, 1});
    g_autoptr(FrameTable) frames = frames_new();
    g_autoptr(Profile) stored = NULL;
    assert_ok(compact_decode(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact), frames,
                             only_frame, frames, &stored));
    assert_int_equal(stored->homes->len, 1);
    Site site = sites_get(stored->sites, g_array_index(stored->homes, Home, 0).site);
    assert_int_equal(site.line, 10);
    assert_string_equal(json_get_text(site_document(stored->sites, site), "path"), "/src/P.cs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_body_goes_by_its_own_map),
        cmocka_unit_test(test_only_the_methods_of_stacks_are_wanted),
        cmocka_unit_test(test_history_keeps_where_a_method_begins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
