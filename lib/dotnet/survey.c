#include "lib/dotnet/survey.h"

#include <inttypes.h>

#include "lib/base/labels.h"
#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/dotnet/known_events.h"
#include "lib/dotnet/payload.h"
#include "lib/spec/provider.h"

enum { DEFAULT_INTERVAL_NS = 1000000, MAX_AGENT_WARNINGS = 32 };

static Error *checked(const Cursor *in, const Event *event)
{
    return cursor_failed(in) ? cursor_error(in, event->type->name) : NULL;
}

static json_t *process_entry(Survey *survey, uint64_t pid)
{
    char key[24];
    g_snprintf(key, sizeof(key), "%" PRIu64, pid);
    if (!json_object_get(survey->processes, key)) {
        json_t *entry = json_pack("{s:I, s:s}", "pid", (json_int_t)pid, "name", "");
        json_object_set_new(survey->processes, key, entry);
    }
    return json_object_get(survey->processes, key);
}

static Error *read_command_line(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    g_autofree char *line = payload_text(&in);
    g_autofree char *program = *line == '"' ? g_strndup(line + 1, strcspn(line + 1, "\""))
                                            : g_strndup(line, strcspn(line, " "));
    const char *slash = strrchr(g_strdelimit(program, "\\", '/'), '/');

    json_t *process = process_entry(survey, event->thread->pid);
    json_object_set_new(process, "name", json_text(slash ? slash + 1 : program));
    json_object_set_new(process, "command_line", json_text(line));
    survey->has_stop = true; /* which is when the runtime writes this event */
    return checked(&in, event);
}

static Error *read_process(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    cursor_varint(&in); /* its pid in its own namespace */
    g_autofree char *name = payload_utf8(&in, cursor_u16(&in));
    json_object_set_new(process_entry(survey, event->thread->pid), "name", json_text(name));
    return checked(&in, event);
}

static Error *read_json(const Event *event, json_t **ret)
{
    Cursor in = event->payload;
    g_autofree char *text = payload_text(&in);
    TRY(checked(&in, event));
    return error_wrap(json_parse_object(text, strlen(text), ret), "%s at offset %" PRIu64,
                      event->type->name, cursor_offset(&event->payload));
}

static void add_warning(Survey *survey, const char *text)
{
    json_t *warnings = survey->profile->origin.warnings;
    if (text && json_array_size(warnings) < MAX_AGENT_WARNINGS)
        json_append_once(warnings, "%s", text);
}

static Error *read_warning(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    g_autofree char *text = payload_text(&in);
    add_warning(survey, text);
    return checked(&in, event);
}

