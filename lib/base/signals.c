#include "lib/base/signals.h"

#include <signal.h>

#include "lib/base/units.h"

static sigset_t stop_signals;

void signals_block_stop(void)
{
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaddset(&stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
}

int signals_take_stop(int64_t timeout_ms, bool *ret_from_terminal)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * NS_PER_MS};
    siginfo_t details;
    int number = sigtimedwait(&stop_signals, &details, &timeout);
    *ret_from_terminal = number == SIGINT && details.si_code == SI_KERNEL;
    return MAX(number, 0);
}

bool signals_wait_for_stop(int64_t timeout_ms)
{
    return signals_take_stop(timeout_ms, &(bool){false}) != 0;
}

void signals_ignore_suspension(void)
{
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}
