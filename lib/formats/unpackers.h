/* The readers of libarchive and zstd, with g_autoptr. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>
#include <zstd.h>

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)
