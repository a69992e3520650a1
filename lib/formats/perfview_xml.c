/*
 * <Frame ID> holds a name, <Stack ID CallerID FrameID> links them, and <Sample Time Metric StackID>
 * weighs a stack. A sample may instead hold its frames as text, one on each line, leaf first.
 */
#include <expat.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/formats/perfview.h"
#include "lib/formats/perfview_sample.h"
#include "lib/formats/textfile.h"

/* Expat parses an unfinished tag again with each chunk, so a huge one would take quadratic time. */
#define MAX_TAG_BYTES (4 * MIB)
enum { MAX_XML_DEPTH = 1000, NO_ID = -1 };

typedef struct {
    int32_t frame, caller; /* as the file numbers them */
    StackId stack;         /* 0 until a sample needs it */
    uint32_t depth;
} Link;

/* The first pass reads frames and links, which may come in any order; the second adds samples. */
typedef struct {
    Profile *profile;
    PerfViewSurvey survey;
    bool surveyed, has_samples;
    IdMap frames, link_index; /* by the file's ids; the second gives an index plus one */
    GArray *links, *path;

    XML_Parser parser;
    Error *error;
    uint64_t lines_before;
    unsigned depth, source_depth; /* the second is 0 outside <StackSource> */

    /* Of the open <Frame> or <Sample>. */
    bool collecting;
    GString *text;
    int32_t id;
    PerfViewSample sample;
} Reader;

bool perfview_xml_sniff(const char *text)
{
    const char *document = text_find_document(text, '<');
    return document && (strstr(document, "<StackSource>") || strstr(document, "<StackSource "));
}

static void fail(Reader *reader, Error *error)
{
    if (!error || reader->error) {
        error_free(error);
        return;
    }
    reader->error = error_wrap(error, "line %" PRIu64,
                               reader->lines_before + XML_GetCurrentLineNumber(reader->parser));
    XML_StopParser(reader->parser, false);
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(*attributes, name) == 0)
            return attributes[1];
    return NULL;
}

static double number_attribute(Reader *reader, const char **attributes, const char *name,
                               double fallback)
{
    g_autofree char *text = g_strdup(attribute(attributes, name));
    if (text && !import_parse_number(g_strstrip(text), &fallback))
        fail(reader,
             error_new(ERROR_BAD_DATA, "%s is '%.40s', not a number such as 1234.5", name, text));
    return fallback;
}

static int32_t id_attribute(Reader *reader, const char **attributes, const char *name)
{
    double id = number_attribute(reader, attributes, name, NO_ID);
    if (id >= NO_ID && id <= INT32_MAX && id == floor(id))
        return (int32_t)id;
    fail(reader, error_new(ERROR_BAD_DATA, "%s is %g, which is not an id", name, id));
    return NO_ID;
}

static void define(Reader *reader, IdMap *map, int32_t id, uint32_t value, const char *what)
{
    if (id == NO_ID || idmap_get(map, id))
        fail(reader, error_new(ERROR_BAD_DATA, "a %s needs an ID that no other has", what));
    else if (value)
        idmap_intern(map, id, value);
    fail(reader,
         profile_check(reader->profile) ?: import_check_count(map->used, "frames or stacks"));
}

static void read_link(Reader *reader, const char **attributes)
{
    Link link = {
        .frame = id_attribute(reader, attributes, "FrameID"),
        .caller = id_attribute(reader, attributes, "CallerID"),
    };
    g_array_append_val(reader->links, link);
    define(reader, &reader->link_index, id_attribute(reader, attributes, "ID"), reader->links->len,
           "stack");
}

/* Links that are still to be made go onto `path`, leaf first. Returns the one that they hang from.
 */
static Error *climb(Reader *reader, int32_t id, Link *ret_base)
{
    g_array_set_size(reader->path, 0);
    while (id != NO_ID) {
        uint32_t index = idmap_get(&reader->link_index, id);
        if (!index)
            return error_new(ERROR_BAD_DATA, "there is no stack with the ID %d", id);
        const Link *link = &g_array_index(reader->links, Link, index - 1);
        if (link->stack) {
            *ret_base = *link;
            return NULL;
        }
        if (reader->path->len == reader->links->len)
            return error_new(ERROR_BAD_DATA, "the callers of stack %d form a loop", id);
        g_array_append_val(reader->path, index);
        id = link->caller;
    }
    *ret_base = (Link){0};
    return NULL;
}

