/*
 * What a flame graph shows: the heaviest nodes of the merged tree, with what each node's lighter
 * children add up to as a child named "[other]". With a baseline, each side has half of a width of
 * 100, so that new and vanished frames both have room.
 */
#pragma once

#include "lib/views/analysis.h"

typedef struct {
    Analysis analysis;
    Outline outline;
    bool compares;
    uint32_t kept_nodes;
    double left_out; /* the fraction of the width that ends in "[other]" */

    /* Private. */
    FrameId other;
    json_t *metrics, *matched;
} FlameGraph;

/** Reads the request's options and sources. Clear the graph also after an error. */
Error *flame_graph_build(FlameGraph *graph, const ViewRequest *request, json_t *report);
void flame_graph_clear(FlameGraph *graph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlameGraph, flame_graph_clear)

/** A table of names and flat arrays, as docs/views.md describes them. */
json_t *flame_graph_json(const FlameGraph *graph);

/** Stable for a namespace: warm for the user's code, cool for the framework's, -1 for none. */
int flame_hue(const Frame *frame);

/** From -1 to 1. By points of share and not by ratio, so that tiny frames stay quiet. */
double flame_heat(const FlameGraph *graph, const OutlineLine *line);
