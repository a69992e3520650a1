#include "lib/formats/interpret.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/export.h"
#include "lib/formats/import.h"
#include "lib/profile/rewrite.h"

/* "Process64 shop (40) Args: …" and "Thread (41) CPU=7ms (Worker)" */
#define PROCESS_PATTERN "^Process(?:32|64)?\\s(?<name>.*?)\\s?\\((?<id>\\d+)\\)(?:\\sArgs:.*)?$"
#define THREAD_PATTERN "^Thread\\s\\((?<id>\\d+)\\)(?:\\sCPU=\\S+)?(?:\\s\\((?<name>.*)\\))?$"

typedef enum {
    ROLE_UNKNOWN, /* not looked at yet */
    ROLE_CODE,
    ROLE_GROUP, /* only holds others, above the code */
    ROLE_PROCESS,
    ROLE_THREAD,
    ROLE_RUNNING,
    ROLE_WAITING,
    ROLE_UNMANAGED,
} Role;

typedef struct {
    Role role;
    FrameId renamed;
} Meaning;

/* What a stack of the file comes to. The frames are the file's. */
typedef struct {
    StackId stack;
    FrameId process, thread;
    Role leaf;
} Place;

typedef struct {
    const Profile *from;
    Profile *to;
    GRegex *process_pattern, *thread_pattern;
    IdMap threads; /* a pair of pseudo-frames, or 0 and the file's thread, to ours plus one */
} Interpreter;

static const struct {
    const char *name;
    Role role;
} pseudo_frames[] = {
    {"ROOT", ROLE_GROUP},
    {"Threads", ROLE_GROUP},
    {"(Non-Activities)", ROLE_GROUP},
    {"(Activities)", ROLE_GROUP},
    {NO_STACK_MARKER, ROLE_GROUP},
    {"CPU_TIME", ROLE_RUNNING},
    {"BLOCKED_TIME", ROLE_WAITING},
    {"AWAIT_TIME", ROLE_WAITING},
    {"DISK_TIME", ROLE_WAITING},
    {"NETWORK_TIME", ROLE_WAITING},
    {"HARD_FAULT", ROLE_WAITING},
    {"READIED_TIME", ROLE_WAITING},
    {"UNMANAGED_CODE_TIME", ROLE_UNMANAGED},
};

static Role role_of(const Interpreter *self, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pseudo_frames); i++)
        if (strcmp(name, pseudo_frames[i].name) == 0)
            return pseudo_frames[i].role;
    if (g_str_has_prefix(name, "Process") && g_regex_match(self->process_pattern, name, 0, NULL))
        return ROLE_PROCESS;
    if (g_str_has_prefix(name, "Thread") && g_regex_match(self->thread_pattern, name, 0, NULL))
        return ROLE_THREAD;
    return ROLE_CODE;
}

static bool is_unnamed(const char *function)
{
    return !*function || !strcmp(function, "[unknown]") || !strcmp(function, "unknown") ||
           (g_str_has_prefix(function, "0x") && text_is_hex(function + 2, strlen(function + 2)));
}

/*
 * The runtime's perf map says "instance void [App] Shop.Cart::Add(int32)[OptimizedTier1]". Rewrites
 * that in place as TraceEvent would spell it; false when `text` is something else.
 */
static bool respell_perf_map_name(char *text, const char **ret_module, const char **ret_function)
{
    char *separator = strstr(text, "::"), *close = strrchr(text, ')');
    if (!separator || !close || close < separator)
        return false;
    for (char *open = text; (open = strstr(open, " [")) && open < separator; open += 2) {
        char *end = open + 2 + strcspn(open + 2, "] ");
        if (end[0] != ']' || end[1] != ' ' || end > separator)
            continue;
        *end = close[1] = '\0';
        *separator = '.';
        memmove(separator + 1, separator + 2, strlen(separator + 2) + 1);
        *ret_module = open + 2;
        *ret_function = end + 2;
        return true;
    }
    return false;
}

/* flamegraph.pl's collapsers mark kernel, JIT, inlined and waker frames as in "schedule_[k]". */
static FrameKind cut_annotation(char *name, FrameKind kind)
{
    char *mark = strrchr(name, '_');
    if (!mark || mark == name || strlen(mark) != 4 || mark[1] != '[' || !strchr("kjiw", mark[2]) ||
        mark[3] != ']')
        return kind;
    *mark = '\0';
    return mark[2] == 'k' ? FRAME_KERNEL : kind;
}

