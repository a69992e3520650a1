/* libcurl's list of request headers, for g_autoptr. */
#pragma once

#include <curl/curl.h>
#include <glib.h>

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)
