/* Which collector a command talks to, and as whom. */
#pragma once

#include "cli/command.h"
#include "lib/wire/http.h"

/** From --url and the environment; else from `login`'s config; else from a local `up`. */
Error *connection_open(const Invocation *invocation, HttpClient **ret);

/** One call on a new connection. Takes `body`, which may be NULL. */
Error *connection_call(const Invocation *invocation, const char *method, const char *path,
                       json_t *body, json_t **ret);

/** A one-time link to the console at `url`, as {url, expires_at}. */
Error *connection_sign_in_link(HttpClient *client, const char *url, json_t **ret);

/** Revokes the token or host that the first argument names. */
Error *connection_revoke(const Invocation *invocation, const char *collection, const char *noun);

/** Fetches a list, page by page, as {MEMBER, more}. A limit of 0 is everything. */
Error *connection_fetch_list(HttpClient *client, const char *path, const char *member,
                             json_t *query, int64_t limit, json_t **ret);

/** Fetches the list that the command's table shows, and prints it. */
Error *connection_print_list(const Invocation *invocation, const char *path, json_t *query,
                             int64_t limit);

/** Adds the option to a query, if it was given, in a form that means the same at the collector. */
Error *query_add_time(json_t *query, const Options *options, const char *name);

/** The same for --since and --until. */
Error *query_add_range(json_t *query, const Options *options);

/** Adds the option, a duration or `forever`, if it was given and once it has been checked. */
Error *body_add_lifetime(json_t *body, const Options *options, const char *name);

/** Adds the first argument, if there is one, once it has been checked. */
Error *query_add_selector(json_t *query, const Options *options);

/** Saves the client config; *ret_path is where. */
Error *connection_save(const HttpSettings *settings, char **ret_path);

/** The link by which a running `up` makes its env file known. */
char *local_up_link(void);
