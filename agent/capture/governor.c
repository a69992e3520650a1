#include "agent/capture/governor.h"

/* The rest of the budget is for the agent's shared work: finding processes, and uploading. */
#define AIM 0.7
#define MAX_GROWTH 2.0

/* The first periods read symbols, which the later ones need not. */
#define MAX_SAVINGS 1.0

Governor governor_begin(int64_t setting, int64_t least, int64_t most)
{
    return (Governor){CLAMP(setting, least, most), least, most, .debt = -MAX_SAVINGS};
}

bool governor_rests(const Governor *governor)
{
    return governor->debt >= 1;
}

void governor_account(Governor *governor, double share)
{
    bool rested = governor_rests(governor);
    /* Even merely staying attached may cost too much, and that must not make a rest endless. */
    share = rested ? MIN(share, AIM) : share;
    governor->debt = MAX(governor->debt + share - 1, -MAX_SAVINGS);
    if (rested)
        return;
    double factor = share * MAX_GROWTH > AIM ? AIM / share : MAX_GROWTH;
    int64_t setting = (int64_t)(governor->setting * factor);
    governor->setting = CLAMP(setting, governor->least, governor->most);
}
