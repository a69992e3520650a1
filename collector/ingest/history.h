/*
 * The resolver that views use in the collector. It reads compact profiles where they are enough,
 * and sends artefacts through workers for what needs raw names, threads or times.
 */
#pragma once

#include "collector/store/store.h"
#include "lib/base/options.h"
#include "lib/views/source.h"

typedef struct {
    Resolver resolver;
    Store *store;
    const Options *options; /* for --since and --until */
    bool shows_command_lines;
} History;

History history_resolver(Store *store, const Options *options, bool shows_command_lines);
