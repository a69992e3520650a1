/* The HTTP server: a thread for each connection, so that handlers may block. */
#pragma once

#include "collector/api/route.h"

typedef struct Server Server;

/** Takes `listen_fd`. `tls` is NULL for plain HTTP. It and `api` must outlive the server. */
Error *server_start(const Api *api, int listen_fd, const KeyPair *tls, Server **ret);

/** Waits for the requests that are running. */
void server_stop(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_stop)
