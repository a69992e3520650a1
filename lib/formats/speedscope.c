#include "lib/formats/speedscope.h"

#include <math.h>
#include <string.h>

#include "lib/formats/import.h"
#include "lib/formats/jsonstream.h"

/* What one entry of "profiles" says about its samples or events. */
typedef struct {
    char *name, *unit;
    double start, end;
    bool evented;
    size_t first_weight, weights, first_count, counts; /* ranges of Reader.numbers */
} Part;

typedef struct {
    uint32_t frame; /* as the file numbers it */
    StackId stack;
} OpenFrame;

/* Members come in any order, so a first pass reads all but the samples and events. */
typedef struct {
    Profile *profile;
    JsonStream *in;
    GArray *frames, *parts, *numbers, *open;

    double scale;    /* for import_weight */
    double first_ns; /* the earliest start of a part */
    bool uncounted;  /* some entry may stand for many samples */

    /* Of the part being read. */
    const Part *part;
    ThreadId thread;
    double factor; /* from its unit to that of the first part */
    double unit_ns;
} Reader;

bool speedscope_sniff(const char *text)
{
    return jsonstream_sniff_key(text, "profiles") || jsonstream_sniff_key(text, "shared") ||
           (jsonstream_sniff_key(text, "$schema") && strstr(text, "speedscope"));
}

#define REFUSE(reader, ...) jsonstream_fail((reader)->in, error_new(ERROR_BAD_DATA, __VA_ARGS__))

static void read_frames(Reader *reader)
{
    JsonStream *in = reader->in;
    JSON_EACH_ITEM (in) {
        FrameId frame = 0;
        JSON_EACH_MEMBER (in) {
            if (jsonstream_at(in, "name"))
                frame = import_frame(reader->profile, jsonstream_text(in));
            else
                jsonstream_skip(in);
        }
        jsonstream_fail(in, profile_check(reader->profile));
        if (!frame)
            REFUSE(reader, "frame %u has no name", reader->frames->len);
        g_array_append_val(reader->frames, frame);
        jsonstream_fail(in, import_check_count(reader->frames->len, "frames"));
    }
}

static void read_numbers(Reader *reader, size_t *ret_first, size_t *ret_count)
{
    *ret_first = reader->numbers->len;
    JSON_EACH_ITEM (reader->in) {
        double number = jsonstream_number(reader->in);
        if (number < 0)
            REFUSE(reader, "the weight %g is negative", number);
        g_array_append_val(reader->numbers, number);
        jsonstream_fail(reader->in, import_check_count(reader->numbers->len, "weights"));
    }
    *ret_count = reader->numbers->len - *ret_first;
}

static void read_text(JsonStream *in, char **field)
{
    g_free(*field);
    *field = g_strdup(jsonstream_text(in));
}

static void read_part(Reader *reader)
{
    JsonStream *in = reader->in;
    Part part = {.unit = g_strdup("none")};
    g_autofree char *type = g_strdup("");
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "type"))
            read_text(in, &type);
        else if (jsonstream_at(in, "name"))
            read_text(in, &part.name);
        else if (jsonstream_at(in, "unit"))
            read_text(in, &part.unit);
        else if (jsonstream_at(in, "startValue"))
            part.start = jsonstream_number(in);
        else if (jsonstream_at(in, "endValue"))
            part.end = jsonstream_number(in);
        else if (jsonstream_at(in, "weights"))
            read_numbers(reader, &part.first_weight, &part.weights);
        else if (jsonstream_at(in, "sampleCounts"))
            read_numbers(reader, &part.first_count, &part.counts);
        else
            jsonstream_skip(in);
    }
    part.evented = strcmp(type, "evented") == 0;
    if (!part.evented && strcmp(type, "sampled") != 0)
        REFUSE(reader, "a profile's type is '%.40s', not 'evented' or 'sampled'", type);
    g_array_append_val(reader->parts, part);
    if (reader->parts->len > MAX_THREADS)
        jsonstream_fail(in, error_new(ERROR_LIMIT, "there are more than %d profiles", MAX_THREADS));
}

static void read_shared(Reader *reader)
{
    JSON_EACH_MEMBER (reader->in) {
        if (jsonstream_at(reader->in, "frames"))
            read_frames(reader);
        else
            jsonstream_skip(reader->in);
    }
}