static FrameId stable_frame(const Frame *frame, FrameTable *table)
{
    if (!strcmp(frame->name, "BROKEN") || !strcmp(frame->name, CUT_STACK_MARKER))
        return frames_intern(table, NULL, CUT_STACK_MARKER, FRAME_MARKER);

    g_autofree char *text = g_strdup(frame->function);
    FrameKind kind = cut_annotation(text, frame->kind);
    text[name_length_without_offset(text)] = '\0';
    const char *module = path_leaf(frame->module), *function = text;
    if (g_pattern_match_simple("perf-*.map", module) ||
        g_pattern_match_simple("jitted-*.so", module))
        module = ""; /* named after the pid */
    if (respell_perf_map_name(text, &module, &function))
        kind = FRAME_MANAGED;
    if (is_unnamed(function))
        return frames_intern(table, *module ? module : UNNAMED, UNNAMED, kind);
    return frames_intern(table, module, function, kind);
}

static Place descend(Interpreter *self, Place place, FrameId id, Meaning *meaning)
{
    const Frame *frame = &self->from->frames->frames[id];
    meaning->role = meaning->role ?: role_of(self, frame->name);
    place.leaf = meaning->role;
    if (meaning->role >= ROLE_RUNNING)
        return place;
    /* Below the first frame of code, a name that looks like a thread's is just a name. */
    if (meaning->role == ROLE_CODE || place.stack != 0) {
        meaning->renamed = meaning->renamed ?: stable_frame(frame, self->to->frames);
        place.stack = profile_stack(self->to, place.stack, meaning->renamed);
    } else if (meaning->role == ROLE_PROCESS) {
        place.process = id;
    } else if (meaning->role == ROLE_THREAD) {
        place.thread = id;
    }
    return place;
}

/* The group `name` of the pattern in the frame's name, or NULL. */
static char *captured(const Interpreter *self, const GRegex *pattern, FrameId frame,
                      const char *name)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, self->from->frames->frames[frame].name, 0, &match))
        return NULL;
    return g_match_info_fetch_named(match, name);
}

static ThreadId named_thread(Interpreter *self, Place place)
{
    g_autofree char *pid = captured(self, self->process_pattern, place.process, "id");
    g_autofree char *process = captured(self, self->process_pattern, place.process, "name");
    g_autofree char *tid = captured(self, self->thread_pattern, place.thread, "id");
    g_autofree char *name = captured(self, self->thread_pattern, place.thread, "name");
    return profile_thread(self->to, g_ascii_strtoull(pid ?: "", NULL, 10),
                          g_ascii_strtoull(tid ?: "", NULL, 10), process, name);
}

static ThreadId thread_of(Interpreter *self, Place place, ThreadId read)
{
    bool named = place.process || place.thread;
    uint64_t key = named ? idmap_pair(place.process + 1, place.thread) : read;
    uint32_t known = idmap_get(&self->threads, key);
    if (known)
        return known - 1;
    const Thread *thread = &self->from->threads[read];
    ThreadId id =
        named ? named_thread(self, place)
              : profile_thread(self->to, thread->pid, thread->tid, thread->process, thread->name);
    return idmap_intern(&self->threads, key, id + 1) - 1;
}

static void copy_rows(Interpreter *self, const Place *places)
{
    const Profile *from = self->from;
    bool unmanaged = false;
    for (uint32_t i = 0; i < from->row_count; i++) {
        Row row = from->rows[i];
        Place place = places[row.stack];
        row.stack = place.stack;
        row.thread = thread_of(self, place, row.thread);
        row.waiting |= place.leaf == ROLE_WAITING || place.leaf == ROLE_UNMANAGED;
        unmanaged |= place.leaf == ROLE_UNMANAGED;
        self->to->threads[row.thread].samples += profile_values(from, i)[0];
        profile_copy_row(self->to, &row, from, i);
    }
    if (unmanaged)
        json_append_once(
            self->to->origin.warnings,
            "the file does not tell waiting from running native code, so all time outside "
            "managed code counts as waiting; --blocked shows it");
}

Error *interpret(const Profile *from, const ReadOptions *options, Profile **ret)
{
    Profile model = *from; /* the threads are found anew */
    model.options = *options;
    model.thread_count = 0;
    g_autoptr(Profile) to = profile_new_like(&model, NULL);
    g_autoptr(GRegex) process = g_regex_new(PROCESS_PATTERN, G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GRegex) thread = g_regex_new(THREAD_PATTERN, G_REGEX_DOTALL, 0, NULL);
    Interpreter self = {from, to, process, thread};

    g_autofree Meaning *meanings = g_new0(Meaning, from->frames->count);
    g_autofree Place *places = g_new0(Place, from->stack_count);
    for (StackId id = 1; id < from->stack_count; id++) {
        const Stack *stack = &from->stacks[id];
        places[id] = descend(&self, places[stack->caller], stack->frame, &meanings[stack->frame]);
    }
    copy_rows(&self, places);
    idmap_clear(&self.threads);
    TRY(profile_check(to));
    *ret = g_steal_pointer(&to);
    return NULL;
}
