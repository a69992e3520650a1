#include "lib/formats/perf_script.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/import.h"
#include "lib/formats/textfile.h"

#define SPACES " \t"
#define DIGITS "0123456789"

enum {
    MAX_EVENT_KINDS = 10000,
    KERNEL_STACK_LIMIT = 127, /* the default of kernel.perf_event_max_stack */
};

typedef struct {
    const char *start;
    size_t length;
} Word;

/* "COMMAND PID[/TID] [CPU] SECONDS: [PERIOD] [EVENT:] REST" */
typedef struct {
    Word command, event;
    uint64_t pid, tid, period;
    int64_t time_ns;
    const char *rest;
} Header;

typedef struct {
    uint64_t records;
    bool lacks_period;
} EventKind;

/* The first pass finds the events and the range of times; the second reads the stacks. */
typedef struct {
    Profile *profile;
    TextFile *file;
    GHashTable *events; /* name to EventKind */
    int64_t first_ns, last_ns;
    const char *chosen; /* the event to read; NULL for all */
    bool has_modules;   /* some frame named its module */
    bool ends_bare;     /* the latest line is a frame that does not */

    /* Of the record being read. */
    bool in_record, wanted;
    Sample sample;
    double values[2];
    GArray *frames;
    GString *rest;
} Reader;

static Word word_at(const char *text)
{
    text += strspn(text, SPACES);
    return (Word){text, strcspn(text, SPACES)};
}

static Word word_after(Word word)
{
    return word_at(word.start + word.length);
}

static bool word_is(Word word, const char *text)
{
    return word.length == strlen(text) && memcmp(word.start, text, word.length) == 0;
}

static bool made_of(Word word, const char *characters)
{
    return word.length > 0 && strspn(word.start, characters) >= word.length;
}

static bool parse_time(Word word, int64_t *ret_ns)
{
    size_t whole = strspn(word.start, DIGITS);
    if (whole == 0 || whole > 10 || word.start[whole] != '.')
        return false;
    const char *fraction = word.start + whole + 1;
    size_t decimals = strspn(fraction, DIGITS);
    if (word.length != whole + decimals + 2 || fraction[decimals] != ':')
        return false;
    int64_t ns = MIN(g_ascii_strtoll(word.start, NULL, 10), INT64_MAX / NS_PER_S - 1);
    for (size_t i = 0; i < 9; i++)
        ns = ns * 10 + (i < decimals ? fraction[i] - '0' : 0);
    *ret_ns = ns;
    return true;
}

/* A lone number is the thread. perf prints -1 for a task that has exited. */
static bool parse_ids(Word word, Header *header)
{
    if (!made_of(word, DIGITS "/-"))
        return false;
    char *end;
    int64_t first = g_ascii_strtoll(word.start, &end, 10);
    int64_t tid = *end == '/' ? g_ascii_strtoll(end + 1, NULL, 10) : first;
    header->pid = *end == '/' ? MAX(first, 0) : 0;
    header->tid = MAX(tid, 0);
    return true;
}

static void parse_event(Word word, Header *header)
{
    if (made_of(word, DIGITS)) {
        header->period = g_ascii_strtoull(word.start, NULL, 10);
        word = word_after(word);
    }
    bool named = word.length > 0 && word.start[word.length - 1] == ':';
    if (named || g_str_has_prefix(word.start, "PERF_RECORD_")) {
        header->event = (Word){word.start, word.length - named};
        word = word_after(word);
    }
    header->rest = word.start;
}

/* A command may hold spaces, digits and brackets, so the time is the anchor. */
static bool parse_header(const char *line, Header *header)
{
    *header = (Header){.event = {"", 0}};
    if (!strchr(line, ':') || g_str_has_prefix(line, "# "))
        return false;
    Word ids = {0};
    for (Word word = word_at(line); word.length > 0; word = word_after(word)) {
        if (parse_time(word, &header->time_ns) && parse_ids(ids, header)) {
            header->command = (Word){line, ids.start - line};
            parse_event(word_after(word), header);
            return true;
        }
        if (*word.start != '[' || !made_of(word, DIGITS "[]-"))
            ids = word;
    }
    return false;
}

bool perf_script_sniff(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int tried = 0;
    for (char **line = lines; *line && tried < 2; line++) {
        Header header;
        if (parse_header(g_strstrip(*line), &header))
            return header.event.length > 0 || !*header.rest || g_str_has_suffix(*line, ")");
        tried += **line && !line_is_comment(*line);
    }
    return false;
}

static bool is_bookkeeping(const Header *header)
{
    return g_str_has_prefix(header->event.start, "PERF_RECORD_");
}

