/* Routes that find and mark captures, and hand out their artefacts. */
#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "collector/api/route.h"
#include "collector/store/retention.h"
#include "collector/store/search.h"
#include "lib/base/text.h"

enum { LINK_LIFETIME_S = 30 * 60, MAX_NOTE_BYTES = 4096 };

static const OptionSpec list_options[] = {
    {"since", "TIME", "leave out captures that started earlier"},
    {"until", "TIME", "leave out captures that started later"},
    {0},
};

static const OptionSpec search_options[] = {
    {"contains", "NAME", "only captures with a frame whose name has this in it"},
    {0},
};

static Error *with_query(Request *request, Error *(*answer)(Request *, const CaptureQuery *))
{
    g_autoptr(Selector) selector = NULL;
    g_autofree char *since = NULL;
    g_autofree char *until = NULL;
    TRY(request_selector(request, &selector));
    TRY(request_time(request, "since", &since) ?: request_time(request, "until", &until));
    if (since && until && time_from_rfc3339(since) > time_from_rfc3339(until))
        return error_hint(
            error_new(ERROR_MISUSE, "the range starts at %s, after its end at %s", since, until),
            "--since is the earlier time, as in --since 7d --until 6d");
    return answer(request, &(CaptureQuery){selector, since, until});
}

static Error *answer_captures(Request *request, const CaptureQuery *query)
{
    Page page;
    TRY(request_page(request, &page));
    const char *part = options_text(request->options, "contains");
    if (part && !*part)
        return error_new(ERROR_MISUSE, "'contains' is empty (an unset shell variable?)");
    return part ? store_search_captures(request->api->store, query, part, &page, &request->answer)
                : store_list_captures(request->api->store, query, &page, &request->answer);
}

static Error *list_captures(Request *request)
{
    return with_query(request, answer_captures);
}

static Error *answer_labels(Request *request, const CaptureQuery *query)
{
    const char *name = request->names->len ? request_name(request, 0) : NULL;
    json_t *rows = NULL;
    TRY(store_list_labels(request->api->store, query, name, &rows));
    request->answer = json_pack("{so}", name ? "values" : "labels", rows);
    return NULL;
}

static Error *list_labels(Request *request)
{
    return with_query(request, answer_labels);
}

static Error *show_capture(Request *request)
{
    return store_get_capture(request->api->store, request_name(request, 0), &request->answer);
}

static Error *audit(const Request *request, const char *action, json_t *details)
{
    g_autofree char *subject = g_strconcat("capture:", request_name(request, 0), NULL);
    return request_audit(request, action, subject, details);
}

static Error *audit_change(const Request *request, const char *action)
{
    g_autofree char *subject = g_strconcat("capture:", request_name(request, 0), NULL);
    return request_audit_change(request, action, subject);
}

static Error *set_note(Request *request)
{
    const char *text = NULL;
    TRY(request_check_members(request, (const char *[]){"text", NULL}));
    TRY(request_text(request, "text", true, &text));
    if (strlen(text) > MAX_NOTE_BYTES)
        return error_new(ERROR_LIMIT, "a note has at most %d bytes", MAX_NOTE_BYTES);
    TRY(store_set_note(request->api->store, request_name(request, 0), text));
    return show_capture(request) ?: audit(request, "note", NULL);
}

static Error *pin(Request *request)
{
    /* A pin can make nothing expire, so it needs no consent. */
    return store_pin_capture(request->api->store, request_name(request, 0), true,
                             (Consent){.confirmed = true}, &request->answer)
               ?: audit(request, "pin", NULL);
}

static Error *unpin(Request *request)
{
    return store_pin_capture(request->api->store, request_name(request, 0), false,
                             request_consent(request), &request->answer)
               ?: audit_change(request, "unpin");
}

static Error *remove_capture(Request *request)
{
    return store_remove_capture(request->api->store, request_name(request, 0),
                                request_consent(request), &request->answer)
               ?: audit_change(request, "rm");
}

static Error *explain(Request *request)
{
    return store_explain_capture(request->api->store, request_name(request, 0), &request->answer);
}

static Error *send_artefact(Request *request, const char *via)
{
    Store *store = request->api->store;
    const char *id = request_name(request, 0);
    g_autoptr(json_t) capture = NULL;
    TRY(store_get_capture(store, id, &capture) ?: capture_check_artefact(capture));
    TRY(artefacts_stream(store->artefacts, id, &request->artefact));
    bool sensitive = json_get_flag(capture, "sensitive");
    const char *service =
        json_get_text_or(json_object_get(capture, "labels"), "service", "capture");
    bool is_counts = g_strcmp0(json_get_text(capture, "format"), "counts") == 0;
    const char *extension = sensitive ? ".dmp.zst" : is_counts ? ".counts" : ".nettrace";
    request->file_name = g_strdup(json_get_text(capture, "file_name"))
                             ?: g_strconcat(service, "-", id, extension, NULL);
    request->answer =
        json_pack("{ss sb sO sO}", "id", id, "sensitive", sensitive, "bytes",
                  json_object_get(capture, "bytes"), "sha256", json_object_get(capture, "sha256"));
    return audit(request, "download",
                 json_pack("{ss* so*}", "via", via, "sensitive", sensitive ? json_true() : NULL));
}

