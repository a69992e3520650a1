/*
 * PerfView's spanning tree, which gives each object one owner. An object's priority is its type's
 * plus a tenth of its owner's. The waiting object of highest priority, and of equal ones the
 * earliest, claims every object that it refers to and that has no owner yet.
 */
#pragma once

#include "lib/heap/graph.h"

/** A rule is PATTERN->NUMBER, and a text may hold several, between semicolons. Misuse if not. */
Error *spanning_check_rules(const char *rules);

/**
 * Each type's priority: that of the first rule that matches its name, with the defaults last, which
 * put static fields before locals and those before handles. Release them with g_free.
 */
Error *spanning_priorities(const HeapGraph *graph, const char *rules, float **ret);

/** `owner` is NO_NODE for an object that no root reaches and that is not under another such one. */
typedef void (*ClaimVisitor)(NodeId node, NodeId owner, void *context);

/** Visits every node but the root, owners first. */
void spanning_walk(const HeapGraph *graph, const float *priorities, ClaimVisitor visit,
                   void *context);
