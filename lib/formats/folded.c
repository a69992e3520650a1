#include "lib/formats/folded.h"

#include <inttypes.h>
#include <string.h>

#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/formats/jsonstream.h"
#include "lib/formats/textfile.h"

#define DIGITS "0123456789"
#define NOT_A_COUNT "it does not end in a count"

/* The first line that fits a suspicion which only the whole file can confirm. */
typedef struct {
    Error *refusal;
    char *name;
} Doubt;

typedef struct {
    Profile *profile;
    TextFile *file;
    uint64_t stacks, numbered_leaves;
    Doubt title;       /* "Run 12" above the stacks */
    Doubt two_numbers; /* "a;b 1 234" */
} Reader;

static const char *last_word(const char *text, size_t length)
{
    const char *word = text + length;
    while (word > text && !g_ascii_isspace(word[-1]))
        word--;
    return word;
}

static bool parse_count(const char *word, double *ret)
{
    return *word != '-' && import_parse_number(word, ret);
}

static bool ends_in_count(const char *line)
{
    double count;
    const char *word = last_word(line, strlen(line));
    return word > line && parse_count(word, &count);
}

/* Also takes what is not fit to be a count, as in 1,234 and -5. */
static bool looks_numeric(const char *word)
{
    return !word[strspn(word, DIGITS ".,'+-")] && strpbrk(word, DIGITS);
}

/* Where the number starts in a text such as "Worker 12"; NULL when it does not end in one. */
static const char *trailing_number(const char *text)
{
    const char *word = last_word(text, strlen(text));
    return word > text && *word && !word[strspn(word, DIGITS)] ? word : NULL;
}

/* Several plain words, which no compiler would give as a function's name. */
static bool reads_like_prose(const char *text)
{
    return strchr(text, ' ') && !strpbrk(text, ";!()[]<>_`");
}

bool folded_sniff(const char *text)
{
    /* Lines inside JSON and markup end in numbers too. */
    const char *tag = text_find_document(text, '<');
    bool markup = tag && strchrnul(tag, '\n')[-1] == '>';
    int lines_to_try = markup || jsonstream_sniff(text) ? 1 : 4;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int tried = 0;
    for (char **line = lines; *line && tried < lines_to_try; line++) {
        if (!*g_strstrip(*line) || line_is_comment(*line))
            continue;
        /* The first stack may be longer than all that there is to look at. */
        bool cut = !line[1] && strlen(*line) > 4 * KIB;
        if (ends_in_count(*line) ||
            (strchr(*line, ';') && (cut || looks_numeric(last_word(*line, strlen(*line))))))
            return true;
        tried++;
    }
    return false;
}

static Error *add_stack(Reader *reader, const char *frames, double count)
{
    Profile *profile = reader->profile;
    Sample sample = {.time_ns = NO_TIME, .values = &count};
    size_t depth = 0;
    for (const char *name = frames; *(name += strspn(name, "; \t"));) {
        size_t length = strcspn(name, ";"), trimmed = length;
        while (name[trimmed - 1] == ' ' || name[trimmed - 1] == '\t')
            trimmed--;
        TRY(import_check_depth(++depth));
        FrameId frame = frames_intern_name(profile->frames, name, trimmed, FRAME_OTHER);
        sample.stack = profile_stack(profile, sample.stack, frame);
        name += length;
    }
    profile_add(profile, &sample);
    reader->stacks++;
    return profile_check(profile);
}

static void note_doubts(Reader *reader, const char *line, const char *frames)
{
    if (reader->stacks == 0 && reads_like_prose(frames)) {
        reader->title.name = g_strdup(frames);
        reader->title.refusal =
            error_hint(textfile_refuse(reader->file, line, "it may be a title or a stack"),
                       "put '# ' before a title, or ';' between a stack and its count");
    }
    const char *leaf = strrchr(frames, ';') ? strrchr(frames, ';') + 1 : frames;
    const char *number = trailing_number(leaf);
    if (number && reader->numbered_leaves++ == 0) {
        reader->two_numbers.name = g_strstrip(g_strndup(leaf, number - leaf));
        reader->two_numbers.refusal = error_hint(
            textfile_refuse(reader->file, line, "it ends in two numbers"),
            "keep one count on each line; if the first number is part of a name, put ';' after it");
    }
}

/* Only the first line may be a title, and not one that is more likely a stack with a bad count. */
static Error *read_title(Reader *reader, const char *line, const char *word)
{
    bool one_name = last_word(line, word > line ? word - line - 1 : 0) == line;
    if (reader->stacks > 0 || strchr(line, ';') || (looks_numeric(word) && one_name) ||
        !import_title(reader->profile, line))
        return error_hint(textfile_refuse(reader->file, line, NOT_A_COUNT),
                          "write each line as 'caller;callee 1234', or start it with '# '");
    return NULL;
}

