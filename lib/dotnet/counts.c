#include "lib/dotnet/counts.h"

#include "lib/base/cursor.h"
#include "lib/base/labels.h"
#include "lib/profile/codec.h"

static const char signature[20] = "\x89"
                                  "FleetProfCounts.1\n";

GBytes *counts_encode(const Profile *profile)
{
    g_autoptr(GBytes) encoded = profile_encode(profile);
    size_t size = g_bytes_get_size(encoded);
    GByteArray *file = g_byte_array_sized_new(sizeof(signature) + 4 + size);
    g_byte_array_append(file, (const uint8_t *)signature, sizeof(signature));
    append_little_endian(file, size, 4);
    g_byte_array_append(file, g_bytes_get_data(encoded, NULL), size);
    return g_byte_array_free_to_bytes(file);
}

bool counts_sniff(const uint8_t *head, size_t size)
{
    return size >= sizeof(signature) && memcmp(head, signature, sizeof(signature)) == 0;
}

static void copy_samples(const Profile *from, Profile *to)
{
    g_autofree FrameId *frames = g_new0(FrameId, from->frames->count);
    g_autofree StackId *stacks = g_new0(StackId, from->stack_count);
    for (FrameId id = 1; id < from->frames->count; id++) {
        const Frame *frame = &from->frames->frames[id];
        frames[id] = frames_intern(to->frames, frame->module, frame->function, frame->kind);
    }
    for (StackId id = 1; id < from->stack_count; id++) {
        Stack stack = from->stacks[id];
        stacks[id] = stack.frame ? profile_stack_at(to, stacks[stack.caller], frames[stack.frame],
                                                    profile_site(from, id))
                                 : stacks[stack.caller];
    }
    for (uint32_t i = 0; from->homes && i < from->homes->len; i++) {
        Home home = g_array_index(from->homes, Home, i);
        profile_add_home(to, frames[home.frame], home.site);
    }
    for (uint32_t i = 0; i < from->row_count; i++)
        profile_add(to, &(Sample){stacks[from->rows[i].stack], .time_ns = NO_TIME,
                                  .values = profile_values(from, i)});
}

Error *counts_read(const Input *input, Profile *profile)
{
    g_autoptr(Profile) stored = NULL;
    uint64_t offset = sizeof(signature);
    TRY(profile_set_next(input, &offset, &stored));
    char *format = g_steal_pointer(&profile->origin.format);
    origin_copy(&profile->origin, &stored->origin);
    g_free(profile->origin.format);
    profile->origin.format = format;
    profile->origin.quality = (Quality){.complete = stored->origin.quality.complete};
    for (uint32_t i = 1; i < stored->metric_count; i++)
        profile_add_metric(profile, stored->metrics[i].name, stored->metrics[i].unit);
    profile->default_metric = stored->default_metric;
    profile->sites = sites_ref(stored->sites);
    copy_samples(stored, profile);
    return labels_check(profile->origin.labels);
}
