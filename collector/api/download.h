/* Answers that are files. The request's JSON answer goes with them, in REPORT_HEADER. */
#pragma once

#include <microhttpd.h>

#include "collector/api/route.h"

/** Takes the request's `file_fd`, or its `artefact`, of which the client may ask for one range. */
struct MHD_Response *download_response(Request *request);
