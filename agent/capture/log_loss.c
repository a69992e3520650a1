#include "agent/capture/log_loss.h"

#include "lib/base/units.h"

enum { LOOK_INTERVAL_MS = 1000 };

bool log_loss_look(LogLoss *loss, const Session *session)
{
    if (!session || !session->reads_logs || session->stop_sent || !session_is_open(session))
        return false;
    bool ours_ended = session->lost_logs && !loss->happened;
    if (!ours_ended && monotonic_ms() < loss->look_at_ms)
        return false;
    loss->look_at_ms = monotonic_ms() + LOOK_INTERVAL_MS;
    if (loss->happened || ours_ended)
        return loss->happened = true;

    /* A connection that is seen only once was probably a command, and no session. */
    unsigned foreign = session_count_foreign(session->target);
    loss->happened = foreign < loss->lasting && target_is_alive(session->target);
    loss->lasting = MIN(foreign, loss->foreign);
    loss->foreign = foreign;
    return loss->happened;
}
