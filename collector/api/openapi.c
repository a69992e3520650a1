#include "collector/api/openapi.h"

#include <string.h>

#include "collector/api/route.h"
#include "lib/views/stored.h"
#include "lib/views/view.h"

extern const char operations_json[], requests_json[], resources_json[], reports_json[];

static json_t *load_embedded(const char *text)
{
    json_error_t error;
    json_t *loaded = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!loaded)
        g_error("line %d of a file in collector/api/schemas: %s", error.line, error.text);
    return loaded;
}

static json_t *content_of(const char *media_type, const char *schema)
{
    return json_pack("{s{s{ss+}}}", media_type, "schema", "$ref", "#/components/schemas/", schema);
}

static json_t *parameter(const char *name, const char *place, bool required, json_t *schema,
                         const char *help)
{
    return json_pack("{ss ss sb so ss*}", "name", name, "in", place, "required", required, "schema",
                     schema, "description", help);
}

static void add_query(json_t *parameters, OptionGroups groups)
{
    FOR_EACH_SPEC (spec, groups) {
        json_t *schema = json_pack("{ss}", "type", spec->value_name ? "string" : "boolean");
        if (spec->repeats)
            schema = json_pack("{ss so}", "type", "array", "items", schema);
        json_array_append_new(parameters,
                              parameter(spec->name, "query", false, schema, spec->help));
    }
}

static json_t *parameters_of(const Route *route)
{
    json_t *parameters = json_array();
    for (const char *open = route->path; (open = strchr(open, '{')); open++) {
        g_autofree char *name = g_strndup(open + 1, strcspn(open + 1, "}"));
        json_array_append_new(
            parameters, parameter(name, "path", true, json_pack("{ss}", "type", "string"), NULL));
    }
    add_query(parameters, route->query);
    return parameters;
}

static json_t *request_body_of(const Route *route, const json_t *described)
{
    if (route->lane == LANE_PARTS || route->lane == LANE_PROFILES)
        return json_pack("{sb s{s{}}}", "required", true, "content", "application/octet-stream");
    const char *schema = json_get_text(described, "body");
    if (!route->body)
        return NULL;
    return json_pack("{ss sb so}", "description", route->body, "required", true, "content",
                     schema ? content_of("application/json", schema) : json_object());
}

static json_t *add_response(json_t *responses, const char *status, const char *description)
{
    if (!json_object_get(responses, status))
        json_object_set_new(responses, status,
                            json_pack("{ss s{}}", "description", description, "content"));
    return json_object_get(json_object_get(responses, status), "content");
}

static json_t *responses_of(const json_t *described)
{
    json_t *responses = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)described, key, value)
        if (g_ascii_isdigit(*key))
            json_object_update_new(add_response(responses, key, "Success"),
                                   content_of("application/json", json_string_value(value)));
    size_t index;
    json_array_foreach (json_object_get(described, "files"), index, value)
        json_object_set_new(add_response(responses, "200", "Success"), json_string_value(value),
                            json_object());
    json_object_update_new(add_response(responses, "default", "Failure"),
                           content_of("application/problem+json", "Problem"));
    return responses;
}

/* GET /api/v1/jobs/{id} is get_jobs_id. Client generators name their methods by it. */
static char *operation_id(const char *method, const char *path)
{
    GString *id = g_string_new(method);
    g_auto(GStrv) words = g_strsplit_set(
        path + (g_str_has_prefix(path, API_ROOT) ? strlen(API_ROOT) : 0), "/{}.-", 0);
    for (char **word = words; *word; word++)
        if (**word)
            g_string_append_printf(id, "_%s", *word);
    return g_string_free(id, false);
}

static json_t *add_operation(json_t *paths, const Route *route, const json_t *operations)
{
    g_autofree char *key = g_strconcat(route->method, " ", route->path, NULL);
    g_autofree char *method = g_ascii_strdown(route->method, -1);
    g_autofree char *id = operation_id(method, route->path);
    const json_t *described = json_object_get(operations, key);
    json_t *roles = json_array();
    for (unsigned bit = 0; role_names[bit]; bit++)
        if (route->roles & (1U << bit))
            json_array_append_new(roles, json_string(role_names[bit]));

    json_t *operation =
        json_pack("{ss ss so so so* so* so}", "operationId", id, "summary", route->summary,
                  "parameters", parameters_of(route), "x-roles", roles, "security",
                  route->roles == PUBLIC ? NULL : json_pack("[{s[]}]", "token"), "requestBody",
                  request_body_of(route, described), "responses", responses_of(described));
    if (!json_object_get(paths, route->path))
        json_object_set_new(paths, route->path, json_object());
    json_object_set_new(json_object_get(paths, route->path), method, operation);
    return operation;
}

static void add_view(json_t *paths, const View *view, const json_t *operations)
{
    g_autofree char *path = g_strconcat(API_ROOT "/views/", view->name, NULL);
    Route route = {"GET", path,          READERS,
                   NULL,  view->summary, OPTION_GROUPS(source_options, range_options)};
    json_t *parameters = json_object_get(add_operation(paths, &route, operations), "parameters");
    add_query(parameters, view->options);
    size_t index;
    json_t *each;
    json_array_foreach (parameters, index, each) {
        const char *name = json_get_text(each, "name");
        if (g_str_equal(name, "source") || (view->compares && g_str_equal(name, "base")))
            json_object_set_new(each, "required", json_true());
    }
}

json_t *openapi_document(void)
{
    g_autoptr(json_t) operations = load_embedded(operations_json);
    json_t *paths = json_object(), *schemas = load_embedded(resources_json);
    json_object_update_new(schemas, load_embedded(requests_json));
    json_object_update_new(schemas, load_embedded(reports_json));
    for (const Route *const *table = route_tables; *table; table++)
        for (const Route *route = *table; route->method; route++)
            add_operation(paths, route, operations);
    for (const View *const *view = views; *view; view++)
        add_view(paths, *view, operations);
    return json_pack("{ss s{ss ss ss} so s{so s{s{ss ss}}}}", "openapi", "3.1.0", "info", "title",
                     "fleetprof", "version", FLEETPROF_VERSION, "description",
                     "Later versions may add members to any answer. A view that answers with a "
                     "file has its report, warnings included, in the header " REPORT_HEADER ".",
                     "paths", paths, "components", "schemas", schemas, "securitySchemes", "token",
                     "type", "http", "scheme", "bearer");
}
