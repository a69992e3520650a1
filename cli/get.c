#include "cli/get.h"

#include <sodium.h>
#include <sys/stat.h>

#include "cli/connection.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/formats/unpackers.h"

const OptionSpec get_options[] = {
    {"unpack", NULL, "write a dump as the core file that debuggers open, without its zstd"},
    {0},
};

typedef struct {
    OutputFile *output;
    ZSTD_DCtx *unpacker; /* or NULL */
    bool within_frame;
    crypto_hash_sha256_state hash;
    uint64_t received_bytes, written_bytes;
} Download;

static Error *put(Download *download, const void *data, size_t size)
{
    download->written_bytes += size;
    return fd_write_all(fileno(download->output->stream), data, size, download->output->path);
}

static Error *put_unpacked(Download *download, ZSTD_inBuffer in)
{
    uint8_t plain[128 * KIB];
    while (in.pos < in.size) { /* zstd keeps a frame's last byte until all of it is out */
        ZSTD_outBuffer out = {plain, sizeof(plain)};
        size_t pending = ZSTD_decompressStream(download->unpacker, &out, &in);
        if (ZSTD_isError(pending))
            return error_hint(
                error_new(ERROR_BAD_DATA, "unpacking the dump: %s", ZSTD_getErrorName(pending)),
                "leave out --unpack to get it as it is");
        download->within_frame = pending != 0;
        TRY(put(download, plain, out.pos));
    }
    return NULL;
}

static Error *save_piece(const void *data, size_t size, void *context)
{
    Download *download = context;
    crypto_hash_sha256_update(&download->hash, data, size);
    download->received_bytes += size;
    return download->unpacker ? put_unpacked(download, (ZSTD_inBuffer){data, size})
                              : put(download, data, size);
}

/* One that has begun goes on where it was cut, for as long as a collector takes to restart. */
static Error *receive_all(HttpClient *client, const char *path, Download *download, json_t **ret)
{
    enum { MAX_FAILURES = 12, LONGEST_BACKOFF_MS = 5000 };
    for (unsigned failures = 0;;) {
        HttpRequest request = {"GET", path, .sink = save_piece, .context = download,
                               .resume_at = download->received_bytes};
        g_autoptr(Error) error = http_send(client, &request, ret);
        failures = download->received_bytes > request.resume_at ? 1 : failures + 1;
        if (!error || error->code != ERROR_UNAVAILABLE || download->received_bytes == 0 ||
            failures == MAX_FAILURES)
            return g_steal_pointer(&error);
        if (failures == 1)
            print_note("the download was cut off, and will go on: %s", error->message);
        g_usleep(backoff_ms(failures, LONGEST_BACKOFF_MS) * 1000);
    }
}

static Error *fetch(HttpClient *client, const char *path, Download *download, json_t **ret_about)
{
    crypto_hash_sha256_init(&download->hash);
    TRY(receive_all(client, path, download, ret_about));
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&download->hash, digest);
    g_autofree char *sha256 = text_hex(digest, sizeof(digest));
    if (g_strcmp0(sha256, json_get_text(*ret_about, "sha256")) != 0)
        return error_hint(
            error_new(ERROR_BAD_DATA, "the download does not match the capture's SHA-256"),
            "try again; if it stays so, the collector's copy is damaged");
    return download->within_frame ? error_new(ERROR_BAD_DATA, "unpacking the dump: it is cut off")
                                  : output_commit(download->output);
}

/* Only its owner may read a dump, from its first byte on. */
static Error *reopen_privately(const Invocation *invocation, OutputFile **output)
{
    if (!(*output)->temporary)
        return NULL;
    g_clear_pointer(output, output_free);
    umask(077);
    return command_output(invocation, output);
}

Error *get_capture(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(OutputFile) output = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) capture = NULL, about = NULL;
    TRY(command_path(invocation, "captures", "capture:", "", &path));
    TRY(command_output(invocation, &output));
    TRY(connection_open(invocation, &client));
    TRY(http_call(client, "GET", path, NULL, &capture));
    bool is_dump = json_get_flag(capture, "sensitive");
    bool unpack = options_has(invocation->options, "unpack");
    if (unpack && !is_dump)
        return error_new(ERROR_MISUSE, "--unpack is for dumps, and this capture is of kind %s",
                         json_get_text_or(capture, "kind", ""));
    if (is_dump)
        TRY(reopen_privately(invocation, &output));

    g_autoptr(ZSTD_DCtx) unpacker = unpack ? ZSTD_createDCtx() : NULL;
    if (unpack && !unpacker)
        return error_new(ERROR_FAILED, "out of memory");
    g_autofree char *artefact_path = g_strconcat(path, "/artefact", NULL);
    Download download = {output, unpacker};
    TRY(fetch(client, artefact_path, &download, &about));

    g_autofree char *size = size_format(download.written_bytes);
    bool is_packed = !unpack && g_strcmp0(json_get_text(capture, "format"), "dump") == 0;
    if (wants_json(invocation))
        print_json(about);
    else if (output->stream != stdout)
        print_note("wrote %s, %s%s", options_text(invocation->options, "output"), size,
                   is_packed ? "; it is compressed, so debuggers need --unpack or zstd -d" : "");
    return NULL;
}