static Error *read_line(Reader *reader, const char *line)
{
    if (line_is_comment(line)) {
        if (!g_ascii_isspace(line[strspn(line, "#/`")]) && ends_in_count(line))
            return error_hint(textfile_refuse(reader->file, line, "it may be a comment or a stack"),
                              "start a comment with '# ', or put ';' before a stack");
        return NULL;
    }
    const char *word = last_word(line, strlen(line));
    double count;
    /* The empty stack is a space and its count. */
    if (!parse_count(word, &count) || (word == line && !reader->file->indented))
        return read_title(reader, line, word);

    g_autofree char *frames = g_strchomp(g_strndup(line, word - line));
    note_doubts(reader, line, frames);
    return error_wrap(add_stack(reader, frames, count), "line %" PRIu64, reader->file->line);
}

static bool has_frame(const Profile *profile, const char *name)
{
    for (FrameId id = 1; id < profile->frames->count; id++)
        if (strcmp(profile->frames->frames[id].name, name) == 0)
            return true;
    return false;
}

/* Whether the first stack, of one frame, neither recurs nor calls anything while others do. */
static bool first_stack_stands_apart(const Profile *profile)
{
    bool others_call = false;
    for (StackId id = 2; id < profile->stack_count; id++) {
        if (profile->stacks[id].caller == 1 ||
            profile->stacks[id].frame == profile->stacks[1].frame)
            return false;
        others_call |= profile->stacks[id].caller != 0;
    }
    return others_call;
}

static Error *read_lines(Reader *reader)
{
    for (;;) {
        char *line = NULL;
        TRY(textfile_line(reader->file, &line));
        if (!line)
            break;
        TRY(read_line(reader, line));
    }
    if (reader->title.refusal && first_stack_stands_apart(reader->profile))
        return g_steal_pointer(&reader->title.refusal);
    /* Two counts on every line are difffolded.pl's output. */
    if (reader->two_numbers.refusal && (reader->numbered_leaves == reader->stacks ||
                                        has_frame(reader->profile, reader->two_numbers.name)))
        return g_steal_pointer(&reader->two_numbers.refusal);
    return NULL;
}

static void doubt_clear(Doubt *doubt)
{
    error_free(doubt->refusal);
    g_free(doubt->name);
}

Error *folded_read(const Input *input, Profile *profile)
{
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    Reader reader = {.profile = profile, .file = file};
    Error *error = read_lines(&reader);
    doubt_clear(&reader.title);
    doubt_clear(&reader.two_numbers);
    return error;
}

/* The format has no escapes, so what would end a name or a line is replaced. */
static void append_name(GString *line, const char *name)
{
    if (!name[strspn(name, " ")])
        name = UNNAMED;
    for (; *name; name++)
        g_string_append_c(line, *name == ';' ? ':' : g_ascii_iscntrl(*name) ? '_' : *name);
}

static void format_stack(const Profile *profile, const GArray *path, bool first, GString *line)
{
    g_string_assign(line, path->len ? "" : NO_STACK_MARKER);
    for (unsigned i = 0; i < path->len; i++) {
        if (i > 0)
            g_string_append_c(line, ';');
        append_name(line, profile->frames->frames[g_array_index(path, FrameId, i)].name);
    }
    g_string_set_size(line, strlen(g_strstrip(line->str)));

    /* An empty frame, which flamegraph.pl and we skip, settles what would be ambiguous. */
    if (line_is_comment(line->str))
        g_string_prepend_c(line, ';');
    if (trailing_number(line->str) || (first && reads_like_prose(line->str)))
        g_string_append_c(line, ';');
}

Error *folded_write(const Profile *profile, FILE *out)
{
    TRY(export_check_positive(profile, "folded stacks"));
    g_autofree double *weights = g_new0(double, profile->stack_count);
    for (uint32_t row = 0; row < profile->row_count; row++)
        weights[profile->rows[row].stack] += export_weight(profile, row);

    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    g_autoptr(GString) line = g_string_new(NULL);
    for (StackId id = 0; id < profile->stack_count; id++) {
        if (weights[id] == 0)
            continue;
        profile_path(profile, id, path);
        format_stack(profile, path, line->len == 0, line);
        fprintf(out, "%s ", line->str);
        export_number(out, weights[id]);
        fputc('\n', out);
    }
    return NULL;
}
