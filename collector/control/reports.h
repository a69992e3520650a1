/* Writes what agents' polls report into the store, many in one transaction. */
#pragma once

#include "collector/control/channels.h"
#include "collector/store/store.h"

/**
 * Records inquiries of different hosts, and marks them; after a failure, none. It leaves out one
 * whose credential no longer holds, whose host another collector has locked, or that is abandoned.
 */
Error *reports_record(Store *store, Inquiry *const *inquiries, size_t count);
