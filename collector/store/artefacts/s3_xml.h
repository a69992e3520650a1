/* The XML that S3 answers with. */
#pragma once

#include "lib/base/json.h"

/**
 * The children of the root by name: a text, or for those with children an array of such objects.
 * The root's own name is under "". NULL when it is no XML, or nests deeper than S3's answers do.
 */
json_t *s3_xml_parse(const char *text, size_t size);