static Error *linked_stack(Reader *reader, int32_t id, StackId *ret)
{
    Link caller = {0};
    TRY(climb(reader, id, &caller));
    TRY(import_check_depth(caller.depth + reader->path->len));
    for (unsigned i = reader->path->len; i-- > 0;) {
        Link *link =
            &g_array_index(reader->links, Link, g_array_index(reader->path, uint32_t, i) - 1);
        FrameId frame = idmap_get(&reader->frames, link->frame);
        if (!frame)
            return error_new(ERROR_BAD_DATA, "there is no frame with the ID %d", link->frame);
        link->stack = profile_stack(reader->profile, caller.stack, frame);
        link->depth = caller.depth + 1;
        caller = *link;
    }
    *ret = caller.stack;
    return NULL;
}

static Error *listed_stack(Reader *reader, char *text, StackId *ret)
{
    g_array_set_size(reader->path, 0);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!*g_strstrip(line))
            continue;
        FrameId frame = import_frame(reader->profile, line);
        g_array_append_val(reader->path, frame);
        TRY(import_check_depth(reader->path->len));
    }
    *ret = import_leaf_first(reader->profile, reader->path);
    return NULL;
}

static Error *add_sample(Reader *reader, char *text)
{
    StackId stack = 0;
    TRY(*text ? listed_stack(reader, text, &stack) : linked_stack(reader, reader->id, &stack));
    return perfview_add(&reader->survey, &reader->sample, stack, reader->profile);
}

static void start_sample(Reader *reader, const char **attributes)
{
    PerfViewSample sample = perfview_sample_new();
    sample.time_ms = number_attribute(reader, attributes, "Time", sample.time_ms);
    sample.metric = number_attribute(reader, attributes, "Metric", sample.metric);
    sample.count = number_attribute(reader, attributes, "Count", sample.count);
    reader->sample = sample;
    reader->id = id_attribute(reader, attributes, "StackID");
    reader->collecting = reader->surveyed;
    if (!reader->surveyed)
        perfview_survey(&reader->survey, &sample);
}

static void on_start(void *data, const char *name, const char **attributes)
{
    Reader *reader = data;
    if (++reader->depth > MAX_XML_DEPTH)
        fail(reader, error_new(ERROR_LIMIT, "elements are nested deeper than the limit of %d",
                               MAX_XML_DEPTH));
    if (reader->collecting)
        fail(reader, error_new(ERROR_BAD_DATA, "<%.40s> is inside a frame or a sample", name));
    if (!reader->source_depth) {
        reader->source_depth = strcmp(name, "StackSource") == 0 ? reader->depth : 0;
        return;
    }
    g_string_truncate(reader->text, 0);
    if (strcmp(name, "Sample") == 0) {
        start_sample(reader, attributes);
    } else if (strcmp(name, "Samples") == 0) {
        reader->has_samples = true;
        g_strlcpy(reader->survey.unit, attribute(attributes, "Unit") ?: "",
                  sizeof(reader->survey.unit));
    } else if (!reader->surveyed && strcmp(name, "Stack") == 0) {
        read_link(reader, attributes);
    } else if (!reader->surveyed && strcmp(name, "Frame") == 0) {
        reader->id = id_attribute(reader, attributes, "ID");
        reader->collecting = true;
    }
}

static void on_text(void *data, const char *text, int length)
{
    Reader *reader = data;
    if (reader->collecting && g_string_append_len(reader->text, text, length)->len > MAX_LINE_BYTES)
        fail(reader,
             error_new(ERROR_LIMIT, "an element's text is longer than the limit of %" PRIu64 " MiB",
                       MAX_LINE_BYTES / MIB));
}

static void on_end(void *data, const char *name)
{
    Reader *reader = data;
    if (reader->depth-- == reader->source_depth)
        reader->source_depth = 0;
    if (!reader->collecting || reader->error)
        return;
    reader->collecting = false;
    char *text = g_strstrip(reader->text->str);
    if (reader->surveyed)
        fail(reader, add_sample(reader, text));
    else
        define(reader, &reader->frames, reader->id, import_frame(reader->profile, text), "frame");
}

static void on_entity(void *data, const char *name, int is_parameter, const char *value, int length,
                      const char *base, const char *system_id, const char *public_id,
                      const char *notation)
{
    fail(data, error_new(ERROR_BAD_DATA, "it declares the entity '%.40s', which no stack file does",
                         name));
}

static Error *parse_failure(Reader *reader, bool at_end)
{
    fail(reader, error_new(ERROR_BAD_DATA, "%s: %s", at_end ? "the file is cut off" : "bad XML",
                           XML_ErrorString(XML_GetErrorCode(reader->parser))));
    return g_steal_pointer(&reader->error);
}

static Error *feed(Reader *reader, TextFile *file)
{
    for (uint64_t fed = 0;;) {
        const char *chunk = NULL;
        size_t size = 0;
        TRY(textfile_chunk(file, &chunk, &size));
        if (XML_Parse(reader->parser, chunk, (int)size, size == 0) != XML_STATUS_OK)
            return parse_failure(reader, size == 0);
        if (size == 0)
            return NULL;
        fed += size;
        if (fed - MAX(XML_GetCurrentByteIndex(reader->parser), 0) > MAX_TAG_BYTES)
            return error_new(ERROR_LIMIT,
                             "a tag or comment is longer than the limit of %" PRIu64 " MiB",
                             MAX_TAG_BYTES / MIB);
    }
}

