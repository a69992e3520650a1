/* Routes for hosts and processes, and those by which an agent joins. */
#include "collector/store/fleet.h"
#include "collector/api/route.h"
#include "collector/store/activity.h"
#include "lib/base/labels.h"

enum { MAX_ABILITIES = 200 };

static Error *enrol(Request *request)
{
    const char *name = NULL;
    TRY(request_text(request, "host", true, &name));
    TRY(check_name("host", name));
    g_autofree char *credential = NULL;
    TRY(store_enrol_host(request->api->store, name, request->principal, &credential));
    request->answer = json_pack("{ss ss}", "host", name, "credential", credential);
    request->status = 201;
    return request_audit(request, "host.enrol", name, NULL);
}

/* Members that this version does not know are ignored, so that newer agents can add some. */
static Error *open_channel(Request *request)
{
    const Api *api = request->api;
    const Principal *host = request->principal;
    const char *version = NULL;
    TRY(request_text(request, "version", true, &version));
    json_t *labels = json_object_get(request->body, "labels");
    const json_t *abilities = json_object_get(request->body, "abilities");
    TRY(labels_check(labels));
    if (!json_is_array(abilities) || json_array_size(abilities) > MAX_ABILITIES)
        return error_new(ERROR_MISUSE, "the body needs 'abilities' as an array");
    TRY(dispatch_check_room(api->dispatch));
    labels_set(labels, "host", host->name);
    TRY(store_describe_host(api->store, host->id, labels, version, abilities));

    ChannelKeys keys;
    channels_open(dispatch_channels(api->dispatch), host->id, host->hash, &keys);
    request->answer = channel_keys_to_json(&keys);
    json_object_update_new(request->answer,
                           json_pack("{si ss? si}", "protocol", PROTOCOL_VERSION, "control_host",
                                     *api->control.host ? api->control.host : NULL, "control_port",
                                     api->control.port));
    request->status = 201;
    return NULL;
}

static const OptionSpec host_options[] = {{"checks", NULL, "with what each can capture"}, {0}};

static Error *list_hosts(Request *request)
{
    Page page;
    g_autoptr(Selector) selector = NULL;
    TRY(request_page(request, &page) ?: request_selector(request, &selector));
    TRY(store_list_hosts(request->api->store, selector, options_has(request->options, "checks"),
                         &page, &request->answer));
    return store_add_host_activity(request->api->store, json_object_get(request->answer, "hosts"));
}

static Error *revoke_host(Request *request)
{
    const char *name = request_name(request, 0);
    TRY(store_revoke_host(request->api->store, name));
    request->answer = json_pack("{ss}", "revoked", name);
    return request_audit(request, "host.revoke", name, NULL);
}

static const OptionSpec process_options[] = {{"all", NULL, "native processes too"}, {0}};

static Error *list_processes(Request *request)
{
    Page page;
    g_autoptr(Selector) selector = NULL;
    TRY(request_page(request, &page) ?: request_selector(request, &selector));
    ProcessQuery query = {selector, .native = options_has(request->options, "all")};
    TRY(store_list_processes(request->api->store, &query, &page, &request->answer));
    json_t *processes = json_object_get(request->answer, "processes");
    return store_add_process_activity(request->api->store, processes);
}

const Route fleet_routes[] = {
    {"POST", API_ROOT "/enrolments", ROLE_AGENT, enrol,
     "Trade a join token for one host's credential", .body = "{host}"},
    {"POST", API_ROOT "/channels", ROLE_HOST, open_channel,
     "Get keys and an address for the control channel", .body = "{version, labels, abilities}",
     .lane = LANE_CHANNELS},
    {"GET", API_ROOT "/hosts", READERS, list_hosts, "List hosts",
     OPTION_GROUPS(selector_options, host_options, page_options)},
    {"DELETE", API_ROOT "/hosts/{name}", ROLE_ADMIN, revoke_host, "Revoke a host's credential"},
    {"GET", API_ROOT "/processes", READERS, list_processes, "List the processes of online hosts",
     OPTION_GROUPS(selector_options, process_options, page_options)},
    {0},
};
