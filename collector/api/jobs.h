/* What to capture, as the body of a job and of a schedule both say it. */
#pragma once

#include "collector/api/route.h"

/* All but the settings is borrowed from the request. */
typedef struct {
    bool continuous; /* set beforehand, for the defaults of that mode */
    const char *kind, *selector;
    json_t *settings, *cost;
    const json_t *labels; /* or NULL */
    int64_t duration_ms;
    int64_t max_targets, parallel; /* 0 for no limit */
} JobRequest;

#define JOB_MEMBERS "kind", "selector", "options", "labels", "max_targets", "parallel"

/** Reads the members "kind" and "options", with a preset in place of the kind resolved. */
Error *request_kind(const Request *request, Options *options, const char **ret_kind);

Error *request_job(const Request *request, JobRequest *asked);
void job_request_clear(JobRequest *asked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobRequest, job_request_clear)
