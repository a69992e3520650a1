/*
 * What the views of heaps share: each snapshot's sums by type, and one tree of all their paths.
 * Types are known by name, whatever their module. Zeroed memory is an empty census.
 */
#pragma once

#include "lib/heap/space.h"
#include "lib/profile/evidence.h"

#define MAX_CENSUS_ENTRIES 10000000 /* pairs of a snapshot and a type or path that it has */

typedef struct {
    double count, bytes, retained;

    /*
     * The view's metric, after the arrays, strings and collections that an application's object
     * owns are charged to its type. This is what names the culprit of a leak.
     */
    double charged;

    double unreachable_count, unreachable_bytes; /* a part of the count and bytes */
} TypeSum;

typedef struct {
    FrameId type;
    TypeSum sum;
} TypeEntry;

typedef struct {
    StackId path;
    double charged;
} PathEntry;

typedef struct {
    Side side;
    int64_t time_us; /* 0 when unknown */
    json_t *labels;
    bool complete;
    GArray *entries; /* of TypeEntry */
    GArray *paths;   /* of PathEntry; the slightest are left out */
    TypeSum total;
    bool is_of_dump; /* so it has garbage too, and knows its */
    HeapSpace spaces[HEAP_SPACE_COUNT];
} Snapshot;

typedef struct {
    double count[2], bytes[2]; /* by side, of the objects at the path's end */
} PathSum;

typedef struct Census {
    bool by_count;     /* the metric is the number of objects, and not their bytes */
    bool regrouped;    /* options moved objects between types, so retained sizes are unknown */
    GArray *snapshots; /* of Snapshot; NULL before the first */
    double sizes[2];   /* the number of snapshots of each side */
    Profile *paths;    /* its frames name the types, and it has no rows */
    GArray *path_sums; /* of PathSum, by stack of `paths` */
    json_t *answers;   /* to the query, from each snapshot that has one; see heap/query.h */
    uint64_t entries;
} Census;

/** The tree must be of a snapshot. A negated one is of the base. */
Error *census_add(Census *census, const CallTree *tree);

void census_clear(Census *census);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_clear)

#define FOR_EACH_SNAPSHOT(snapshot, census)                                                        \
    for (const Snapshot *snapshot = (const Snapshot *)(census)->snapshots->data; /* NOLINT */      \
         (snapshot) < (const Snapshot *)(census)->snapshots->data + (census)->snapshots->len;      \
         (snapshot)++)

#define FOR_EACH_ENTRY(entry, snapshot)                                                            \
    for (const TypeEntry *entry = (const TypeEntry *)(snapshot)->entries->data; /* NOLINT */       \
         (entry) < (const TypeEntry *)(snapshot)->entries->data + (snapshot)->entries->len;        \
         (entry)++)

static inline uint32_t census_type_count(const Census *census)
{
    return census->paths->frames->count;
}

static inline const char *census_name(const Census *census, FrameId type)
{
    return tree_name(census->paths->frames, type);
}

/** The type's own amount in the metric. */
static inline double census_own(const Census *census, const TypeSum *sum)
{
    return census->by_count ? sum->count : sum->bytes;
}

void type_sum_add(TypeSum *to, const TypeSum *more, double weight);

/** How many of the snapshots are of dumps. */
uint32_t census_count_dumps(const Census *census);

/** Warns when only some are. */
void census_warn_of_mixture(const Census *census, json_t *warnings);

/** By type, its mean over the side's snapshots; release them with g_free. `ret_total` too. */
TypeSum *census_means(const Census *census, Side side, TypeSum *ret_total);

/** By type, where its own amount grew most, or without a base is largest. Release with g_free. */
StackId *census_main_paths(const Census *census);

/** Adds what is charged to each of the snapshot's paths to `amounts`, which is by path. */
void snapshot_add_paths(const Snapshot *snapshot, double weight, double *amounts);

/** By type, its path with the most in `amounts`, or else its main path. Release with g_free. */
StackId *census_leading_paths(const Census *census, const double *amounts);

/** The path's names, root first. */
json_t *census_path(const Census *census, StackId path);

/** The one type with objects that is closest to what was typed for `option`. */
Error *census_find_type(const Census *census, const char *option, const char *typed, FrameId *ret);

/** Tells one process from another, as far as the labels do. */
char *snapshot_process(const Snapshot *snapshot);

/** A mean, without digits that mean nothing. */
json_t *census_amount(double value);
