/* The first tokens of a deployment, for whoever can reach its database. */
#pragma once

#include "collector/store/store.h"

/** Makes an admin token, named `name` or else the first free of admin, admin-2… */
Error *bootstrap_admin(Store *store, const char *name, char **ret_token);

/** Gives {admin, agent}: an admin token, which the file at `path` keeps, and a join token. */
Error *bootstrap_local(Store *store, const char *path, json_t **ret);
