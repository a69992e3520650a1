/*
 * EventPipe providers, and how people spell them: NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]], in lists
 * between commas, as dotnet-trace and PerfView take them. Every error is misuse.
 */
#pragma once

#include "lib/spec/catalogue.h"

enum { MAX_PROVIDERS = 64, MAX_PROVIDER_LIST_BYTES = 16384 };

/** Arrays of these end with an empty row. */
typedef struct {
    const char *name;
    uint64_t keywords;
    uint32_t level;
    const char *arguments; /* as the runtime reads them, `key="value";key="value"`; or NULL */
} Provider;

/* Holds each provider once, and owns its text. */
typedef struct {
    Provider rows[MAX_PROVIDERS + 1];
    size_t count;
    GStringChunk *text;
} ProviderList;

ProviderList *provider_list_new(void);
void provider_list_free(ProviderList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProviderList, provider_list_free)

/** Adds what `text` spells. An error gives the position. */
Error *provider_list_parse(ProviderList *list, const char *text);

/**
 * A provider that is listed already gains the keywords, the higher level and the arguments, which
 * replace those of the same key. Fails when one request could not hold the list.
 */
Error *provider_list_add(ProviderList *list, const Provider *provider);
Error *provider_list_add_all(ProviderList *list, const Provider *providers);

/** What provider_list_parse reads back. */
char *provider_list_format(const ProviderList *list);

const Provider *provider_find(const Provider *providers, const char *name);

/** A copy of that argument's value, or NULL. */
char *provider_argument(const Provider *provider, const char *key);

/**
 * An EventSource's arguments hold for the whole process, so a second session changes what the first
 * gets. Gives the name of a provider on which the two sessions disagree, or NULL.
 */
const char *providers_conflict(const Provider *ours, const Provider *theirs);
