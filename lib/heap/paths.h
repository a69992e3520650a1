/*
 * Each object's path of types from its root along the spanning tree, as a stack of a profile. So
 * that lists and trees do not give a stack for each depth, a run of types that repeats counts once:
 * A B A B C is A B C. Past the limits, a marker stands for the middle of a path.
 */
#pragma once

#include "lib/heap/graph.h"
#include "lib/profile/profile.h"

#define UNREACHABLE_MARKER "[not reachable from roots]"
#define ELIDED_MARKER "[...]"

enum { MAX_PATH_DEPTH = 100, MAX_WHOLE_PATHS = 200000 };

/** Each type's frame in the profile, tidied unless it is read raw. Release them with g_free. */
FrameId *paths_name_types(const HeapGraph *graph, Profile *profile);

/** Each node's stack. Release them with g_free. */
StackId *paths_find(const HeapGraph *graph, const FrameId *frames, const float *priorities,
                    Profile *profile);
