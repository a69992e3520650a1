/* `fleetprof-collector check`: compares the database with the artefact store. */
#pragma once

#include "lib/base/options.h"

extern const OptionSpec check_options[];

/** Prints what it finds. Fails while a problem remains. */
Error *check_store(const Options *options);