static Error *count_record(Reader *reader, const Header *header)
{
    Quality *quality = &reader->profile->origin.quality;
    quality->events++;
    if (word_is(header->event, "PERF_RECORD_LOST"))
        quality->lost_events += g_ascii_strtoull(word_after(word_at(header->rest)).start, NULL, 10);
    if (is_bookkeeping(header))
        return NULL;

    g_autofree char *name = g_strndup(header->event.start, header->event.length);
    EventKind *kind = g_hash_table_lookup(reader->events, name);
    if (!kind)
        g_hash_table_insert(reader->events, g_steal_pointer(&name), kind = g_new0(EventKind, 1));
    if (g_hash_table_size(reader->events) > MAX_EVENT_KINDS)
        return error_new(ERROR_LIMIT, "there are more kinds of event than the limit of %d",
                         MAX_EVENT_KINDS);
    kind->records++;
    kind->lacks_period |= header->period == 0;
    reader->first_ns = MIN(reader->first_ns, header->time_ns);
    reader->last_ns = MAX(reader->last_ns, header->time_ns);
    return NULL;
}

static Error *survey_line(Reader *reader, char *line)
{
    Header header;
    return parse_header(line, &header) ? count_record(reader, &header) : NULL;
}

static bool is_clock(const char *event)
{
    return g_str_has_prefix(event, "cpu-clock") || g_str_has_prefix(event, "task-clock");
}

/* How well the event measures CPU time; 0 for not at all. */
static int cpu_rank(const char *event)
{
    return is_clock(event) ? 2 : strstr(event, "cycles") || !*event;
}

static int compare_events(const void *a, const void *b, void *events)
{
    const EventKind *first = g_hash_table_lookup(events, a),
                    *second = g_hash_table_lookup(events, b);
    int by_count = (first->records < second->records) - (first->records > second->records);
    return cpu_rank(b) - cpu_rank(a) ?: by_count ?: strcmp(a, b);
}

/* A hybrid processor counts cycles as one event for each kind of core. */
static bool is_chosen(const Reader *reader, Word event)
{
    if (!reader->chosen || word_is(event, reader->chosen))
        return true;
    const char *counter = strchr(reader->chosen, '/');
    const char *other = memchr(event.start, '/', event.length);
    return counter && other && g_str_has_prefix(reader->chosen, "cpu_") &&
           word_is((Word){other, event.length - (other - event.start)}, counter);
}

static void choose_event(Reader *reader)
{
    Profile *profile = reader->profile;
    g_autoptr(GList) names = g_list_sort_with_data(g_hash_table_get_keys(reader->events),
                                                   compare_events, reader->events);
    const char *best = names->data;
    reader->chosen = profile->options.raw ? NULL : best;
    if (cpu_rank(best) == 0)
        profile->origin.kind = g_strdup("events");

    uint64_t left_out = 0;
    bool has_periods = *best && !profile->options.raw;
    for (const GList *name = names; name; name = name->next) {
        const EventKind *kind = g_hash_table_lookup(reader->events, name->data);
        json_object_set_new(profile->origin.providers, name->data, json_amount(kind->records));
        if (is_chosen(reader, word_at(name->data)))
            has_periods &= !kind->lacks_period;
        else
            left_out += kind->records;
    }
    if (has_periods)
        import_metric(profile, cpu_rank(best) == 1 ? "cycles" : best,
                      is_clock(best)   ? UNIT_NANOSECONDS
                      : cpu_rank(best) ? "cycles"
                                       : "events");
    if (left_out)
        json_append_once(profile->origin.warnings,
                         "only the event '%.100s' is shown; --raw also counts the %" PRIu64
                         " record%s of other events",
                         best, left_out, text_plural(left_out));
}

/* Cuts " (MODULE)" from the end of `text`. A path may hold brackets, as in "(a.so (deleted))". */
static char *cut_module(char *text)
{
    size_t length = strlen(text), depth = 0;
    if (length == 0 || text[length - 1] != ')')
        return NULL;
    for (char *at = text + length - 1; at > text; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth > 0)
            continue;
        if (!g_ascii_isspace(at[-1]))
            return NULL;
        at[-1] = text[length - 1] = '\0';
        if (g_str_has_suffix(at, " (deleted)"))
            *strrchr(at, ' ') = '\0';
        return at + 1;
    }
    return NULL;
}

static bool is_address(Word word)
{
    return made_of(word, DIGITS "abcdef");
}

