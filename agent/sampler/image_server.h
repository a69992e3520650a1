/*
 * Debug files from debuginfod servers, which are asked only where the user has named some. A child
 * process downloads one file at a time into a cache on disk. Safe in any thread.
 */
#pragma once

#include "lib/base/error.h"

#define IMAGE_SERVER_COMMAND "fetch-debug-file"

/** Call it first. Where `urls` is NULL, FLEETPROF_DEBUGINFOD_URLS names the servers. */
void image_server_configure(const char *urls, const char *cache_directory);

bool image_server_is_configured(void);

/**
 * The path of the debug file in the cache, or NULL. A download that outlasts `patience_ms`
 * goes on for the sake of later calls, and while it does, or after a failure, they return at once.
 */
char *image_server_fetch(const char *build_id, int64_t patience_ms);

/** What the program does when its first argument is IMAGE_SERVER_COMMAND. */
G_NORETURN void image_server_main(const char *build_id);
