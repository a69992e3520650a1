#include "lib/dotnet/event_printer.h"

#include "lib/base/text.h"
#include "lib/dotnet/event_rows.h"
#include "lib/dotnet/ordered.h"

/* Past the header, and a multiple of four, because padding depends on offsets. */
enum { KEPT_BYTES = 128 };

struct EventPrinter {
    json_t *query;
    EventFilter *filter;
    bool as_json;
    FILE *out;
    GByteArray *bytes;
    Input input;
    EventStream *stream; /* NULL before the header */
};

EventPrinter *event_printer_new(const json_t *query, bool as_json, FILE *out)
{
    json_t *own = json_deep_copy(query);
    EventPrinter printer = {own, event_filter_new(own, false), as_json, out, g_byte_array_new()};
    return g_memdup2(&printer, sizeof(printer));
}

void event_printer_free(EventPrinter *printer)
{
    if (!printer)
        return;
    events_free(printer->stream);
    g_byte_array_unref(printer->bytes);
    event_filter_free(printer->filter);
    json_decref(printer->query);
    g_free(printer);
}

static Error *print_event(const Event *event, void *context)
{
    EventPrinter *printer = context;
    g_autoptr(json_t) row = event_filter_row(printer->filter, printer->stream, event);
    if (row && printer->as_json) {
        g_autofree char *line = json_dumps(row, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_DIGITS);
        fprintf(printer->out, "%s\n", line);
    } else if (row) {
        g_autofree char *fields = event_fields_format(json_object_get(row, "fields"));
        text_print_line(printer->out, "%12.3f ms  %7.0f  %s/%s  %s",
                        json_get_number(row, "time_ms"), json_get_number(row, "tid"),
                        json_get_text(row, "provider"), json_get_text(row, "name"), fields);
    }
    return NULL;
}

static void forget_read_bytes(EventPrinter *printer)
{
    uint64_t *next = &printer->stream->file.next_offset;
    uint64_t spent = *next > KEPT_BYTES + 4 ? (*next - KEPT_BYTES - 4) / 4 * 4 : 0;
    if (spent > 0)
        g_byte_array_remove_range(printer->bytes, KEPT_BYTES, spent);
    *next -= spent;
}

Error *event_printer_feed(EventPrinter *printer, const void *bytes, size_t size)
{
    const BlockFile *file = printer->stream ? &printer->stream->file : NULL;
    if (file && !file->cut_off)
        return NULL; /* it has ended */
    g_byte_array_append(printer->bytes, bytes, size);
    printer->input = (Input){printer->bytes->len, -1, printer->bytes->data};
    if (!file) {
        g_autoptr(Error) error = events_open(&printer->input, &printer->stream);
        if (error) /* a header of version 6 has no fixed size */
            return printer->bytes->len < 64 * KIB ? NULL : g_steal_pointer(&error);
    }
    printer->stream->file.cut_off = false;
    TRY(events_run_ordered(printer->stream, false, ALL_MEANINGS, print_event, printer));
    forget_read_bytes(printer);
    return fflush(printer->out) != 0 || ferror(printer->out) ? error_errno("writing events") : NULL;
}

uint64_t event_printer_lost(const EventPrinter *printer)
{
    return printer->stream ? printer->stream->lost_events : 0;
}

bool event_printer_saw(const EventPrinter *printer, const char *provider)
{
    for (size_t i = 0; printer->stream && i < printer->stream->types->len; i++) {
        const EventType *type = printer->stream->types->pdata[i];
        if (type->count > 0 && g_ascii_strcasecmp(type->provider, provider) == 0)
            return true;
    }
    return false;
}