/* "ADDRESS SYMBOL[+OFFSET] [(MODULE)]". Leaves `text` as it was when it is not one. */
static bool read_frame(Reader *reader, char *text)
{
    const char *path = cut_module(text);
    Word address = word_at(text);
    if (!path && !is_address(address))
        return false;
    reader->has_modules |= path != NULL;
    reader->ends_bare = !path;
    char *symbol = g_strstrip(text + (address.start - text) + address.length);
    symbol[name_length_without_offset(symbol)] = '\0';

    const char *module = path_leaf(path ?: "");
    if (!strcmp(module, "[unknown]") || !strcmp(module, "inlined"))
        module = NULL;
    bool kernel = address.length == 16 && g_str_has_prefix(address.start, "ffff");
    FrameId frame = frames_intern(reader->profile->frames, module, *symbol ? symbol : "[unknown]",
                                  kernel ? FRAME_KERNEL : FRAME_NATIVE);
    g_array_append_val(reader->frames, frame);
    return true;
}

/* Without call chains the sampled frame ends the record's own line, after any traced fields. */
static void read_own_frame(Reader *reader)
{
    char *rest = reader->rest->str;
    Word word = word_at(rest);
    if (!is_address(word))
        while (word.length > 0 && !(word.length >= 12 && is_address(word)))
            word = word_after(word);
    if (word.length > 0 && g_str_has_suffix(rest, ")"))
        read_frame(reader, rest + (word.start - rest));
}

static Error *finish_record(Reader *reader)
{
    Profile *profile = reader->profile;
    if (!reader->wanted)
        return NULL;
    if (reader->frames->len == 0)
        read_own_frame(reader);
    if (reader->frames->len == KERNEL_STACK_LIMIT && profile->options.raw) {
        profile->origin.quality.cut_stacks++;
    } else if (reader->frames->len == KERNEL_STACK_LIMIT) {
        FrameId marker = frames_intern(profile->frames, NULL, CUT_STACK_MARKER, FRAME_MARKER);
        g_array_append_val(reader->frames, marker);
    }
    reader->sample.stack = import_leaf_first(profile, reader->frames);
    profile_add(profile, &reader->sample);
    return profile_check(profile);
}

static void start_record(Reader *reader, const Header *header)
{
    Profile *profile = reader->profile;
    g_autofree char *command = g_strchomp(g_strndup(header->command.start, header->command.length));
    reader->in_record = true;
    reader->ends_bare = false;
    reader->wanted = !is_bookkeeping(header) && is_chosen(reader, header->event);
    reader->values[0] = 1;
    reader->values[1] = header->period;
    g_array_set_size(reader->frames, 0);
    g_string_assign(reader->rest, header->rest);
    if (!reader->wanted)
        return;
    /* The command is the thread's name; the main thread's is also that of the process. */
    bool names_process = header->pid == 0 || header->pid == header->tid;
    reader->sample = (Sample){
        .thread = profile_thread(profile, header->pid, header->tid, names_process ? command : NULL,
                                 command),
        .waiting = reader->chosen && cpu_rank(reader->chosen) && header->tid == 0 &&
                   g_str_has_prefix(command, "swapper"),
        .time_ns = MAX(header->time_ns - reader->first_ns, 0),
        .values = reader->values,
    };
}

static Error *read_line(Reader *reader, char *line)
{
    Header header;
    if (parse_header(line, &header)) {
        TRY(finish_record(reader));
        start_record(reader, &header);
        return NULL;
    }
    bool source_line = !strpbrk(line, SPACES) && strpbrk(line, ":["); /* from -F +srcline */
    if (line_is_comment(line) || (reader->in_record && source_line))
        return NULL;
    if (reader->in_record ? read_frame(reader, line) : import_title(reader->profile, line))
        return import_check_depth(reader->frames->len);
    return error_hint(textfile_refuse(reader->file, line, "it is neither a record nor a frame"),
                      "print it with: perf script -F comm,pid,tid,time,period,event,ip,sym,dso");
}

static Error *each_line(Reader *reader, const Input *input, Error *(*visit)(Reader *, char *))
{
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    reader->file = file;
    for (;;) {
        char *line = NULL;
        TRY(textfile_line(file, &line));
        if (!line)
            return NULL;
        TRY(visit(reader, line));
    }
}

Error *perf_script_read(const Input *input, Profile *profile)
{
    g_autoptr(GHashTable) events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GString) rest = g_string_new(NULL);
    Reader reader = {.profile = profile,
                     .events = events,
                     .first_ns = INT64_MAX,
                     .frames = frames,
                     .rest = rest};
    TRY(each_line(&reader, input, survey_line));
    if (g_hash_table_size(events) == 0)
        return NULL;

    choose_event(&reader);
    profile->origin.duration_ns = MIN(reader.last_ns - reader.first_ns, MAX_TIME_NS);
    profile_set_range(profile, 0, profile->origin.duration_ns);
    TRY(each_line(&reader, input, read_line));
    /* The format has no end mark, but a cut most likely falls inside a frame. */
    if (reader.has_modules && reader.ends_bare)
        profile->origin.quality.complete = false;
    return finish_record(&reader);
}