static Error *download(Request *request)
{
    return send_artefact(request, NULL);
}

/* "TOKEN-EXPIRY-SIGNATURE". It names the token that asked, and ends when that is revoked. */
static char *ticket_for(const Store *store, const char *id, int64_t token_id, int64_t expires_s)
{
    g_autofree char *claim = g_strdup_printf("%" PRId64 "-%" PRId64, token_id, expires_s);
    g_autofree char *message = g_strconcat("download ", claim, " ", id, NULL);
    crypto_auth_hmacsha256_state state;
    uint8_t mac[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, (const uint8_t *)store->link_key, strlen(store->link_key));
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)message, strlen(message));
    crypto_auth_hmacsha256_final(&state, mac);
    g_autofree char *signature = text_hex(mac, sizeof(mac));
    return g_strconcat(claim, "-", signature, NULL);
}

static Error *create_link(Request *request)
{
    const char *id = request_name(request, 0);
    g_autoptr(json_t) capture = NULL;
    TRY(store_get_capture(request->api->store, id, &capture) ?: capture_check_artefact(capture));
    int64_t expires_s = g_get_real_time() / G_USEC_PER_SEC + LINK_LIFETIME_S;
    g_autofree char *ticket =
        ticket_for(request->api->store, id, request->principal->id, expires_s);
    g_autofree char *path = g_strconcat(API_ROOT "/downloads/", id, "/", ticket, NULL);
    g_autofree char *expires_at = time_format(expires_s * G_USEC_PER_SEC);
    request->answer = json_pack("{ss+ ss ss}", "url", request->base_url, path, "path", path,
                                "expires_at", expires_at);
    request->status = 201;
    return audit(request, "link", NULL);
}

static Error *download_by_link(Request *request)
{
    const char *ticket = request_name(request, 1);
    char *rest = NULL;
    int64_t token_id = g_ascii_strtoll(ticket, &rest, 10);
    int64_t expires_s = *rest ? g_ascii_strtoll(rest + 1, NULL, 10) : 0;
    g_autofree char *genuine =
        ticket_for(request->api->store, request_name(request, 0), token_id, expires_s);
    if (strlen(ticket) != strlen(genuine) || sodium_memcmp(ticket, genuine, strlen(genuine)) != 0)
        return error_hint(error_new(ERROR_FORBIDDEN, "the link is altered or incomplete"),
                          "copy it again, whole");
    if (g_get_real_time() / G_USEC_PER_SEC >= expires_s)
        return error_hint(error_new(ERROR_FORBIDDEN, "the link has expired"),
                          "'fleetprof link' makes a new one");
    TRY(error_wrap(store_authenticate_id(request->api->store, token_id, &request->principal),
                   "the link no longer holds"));
    return send_artefact(request, "link");
}

const Route capture_routes[] = {
    {"GET", API_ROOT "/captures", READERS, list_captures, "List captures, newest first",
     OPTION_GROUPS(selector_options, list_options, search_options, page_options)},
    {"GET", API_ROOT "/captures/{id}", READERS, show_capture, "One capture"},
    {"DELETE", API_ROOT "/captures/{id}", ROLE_ADMIN, remove_capture, "Delete a capture",
     OPTION_GROUPS(consent_options)},
    {"PUT", API_ROOT "/captures/{id}/note", IMPORTERS, set_note,
     "Set a capture's note; an empty one removes it", .body = "{text}"},
    {"PUT", API_ROOT "/captures/{id}/pin", ROLE_ADMIN, pin, "Keep a capture, up to any ceiling"},
    {"DELETE", API_ROOT "/captures/{id}/pin", ROLE_ADMIN, unpin, "Hand a capture back to the rules",
     OPTION_GROUPS(consent_options)},
    {"GET", API_ROOT "/captures/{id}/retention", READERS, explain,
     "Until when a capture is kept, and why"},
    {"GET", API_ROOT "/labels", READERS, list_labels, "The names of captures' labels",
     OPTION_GROUPS(selector_options, list_options)},
    {"GET", API_ROOT "/labels/{name}", READERS, list_labels, "The values of one label",
     OPTION_GROUPS(selector_options, list_options)},
    {"GET", API_ROOT "/captures/{id}/artefact", ROLE_ADMIN, download, "The file, unchanged"},
    {"POST", API_ROOT "/captures/{id}/links", ROLE_ADMIN, create_link,
     "Make a download link that is good for 30 minutes"},
    {"GET", API_ROOT "/downloads/{id}/{ticket}", PUBLIC, download_by_link,
     "The file, through a link"},
    {0},
};
