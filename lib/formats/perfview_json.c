/* {"StackSource": {"Samples": [{"Time": 1.5, "Metric": 1, "Stack": ["leaf", "root"]}]}} */
#include <math.h>

#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/formats/jsonstream.h"
#include "lib/formats/perfview.h"
#include "lib/formats/perfview_sample.h"

typedef struct {
    Profile *profile;
    JsonStream *in;
    PerfViewSurvey survey;
    bool surveyed, has_samples;
    GArray *frames;
} Reader;

bool perfview_json_sniff(const char *text)
{
    return jsonstream_sniff_key(text, "StackSource");
}

static StackId read_stack(Reader *reader)
{
    g_array_set_size(reader->frames, 0);
    JSON_EACH_ITEM (reader->in) {
        FrameId frame = import_frame(reader->profile, jsonstream_text(reader->in));
        g_array_append_val(reader->frames, frame);
        jsonstream_fail(reader->in, import_check_depth(reader->frames->len));
    }
    return import_leaf_first(reader->profile, reader->frames);
}

static void read_sample(Reader *reader)
{
    JsonStream *in = reader->in;
    PerfViewSample sample = perfview_sample_new();
    StackId stack = 0;
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "Time"))
            sample.time_ms = jsonstream_number(in);
        else if (jsonstream_at(in, "Metric"))
            sample.metric = jsonstream_number(in);
        else if (jsonstream_at(in, "Count"))
            sample.count = jsonstream_number(in);
        else if (jsonstream_at(in, "Stack") && reader->surveyed)
            stack = read_stack(reader);
        else
            jsonstream_skip(in);
    }
    if (reader->surveyed)
        jsonstream_fail(in, perfview_add(&reader->survey, &sample, stack, reader->profile));
    else
        perfview_survey(&reader->survey, &sample);
}

static void read_source(Reader *reader)
{
    JsonStream *in = reader->in;
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "Unit")) {
            g_strlcpy(reader->survey.unit, jsonstream_text(in), sizeof(reader->survey.unit));
        } else if (jsonstream_at(in, "Samples")) {
            reader->has_samples = true;
            JSON_EACH_ITEM (in)
                read_sample(reader);
        } else {
            jsonstream_skip(in);
        }
    }
}

static Error *read_pass(Reader *reader, const Input *input)
{
    g_autoptr(JsonStream) in = NULL;
    TRY(jsonstream_open(input, &in));
    reader->in = in;
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "StackSource"))
            read_source(reader);
        else
            jsonstream_skip(in);
    }
    return jsonstream_finish(in);
}

Error *perfview_json_read(const Input *input, Profile *profile)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    Reader reader = {.profile = profile, .frames = frames};
    TRY(read_pass(&reader, input));
    if (!reader.has_samples)
        return error_new(ERROR_BAD_DATA,
                         "it has no \"Samples\" inside a \"StackSource\" at its top");
    perfview_declare(&reader.survey, profile);
    reader.surveyed = true;
    return read_pass(&reader, input);
}

static void write_member(FILE *out, const char *key, double value)
{
    fprintf(out, "\"%s\":", key);
    export_number(out, value);
    fputc(',', out);
}

Error *perfview_json_write(const Profile *profile, FILE *out)
{
    g_autoptr(ExportTree) tree = NULL;
    TRY(export_tree(profile, WITH_THREAD_FRAMES, &tree));
    fputs("{\"StackSource\":{\"Unit\":", out);
    export_json_string(out, perfview_unit(profile));
    fputs(",\"Samples\":[", out);
    for (uint32_t row = 0; row < profile->row_count; row++) {
        PerfViewSample sample = perfview_sample_of(profile, row);
        fputs(row ? ",\n{" : "\n{", out);
        if (!isnan(sample.time_ms))
            write_member(out, "Time", sample.time_ms);
        write_member(out, "Metric", sample.metric);
        if (sample.count != 1)
            write_member(out, "Count", sample.count);
        fputs("\"Stack\":[", out);
        for (StackId id = tree->of_row[row]; id; id = tree->calls->stacks[id].caller) {
            export_json_string(out, profile_leaf(tree->calls, id)->name);
            fputs(tree->calls->stacks[id].caller ? "," : "]}", out);
        }
    }
    fputs("\n]}}\n", out);
    return NULL;
}
