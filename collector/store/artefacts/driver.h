/* What a place for artefacts provides. artefacts.h states each operation's promise. */
#pragma once

#include "collector/store/artefacts.h"
#include "lib/base/input.h"

typedef struct {
    /** Appends the deployments that have marked it. */
    Error *(*find_owners)(void *self, json_t *owners);
    Error *(*add_owner)(void *self, const char *deployment);
    Error *(*write_part)(void *self, const char *id, uint64_t offset, const void *data,
                         size_t size);
    Error *(*commit)(void *self, const char *id, uint64_t size, const char *sha256);
    Error *(*replace)(void *self, const char *id, const Input *content, Tick tick);
    Error *(*stream)(void *self, const char *id, ArtefactReader **ret);
    /** NULL where artefacts are no local files. */
    Error *(*open)(void *self, const char *id, int *ret_fd);
    Error *(*remove_parts)(void *self, const char *id);
    Error *(*remove)(void *self, const char *id); /* the artefact alone */
    /** `folder` is "partial", or two hexadecimal digits. */
    Error *(*list)(void *self, const char *folder, int64_t before_us, json_t *sizes);
    void (*free)(void *self);
} ArtefactDriver;

extern const ArtefactDriver directory_driver, bucket_driver;

Error *directory_driver_open(const char *path, void **ret_self);
Error *bucket_driver_open(const char *location, const Options *options, void **ret_self);

/** Takes the descriptor. */
Error *artefact_reader_of_file(int fd, ArtefactReader **ret);

Error *artefact_is_gone(const char *id);
Error *artefact_differs(void);
