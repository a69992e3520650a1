/* Routes about the collector itself, which need no token. */
#include <string.h>

#include "collector/api/route.h"
#include "collector/store/gauges.h"
#include "lib/base/metrics.h"
#include "lib/views/stored.h"
#include "lib/views/view.h"

static Error *show_health(Request *request)
{
    request->answer = json_pack("{ss}", "status", "ok");
    return NULL;
}

static Error *show_readiness(Request *request)
{
    g_autoptr(Error) away = store_ping(request->api->store); /* its text is not for strangers */
    return away ? error_new(ERROR_UNAVAILABLE, "the database does not answer")
                : show_health(request);
}

static Error *show_metrics(Request *request)
{
    store_measure(request->api->store);
    request->content = metrics_text();
    request->media_type = g_strdup(METRICS_MEDIA_TYPE);
    return NULL;
}

static Error *show_authority(Request *request)
{
    const Api *api = request->api;
    request->answer = json_pack("{ss?}", "certificate",
                                api->own_certificate ? api->store->authority.certificate : NULL);
    return NULL;
}

static json_t *parameter(const char *name, const char *place, bool required, const char *type,
                         const char *help)
{
    return json_pack("{ss ss sb s{ss} ss*}", "name", name, "in", place, "required", required,
                     "schema", "type", type, "description", help);
}

static void add_query(json_t *parameters, OptionGroups groups)
{
    FOR_EACH_SPEC (spec, groups)
        json_array_append_new(parameters,
                              parameter(spec->name, "query", false,
                                        spec->value_name ? "string" : "boolean", spec->help));
}

static json_t *add_operation(json_t *paths, const Route *route)
{
    json_t *parameters = json_array(), *roles = json_array();
    for (const char *open = route->path; (open = strchr(open, '{')); open++) {
        g_autofree char *name = g_strndup(open + 1, strcspn(open + 1, "}"));
        json_array_append_new(parameters, parameter(name, "path", true, "string", NULL));
    }
    add_query(parameters, route->query);
    for (unsigned bit = 0; role_names[bit]; bit++)
        if (route->roles & (1U << bit))
            json_array_append_new(roles, json_string(role_names[bit]));

    json_t *operation =
        json_pack("{ss so so s{s{ss} s{ss}}}", "summary", route->summary, "parameters", parameters,
                  "x-roles", roles, "responses", "2XX", "description", "success", "default",
                  "description", "application/problem+json");
    if (route->roles != PUBLIC)
        json_object_set_new(operation, "security", json_pack("[{s[]}]", "token"));
    if (route->body || route->lane == LANE_PARTS)
        json_object_set_new(
            operation, "requestBody",
            json_pack("{ss* s{s{}}}", "description", route->body, "content",
                      route->body ? "application/json" : "application/octet-stream"));

    g_autofree char *method = g_ascii_strdown(route->method, -1);
    if (!json_object_get(paths, route->path))
        json_object_set_new(paths, route->path, json_object());
    json_object_set_new(json_object_get(paths, route->path), method, operation);
    return parameters;
}

static Error *show_openapi(Request *request)
{
    json_t *paths = json_object();
    for (const Route *const *table = route_tables; *table; table++)
        for (const Route *route = *table; route->method; route++)
            add_operation(paths, route);
    for (const View *const *view = views; *view; view++) {
        g_autofree char *path = g_strconcat(API_ROOT "/views/", (*view)->name, NULL);
        Route route = {"GET",
                       path,
                       READERS,
                       NULL,
                       (*view)->summary,
                       OPTION_GROUPS(source_options, range_options)};
        add_query(add_operation(paths, &route), (*view)->options);
    }
    request->answer =
        json_pack("{ss s{ss ss} so s{s{s{ss ss}}}}", "openapi", "3.0.3", "info", "title",
                  "fleetprof", "version", FLEETPROF_VERSION, "paths", paths, "components",
                  "securitySchemes", "token", "type", "http", "scheme", "bearer");
    return NULL;
}

const Route service_routes[] = {
    {"GET", "/healthz", PUBLIC, show_health, "Whether the collector runs"},
    {"GET", "/readyz", PUBLIC, show_readiness, "Whether its database answers too"},
    {"GET", "/metrics", PUBLIC, show_metrics, "Its own figures, for Prometheus"},
    {"GET", API_ROOT "/authority", PUBLIC, show_authority,
     "The deployment's own certificate authority; null when it is not in use"},
    {"GET", API_ROOT "/openapi.json", PUBLIC, show_openapi, "This document"},
    {0},
};