static Error *read_capture_start(Survey *survey, const Event *event)
{
    g_autoptr(json_t) start = NULL;
    TRY(read_json(event, &start));
    Origin *origin = &survey->profile->origin;
    g_free(origin->kind);
    origin->kind = g_strdup(json_get_text(start, "kind"));
    json_object_update(origin->settings, json_object_get(start, "settings"));
    json_object_update(origin->labels, json_object_get(start, "labels"));
    origin->quality.pause_ms = json_get_integer(start, "pause_ms");
    origin_set_trigger(origin, json_object_get(start, "trigger"));
    const json_t *warnings = json_object_get(start, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        add_warning(survey, json_string_value(json_array_get(warnings, i)));
    json_decref(survey->asked);
    survey->asked = json_incref(json_object_get(start, "providers"));
    survey->agent_started = true;
    return error_wrap(labels_check(origin->labels), "%s at offset %" PRIu64, event->type->name,
                      cursor_offset(&event->payload));
}

static Error *read_trigger(Survey *survey, const Event *event)
{
    g_autoptr(json_t) trigger = NULL;
    TRY(read_json(event, &trigger));
    if (event->time_ns > 0) /* no event can lie before the start */
        json_object_set_new(trigger, "offset_ms", json_integer(event->time_ns / NS_PER_MS));
    origin_set_trigger(&survey->profile->origin, trigger);
    return NULL;
}

static Error *read_capture_end(Survey *survey, const Event *event)
{
    g_autoptr(json_t) end = NULL;
    TRY(read_json(event, &end));
    if (survey->agent_ended)
        return NULL;
    Origin *origin = &survey->profile->origin;
    origin->quality.complete = json_get_flag(end, "complete");
    if (json_get_text(end, "reason"))
        json_append_once(origin->warnings, "%s", json_get_text(end, "reason"));
    survey->agent_ended = true;
    return NULL;
}

static Error *read_thread_cpu(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    uint64_t tid = cursor_u64(&in), total_ns = cursor_u64(&in);
    g_autofree char *name = payload_text(&in);
    TRY(checked(&in, event));
    ThreadId thread = profile_thread(survey->profile, event->thread->pid, tid, NULL, name);
    return cpu_log_add_thread(&survey->cpu, thread, total_ns);
}

static Error *read_process_cpu(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    uint64_t total_ns = cursor_u64(&in);
    TRY(checked(&in, event));
    return cpu_log_end_poll(&survey->cpu, event->time_ns, total_ns);
}

/* A thread whose stack changes between two external samples has run managed code in between. */
static Error *read_sample_type(Survey *survey, const Event *event)
{
    Cursor in = event->payload;
    bool managed = cursor_u32(&in) == SAMPLE_TYPE_MANAGED;
    ThreadId thread = survey_thread(survey->profile, event->thread);
    if (G_UNLIKELY(thread >= survey->last_stacks->len))
        g_array_set_size(survey->last_stacks, thread + 1);

    uint32_t *last = &g_array_index(survey->last_stacks, uint32_t, thread);
    survey->managed_samples += managed;
    survey->external_moves += !managed && *last && *last != event->stack_id;
    *last = managed ? 0 : event->stack_id;
    return NULL;
}

bool survey_type_works(const Survey *survey)
{
    return survey->managed_samples * 20 > survey->external_moves;
}

/* The runtime's events have only numbers; those that describe themselves are known by name. */
static const struct Decoder {
    const char *provider, *name;
    uint32_t id;
    SampleKind sample;
    Error *(*read)(Survey *survey, const Event *event);
    Error *(*read_code)(CodeMap *map, const Event *event, SightingKind kind);
    SightingKind sighting;
    bool rundown;
    bool after_stop;
} decoders[] = {
    {""}, /* any other event */
    {PROVIDER_SAMPLER, .id = 0, SAMPLE_RUNTIME, read_sample_type},
    {UNIVERSAL_EVENTS, "cpu", .sample = SAMPLE_CPU},
    {UNIVERSAL_EVENTS, "cswitch", .sample = SAMPLE_SWITCH},
    {AGENT_PROVIDER, AGENT_EVENT_NATIVE_ALLOC, .sample = SAMPLE_ALLOC},
    {AGENT_PROVIDER, AGENT_EVENT_NATIVE_FREE, .sample = SAMPLE_FREE},
    {AGENT_PROVIDER, AGENT_EVENT_NATIVE_FAULTS, .sample = SAMPLE_FAULTS},

    {PROVIDER_RUNTIME, .id = EVENT_METHOD_LOAD, .read_code = code_map_add_method, SEEN_LOADED},
    {PROVIDER_RUNTIME, .id = EVENT_METHOD_UNLOAD, .read_code = code_map_add_method, SEEN_UNLOADED},
    {PROVIDER_RUNTIME, .id = EVENT_MODULE_LOAD, .read_code = code_map_add_module, SEEN_LOADED},
    {PROVIDER_RUNTIME, .id = EVENT_MODULE_UNLOAD, .read_code = code_map_add_module, SEEN_UNLOADED},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_METHOD_AT_START, .read_code = code_map_add_method,
     SEEN_PRESENT, .rundown = true, .after_stop = true},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_METHOD, .read_code = code_map_add_method, SEEN_PRESENT,
     .rundown = true, .after_stop = true},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_MODULE_AT_START, .read_code = code_map_add_module,
     SEEN_PRESENT, .after_stop = true},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_MODULE, .read_code = code_map_add_module, SEEN_PRESENT,
     .after_stop = true},
    {PROVIDER_RUNTIME, .id = EVENT_IL_MAP, .read_code = code_map_add_il_map},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_IL_MAP_AT_START, .read_code = code_map_add_il_map,
     .after_stop = true},
    {PROVIDER_RUNDOWN, .id = RUNDOWN_IL_MAP, .read_code = code_map_add_il_map, .after_stop = true},
    {PROVIDER_RUNDOWN, .id = ANY_ID, .after_stop = true},
    {UNIVERSAL_SYSTEM, "ProcessMapping", .read_code = code_map_add_mapping, SEEN_LOADED},
    {UNIVERSAL_SYSTEM, "ProcessSymbol", .read_code = code_map_add_symbol, SEEN_LOADED},

    {UNIVERSAL_SYSTEM, "ExistingProcess", .read = read_process},
    {UNIVERSAL_SYSTEM, "ProcessCreate", .read = read_process},
    {PROVIDER_EVENTPIPE, "ProcessInfo", .read = read_command_line},
    {AGENT_PROVIDER, AGENT_EVENT_START, .read = read_capture_start},
    {AGENT_PROVIDER, AGENT_EVENT_THREAD_CPU, .read = read_thread_cpu},
    {AGENT_PROVIDER, AGENT_EVENT_PROCESS_CPU, .read = read_process_cpu},
    {AGENT_PROVIDER, AGENT_EVENT_WARNING, .read = read_warning},
    {AGENT_PROVIDER, AGENT_EVENT_TRIGGER, .read = read_trigger},
    {AGENT_PROVIDER, AGENT_EVENT_LINE_TABLES, .read_code = code_map_add_line_tables,
     .after_stop = true},
    {AGENT_PROVIDER, AGENT_EVENT_END, .read = read_capture_end, .after_stop = true},
};

