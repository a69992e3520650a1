#include "lib/dotnet/line_tables.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/survey.h"
#include "lib/dotnet/trace_file.h"
#include "lib/dotnet/universal_blocks.h"

/* TraceEvent takes no payload of 64 KiB. */
enum { PIECE_BYTES = 32 * KIB, EVENT_ID = 21 };

/* Beyond those of the writers. */
enum { TYPE_ID = METADATA_SPLICED_RUNDOWN + 1000, VERSION_6_ID = (1 << 30) + 1 };
enum { THREAD_ID = AGENT_THREAD_ID - 2 };

typedef struct {
    const EventStream *stream;
    CodeMap *code;
    IdMap seen;
} Listing;

static Error *visit_stack(const Event *event, void *context)
{
    Listing *listing = context;
    TraceStack *stack = events_stack(listing->stream, event);
    if (!stack || stack->memo)
        return NULL;
    stack->memo = 1;
    uint64_t pid = event->thread->pid;
    for (Cursor in = events_addresses(listing->stream, stack); cursor_more(&in);) {
        uint64_t address =
            listing->stream->file.header.pointer_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
        uint32_t fresh = listing->seen.used + 1;
        if (idmap_intern(&listing->seen, (pid * idmap_seed()) ^ address, fresh) != fresh)
            continue;
        code_map_find(listing->code, pid, address, event->time_ns, &ALL_TIME);
        code_map_find_site(listing->code, pid, address, event->time_ns, false);
    }
    return NULL;
}

static json_t *list_units(Sites *sites)
{
    g_auto(IdMap) listed = {0};
    for (SiteId id = 1; id < sites->sites->len; id++) {
        Site site = sites_get(sites, id);
        json_t *unit = site_unit(sites, site);
        uint32_t wanted = site.token ?: site.offset;
        if (!unit || idmap_intern(&listed, idmap_pair(site.unit, wanted), id) != id)
            continue;
        if (!json_object_get(unit, "wanted"))
            json_object_set_new(unit, "wanted", json_array());
        json_array_append_new(json_object_get(unit, "wanted"), json_integer(wanted));
    }
    return json_incref(sites->units);
}

Error *line_tables_list_wanted(const Input *trace, json_t **ret_units)
{
    /* Raw, because tidying names would be most of the work. */
    g_autoptr(Profile) profile = profile_new(NULL, &(ReadOptions){.raw = true, .homes = true});
    g_auto(Survey) survey = {0};
    TRY(survey_run(trace, profile, &survey));
    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(trace, &stream));
    Listing listing = {stream, survey.code};
    Error *error = events_run(stream, true, visit_stack, &listing);
    idmap_clear(&listing.seen);
    TRY(error);
    *ret_units = list_units(profile_sites(profile));
    return NULL;
}

typedef struct {
    BlockFile file; /* at its end */
    int64_t ticks;
} Ending;

static Error *find_ending(const Input *input, Ending *ret)
{
    BlockFile file, timed = {0};
    TRY(block_file_open(input, &file));
    do {
        TRY(block_file_next(&file));
        if (file.table == (file.version_6 ? TABLE_EVENTS : TABLE_SEQUENCE_POINT))
            timed = file;
    } while (file.table != TABLE_END);
    if (file.cut_off || file.next_offset != input->size || !timed.input)
        return error_new(ERROR_BAD_DATA, "the trace was not closed");
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Cursor in;
    TRY(block_file_read(&timed, bytes, &in));
    *ret = (Ending){file, file.version_6 ? event_block_header_read(&in).last_ticks
                                         : (int64_t)cursor_u64(&in)};
    return NULL;
}

