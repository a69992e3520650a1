/* Tells which ASP.NET Core request an event belongs to, by its activity. */
#pragma once

#include "lib/dotnet/survey.h"

enum { MAX_REQUEST_PATHS = 10000 };

/** The events that a program writes, or causes, while it is in an activity. */
#define REQUEST_MEANINGS                                                                           \
    (MEANINGS_FROM(MEANS_REQUEST_START, MEANS_LOG) |                                               \
     MEANINGS_FROM(MEANS_ALLOCATION_TICK, MEANS_ALLOCATION) | MEANING(MEANS_EXCEPTION) |           \
     MEANING(MEANS_LOCK_START))

typedef struct Requests Requests;

/** Warns when the trace cannot tell. */
Requests *requests_new(const Survey *survey);
void requests_free(Requests *requests);

/**
 * Takes events in order of time. Gives the profile's thread that is named for the path of the
 * request that goes on after the event, or 0.
 */
ThreadId requests_follow(Requests *requests, const Event *event);

/** The path with {id} for each segment that is a number or a GUID. */
char *request_path_pattern(const char *path);