static uint32_t find_decoder(const EventType *type)
{
    for (uint32_t i = 1; i < G_N_ELEMENTS(decoders); i++) {
        const struct Decoder *decoder = &decoders[i];
        if (strcmp(decoder->provider, type->provider) == 0 &&
            (decoder->name ? strcmp(decoder->name, type->name) == 0
                           : decoder->id == type->id || decoder->id == ANY_ID))
            return i;
    }
    return 0;
}

static inline const struct Decoder *decoder_of(EventType *type)
{
    if (G_UNLIKELY(!type->memo))
        type->memo = find_decoder(type) + 1;
    return &decoders[type->memo - 1];
}

SampleKind survey_sample_kind(EventType *type)
{
    return decoder_of(type)->sample;
}

static Error *read_event(const Event *event, void *context)
{
    Survey *survey = context;
    const struct Decoder *decoder = decoder_of(event->type);
    survey->last_event_ns = MAX(survey->last_event_ns, event->time_ns);
    if (!decoder->after_stop)
        survey->last_recorded_ns = MAX(survey->last_recorded_ns, event->time_ns);
    if (decoder->sample) {
        survey->samples[decoder->sample]++;
        survey->first_sample_ns = MIN(survey->first_sample_ns, event->time_ns);
        survey->last_sample_ns = MAX(survey->last_sample_ns, event->time_ns);
        survey_thread(survey->profile, event->thread);
    }
    if (decoder->read_code) {
        survey->has_rundown |= decoder->rundown;
        return decoder->read_code(survey->code, event, decoder->sighting);
    }
    return decoder->read ? decoder->read(survey, event) : NULL;
}

static void count_events(const EventStream *stream, Survey *survey)
{
    Origin *origin = &survey->profile->origin;
    origin->quality.lost_events = stream->lost_events;
    for (uint32_t i = 0; i < stream->types->len; i++) {
        EventType *type = stream->types->pdata[i];
        if (type->count == 0)
            continue;
        survey->meanings |= MEANING(event_meaning(type));
        origin->quality.events += type->count;
        int64_t count = json_get_integer(origin->providers, type->provider) + (int64_t)type->count;
        json_object_set_new(origin->providers, type->provider, json_integer(count));
    }
}

/* The runtime accepts any name, so a misspelt one shows only in this way. */
static void warn_of_silence(const Survey *survey)
{
    Origin *origin = &survey->profile->origin;
    const char *name;
    for (size_t i = 0; i < MAX_PROVIDERS && (name = json_nth_text(survey->asked, i)); i++)
        if (!json_object_get(origin->providers, name))
            json_append_once(origin->warnings,
                             "the provider %s produced no events: check its spelling and case, its "
                             "keywords and its level",
                             name);
}

