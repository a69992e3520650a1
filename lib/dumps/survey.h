/* What the steps from a dump to its heap graph share. graph.c takes them in this order. */
#pragma once

#include "lib/dumps/layout.h"
#include "lib/dumps/object_types.h"
#include "lib/heap/roots.h"
#include "lib/profile/origin.h"

typedef struct {
    NodeId key, value;
} DependentHandle;

typedef struct {
    Dac *dac;
    Origin *origin;
    GArray *threads; /* of DacThread */
    GcLayout layout;
    ObjectTypes types;
    HeapGraph *graph; /* its objects are in the order of their addresses */
    AddressIndex index;
    RootTree *roots;
    GArray *dependents;    /* of DependentHandle, by key */
    GArray *thread_arrays; /* of NodeId: the arrays in which threads have their static fields */
} HeapSurvey;

/** Makes a node of each object, and figures of the free space between them. */
Error *heap_survey_objects(HeapSurvey *survey);

/** Finds the roots among handles, and the dependent handles. */
Error *heap_survey_handles(HeapSurvey *survey);

/** Gives the nodes their edges. */
Error *heap_survey_references(HeapSurvey *survey);

/** Finds the roots in stacks, in the finalizer's queue and among frozen objects. */
void heap_survey_other_roots(HeapSurvey *survey);

/** Makes a root of each static field that refers to an object. */
void heap_survey_statics(HeapSurvey *survey);

/** The object that `address` lies in, or NO_NODE. */
NodeId heap_survey_find_around(const HeapSurvey *survey, uint64_t address);
