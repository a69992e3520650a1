#include "lib/formats/foreign.h"

#include <elf.h>
#include <string.h>

#include "lib/formats/jsonstream.h"
#include "lib/heap/gcdump.h"

#define READABLE                                                                                   \
    "fleetprof reads nettrace, gcdump, speedscope, pprof, folded stacks, perf script text and "    \
    "PerfView "                                                                                    \
    "stack files"
#define FROM_PERFVIEW                                                                              \
    "open it in PerfView on Windows, open its CPU Stacks, and choose File > Save View As to "      \
    "write a .perfView.xml.zip"
#define UNPACK_FIRST "unpack it first: fleetprof unpacks gzip, zstd, zip and tar"
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static const struct {
    const char *magic;
    size_t size;
    const char *what, *hint;
} signatures[] = {
    {MAGIC("PERFILE2"), "a perf.data recording",
     "convert it on the host that recorded it: perf script -i perf.data > perf.txt"},
    {MAGIC("MDMP\x93\xa7"), "a Windows process dump, not a profile",
     "fleetprof reads only Linux cores; open it with dotnet-dump analyze, or with PerfView, whose "
     ".gcdump fleetprof reads"},
    {MAGIC("MZ\x90\0"), "a Windows program or .NET assembly, not a profile", READABLE},
    {MAGIC("FLR\0"), "a Java Flight Recorder file",
     "convert it to pprof or folded stacks with async-profiler's jfrconv"},
    {MAGIC("%PDF-"), "a PDF document, not a profile", READABLE},
    {MAGIC("\x89PNG"), "a PNG image, not a profile", READABLE},
    {MAGIC("\xff\xd8\xff"), "a JPEG image, not a profile", READABLE},
    {MAGIC("\xfd"
           "7zXZ\0"),
     "packed with xz", UNPACK_FIRST},
    {MAGIC("BZh91AY"), "packed with bzip2", UNPACK_FIRST},
    {MAGIC("PK\5\6"), "a zip archive that holds no file", READABLE},
    {MAGIC("7z\xbc\xaf"), "a 7-Zip archive", UNPACK_FIRST},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer, not the file itself",
     "fetch the file with: git lfs pull"},
};

static Error *refusal(const char *what, const char *hint)
{
    return error_hint(error_new(ERROR_BAD_DATA, "it is %s", what), "%s", hint);
}

static bool holds(const uint8_t *head, size_t size, const char *text)
{
    return memmem(head, size, text, strlen(text));
}

/* These share TraceEvent's serialisation, and name the type of their first object. */
static Error *serialized_file(const uint8_t *head, size_t size)
{
    size = MIN(size, 256);
    if (holds(head, size, "TraceLog"))
        return refusal("an ETLX file, the index that PerfView keeps of a trace",
                       "use the .nettrace that it was made from, or " FROM_PERFVIEW);
    return refusal("a netperf trace of .NET Core 2",
                   "convert it with: dotnet-trace convert FILE --format Speedscope");
}

/* No magic number: a buffer header of 72 bytes, then the system event that describes the log. */
static bool is_etl(const uint8_t *head, size_t size)
{
    enum { FIRST_EVENT = 72, HEADER_TYPE = FIRST_EVENT + 2, HEADER_FLAGS = FIRST_EVENT + 3 };
    return size > HEADER_FLAGS && head[0] == 0 && head[3] == 0 && (head[1] || head[2]) &&
           (head[HEADER_TYPE] == 1 || head[HEADER_TYPE] == 2) && head[HEADER_FLAGS] == 0xc0;
}

Error *foreign_binary(const uint8_t *head, size_t size)
{
    static const char serialized[] = "\x14\0\0\0!FastSerialization.1";
    if (size == 0)
        return refusal("empty",
                       "check that whatever wrote it finished, and that the disk was not full");
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        if (size >= signatures[i].size && !memcmp(head, signatures[i].magic, signatures[i].size))
            return refusal(signatures[i].what, signatures[i].hint);
    if (size >= sizeof(serialized) - 1 && !memcmp(head, serialized, sizeof(serialized) - 1))
        return gcdump_sniff(head, size) ? NULL : serialized_file(head, size);
    if (size > EI_NIDENT && !memcmp(head, ELFMAG, SELFMAG))
        return head[EI_NIDENT] == ET_CORE
                   ? refusal(
                         "a core dump, not a profile",
                         "fleetprof's info, heap and roots read the file of a .NET process's core, "
                         "and gdb any other")
                   : refusal("an ELF program or library, not a profile", READABLE);
    return is_etl(head, size) ? refusal("a Windows ETL trace", FROM_PERFVIEW) : NULL;
}

static bool is_only_comments(const char *text)
{
    for (; *(text += strspn(text, " \t\n")); text = strchrnul(text, '\n'))
        if (!line_is_comment(text))
            return false;
    return true;
}

Error *foreign_other(const char *text)
{
    if (!text)
        return refusal("binary data in no known profile format", READABLE);
    if (is_only_comments(text))
        return refusal("empty but for blank lines and comments", READABLE);
    if (jsonstream_sniff_key(text, "traceEvents"))
        return refusal("a Chromium trace, which fleetprof writes but does not read",
                       "open it in speedscope and export it from there");
    if (jsonstream_sniff(text))
        return refusal("JSON, but not a speedscope or PerfView profile", READABLE);
    if (text_find_document(text, '<') && (strcasestr(text, "<html") || strstr(text, "<svg")))
        return refusal("a web page or drawing, not a profile", READABLE);
    if (text_find_document(text, '<'))
        return refusal("XML, but not a PerfView stack file", READABLE);
    return refusal("text in no known profile format", READABLE);
}
