#include "collector/policy/notices.h"

#include "lib/base/text.h"
#include "lib/spec/trigger.h"

#define CAPTURE_PAGE "/#/captures/" /* of the console */

/* Chat services show "text", and read <...> in it as a mention or a link. */
static json_t *notice_new(const char *event, GString *text, const json_t *row)
{
    g_string_replace(text, "&", "&amp;", 0);
    g_string_replace(text, "<", "&lt;", 0);
    g_string_replace(text, ">", "&gt;", 0);
    json_t *notice = json_pack("{ss so}", "event", event, "text", json_text(text->str));
    json_object_update(notice, (json_t *)row);
    json_object_del(notice, "webhook");
    return notice;
}

json_t *notice_of_finding(const json_t *finding)
{
    int others = (int)json_get_integer(finding, "regressed") - 1;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "fleetprof: %s", json_get_text(finding, "name"));
    if (others > 0)
        g_string_append_printf(text, " and %d other method%s", others, text_plural(others));
    g_string_append_printf(text, " regressed (schedule %s, %s)\n%s",
                           json_get_text(finding, "schedule"), json_get_text(finding, "comparison"),
                           json_get_text(finding, "command"));
    return notice_new("regression", text, finding);
}

json_t *notice_of_firing(const json_t *firing)
{
    static const char *const internal[] = {"collector_url", "under_way", "delivery",
                                           "delivery_error"};
    const char *capture = json_get_text(firing, "capture"),
               *reason = json_get_text(firing, "reason");
    g_autofree char *cause = trigger_word_cause(firing);
    g_autofree char *url =
        capture ? g_strconcat(json_get_text(firing, "collector_url"), CAPTURE_PAGE, capture, NULL)
                : NULL;
    g_autofree char *command =
        capture ? g_strconcat("fleetprof info capture:", capture, NULL)
                : g_strconcat("fleetprof trigger show ", json_get_text(firing, "trigger"), NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "fleetprof: the trigger %s fired on %s, pid %d (%s): %s\n",
                    json_get_text(firing, "trigger"), json_get_text(firing, "host"),
                    (int)json_get_integer(firing, "pid"),
                    json_get_text_or(firing, "service", "no service"), cause ?: "?");
    if (url)
        g_string_append(text, url);
    else
        g_string_append_printf(text, "No capture has arrived%s%s", reason ? ": " : "",
                               reason ?: "");
    g_string_append_printf(text, "\n%s", command);

    json_t *notice = notice_new("trigger", text, firing);
    json_object_update_new(notice, json_pack("{ss? ss}", "url", url, "command", command));
    for (size_t i = 0; i < G_N_ELEMENTS(internal); i++)
        json_object_del(notice, internal[i]);
    return notice;
}
