/* A library for `busy plugins`. -DHOT=NAME names its hot function, which it does not export. */
#include "work.h"

#ifndef HOT
#define HOT plugin_burn
#endif

void plugin_run(void);

SEPARATE static void HOT(void)
{
    SPIN(1000000);
}

void plugin_run(void)
{
    HOT();
    STAY();
}
