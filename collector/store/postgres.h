/* A private PostgreSQL in a directory: no TCP port, and it ends when this process does. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct {
    pid_t pid; /* 0 once it has been waited for */
    int directory_fd;
    char *dsn, *log_path;
} Postgres;

/** Creates the cluster if need be and waits until it answers. Call it from the main thread. */
Error *postgres_start(const char *directory, Postgres **ret);

/** Fails when the server has ended. */
Error *postgres_check(Postgres *postgres);

void postgres_stop(Postgres *postgres);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Postgres, postgres_stop)
