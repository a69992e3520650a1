/* Figures of the whole deployment, the same from each of its collectors. */
#pragma once

#include "collector/store/store.h"

/** Sets their meters, at most every few seconds however often it is asked. Safe in any thread. */
void store_measure(Store *store);
