/* Routes about the collector itself, which need no token. */
#include "collector/api/openapi.h"
#include "collector/api/route.h"
#include "collector/store/gauges.h"
#include "lib/base/metrics.h"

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

static Error *show_openapi(Request *request)
{
    request->answer = openapi_document();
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