static Error *read_pass(Reader *reader, const Input *input)
{
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    TRY(textfile_skip_to_document(file, '<'));
    reader->lines_before = file->line;
    reader->parser = XML_ParserCreate("UTF-8"); /* whatever the declaration says: it is decoded */
    if (!reader->parser)
        return error_new(ERROR_FAILED, "out of memory for the XML parser");
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetEntityDeclHandler(reader->parser, on_entity);
    Error *error = feed(reader, file);
    XML_ParserFree(reader->parser);
    return error;
}

static Error *read_passes(Reader *reader, const Input *input)
{
    TRY(read_pass(reader, input));
    if (!reader->has_samples)
        return error_new(ERROR_BAD_DATA, "it has no <Samples> inside a <StackSource>");
    perfview_declare(&reader->survey, reader->profile);
    reader->surveyed = true;
    return read_pass(reader, input);
}

Error *perfview_xml_read(const Input *input, Profile *profile)
{
    g_autoptr(GArray) links = g_array_new(false, false, sizeof(Link));
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) text = g_string_new(NULL);
    Reader reader = {.profile = profile, .links = links, .path = path, .text = text};
    Error *error = read_passes(&reader, input);
    idmap_clear(&reader.frames);
    idmap_clear(&reader.link_index);
    return error;
}

/* XML cannot hold most control characters in any form. */
static void write_text(FILE *out, const char *text)
{
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (c < 0x80 && strchr("<>&\"\t\n\r", (int)c))
            fprintf(out, "&#%u;", c);
        else if (c < ' ' || c == 0xfffe || c == 0xffff)
            fputs("\ufffd", out);
        else
            fwrite(text, 1, g_utf8_next_char(text) - text, out);
    }
}

static void write_attribute(FILE *out, const char *name, double value)
{
    fprintf(out, " %s=\"", name);
    export_number(out, value);
    fputc('"', out);
}

static void write_tables(const Profile *calls, FILE *out)
{
    /* TraceEvent gives the first ids a meaning of its own. */
    static const char *const reserved[] = {"ROOT", "BROKEN", "?!?", "OVERHEAD"};
    enum { RESERVED_FRAMES = G_N_ELEMENTS(reserved) };
    fprintf(out, "  <Frames Count=\"%u\">\n", calls->frames->count - 1 + RESERVED_FRAMES);
    for (int id = 0; id < RESERVED_FRAMES; id++)
        fprintf(out, "   <Frame ID=\"%d\">%s</Frame>\n", id, reserved[id]);
    for (FrameId id = 1; id < calls->frames->count; id++) {
        fprintf(out, "   <Frame ID=\"%u\">", id - 1 + RESERVED_FRAMES);
        write_text(out, calls->frames->frames[id].name);
        fputs("</Frame>\n", out);
    }
    fprintf(out, "  </Frames>\n  <Stacks Count=\"%u\">\n", calls->stack_count - 1);
    for (StackId id = 1; id < calls->stack_count; id++)
        fprintf(out, "   <Stack ID=\"%u\" CallerID=\"%d\" FrameID=\"%u\" />\n", id - 1,
                (int)calls->stacks[id].caller - 1, calls->stacks[id].frame - 1 + RESERVED_FRAMES);
    fputs("  </Stacks>\n", out);
}

Error *perfview_xml_write(const Profile *profile, FILE *out)
{
    g_autoptr(ExportTree) tree = NULL;
    TRY(export_tree(profile, WITH_THREAD_FRAMES, &tree));
    fputs("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<StackWindow>\n <StackSource>\n", out);
    write_tables(tree->calls, out);
    fprintf(out, "  <Samples Count=\"%u\" Unit=\"", profile->row_count);
    write_text(out, perfview_unit(profile));
    fputs("\">\n", out);
    for (uint32_t row = 0; row < profile->row_count; row++) {
        PerfViewSample sample = perfview_sample_of(profile, row);
        fprintf(out, "   <Sample ID=\"%u\" StackID=\"%u\"", row, tree->of_row[row] - 1);
        if (!isnan(sample.time_ms))
            write_attribute(out, "Time", sample.time_ms);
        write_attribute(out, "Metric", sample.metric);
        if (sample.count != 1)
            write_attribute(out, "Count", sample.count);
        fputs(" />\n", out);
    }
    fputs("  </Samples>\n </StackSource>\n</StackWindow>\n", out);
    return NULL;
}
