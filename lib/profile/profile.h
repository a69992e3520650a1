/*
 * The one profile model: interned frames, interned stacks and weighted samples.
 *
 * Readers stream samples into profile_add, which sums them into one row for each stack, thread and
 * waiting state, so memory follows distinct stacks. Passing a limit makes the building functions
 * return 0 and do nothing; profile_check reports it, and a reader calls that at least once for each
 * block or line. Fields are public to read. Not thread-safe.
 */
#pragma once

#include "lib/profile/frames.h"
#include "lib/profile/origin.h"
#include "lib/profile/sites.h"

#define MAX_STACKS 50000000 /* nodes of the prefix tree */
#define MAX_ROWS 50000000
#define MAX_THREADS 1000000
#define MAX_STACK_DEPTH 100000 /* for readers to enforce; nothing may recurse over a stack */
enum { MAX_METRICS = 16, WHEN_BUCKETS = 32 };

/** Metric 0 of every profile: how many samples a row stands for. */
#define METRIC_SAMPLES "samples"
#define UNIT_SAMPLES "samples"

/** Unless reading raw, any format's CPU or thread time is this metric, in whole numbers. */
#define METRIC_TIME "time"
#define UNIT_NANOSECONDS "nanoseconds"

/** Times are offsets from the start of the capture, from 0 to MAX_TIME_NS, or NO_TIME. */
#define NO_TIME INT64_C(-1)
#define MAX_TIME_NS (INT64_C(1) << 61)

typedef uint32_t StackId;  /* 0 is the empty stack, the root of the prefix tree */
typedef uint32_t ThreadId; /* 0 is no thread in particular */

/* What a view needs of a reader. Zeroed, it asks for the smallest profile, as history keeps it. */
typedef struct {
    bool raw;          /* no interpretation: the file's own names, samples and unit */
    bool threads;      /* keep threads apart; otherwise every row has thread 0 */
    bool when;         /* fill the When buckets, where the samples have times */
    bool every_sample; /* one row for each timed sample, for formats that show a timeline */
    bool details;      /* the view shows the thread table, which history does not keep */
    bool windowed;     /* keep only samples from from_ns to to_ns, both included */
    int64_t from_ns, to_ns;
    const char *metric; /* the metric that When counts; NULL for the default. Borrowed */
    const char *kind;   /* what a selector without a kind finds; NULL for cpu. Borrowed */

    bool requests;       /* with `threads`: in their place, one named for each request path */
    bool figures;        /* work out origin.figures */
    const json_t *query; /* about a trace's events, see dotnet/queries.h; or NULL. Borrowed */
    bool hides_payloads; /* whoever asks may not see what the application wrote into events */

    bool homes; /* say where each method begins in its source */
    bool lines; /* keep stacks apart by the site of each frame */
} ReadOptions;

typedef struct {
    char *name, *unit;
} Metric;

/* A caller's id is always lower than its callee's, so one sweep visits callers first. */
typedef struct {
    FrameId frame;
    StackId caller;
} Stack;

typedef struct {
    uint64_t pid, tid;    /* 0 when unknown */
    char *process, *name; /* "" when unknown */
    double samples;
} Thread;

typedef struct {
    StackId stack;
    ThreadId thread;
    bool waiting;
    int64_t first_ns, last_ns; /* times of its first and last sample, or NO_TIME */
} Row;

typedef struct {
    StackId stack;
    ThreadId thread;
    bool waiting;
    int64_t time_ns;      /* or NO_TIME */
    int64_t span_ns;      /* how long it lasted, for spreading over When buckets; may be 0 */
    const double *values; /* finite; one for each metric */
} Sample;

/* Where a method begins. Methods that share a name give their frame several. */
typedef struct {
    FrameId frame;
    SiteId site;
} Home;

