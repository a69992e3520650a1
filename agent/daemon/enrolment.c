#include "agent/daemon/enrolment.h"

#include <string.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

static char *credential_path(const Settings *settings)
{
    return g_build_filename(settings->data, "credential.json", NULL);
}

Error *enrolment_load(const Settings *settings, char **ret_credential)
{
    g_autofree char *path = credential_path(settings);
    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(Error) unread = file_read(path, MIB, &text, &size);
    if (unread && unread->code != ERROR_NOT_FOUND)
        return g_steal_pointer(&unread);
    if (unread && !settings->join_token)
        return error_hint(
            error_new(ERROR_MISUSE, "this agent has not enrolled yet, and has no join token"),
            "set FLEETPROF_JOIN_TOKEN or --join-token-file; 'fleetprof token create NAME --role "
            "agent' makes one");
    if (unread)
        return NULL;

    g_autoptr(json_t) saved = json_loadb(text, size, 0, NULL);
    const char *host = json_get_text(saved, "host"),
               *credential = json_get_text(saved, "credential");
    if (!host || !credential)
        return error_hint(error_new(ERROR_BAD_DATA, "%s is damaged", path),
                          "remove it to enrol again");
    if (settings->host && strcmp(host, settings->host) != 0)
        return error_hint(error_new(ERROR_MISUSE, "this agent is enrolled as '%s', not '%s'", host,
                                    settings->host),
                          "remove %s to enrol under the new name", path);
    *ret_credential = g_strdup(credential);
    return NULL;
}

Error *enrolment_request(const Settings *settings, const atomic_bool *cancel, char **ret_credential)
{
    g_autoptr(HttpClient) client = NULL;
    TRY(settings_client(settings, settings->join_token, cancel, &client));
    g_autoptr(json_t) request =
        json_pack("{so}", "host", json_text(settings->host ?: g_get_host_name()));
    g_autoptr(json_t) answer = NULL;
    TRY(error_wrap(http_call(client, "POST", "/enrolments", request, &answer),
                   "enrolling with the join token"));
    if (!json_get_text(answer, "credential"))
        return error_new(ERROR_BAD_DATA, "the collector's answer has no credential");

    g_autofree char *path = credential_path(settings);
    g_autofree char *text = json_to_text(answer);
    TRY(file_replace(path, text, strlen(text), 0600));
    log_info("enrolled", "host", json_get_text(answer, "host"));
    *ret_credential = g_strdup(json_get_text(answer, "credential"));
    return NULL;
}
