/* Sends spooled captures to the collector, one at a time, for as long as it takes. */
#pragma once

#include "agent/daemon/outbox.h"
#include "agent/daemon/settings.h"

typedef struct Uploader Uploader;

/** It is idle until it has a credential. */
Uploader *uploader_start(const Settings *settings, Outbox *outbox);

/** Also ends any pause after failures, since the collector has just been heard from. */
void uploader_set_credential(Uploader *uploader, const char *credential);

void uploader_wake(Uploader *uploader);

/** An upload that is under way is cut, and resumes after the next start. */
void uploader_stop(Uploader *uploader);
