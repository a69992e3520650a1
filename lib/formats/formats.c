#include "lib/formats/formats.h"

#include "lib/dotnet/counts.h"
#include "lib/dotnet/dump.h"
#include "lib/dotnet/names.h"
#include "lib/dotnet/nettrace.h"
#include "lib/formats/chromium.h"
#include "lib/formats/cores.h"
#include "lib/formats/folded.h"
#include "lib/formats/foreign.h"
#include "lib/formats/interpret.h"
#include "lib/formats/perf_script.h"
#include "lib/formats/perfview.h"
#include "lib/formats/pprof.h"
#include "lib/formats/speedscope.h"
#include "lib/formats/textfile.h"
#include "lib/formats/unpack.h"
#include "lib/heap/gcdump.h"
#include "lib/heap/snapshot.h"
#include "lib/heap/stream.h"
#include "lib/profile/rewrite.h"

enum { HEAD_BYTES = 64 * 1024 };

typedef struct {
    const char *name;
    bool (*sniff_bytes)(const uint8_t *head, size_t size); /* for a binary format, or */
    bool (*sniff_text)(const char *head);                  /* for a text format */
    Error *(*read)(const Input *input, Profile *profile);
    bool interprets; /* the reader itself finds threads and waiting, and keeps names stable */
} ImportFormat;

/* The first match wins, so the formats with the weakest signs come last. */
static const ImportFormat import_formats[] = {
    {"nettrace", nettrace_sniff, NULL, nettrace_read, true},
    {"gcdump", gcdump_sniff, NULL, snapshot_read_gcdump, true},
    {"counts", counts_sniff, NULL, counts_read, true},
    {"perfview-xml", NULL, perfview_xml_sniff, perfview_xml_read},
    {"perfview-json", NULL, perfview_json_sniff, perfview_json_read},
    {"speedscope", NULL, speedscope_sniff, speedscope_read},
    {"perf-script", NULL, perf_script_sniff, perf_script_read},
    {"folded", NULL, folded_sniff, folded_read},
    {"pprof", pprof_sniff, NULL, pprof_read},
};

/* Known by its end, and never unpacked. */
static const ImportFormat dump_format = {"dump", .read = dump_read};

static const ImportFormat heap_trace_format = {"nettrace", .read = snapshot_read_trace};

const ExportFormat export_formats[] = {
    {"speedscope", "application/json", ".speedscope.json", true, true, speedscope_write},
    {"pprof", "application/octet-stream", ".pb.gz", true, false, pprof_write},
    {"folded", "text/plain; charset=utf-8", ".folded", false, false, folded_write},
    {"chromium", "application/json", ".chromium.json", true, true, chromium_write},
    {"perfview-xml", "application/xml", ".perfView.xml", true, true, perfview_xml_write},
    {"perfview-json", "application/json", ".perfView.json", true, true, perfview_json_write},
    {0},
};

/* Any bytes decode to some text, but binary data soon shows in its control characters. */
static bool starts_like_text(const char *bytes, size_t size)
{
    int controls = 0;
    for (size_t i = 0; i < MIN(size, 64); i++)
        controls += g_ascii_iscntrl(bytes[i]) && !g_ascii_isspace(bytes[i]) && bytes[i] != '\e';
    return controls < 2;
}

/* The start of the file as text, or NULL when it is binary. Fails for text that is damaged. */
static Error *text_head(const Input *input, const uint8_t *head, size_t head_size, char **ret)
{
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    const char *text = NULL;
    size_t size = 0;
    g_autoptr(Error) error = textfile_chunk(file, &text, &size);
    if (error && starts_like_text((const char *)head, head_size))
        return g_steal_pointer(&error);
    *ret = !error && starts_like_text(text, size) ? g_strndup(text, size) : NULL;
    return NULL;
}

static Error *detect(const Input *input, const ImportFormat **ret)
{
    uint8_t head[HEAD_BYTES];
    size_t size = MIN(input->size, sizeof(head));
    TRY(input_read(input, 0, head, size));
    TRY(foreign_binary(head, size));
    g_autofree char *text = NULL;
    g_autoptr(Error) damage = text_head(input, head, size, &text);
    for (size_t i = 0; i < G_N_ELEMENTS(import_formats); i++) {
        const ImportFormat *format = &import_formats[i];
        if (format->sniff_bytes ? format->sniff_bytes(head, size)
                                : text && format->sniff_text(text)) {
            *ret = format;
            return NULL;
        }
    }
    return g_steal_pointer(&damage) ?: foreign_other(text);
}

/* `earlier` is a first reading that tells the range of times, or NULL. */
static Error *run_reader(const ImportFormat *format, const Input *input, const ReadOptions *options,
                         const Profile *earlier, Profile **ret)
{
    g_autoptr(Profile) profile = profile_new(NULL, options);
    profile->origin.format = g_strdup(format->name);
    if (earlier)
        profile_set_range(profile, earlier->first_ns, earlier->last_ns);
    TRY(error_wrap(format->read(input, profile) ?: profile_check(profile), "as %s", format->name));
    *ret = g_steal_pointer(&profile);
    return NULL;
}

