/* Writes what agents' polls report into the store, many in one transaction. */
#pragma once

#include "collector/control/channels.h"
#include "collector/store/store.h"

/**
 * Records all of the inquiries or none. They are of different hosts. One whose credential no
 * longer holds is left out.
 */
Error *reports_record(Store *store, Inquiry *const *inquiries, size_t count);
