/* The shared dictionary of frames that compact profiles refer to. */
#pragma once

#include "collector/store/db.h"
#include "lib/profile/profile.h"

/* For writing. It caches ids, since looking one up costs far more than storing a profile. */
typedef struct Dictionary Dictionary;

Dictionary *dictionary_new(Db *db);
void dictionary_free(Dictionary *dictionary);

/** Enters the profile's frames and returns its compact form. Safe in any thread. */
Error *dictionary_compact(Dictionary *dictionary, const Profile *profile, GBytes **ret);

/* For one query, on one thread. Its profiles share a frame table, and each name is fetched once. */
typedef struct DictionaryReader DictionaryReader;

DictionaryReader *dictionary_reader_new(Db *db);
void dictionary_reader_free(DictionaryReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DictionaryReader, dictionary_reader_free)

Error *dictionary_expand(DictionaryReader *reader, GBytes *compact, Profile **ret);