static void append_definitions(GByteArray *out, const BlockFile *file, uint64_t offset)
{
    g_autoptr(GByteArray) rows = g_byte_array_new();
    if (!file->version_6) {
        append_little_endian(rows, TYPE_ID, 4);
        append_plain_type(rows, &(PlainType){AGENT_PROVIDER, AGENT_EVENT_LINE_TABLES, EVENT_ID});
        g_autoptr(EventEncoder) records = event_encoder_new();
        event_encoder_add(records, &(EventHeader){0}, cursor_over_array(rows));
        event_encoder_flush(records, out, offset, BLOCK_METADATA);
        return;
    }
    g_autoptr(Field) fields = field_add(NULL, NULL, FIELD_OBJECT);
    g_autoptr(GByteArray) row =
        type_row_new(&(EventShape){AGENT_PROVIDER, AGENT_EVENT_LINE_TABLES, EVENT_ID}, fields);
    append_type_row(rows, VERSION_6_ID, cursor_over_array(row));
    append_table(out, TABLE_METADATA, rows);
    append_thread_row(rows, VERSION_6_ID, file->header.pid, AGENT_THREAD_ID, NULL);
    append_table(out, TABLE_THREADS, rows);
}

static void append_pieces(GByteArray *out, const Ending *ending, uint64_t offset, Cursor packed)
{
    bool version_6 = ending->file.version_6;
    EventHeader event = {
        .metadata_id = version_6 ? VERSION_6_ID : TYPE_ID,
        .thread_id = version_6 ? VERSION_6_ID : AGENT_THREAD_ID,
        .capture_thread_id = version_6 ? VERSION_6_ID : THREAD_ID,
        .ticks = ending->ticks,
    };
    g_autoptr(EventEncoder) events = event_encoder_new();
    while (cursor_more(&packed)) {
        event.sequence++;
        event_encoder_add(events, &event,
                          cursor_sub(&packed, MIN(cursor_left(&packed), PIECE_BYTES)));
        if (version_6)
            append_event_table(out, events);
        else
            event_encoder_flush(events, out, offset, BLOCK_EVENTS);
    }
    if (!version_6)
        append_sequence_point(out, offset, ending->ticks + (ending->ticks < INT64_MAX));
}

Error *line_tables_append(TraceSink trace, const json_t *tables)
{
    g_autofree char *text = json_to_text(tables);
    size_t size = strlen(text), room = ZSTD_compressBound(size);
    if (size > MAX_LINE_TABLE_BYTES)
        return error_new(ERROR_LIMIT, "its lines are past the limit of 32 MiB");
    g_autofree void *packed = g_malloc(room);
    size = ZSTD_compress(packed, room, text, size, 1);
    g_assert(!ZSTD_isError(size));

    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(fcntl(trace.fd, F_DUPFD_CLOEXEC, 0), &input));
    Ending ending = {0};
    TRY(find_ending(input, &ending));
    g_autoptr(GByteArray) out = g_byte_array_new(), end_tag = g_byte_array_new();
    if (ending.file.version_6)
        append_little_endian(end_tag, TABLE_END, 4);
    else
        append_little_endian(end_tag, TAG_NULL, 1);
    TraceFile file = {trace.fd, input->size - end_tag->len};
    append_definitions(out, &ending.file, file.size);
    append_pieces(out, &ending, file.size, cursor_over(packed, size, 0));
    g_byte_array_append(out, end_tag->data, end_tag->len);

    if (trace.reserve)
        TRY(trace.reserve(trace.context, out->len));
    Error *error = trace_file_append(&file, out);
    if (error && ftruncate(trace.fd, (off_t)input->size) == 0)
        error_free(trace_file_append(&file, end_tag));
    return error;
}

Error *line_tables_unpack(const GByteArray *packed, json_t **ret)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->len);
    g_autofree char *text = size <= MAX_LINE_TABLE_BYTES ? g_malloc(size + 1) : NULL;
    if (!text || ZSTD_decompress(text, size, packed->data, packed->len) != size)
        return error_new(ERROR_BAD_DATA, "the trace's source lines are damaged");
    return error_wrap(json_parse_object(text, size, ret), "the trace's source lines are damaged");
}
