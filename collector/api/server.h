/* The HTTP server: a thread for each connection, so that handlers may block. */
#pragma once

#include "collector/api/route.h"

extern const OptionSpec server_options[];

/** Fills in the limits of `api`. */
Error *server_read_limits(const Options *options, Api *api);

typedef struct Server Server;

/** Takes `listen_fd`. `tls` is NULL for plain HTTP. It and `api` must outlive the server. */
Error *server_start(const Api *api, int listen_fd, const KeyPair *tls, Server **ret);

/** Takes no new connection, and gives the requests under way a few seconds to end. */
void server_stop(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_stop)
