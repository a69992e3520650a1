/* Periodic clean-up of the store. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/loop.h"

Loop *housekeeping_start(Store *store);
