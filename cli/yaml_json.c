#include "cli/yaml_json.h"

#include <string.h>
#include <yaml.h>

enum { MAX_DEPTH = 16, MAX_VALUES = 200000 }; /* an alias counts as all that it stands for */

typedef yaml_event_t Event;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Event, yaml_event_delete)

typedef struct {
    yaml_parser_t parser;
    json_t *anchors; /* by name: [value, how many values it holds] */
    size_t values;
} Reader;

static Error *fault_at(yaml_mark_t mark, const char *problem)
{
    return error_new(ERROR_MISUSE, "line %zu, column %zu: %s", mark.line + 1, mark.column + 1,
                     problem);
}

static Error *next_event(Reader *reader, Event *ret)
{
    const yaml_parser_t *parser = &reader->parser;
    if (yaml_parser_parse(&reader->parser, ret))
        return NULL;
    if (parser->error == YAML_READER_ERROR)
        return error_hint(
            error_new(ERROR_MISUSE, "byte %zu: %s", parser->problem_offset, parser->problem),
            "save the file as UTF-8");
    return error_hint(fault_at(parser->problem_mark, parser->problem ?: "this is not YAML"),
                      "indent with spaces, and put 'quotes' around selectors, conditions and cron "
                      "expressions");
}

static bool spells_null(const char *text)
{
    return g_strv_contains((const char *[]){"", "~", "null", "Null", "NULL", NULL}, text);
}

static Error *read_value(Reader *reader, const Event *first, unsigned depth, json_t **ret);

static Error *read_sequence(Reader *reader, unsigned depth, json_t *items)
{
    for (;;) {
        g_auto(Event) event = {0};
        json_t *item = NULL;
        TRY(next_event(reader, &event));
        if (event.type == YAML_SEQUENCE_END_EVENT)
            return NULL;
        TRY(read_value(reader, &event, depth, &item));
        json_array_append_new(items, item);
    }
}

static Error *merge_into(json_t *members, json_t *merged, yaml_mark_t mark)
{
    for (size_t i = 0; i < (json_is_array(merged) ? json_array_size(merged) : 1); i++)
        if (json_object_update_missing(members, json_array_get(merged, i) ?: merged) < 0)
            return fault_at(mark, "<< takes a mapping, or a list of them");
    return NULL;
}

static Error *read_mapping(Reader *reader, unsigned depth, json_t *members)
{
    g_autoptr(json_t) inherited = json_object();
    for (;;) {
        g_auto(Event) key = {0}, first = {0};
        g_autoptr(json_t) value = NULL;
        TRY(next_event(reader, &key));
        if (key.type == YAML_MAPPING_END_EVENT)
            break;
        if (key.type != YAML_SCALAR_EVENT)
            return fault_at(key.start_mark, "a name must be plain text");
        const char *name = (const char *)key.data.scalar.value;
        if (strlen(name) != key.data.scalar.length)
            return fault_at(key.start_mark, "the name has a NUL character");
        g_autofree char *twice = g_strdup_printf("'%.100s' is there twice", name);
        if (json_object_get(members, name))
            return fault_at(key.start_mark, twice);
        TRY(next_event(reader, &first) ?: read_value(reader, &first, depth, &value));
        if (strcmp(name, "<<") == 0)
            TRY(merge_into(inherited, value, key.start_mark));
        else
            json_object_set(members, name, value);
    }
    json_object_update_missing(members, inherited);
    return NULL;
}

static Error *read_alias(Reader *reader, const Event *event, json_t **ret)
{
    const json_t *known = json_object_get(reader->anchors, (const char *)event->data.alias.anchor);
    if (!known)
        return error_hint(fault_at(event->start_mark, "no anchor has this alias's name"),
                          "put 'quotes' around text that begins with *");
    reader->values += json_integer_value(json_array_get(known, 1));
    if (reader->values > MAX_VALUES)
        return fault_at(event->start_mark, "the aliases make the file too large");
    *ret = json_incref(json_array_get(known, 0));
    return NULL;
}

static Error *read_value(Reader *reader, const Event *first, unsigned depth, json_t **ret)
{
    enum { BYTES_PER_VALUE = 16 }; /* so that long texts count too */
    if (depth == MAX_DEPTH)
        return fault_at(first->start_mark, "this is nested too deeply");
    if (first->type == YAML_ALIAS_EVENT)
        return read_alias(reader, first, ret);
    size_t values_before = reader->values++;
    g_autoptr(json_t) value = NULL;
    const yaml_char_t *anchor;
    if (first->type == YAML_SCALAR_EVENT) {
        const char *text = (const char *)first->data.scalar.value;
        if (strlen(text) != first->data.scalar.length)
            return fault_at(first->start_mark, "the text has a NUL character");
        bool is_null = first->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && spells_null(text);
        value = is_null ? json_null() : json_text(text);
        reader->values += strlen(text) / BYTES_PER_VALUE;
        anchor = first->data.scalar.anchor;
    } else if (first->type == YAML_SEQUENCE_START_EVENT) {
        TRY(read_sequence(reader, depth + 1, value = json_array()));
        anchor = first->data.sequence_start.anchor;
    } else {
        TRY(read_mapping(reader, depth + 1, value = json_object()));
        anchor = first->data.mapping_start.anchor;
    }
    if (anchor)
        json_object_set_new(reader->anchors, (const char *)anchor,
                            json_pack("[OI]", value, (json_int_t)(reader->values - values_before)));
    *ret = g_steal_pointer(&value);
    return NULL;
}

static Error *read_stream(Reader *reader, json_t **ret)
{
    g_autoptr(json_t) document = json_null();
    for (;;) {
        g_auto(Event) event = {0}, first = {0};
        g_autoptr(json_t) value = NULL;
        TRY(next_event(reader, &event));
        if (event.type == YAML_STREAM_END_EVENT)
            break;
        if (event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        TRY(next_event(reader, &first) ?: read_value(reader, &first, 0, &value));
        if (!json_is_null(value) && !json_is_null(document))
            return fault_at(event.start_mark,
                            "a second document begins here, and one is the limit");
        if (!json_is_null(value))
            document = g_steal_pointer(&value);
    }
    *ret = g_steal_pointer(&document);
    return NULL;
}

Error *yaml_read(const char *text, size_t size, json_t **ret)
{
    g_autoptr(json_t) anchors = json_object();
    Reader reader = {.anchors = anchors};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)text, size);
    Error *error = read_stream(&reader, ret);
    yaml_parser_delete(&reader.parser);
    return error;
}

static int add_text(yaml_document_t *document, const char *text, bool quoted)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE
                                           : YAML_ANY_SCALAR_STYLE);
}

static int add_value(yaml_document_t *document, json_t *value)
{
    if (json_is_string(value))
        return add_text(document, json_string_value(value), spells_null(json_string_value(value)));
    if (json_is_array(value)) {
        int sequence = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        for (size_t i = 0; i < json_array_size(value); i++)
            yaml_document_append_sequence_item(document, sequence,
                                               add_value(document, json_array_get(value, i)));
        return sequence;
    }
    if (!json_is_object(value)) {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
        return add_text(document, text, false);
    }
    int mapping = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        int key = add_text(document, name, false);
        yaml_document_append_mapping_pair(document, mapping, key, add_value(document, member));
    }
    return mapping;
}

Error *yaml_write(FILE *out, const json_t *value)
{
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    add_value(&document, (json_t *)value);
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool written = yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter);
    yaml_emitter_delete(&emitter);
    return written ? NULL : error_errno("writing the YAML");
}
