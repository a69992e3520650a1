/* The probe of --kernel-events: page faults, context switches and named tracepoints. */
#include "agent/capture/kernel/probe.h"
#include "agent/sampler/tracefs.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"

enum { TAG_FAULT = 1, TAG_FIRST_TRACEPOINT, EVENT_STACK_BYTES = 8192 };

static const EventShape fault_shape = {KERNEL_PROVIDER, "PageFault", 1,
                                       FIELDS({FIELD_UINT_64, "Address"})};
static const EventShape switch_out_shape = {KERNEL_PROVIDER, "SwitchOut", 2,
                                            FIELDS({FIELD_BOOLEAN, "Preempted"})};
static const EventShape switch_in_shape = {KERNEL_PROVIDER, "SwitchIn", 3};

typedef struct {
    const Stage *stage;
    GPtrArray *points;
    GArray *types;     /* of each */
    GPtrArray *silent; /* the names of those that have not been hit, or NULL */
    GByteArray *payload;
} Events;

static FieldType field_code(const TracepointField *field)
{
    if (field->form != FORM_NUMBER)
        return FIELD_UTF16_TEXT;
    FieldType signed_code = field->size == 1   ? FIELD_INT_8
                            : field->size == 2 ? FIELD_INT_16
                            : field->size == 4 ? FIELD_INT_32
                                               : FIELD_INT_64;
    return signed_code + !field->is_signed;
}

static Error *add_tracepoint(Events *self, const char *name, EventRequest *request)
{
    Tracepoint *point = NULL;
    TRY(tracepoint_find(name, &point));
    request->attr.type = PERF_TYPE_TRACEPOINT;
    request->attr.config = point->id;
    request->tag = TAG_FIRST_TRACEPOINT + self->points->len;
    g_ptr_array_add(self->points, point);
    g_ptr_array_add(self->silent, (char *)name);
    return NULL;
}

static Error *open_events(const Stage *stage, void **ret_self)
{
    Events *self = *ret_self = g_new(Events, 1);
    *self = (Events){stage, g_ptr_array_new_with_free_func((GDestroyNotify)tracepoint_free),
                     g_array_new(false, false, sizeof(uint32_t)), g_ptr_array_new(),
                     g_byte_array_new()};
    for (char **name = stage->spec->kernel.events; *name; name++) {
        EventRequest request = {
            {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .sample_period = 1,
             .exclude_kernel = stage->access != PERF_ACCESS_HOST},
            EVENT_STACK_BYTES,
            TAG_FAULT,
        };
        if (strcmp(*name, KERNEL_EVENT_SWITCHES) == 0) {
            request.attr.config = PERF_COUNT_SW_DUMMY;
            request.attr.context_switch = true;
        } else if (strcmp(*name, KERNEL_EVENT_FAULTS) != 0) {
            TRY(add_tracepoint(self, *name, &request));
        }
        TRY(error_wrap(sampler_watch_process(stage->sampler, &request, stage->proc), "%s", *name));
    }
    return NULL;
}

static void define_tracepoint(Events *self, uint32_t index)
{
    const Tracepoint *point = self->points->pdata[index];
    const char *name = self->silent->pdata[index];
    g_autoptr(Field) fields = field_add(NULL, NULL, FIELD_OBJECT);
    for (uint32_t i = 0; i < point->fields->len; i++) {
        const TracepointField *field = &g_array_index(point->fields, TracepointField, i);
        field_add(fields, g_strdup(field->name), field_code(field));
    }
    EventShape shape = {KERNEL_PROVIDER, name, switch_in_shape.id + index + 1};
    uint32_t type = universal_define(self->stage->file, &shape, fields);
    g_array_append_val(self->types, type);
}

static Error *begin(void *context)
{
    Events *self = context;
    for (uint32_t i = 0; i < self->points->len; i++)
        define_tracepoint(self, i);
    return NULL;
}

static void append_tracepoint(GByteArray *out, const Tracepoint *point, Cursor raw)
{
    for (uint32_t i = 0; i < point->fields->len; i++) {
        const TracepointField *field = &g_array_index(point->fields, TracepointField, i);
        if (field->form == FORM_NUMBER) {
            append_little_endian(out, tracepoint_number(field, raw), field->size);
        } else {
            g_autofree char *text = tracepoint_text(field, raw);
            append_utf16(out, text);
        }
    }
}

static void take(void *context, const Record *record)
{
    Events *self = context;
    UniversalWriter *file = self->stage->file;
    GByteArray *payload = g_byte_array_set_size(self->payload, 0);
    uint32_t type = 0;
    if (record->kind == RECORD_SWITCH_IN) {
        type = universal_type(file, &switch_in_shape);
    } else if (record->kind == RECORD_SWITCH_OUT || record->kind == RECORD_PREEMPTED) {
        type = universal_type(file, &switch_out_shape);
        append_little_endian(payload, record->kind == RECORD_PREEMPTED, 4);
    } else if (record->kind == RECORD_SAMPLE && record->tag == TAG_FAULT) {
        type = universal_type(file, &fault_shape);
        append_little_endian(payload, record->sample->address, 8);
    } else if (record->kind == RECORD_SAMPLE && record->tag >= TAG_FIRST_TRACEPOINT) {
        size_t index = record->tag - TAG_FIRST_TRACEPOINT;
        type = g_array_index(self->types, uint32_t, index);
        self->silent->pdata[index] = NULL;
        append_tracepoint(payload, self->points->pdata[index],
                          cursor_over(record->sample->raw, record->sample->raw_size, 0));
    }
    if (type)
        probe_add(self->stage->tracee, type, record, payload);
}

static void finish(void *context, int64_t end_ns)
{
    const Events *self = context;
    for (uint32_t i = 0; i < self->silent->len; i++) {
        const char *name = self->silent->pdata[i];
        g_autofree char *text =
            name ? g_strdup_printf("no thread of the process passed the tracepoint %s", name)
                 : NULL;
        if (text)
            universal_warn(self->stage->file, text);
    }
}

static void free_events(void *context)
{
    Events *self = context;
    g_ptr_array_unref(self->points);
    g_array_unref(self->types);
    g_ptr_array_unref(self->silent);
    g_byte_array_unref(self->payload);
    g_free(self);
}

const ProbeType event_probe = {open_events, begin, .take = take, .finish = finish,
                               .free = free_events};
