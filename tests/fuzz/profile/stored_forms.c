/* The protobuf form as it is, and the compact form with the input as its unpacked content. */
#include <zstd.h>

#include "lib/profile/codec.h"
#include "lib/profile/compact.h"
#include "tests/fuzz/fuzz.h"

static Error *any_frame(void *table, const int64_t *ids, size_t count, FrameId *ret_frames)
{
    for (size_t i = 0; i < count; i++)
        ret_frames[i] = frames_intern(table, NULL, ids[i] % 2 ? "a" : "b", FRAME_OTHER);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Profile) decoded = NULL;
    error_free(profile_decode(data, size, &decoded));
    if (decoded) {
        profile_measure_quality(decoded);
        g_bytes_unref(profile_encode(decoded));
    }

    size_t bound = ZSTD_compressBound(size);
    g_autofree uint8_t *packed = g_malloc(1 + bound);
    packed[0] = 2;
    size_t packed_size = 1 + ZSTD_compress(packed + 1, bound, data, size, -5);
    g_autoptr(FrameTable) frames = frames_new();
    g_autoptr(Profile) expanded = NULL;
    error_free(compact_decode(packed, packed_size, frames, any_frame, frames, &expanded));
    if (expanded)
        profile_measure_quality(expanded);
    return 0;
}