typedef struct {
    Origin origin;
    ReadOptions options;

    Metric metrics[MAX_METRICS];
    uint32_t metric_count, default_metric;

    FrameTable *frames;
    Stack *stacks;
    Thread *threads;
    Row *rows;
    uint32_t stack_count, thread_count, row_count; /* the first two count entry 0 */
    uint32_t depth_first_stacks; /* this many at the start are known to be in that order */
    double *values;              /* see profile_values */

    int64_t first_ns, last_ns; /* start of the first and end of the last sample, or NO_TIME */
    int64_t range_start_ns, range_end_ns; /* what the When buckets divide, or NO_TIME */
    float *when;                          /* see profile_when */

    Sites *sites;  /* or NULL; profiles that are made from this one share them */
    GArray *homes; /* of Home; or NULL */

    /** If set, sees each sample before it is added. It may change it, or drop it with false. */
    bool (*revise)(Sample *sample, void *context);
    void *revise_context;

    /* Private. */
    uint32_t stack_capacity, thread_capacity, row_capacity, when_metric;
    uint32_t indexed_stacks;
    IdMap stack_index, thread_index, row_index;
    GArray *stack_sites; /* by stack, with `lines`; it may be short */
    IdMap sited_frames;
    bool has_when;
    const char *overflow;
} Profile;

/** `frames` is a table to share, or NULL for a new one; `options` may be NULL. */
Profile *profile_new(FrameTable *frames, const ReadOptions *options);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/** Fails when a limit was passed since the profile was made. */
Error *profile_check(const Profile *profile);

/** Adds a column and makes it the default. Only before the first sample. Returns its index. */
uint32_t profile_add_metric(Profile *profile, const char *name, const char *unit);

/** The index of the metric, or -1. NULL finds the default. */
int profile_find_metric(const Profile *profile, const char *name);

/** The stack of `frame` called from `caller`. */
StackId profile_stack(Profile *profile, StackId caller, FrameId frame);

/** The same at one site of `frame`, which counts only with the option `lines`. */
StackId profile_stack_at(Profile *profile, StackId caller, FrameId frame, SiteId site);

/** The site of the stack's innermost frame, or 0. */
SiteId profile_site(const Profile *profile, StackId stack);

/** Its sites, which are made at the first call. */
Sites *profile_sites(Profile *profile);

void profile_add_home(Profile *profile, FrameId frame, SiteId site);

/** profile_stack without a lookup, for a reader whose input is a prefix tree already. */
StackId profile_append_stack(Profile *profile, StackId caller, FrameId frame);

/** Gives a profile without stacks those of `from`, under the same ids. They share their frames. */
void profile_copy_stacks(Profile *to, const Profile *from);

/** Interns by pid and tid, or by names where both are 0. Names may be NULL; later ones win. */
ThreadId profile_thread(Profile *profile, uint64_t pid, uint64_t tid, const char *process,
                        const char *name);

/**
 * Says, before the first sample, which times the samples lie between; a window narrows it. Only
 * then can When be filled. Later calls are ignored, so a reader that cannot know the range is
 * simply run twice.
 */
void profile_set_range(Profile *profile, int64_t start_ns, int64_t end_ns);

void profile_add(Profile *profile, const Sample *sample);

/**
 * Adds a row that is summed already, ignoring any window. Returns its When buckets to add to, valid
 * until the next row is added, or NULL when the profile has none. Counts no samples in the origin.
 */
float *profile_add_row(Profile *profile, const Row *row, const double *values);

/* For a reader that knows the counts, within the limits, and then fills in every entry itself. */
void profile_allot_stacks(Profile *profile, uint32_t count);
void profile_allot_rows(Profile *profile, uint32_t count);

/** Counts cut stacks and unnamed frames into the origin's quality, over the running rows. */
void profile_measure_quality(Profile *profile);

static inline const double *profile_values(const Profile *profile, uint32_t row)
{
    return &profile->values[(size_t)row * profile->metric_count];
}

/** The row's cost in each of WHEN_BUCKETS equal parts of the range; NULL when there are none. */
static inline const float *profile_when(const Profile *profile, uint32_t row)
{
    return profile->when ? &profile->when[(size_t)row * WHEN_BUCKETS] : NULL;
}

/** The innermost frame of `stack`. Interning a frame may move it. */
static inline const Frame *profile_leaf(const Profile *profile, StackId stack)
{
    return &profile->frames->frames[profile->stacks[stack].frame];
}

/** Replaces the content of `path`, an array of FrameId, with the stack's frames, root first. */
void profile_path(const Profile *profile, StackId stack, GArray *path);
