/* How far to trust a result: sums the quality of a source's parts and words every view's warnings.
 */
#pragma once

#include "lib/profile/profile.h"

/* Zeroed memory is an empty one. */
typedef struct {
    uint64_t parts;
    Quality quality; /* summed; `complete` is not kept, see `incomplete_parts` */
    uint64_t incomplete_parts;
    double running_samples;
    double unnamed_samples; /* those of them whose innermost frame has no name */

    double busy_ns, elapsed_ns; /* of the CPU captures that know both */
    struct {
        uint64_t parts;
        double sampled_ns, kernel_ns, difference_ns;
    } mismatch; /* the parts whose samples disagree with the kernel's count */

    json_t *notes; /* each of the parts' own warnings, to the number of parts that have it */
    uint64_t notes_left_out;
    json_t *kinds, *engines; /* sets, as objects */
} Trust;

void trust_add(Trust *trust, const Profile *part);

/** Appends to `warnings`. `shown_samples` is how many samples the result rests on. */
void trust_warn(const Trust *trust, double shown_samples, json_t *warnings);

void trust_clear(Trust *trust);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trust, trust_clear)

/** Whether the part is about CPU time, so that its waiting samples are left out by default. */
bool part_is_cpu(const Profile *part);
