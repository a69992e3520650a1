#include "collector/store/artefacts/s3_xml.h"

enum { MAX_DEPTH = 8 };

typedef struct {
    GPtrArray *open; /* an object for each open element */
    GString *text;   /* since the last start tag */
    json_t *root;
} Parse;

static void start(GMarkupParseContext *context, const char *name, const char **attributes,
                  const char **values, void *data, GError **error)
{
    Parse *parse = data;
    if (parse->open->len == MAX_DEPTH || parse->root)
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_PARSE, "not an S3 answer");
    g_ptr_array_add(parse->open, json_object());
    g_string_truncate(parse->text, 0);
}

static void end(GMarkupParseContext *context, const char *name, void *data, GError **error)
{
    Parse *parse = data;
    g_autoptr(json_t) element = g_ptr_array_steal_index(parse->open, parse->open->len - 1);
    if (parse->open->len == 0) {
        json_object_set_new(element, "", json_text(name));
        parse->root = g_steal_pointer(&element);
        return;
    }
    json_t *parent = parse->open->pdata[parse->open->len - 1];
    if (json_object_size(element) == 0) {
        json_object_set_new(parent, name, json_text(parse->text->str));
        return;
    }
    if (!json_is_array(json_object_get(parent, name)))
        json_object_set_new(parent, name, json_array());
    json_array_append(json_object_get(parent, name), element);
}

static void add_text(GMarkupParseContext *context, const char *text, size_t size, void *data,
                     GError **error)
{
    g_string_append_len(((Parse *)data)->text, text, (gssize)size);
}

static void release(void *object)
{
    json_decref(object);
}

json_t *s3_xml_parse(const char *text, size_t size)
{
    static const GMarkupParser parser = {start, end, add_text};
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(release);
    g_autoptr(GString) content = g_string_new(NULL);
    Parse parse = {open, content};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &parse, NULL);
    bool whole = g_markup_parse_context_parse(context, text, (gssize)size, NULL) &&
                 g_markup_parse_context_end_parse(context, NULL);
    g_autoptr(json_t) root = parse.root;
    return whole ? g_steal_pointer(&root) : NULL;
}
