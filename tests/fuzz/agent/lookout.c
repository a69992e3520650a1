/* A target's stream, as the watchers of events get it. */
#include <unistd.h>

#include "agent/capture/conditions/dispatch.h"
#include "lib/base/units.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Conditions *conditions;
    static Target target;
    if (!target.proc)
        g_assert_null(proc_open(getpid(), &target.proc));
    if (!conditions)
        g_assert_null(conditions_parse(
            (char *[]){"gc-pause>1ms", "gen2-gc", "request:/*>1ms", "exception:^a", "event:clr/1:2",
                       "counter:System.Runtime/cpu-usage>=0", "counter:A/b{c=d}>0", NULL},
            &conditions));
    g_autoptr(Mailbox) mailbox = mailbox_new();
    g_autoptr(GPtrArray) watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_free);
    Needs needs = {0};
    for (size_t i = 0; i < conditions->count; i++) {
        Watch *watch = watch_new(&conditions->rows[i], &target, 0, mailbox);
        g_ptr_array_add(watches, watch);
        g_assert_null(watch->watcher->start(watch, &needs));
    }
    needs_clear(&needs);

    g_autoptr(Dispatch) dispatch = dispatch_new(watches, NS_PER_S);
    bool ended = false;
    error_free(dispatch_feed(dispatch, data, size, 100 * NS_PER_S, &ended));
    dispatch_finish(dispatch);
    for (Firing firing; mailbox_take(mailbox, &firing);)
        json_decref(firing_to_json(&firing));
    return 0;
}
