/* The first tokens of a deployment, for whoever can reach its database. */
#pragma once

#include "collector/store/store.h"

/** Makes an admin token, named `name` or else the first free of admin, admin-2… */
Error *bootstrap_admin(Store *store, const char *name, char **ret_token);

/** Keeps a valid admin token and join token in the JSON file at `path`, and returns its content. */
Error *bootstrap_local(Store *store, const char *path, json_t **ret);
