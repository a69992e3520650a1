#include "lib/formats/formats.h"

#include "lib/formats/folded.h"
#include "lib/formats/textfile.h"

enum { HEAD_BYTES = 64 * 1024 };

typedef struct {
    const char *name;
    bool (*sniff_bytes)(const uint8_t *head, size_t size); /* for a binary format, or */
    bool (*sniff_text)(const char *head);                  /* for a text format */
    Error *(*read)(const Input *input, Profile *profile);
} ImportFormat;

/* The first match wins, so the formats with the weakest signs come last. */
static const ImportFormat import_formats[] = {
    {"folded", NULL, folded_sniff, folded_read},
};

const ExportFormat export_formats[] = {
    {"folded", "text/plain; charset=utf-8", ".folded", false, false, folded_write},
    {0},
};

/* The start of the file as text, or NULL when it is not text. */
static char *text_head(const Input *input)
{
    g_autoptr(TextFile) file = NULL;
    const char *text = NULL;
    size_t size = 0;
    g_autoptr(Error) error = textfile_open(input, &file) ?: textfile_chunk(file, &text, &size);
    return error ? NULL : g_strndup(text, size);
}

static Error *detect(const Input *input, const ImportFormat **ret)
{
    uint8_t head[HEAD_BYTES];
    size_t size = MIN(input->size, sizeof(head));
    TRY(input_read(input, 0, head, size));
    g_autofree char *text = text_head(input);
    for (size_t i = 0; i < G_N_ELEMENTS(import_formats); i++) {
        const ImportFormat *format = &import_formats[i];
        if (format->sniff_bytes ? format->sniff_bytes(head, size)
                                : text && format->sniff_text(text)) {
            *ret = format;
            return NULL;
        }
    }
    return error_new(ERROR_BAD_DATA, "it is not a profile in any format that fleetprof reads");
}

/* `earlier` is a first reading that tells the range of times, or NULL. */
static Error *run_reader(const ImportFormat *format, const Input *input, const ReadOptions *options,
                         const Profile *earlier, Profile **ret)
{
    g_autoptr(Profile) profile = profile_new(NULL, options);
    profile->origin.format = g_strdup(format->name);
    if (earlier)
        profile_set_range(profile, earlier->first_ns, earlier->last_ns);
    TRY(format->read(input, profile));
    TRY(profile_check(profile));
    *ret = g_steal_pointer(&profile);
    return NULL;
}

static Error *read_samples(const ImportFormat *format, const Input *input,
                           const ReadOptions *options, Profile **ret)
{
    g_autoptr(Profile) profile = NULL;
    TRY(run_reader(format, input, options, NULL, &profile));
    bool timed = profile->first_ns != NO_TIME;
    if (options->windowed && !timed && profile->row_count > 0)
        return error_hint(error_new(ERROR_MISUSE,
                                    "the samples of this %s file have no times to select by",
                                    format->name),
                          "leave out --from-offset and --to-offset");
    if (options->when && timed && profile->range_start_ns == NO_TIME)
        return run_reader(format, input, options, profile, ret);
    *ret = g_steal_pointer(&profile);
    return NULL;
}

Error *formats_read(const Input *input, const ReadOptions *options, Profile **ret)
{
    options = options ?: &(ReadOptions){0};
    const ImportFormat *format = NULL;
    TRY(detect(input, &format));
    g_autoptr(Profile) profile = NULL;
    TRY(read_samples(format, input, options, &profile));
    profile_measure_quality(profile);
    *ret = g_steal_pointer(&profile);
    return NULL;
}