static void list_processes(Survey *survey, uint64_t traced_pid)
{
    Profile *profile = survey->profile;
    if (traced_pid) {
        json_t *traced = process_entry(survey, traced_pid);
        json_t *label = json_object_get(profile->origin.labels, "process");
        if (label)
            json_object_set(traced, "name", label);
    }
    for (ThreadId id = 1; id < profile->thread_count; id++) {
        uint64_t pid = profile->threads[id].pid, tid = profile->threads[id].tid;
        if (pid || tid)
            profile_thread(profile, pid, tid, json_get_text(process_entry(survey, pid), "name"),
                           NULL);
    }
    const char *key;
    json_t *entry;
    json_object_foreach (survey->processes, key, entry) {
        json_array_append(profile->origin.processes, entry);
    }
}

static Error *judge_ending(Survey *survey, const BlockFile *file)
{
    Origin *origin = &survey->profile->origin;
    uint64_t size = file->input->size;
    if (file->cut_off && origin->quality.events == 0)
        return error_new(ERROR_BAD_DATA,
                         "the nettrace is cut off at offset %" PRIu64 ", before its first event",
                         size);
    if (file->cut_off)
        json_append_once(origin->warnings,
                         "the file is cut off at offset %" PRIu64
                         "; the whole blocks up to offset %" PRIu64 " were read",
                         size, file->offset);
    else if (file->next_offset < size)
        json_append_once(origin->warnings,
                         "the trace ends at offset %" PRIu64 "; the rest of the file was not read",
                         file->next_offset);

    if (file->cut_off || (survey->agent_started && !survey->agent_ended))
        origin->quality.complete = false;
    if (survey->samples[SAMPLE_RUNTIME] > 0 && survey->samples[SAMPLE_CPU] == 0 &&
        !survey->has_rundown)
        json_append_once(origin->warnings, "the trace has no rundown, so methods compiled before "
                                           "it began have no names and show as ?!?");
    return NULL;
}

/* Nothing is recorded while a session stops and runs down, so that time would thin every rate. */
static int64_t end_of_recording(const Survey *survey)
{
    const Origin *origin = &survey->profile->origin;
    bool stopped_in_order = survey->agent_ended && survey->has_stop && origin->quality.complete &&
                            origin->quality.lost_events == 0;
    return stopped_in_order ? survey->last_recorded_ns : survey->last_event_ns;
}

Error *survey_run(const Input *input, Profile *profile, Survey *survey)
{
    *survey = (Survey){
        .profile = profile,
        .input = input,
        .code = code_map_new(profile),
        .first_sample_ns = MAX_EVENT_TIME_NS,
        .last_stacks = g_array_new(false, true, sizeof(uint32_t)),
        .processes = json_object(),
    };
    cpu_log_init(&survey->cpu);
    Origin *origin = &profile->origin;
    origin->quality.complete = true;

    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(input, &stream));
    TRY(events_run(stream, false, read_event, survey));
    count_events(stream, survey);
    warn_of_silence(survey);
    TRY(judge_ending(survey, &stream->file));

    const TraceHeader *header = &stream->file.header;
    list_processes(survey, header->pid);
    survey->interval_ns = header->sample_interval_ns ?: DEFAULT_INTERVAL_NS;
    origin->started_at_us = header->sync_unix_us;
    origin_date_trigger(origin);

    /* The rundown that follows the last sample is no part of the capture. */
    origin->duration_ns = survey->last_sample_ns > 0 ? survey->last_sample_ns + survey->interval_ns
                                                     : end_of_recording(survey);
    /* The kernel engine takes no samples of an idle process, and ends with a reading of /proc. */
    const GArray *polls = survey->cpu.polls;
    if (stream->file.version_6 && polls->len > 1)
        origin->duration_ns =
            MAX(g_array_index(polls, CpuPoll, polls->len - 1).time_ns, survey->last_sample_ns + 1);
    return profile_check(profile);
}

void survey_clear(Survey *survey)
{
    if (!survey->profile)
        return;
    code_map_free(survey->code);
    cpu_log_clear(&survey->cpu);
    g_array_unref(survey->last_stacks);
    json_decref(survey->processes);
    json_decref(survey->asked);
}
