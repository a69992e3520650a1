/*
 * A route is a row in a table. Dispatch, access control and the OpenAPI document all read it;
 * openapi.h says where its schemas go.
 */
#pragma once

#include "collector/control/dispatch.h"
#include "collector/ingest/ingest.h"
#include "collector/store/access.h"
#include "collector/store/ledger.h"
#include "lib/base/options.h"
#include "lib/base/selector.h"
#include "lib/wire/http.h"

/* What handlers work with. It does not change while the server runs. */
typedef struct {
    Store *store;
    Dispatch *dispatch;
    Ingest *ingest;
    bool secure, own_certificate;
    const char *url; /* by which other hosts probably reach this collector */
    Address control; /* an empty host means the one that the agent used for HTTP */
    int64_t max_connections, query_timeout_ms;
} Api;

typedef struct {
    const Api *api;
    struct MHD_Connection *connection;
    const char *method;
    int64_t started_ms, checked_ms; /* when its handler began, and last looked at the time */
    Principal *principal;           /* NULL on a public route */
    char *address;                  /* the client's */
    char *base_url;                 /* this collector, as the client named it */
    GPtrArray *names;               /* what the path has in place of each {name} */
    json_t *query;                  /* name to array of strings */
    Options *options;               /* the query, checked against the route's table if it has one */
    json_t *body;
    GBytes *bytes; /* the body, on a route that takes bytes */

    /* The handler sets `answer`, `content`, `file_fd` or `artefact`, and what goes with it. */
    unsigned status; /* 200 unless set */
    json_t *answer;  /* beside a file, it goes into REPORT_HEADER */
    GBytes *content; /* of `media_type`, for a browser to show */
    char *cookie;
    int file_fd;
    ArtefactReader *artefact;
    char *media_type, *file_name;
} Request;

enum {
    PUBLIC = 0,
    READERS = ROLE_VIEWER | ROLE_CI | ROLE_ADMIN,
    IMPORTERS = ROLE_CI | ROLE_ADMIN,
    UPLOADERS = IMPORTERS | ROLE_HOST,
};

/* Routes that take much memory or time go a few at a time, each kind apart. */
typedef enum {
    LANE_FREE,
    LANE_PARTS,
    LANE_VIEWS,
    LANE_PROFILES,
    LANE_CHANNELS,
    LANE_COMPLETIONS,
    LANE_INCOMING,  /* no route's: a part, while its bytes arrive */
    LANE_DOWNLOADS, /* no route's: an artefact, while it comes from a bucket */
    LANE_COUNT,
} Lane;

typedef struct {
    const char *method, *path;
    unsigned roles;
    Error *(*handle)(Request *request);
    const char *summary;
    OptionGroups query; /* NULL where the handler checks the query itself, or ignores it */
    const char *body;   /* describes the JSON body; NULL when there is none */
    Lane lane;          /* LANE_PARTS and LANE_PROFILES take bytes */
} Route;

/* Each ends with an empty row. */
extern const Route service_routes[], access_routes[], fleet_routes[], job_routes[], upload_routes[],
    capture_routes[], view_routes[];
extern const Route schedule_routes[], trigger_routes[], preset_routes[], kind_routes[];

extern const Route console_routes[], session_routes[];
extern const Route baseline_routes[], retention_routes[], configuration_routes[], symbol_routes[];

/** All of those, ending with NULL. */
extern const Route *const route_tables[];

/** Adds what stands for each {name} to `names`. */
Error *route_find(const char *method, const char *path, GPtrArray *names, const Route **ret);

static inline const char *request_name(const Request *request, unsigned index)
{
    return request->names->pdata[index];
}

/** NULL when the request has no such header. */
const char *request_header(const Request *request, const char *name);

/** limit and cursor, which every list takes. */
extern const OptionSpec page_options[];
Error *request_page(const Request *request, Page *ret);

/** `selector`; without it, everything matches. */
extern const OptionSpec selector_options[];
Error *request_selector(const Request *request, Selector **ret);

/** `source`, `base` and `file-name`, which views take. */
extern const OptionSpec source_options[];

/** The option as RFC 3339, or NULL when it is not given. */
Error *request_time(const Request *request, const char *name, char **ret);

/** Refuses a body with other members than `known`, which ends with NULL. */
Error *request_check_members(const Request *request, const char *const *known);

/* These leave *value alone when the body lacks the member or has null. */
Error *request_text(const Request *request, const char *member, bool required, const char **value);
Error *request_count(const Request *request, const char *member, int64_t max, int64_t *value);

/** A duration or `forever`, in the same way. */
Error *request_lifetime(const Request *request, const char *member, int64_t *value_ms);

/** `dry-run` and `yes`, on a route that can delete stored data. */
extern const OptionSpec consent_options[];
Consent request_consent(const Request *request);

/** Records what the principal did. Takes `details`, which may be NULL. */
Error *request_audit(const Request *request, const char *action, const char *subject,
                     json_t *details);

/** Records a change that ledger_close answered, with what it deleted, unless it was a dry run. */
Error *request_audit_change(const Request *request, const char *action, const char *subject);

/** Refuses a name for a token or host that would be awkward in a path, a label or a shell. */
Error *check_name(const char *what, const char *name);
