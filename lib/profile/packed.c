#include "lib/profile/packed.h"

#include <zstd.h>

#include "lib/profile/codec.h"

static Error *too_large(void)
{
    return error_new(ERROR_LIMIT, "the profile is larger than the limit of %u MiB",
                     (unsigned)(MAX_PACKED_CONTENT_BYTES / MIB));
}

Error *profile_pack(const Profile *profile, GBytes **ret)
{
    g_autoptr(GBytes) encoded = profile_encode(profile);
    size_t size = g_bytes_get_size(encoded), room = ZSTD_compressBound(size);
    if (size > MAX_PACKED_CONTENT_BYTES)
        return too_large();
    void *packed = g_malloc(room);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, true);
    size = ZSTD_compress2(context, packed, room, g_bytes_get_data(encoded, NULL), size);
    ZSTD_freeCCtx(context);
    g_assert(!ZSTD_isError(size));
    *ret = g_bytes_new_take(packed, size);
    return NULL;
}

Error *profile_unpack(const void *data, size_t size, Profile **ret)
{
    unsigned long long stated = ZSTD_getFrameContentSize(data, size);
    if (stated == ZSTD_CONTENTSIZE_ERROR || stated == ZSTD_CONTENTSIZE_UNKNOWN)
        return error_new(ERROR_BAD_DATA, "it is not a packed profile");
    if (stated > MAX_PACKED_CONTENT_BYTES)
        return too_large();
    g_autofree void *encoded = g_malloc(stated);
    size_t got = ZSTD_decompress(encoded, stated, data, size);
    if (ZSTD_isError(got))
        return error_new(ERROR_BAD_DATA, "the packed profile is damaged: %s",
                         ZSTD_getErrorName(got));
    g_autoptr(Profile) profile = NULL;
    TRY(profile_decode(encoded, got, &profile));
    /* One host's absurd values would make infinite the sums of every query that meets them. */
    for (size_t i = 0; i < (size_t)profile->row_count * profile->metric_count; i++)
        if (profile->values[i] < 0 || profile->values[i] > (double)MAX_TIME_NS)
            return error_new(ERROR_BAD_DATA, "the packed profile has an impossible value");
    *ret = g_steal_pointer(&profile);
    return NULL;
}