static bool has_untimed_rows(const Profile *profile)
{
    for (uint32_t i = 0; i < profile->row_count; i++)
        if (profile->rows[i].first_ns == NO_TIME)
            return true;
    return false;
}

static Error *read_samples(const ImportFormat *format, const Input *input,
                           const ReadOptions *options, Profile **ret)
{
    g_autoptr(Profile) profile = NULL;
    TRY(run_reader(format, input, options, NULL, &profile));
    if (options->windowed && has_untimed_rows(profile))
        return error_hint(error_new(ERROR_MISUSE,
                                    "samples of this %s file have no times to select by",
                                    format->name),
                          "leave out --from-offset and --to-offset");
    if (options->when && profile->first_ns != NO_TIME && profile->range_start_ns == NO_TIME)
        return run_reader(format, input, options, profile, ret);
    *ret = g_steal_pointer(&profile);
    return NULL;
}

static Error *read_tidy(const ImportFormat *format, const Input *input, const ReadOptions *options,
                        Profile **ret)
{
    ReadOptions reading = *options;
    reading.threads |= !format->interprets;
    g_autoptr(Profile) profile = NULL;
    TRY(read_samples(format, input, &reading, &profile));
    if (!format->interprets) {
        g_autoptr(Profile) literal = g_steal_pointer(&profile);
        TRY(interpret(literal, options, &profile));
    }
    return profile_rename(profile, NULL, dotnet_tidy_frame, NULL, ret);
}

/* A heap's types are tidied as it is read, and are no methods. */
static Error *read_any(const ImportFormat *format, const Input *input, const ReadOptions *options,
                       Profile **ret)
{
    bool is_trace = format->read == nettrace_read;
    if (is_trace && g_strcmp0(options->kind, HEAP_KIND) == 0)
        return read_samples(&heap_trace_format, input, options, ret);
    g_autoptr(Profile) profile = NULL;
    TRY(options->raw || format->read == snapshot_read_gcdump
            ? read_samples(format, input, options, &profile)
            : read_tidy(format, input, options, &profile));
    if (is_trace && g_strcmp0(profile->origin.kind, HEAP_KIND) == 0 &&
        (!options->query || json_object_get(options->query, HEAP_KIND)))
        return read_samples(&heap_trace_format, input, options, ret);
    *ret = g_steal_pointer(&profile);
    return NULL;
}

static const DumpReader *dump_reader;

void formats_read_dumps_with(const DumpReader *reader)
{
    dump_reader = reader;
}

static Error *read_dump(const Input *input, const ReadOptions *options, Profile **ret)
{
    g_autoptr(Profile) profile = profile_new(NULL, options);
    profile->origin.format = g_strdup(dump_sniff(input) ? dump_format.name : "core");
    if (profile->options.details) {
        profile->origin.kind = g_strdup(DUMP_KIND);
        TRY(dump_reader->describe(input, &profile->origin));
    } else {
        g_autoptr(Input) graph = NULL;
        TRY(dump_reader->make_gcdump(input, &graph) ?: snapshot_read_gcdump(graph, profile));
        profile_measure_quality(profile);
    }
    *ret = g_steal_pointer(&profile);
    return NULL;
}

Error *formats_convert_dump(const Input *input, Input **ret)
{
    if (!dump_reader || !holds_core(input))
        return NULL;
    g_autoptr(Input) unpacked = NULL;
    if (!dump_sniff(input))
        TRY(unpack(input, &unpacked));
    input = unpacked ?: input;
    return dump_sniff(input) || dump_is_core(input) ? dump_reader->make_gcdump(input, ret) : NULL;
}

Error *formats_read(const Input *input, const ReadOptions *options, Profile **ret)
{
    if (dump_sniff(input))
        return dump_reader ? read_dump(input, options, ret)
                           : run_reader(&dump_format, input, options, NULL, ret);
    g_autoptr(Input) unpacked = NULL;
    TRY(unpack(input, &unpacked));
    input = unpacked ?: input;
    if (dump_reader && dump_is_core(input))
        return read_dump(input, options, ret);
    const ImportFormat *format = NULL;
    TRY(detect(input, &format));

    ReadOptions asked = options ? *options : (ReadOptions){0};
    TRY(read_any(format, input, &asked, ret));
    profile_measure_quality(*ret);
    return NULL;
}

Error *formats_write_gcdump(const Input *input, FILE *out)
{
    g_autoptr(Input) unpacked = NULL;
    TRY(unpack(input, &unpacked));
    input = unpacked ?: input;
    const ImportFormat *format = NULL;
    TRY(detect(input, &format));
    if (format->read == nettrace_read)
        return heap_stream_convert(input, out);
    if (format->read != snapshot_read_gcdump)
        return error_new(ERROR_CONFLICT, "it is a %s file of stacks, and no heap snapshot",
                         format->name);
    uint8_t chunk[HEAD_BYTES];
    for (uint64_t offset = 0; offset < input->size; offset += sizeof(chunk)) {
        size_t size = MIN(input->size - offset, sizeof(chunk));
        TRY(input_read(input, offset, chunk, size));
        if (fwrite(chunk, 1, size, out) != size)
            return error_errno("writing the .gcdump");
    }
    return NULL;
}
