#include "collector/control/presence.h"

enum { MAX_GAP_MS = 10000, RETURN_GRACE_MS = 30000 };

Presence presence_begin(int64_t now_ms)
{
    return (Presence){now_ms, now_ms};
}

bool presence_confirm(Presence *presence, int64_t now_ms)
{
    if (now_ms - presence->last_ms > MAX_GAP_MS)
        presence->since_ms = now_ms;
    presence->last_ms = now_ms;
    return now_ms - presence->since_ms > RETURN_GRACE_MS;
}
