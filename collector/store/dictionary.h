/* The shared dictionary of frames that compact profiles refer to. */
#pragma once

#include "collector/store/db.h"
#include "lib/profile/profile.h"

/* For writing. It caches ids, since looking one up costs far more than storing a profile. */
typedef struct Dictionary Dictionary;

Dictionary *dictionary_new(Db *db);
void dictionary_free(Dictionary *dictionary);

/** The day, counted from 1970, by which frames and profiles are dated. */
int64_t dictionary_day(int64_t unix_us);

/**
 * Enters the profile's frames and returns its compact form, and a day that none of them is older
 * than. Safe in any thread.
 */
Error *dictionary_compact(Dictionary *dictionary, const Profile *profile, GBytes **ret,
                          int64_t *ret_day);

/** In the ledger that stores a profile of that day: ERROR_UNAVAILABLE if its frames may be gone. */
Error *dictionary_check_day(Db *ledger, int64_t day);

/** Dates forward the frames of the compact profiles that `blobs` has as values. */
Error *dictionary_renew(Db *ledger, GHashTable *blobs, int64_t day);

/* For one query, on one thread. Its profiles share a frame table, and each name is fetched once. */
typedef struct DictionaryReader DictionaryReader;

DictionaryReader *dictionary_reader_new(Db *db);
void dictionary_reader_free(DictionaryReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DictionaryReader, dictionary_reader_free)

Error *dictionary_expand(DictionaryReader *reader, GBytes *compact, Profile **ret);
