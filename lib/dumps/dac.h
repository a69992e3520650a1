/*
 * The runtime's data access library (DAC), which knows the private structures of one build. It is
 * foreign code that reads hostile data, so only the helper loads it. It stays loaded for good.
 */
#pragma once

#include "lib/dumps/sos.h"
#include "lib/dumps/target.h"

typedef struct {
    const Core *core;
    DacTarget target;
    Com *process, *sos;
    Com *sos2, *sos6, *sos8, *sos12, *sos14; /* NULL in a runtime from before them */
} Dac;

typedef struct {
    uint64_t address;
    SosThread about;
} DacThread;

/** Loads the system's libraries that it needs, while paths can still be opened. */
void dac_prepare(void);

/** `dac` must not move afterwards. */
Error *dac_open(Dac *dac, const char *path, const Core *core, uint64_t runtime_address);

/** The name that `method` of ISOSDacInterface gives the thing at `address`; or NULL. */
char *dac_name(const Dac *dac, int method, uint64_t address);

/** The same for a type or method, without the assemblies of its type arguments. */
char *dac_short_name(const Dac *dac, int method, uint64_t address);

/** The module's IMetaDataImport, or NULL. */
Com *dac_metadata(const Dac *dac, uint64_t module);

/** Converts up to `limit` units, and replaces halves of characters. */
char *dac_text(const uint16_t *units, size_t limit);

/** Of DacThread: those of the runtime's threads that are running. */
Error *dac_list_threads(const Dac *dac, GArray **ret);

/** The addresses of the loaded managed modules. */
GArray *dac_list_modules(const Dac *dac);

/** An error that says that the library could not read `what`. */
MUST_USE NEVER_NULL Error *dac_failure(const char *what);
