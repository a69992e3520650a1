#include "lib/base/clock.h"

#include <stdlib.h>

#include "lib/base/units.h"

int64_t clock_now_us(void)
{
    const char *path = secure_getenv("FLEETPROF_TEST_CLOCK");
    if (!path)
        return g_get_real_time();
    g_autofree char *text = NULL;
    int64_t now_us =
        g_file_get_contents(path, &text, NULL, NULL) ? time_from_rfc3339(g_strstrip(text)) : 0;
    if (!now_us)
        g_error("FLEETPROF_TEST_CLOCK names %s, which holds no RFC 3339 time", path);
    return now_us;
}

char *clock_now_text(void)
{
    return time_format(clock_now_us());
}
