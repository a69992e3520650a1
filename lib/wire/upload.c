#include "lib/wire/upload.h"

#include <inttypes.h>

#include "lib/wire/secret.h"

/* Completing hashes the whole file; allow for a slow disk. */
#define HASHED_BYTES_PER_S (10 * MIB)

Error *upload_parts(HttpClient *client, const char *path, const Input *file, const json_t *upload)
{
    uint64_t part_bytes = json_get_integer(upload, "part_bytes");
    if (part_bytes == 0 || part_bytes > GIB)
        return error_new(ERROR_BAD_DATA, "the collector asks for parts of %" PRIu64 " bytes",
                         part_bytes);
    g_autofree uint8_t *part = g_malloc(MIN(part_bytes, file->size));
    for (uint64_t number = json_get_integer(upload, "parts"); number * part_bytes < file->size;
         number++) {
        size_t size = MIN(part_bytes, file->size - number * part_bytes);
        TRY(input_read(file, number * part_bytes, part, size));
        g_autofree char *part_path = g_strdup_printf("%s/parts/%" PRIu64, path, number);
        TRY(http_send(client, &(HttpRequest){"PUT", part_path, .bytes = part, .size = size}, NULL));
    }
    return NULL;
}

Error *upload_file(HttpClient *client, const char *id, int fd, const json_t *details)
{
    Input file = {.fd = fd};
    g_autofree char *sha256 = NULL;
    TRY(sha256_of_file(fd, &sha256, &file.size));

    g_autoptr(json_t) opening = json_deep_copy(details);
    json_object_set_new(opening, "bytes", json_integer((json_int_t)file.size));
    json_object_set_new(opening, "sha256", json_string(sha256));
    g_autofree char *path = http_path("uploads", id, "");
    g_autoptr(json_t) upload = NULL;
    TRY(http_call(client, "PUT", path, opening, &upload));
    if (json_get_flag(upload, "stored"))
        return NULL;

    TRY(upload_parts(client, path, &file, upload));
    g_autofree char *completion = http_path("uploads", id, "/completion");
    int patience_s = 60 + (int)(file.size / HASHED_BYTES_PER_S);
    return http_send(
        client, &(HttpRequest){"POST", completion, .patience_s = patience_s, .repeatable = true},
        NULL);
}

Error *upload_profile(HttpClient *client, const char *id, GBytes *packed, const json_t *details)
{
    g_autofree char *line = json_to_text(details);
    g_autoptr(GString) body = g_string_append_c(g_string_new(line), '\n');
    g_string_append_len(body, g_bytes_get_data(packed, NULL), (gssize)g_bytes_get_size(packed));
    g_autofree char *path = http_path("profiles", id, "");
    return http_send(client, &(HttpRequest){"PUT", path, .bytes = body->str, .size = body->len},
                     NULL);
}
