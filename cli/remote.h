/* Views of stored captures. */
#pragma once

#include "cli/connection.h"

/** Has the collector run the view. The request's resolver is not used. */
Error *remote_view(HttpClient *client, const View *view, const ViewRequest *request,
                   json_t **ret_report);

/** Whether `source` names stored captures. An existing file of that name wins. */
bool is_remote_source(const char *source);

/* For comparing a file with stored captures: reads files here, and fetches the others' profiles. */
typedef struct {
    Resolver resolver;
    HttpClient *client;
    const Options *options;
} MixedResolver;

MixedResolver mixed_resolver(HttpClient *client, const Options *options);
