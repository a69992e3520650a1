/* The heap graph of a dump. Unlike a snapshot's it has the objects that are garbage, too. */
#pragma once

#include "lib/dumps/dac.h"
#include "lib/heap/graph.h"
#include "lib/profile/origin.h"

/** Adds warnings to `origin`, and the figures of lib/heap/space.h. */
Error *dump_graph_read(Dac *dac, Origin *origin, HeapGraph **ret);