static Error *read_outline(Reader *reader, const Input *input)
{
    g_autoptr(JsonStream) in = NULL;
    TRY(jsonstream_open(input, &in));
    reader->in = in;
    bool has_profiles = false;
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "shared")) {
            read_shared(reader);
        } else if (jsonstream_at(in, "profiles")) {
            has_profiles = true;
            JSON_EACH_ITEM (in)
                read_part(reader);
        } else {
            jsonstream_skip(in);
        }
    }
    TRY(jsonstream_finish(in));
    return has_profiles ? NULL : error_new(ERROR_BAD_DATA, "it has no \"profiles\"");
}

static Error *declare_units(Reader *reader)
{
    Profile *profile = reader->profile;
    const Part *parts = (const Part *)reader->parts->data;
    double last_ns = -INFINITY;
    reader->first_ns = INFINITY;
    for (const Part *part = parts; part < parts + reader->parts->len; part++) {
        double unit_ns = unit_nanoseconds(part->unit);
        if (strcmp(part->unit, parts->unit) != 0 && !(unit_ns && unit_nanoseconds(parts->unit)))
            return error_new(ERROR_BAD_DATA,
                             "its profiles are in %.40s and in %.40s, which cannot be added",
                             parts->unit, part->unit);
        if (part->evented && unit_ns) {
            reader->first_ns = MIN(reader->first_ns, part->start * unit_ns);
            last_ns = MAX(last_ns, part->end * unit_ns);
        }
    }
    if (last_ns > reader->first_ns) {
        profile->origin.duration_ns = import_time(last_ns - reader->first_ns);
        profile_set_range(profile, 0, profile->origin.duration_ns);
    }
    reader->scale =
        import_sole_metric(profile, strcmp(parts->unit, "none") ? parts->unit : UNIT_SAMPLES);
    return NULL;
}

static uint32_t read_frame_number(Reader *reader)
{
    double number = jsonstream_number(reader->in);
    if (number >= 0 && number < reader->frames->len && number == floor(number))
        return (uint32_t)number;
    REFUSE(reader, "there is no frame %g among the %u shared frames", number, reader->frames->len);
    return 0;
}

static StackId call(Reader *reader, StackId caller, uint32_t frame, size_t depth)
{
    jsonstream_fail(reader->in, import_check_depth(depth));
    if (jsonstream_failed(reader->in))
        return 0;
    return profile_stack(reader->profile, caller, g_array_index(reader->frames, FrameId, frame));
}

static void add(Reader *reader, Sample sample, double count, double weight)
{
    double values[2] = {count};
    values[reader->profile->default_metric] = weight;
    sample.thread = reader->thread;
    sample.values = values;
    profile_add(reader->profile, &sample);
    jsonstream_fail(reader->in, profile_check(reader->profile));
}

static void add_sample(Reader *reader, StackId stack, size_t index)
{
    const Part *part = reader->part;
    const double *numbers = (const double *)reader->numbers->data;
    double weight = numbers[part->first_weight + index] * reader->factor;
    bool counted = part->counts == part->weights;
    /* Entries of one weight are plainly single samples; others may be sums. */
    reader->uncounted |=
        !counted && index > 0 && numbers[part->first_weight] * reader->factor != weight;
    add(reader, (Sample){.stack = stack, .time_ns = NO_TIME},
        counted ? numbers[part->first_count + index] : 1, import_weight(weight, reader->scale));
}

/* Returns how many there were. */
static size_t read_samples(Reader *reader)
{
    size_t count = 0;
    JSON_EACH_ITEM (reader->in) {
        StackId stack = 0;
        size_t depth = 0;
        JSON_EACH_ITEM (reader->in)
            stack = call(reader, stack, read_frame_number(reader), ++depth);
        if (count < reader->part->weights)
            add_sample(reader, stack, count);
        count++;
    }
    return count;
}

static OpenFrame innermost(const Reader *reader)
{
    const GArray *open = reader->open;
    return open->len ? g_array_index(open, OpenFrame, open->len - 1) : (OpenFrame){0};
}

/* One interval stands for a run of samples, so only its part inside a time window counts. */
static void add_interval(Reader *reader, double from, double to)
{
    Sample sample = {.stack = innermost(reader).stack, .time_ns = NO_TIME};
    const ReadOptions *options = &reader->profile->options;
    if (reader->unit_ns && options->windowed) {
        from = MAX(from, (reader->first_ns + options->from_ns) / reader->unit_ns);
        to = MIN(to, (reader->first_ns + options->to_ns) / reader->unit_ns);
    }
    if (!sample.stack || to <= from)
        return;
    if (reader->unit_ns) {
        sample.time_ns = import_time(from * reader->unit_ns - reader->first_ns);
        sample.span_ns = import_time((to - from) * reader->unit_ns);
    }
    reader->uncounted = true;
    add(reader, sample, 1,
        import_weight(to * reader->factor, reader->scale) -
            import_weight(from * reader->factor, reader->scale));
}

