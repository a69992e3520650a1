/*
 * PerfView's stack files, .perfView.xml and .perfView.json. They do not name the unit of their
 * metric, which for CPU stacks is milliseconds. Ours add Unit to the samples and Count to each,
 * which PerfView ignores.
 */
#pragma once

#include "lib/formats/formats.h"

bool perfview_xml_sniff(const char *text);
Error *perfview_xml_read(const Input *input, Profile *profile);
Error *perfview_xml_write(const Profile *profile, FILE *out);

bool perfview_json_sniff(const char *text);
Error *perfview_json_read(const Input *input, Profile *profile);
Error *perfview_json_write(const Profile *profile, FILE *out);