/* Returns the time of the event. */
static double read_event(Reader *reader, double previous)
{
    JsonStream *in = reader->in;
    char type = '\0';
    double at = NAN;
    int64_t frame = -1;
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "type"))
            type = *jsonstream_text(in);
        else if (jsonstream_at(in, "at"))
            at = jsonstream_number(in);
        else if (jsonstream_at(in, "frame"))
            frame = read_frame_number(reader);
        else
            jsonstream_skip(in);
    }
    if ((type != 'O' && type != 'C') || isnan(at) || frame < 0)
        REFUSE(reader, "an event needs \"at\", \"frame\" and a \"type\" of O or C");
    else if (at < previous)
        REFUSE(reader, "the event at %.15g comes after one at %.15g", at, previous);
    else if (type == 'C' && (reader->open->len == 0 || innermost(reader).frame != frame))
        REFUSE(reader, "the event at %.15g closes a frame that is not the innermost open one", at);
    if (jsonstream_failed(in))
        return previous;

    add_interval(reader, previous, at);
    if (type == 'O') {
        OpenFrame opened = {frame,
                            call(reader, innermost(reader).stack, frame, reader->open->len + 1)};
        g_array_append_val(reader->open, opened);
    } else {
        g_array_set_size(reader->open, reader->open->len - 1);
    }
    return at;
}

static void read_events(Reader *reader)
{
    double now = -INFINITY;
    JSON_EACH_ITEM (reader->in)
        now = read_event(reader, now);
    if (reader->open->len > 0) {
        json_append_once(reader->profile->origin.warnings,
                         "frames that were never closed count until the end of their profile");
        add_interval(reader, now, reader->part->end);
        g_array_set_size(reader->open, 0);
    }
}

static void read_part_stacks(Reader *reader, const Part *part)
{
    reader->part = part;
    reader->thread = profile_thread(reader->profile, 0, 0, NULL, part->name);
    reader->unit_ns = unit_nanoseconds(part->unit);
    reader->factor =
        reader->unit_ns
            ? reader->unit_ns / unit_nanoseconds(g_array_index(reader->parts, Part, 0).unit)
            : 1;
    size_t samples = 0;
    JSON_EACH_MEMBER (reader->in) {
        if (part->evented && jsonstream_at(reader->in, "events"))
            read_events(reader);
        else if (!part->evented && jsonstream_at(reader->in, "samples"))
            samples += read_samples(reader);
        else
            jsonstream_skip(reader->in);
    }
    if (!part->evented && samples != part->weights)
        REFUSE(reader, "a profile has %zu samples but %zu weights", samples, part->weights);
}

static Error *read_stacks(Reader *reader, const Input *input)
{
    if (reader->parts->len == 0)
        return NULL;
    TRY(declare_units(reader));
    g_autoptr(JsonStream) in = NULL;
    TRY(jsonstream_open(input, &in));
    reader->in = in;
    unsigned index = 0;
    JSON_EACH_MEMBER (in) {
        if (!jsonstream_at(in, "profiles")) {
            jsonstream_skip(in);
            continue;
        }
        JSON_EACH_ITEM (in) {
            if (index == reader->parts->len)
                return error_new(ERROR_BAD_DATA, "the file changed while it was being read");
            read_part_stacks(reader, &g_array_index(reader->parts, Part, index++));
        }
    }
    if (reader->uncounted && reader->profile->default_metric > 0)
        import_warn_uncounted(reader->profile);
    return jsonstream_finish(in);
}

static void part_clear(void *data)
{
    Part *part = data;
    g_free(part->name);
    g_free(part->unit);
}

Error *speedscope_read(const Input *input, Profile *profile)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(Part));
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(double));
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(OpenFrame));
    g_array_set_clear_func(parts, part_clear);
    Reader reader = {
        .profile = profile, .frames = frames, .parts = parts, .numbers = numbers, .open = open};
    TRY(read_outline(&reader, input));
    return read_stacks(&reader, input);
}
