#include "agent/daemon/uploader.h"

#include "agent/daemon/condenser.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/metrics.h"
#include "lib/base/units.h"
#include "lib/wire/upload.h"

enum { IDLE_MS = 60000, RESTING_MS = 1000, MAX_BACKOFF_MS = 30000 };

static const Meter uploads = {"fleetprof_agent_uploads_total", "Attempts to upload", {"result"}};

struct Uploader {
    const Settings *settings;
    Outbox *outbox;
    Loop *loop;
    atomic_bool stopping;
    char *_Atomic offered; /* a credential on its way to the loop */

    /* The loop's own. */
    char *credential;
    unsigned failures, sent_whole;
    int64_t paused_until_ms;
    int64_t unwelcome_until_ms; /* by the collector's word, which a new link does not lift */
};

/* A collector that is older, or cannot use the profile, still takes the trace. */
static Error *send_continuous(Uploader *uploader, HttpClient *client, const char *id, int fd,
                              const json_t *details)
{
    g_autoptr(GBytes) packed = NULL;
    g_autoptr(Error) error = condense_trace(fd, &uploader->stopping, &packed);
    if (!error) {
        error = upload_profile(client, id, packed, details);
        if (!error || error->code == ERROR_UNAVAILABLE || error->code == ERROR_NO_SPACE ||
            error->code == ERROR_UNAUTHENTICATED || error->code == ERROR_FORBIDDEN)
            return g_steal_pointer(&error);
    }
    if (!atomic_load(&uploader->stopping) && backoff_is_worth_logging(++uploader->sent_whole))
        log_info("sending a continuous trace whole", "capture", id, "why", error->message);
    return upload_file(client, id, fd, details);
}

static UploadResult send_entry(Uploader *uploader, const SpoolEntry *entry, Error **ret_why)
{
    AUTO_FD fd = -1;
    Error *error = *ret_why = spool_read(entry, &fd);
    if (error)
        return error->code == ERROR_NOT_FOUND ? UPLOAD_HOPELESS : UPLOAD_RETRY;

    /* A client for each upload: an idle connection would hold a thread of the collector. */
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) details =
        json_pack("{ss sI}", "run", entry->run, "age_ms", (json_int_t)spool_age_ms(entry));
    if (entry->labels)
        json_object_set_new(details, "labels", json_loads(entry->labels, 0, NULL));
    error = settings_client(uploader->settings, uploader->credential, &uploader->stopping, &client)
                ?: entry->continuous ? send_continuous(uploader, client, entry->id, fd, details)
                                     : upload_file(client, entry->id, fd, details);
    uploader->unwelcome_until_ms = monotonic_ms() + http_retry_after_ms(client);
    *ret_why = error_wrap(error, "uploading");
    if (!error)
        return UPLOAD_DONE;
    if (error->code == ERROR_CONFLICT) /* the collector wants it no more */
        return UPLOAD_HOPELESS;
    bool this_entry =
        error->code == ERROR_FORBIDDEN || error->code == ERROR_MISUSE || error->code == ERROR_LIMIT;
    return this_entry ? UPLOAD_REFUSED : UPLOAD_RETRY;
}

static int64_t step(void *context)
{
    Uploader *uploader = context;
    char *offered = atomic_exchange(&uploader->offered, NULL);
    if (offered) {
        g_free(uploader->credential);
        uploader->credential = offered;
        uploader->paused_until_ms = 0;
    }
    int64_t pause_ms =
        MAX(uploader->paused_until_ms, uploader->unwelcome_until_ms) - monotonic_ms();
    if (pause_ms > 0)
        return pause_ms;
    SpoolEntry *entry = uploader->credential ? outbox_borrow(uploader->outbox) : NULL;
    if (!entry)
        return outbox_is_empty(uploader->outbox) ? IDLE_MS : RESTING_MS;

    g_autoptr(Error) why = NULL;
    UploadResult result = send_entry(uploader, entry, &why);
    uploader->failures = result == UPLOAD_RETRY ? uploader->failures + 1 : 0;
    if (result == UPLOAD_RETRY) {
        uploader->paused_until_ms = monotonic_ms() + backoff_ms(uploader->failures, MAX_BACKOFF_MS);
        if (backoff_is_worth_logging(uploader->failures))
            log_warn("upload failed, will retry", "capture", entry->id, "error", why->message);
    }
    if (result == UPLOAD_REFUSED)
        log_warn("upload refused, will retry later", "capture", entry->id, "error", why->message);
    meter_add(&uploads, 1, LABELLED(result == UPLOAD_DONE ? "stored" : "failed"));
    outbox_return(uploader->outbox, entry, result, why);
    return 0;
}

Uploader *uploader_start(const Settings *settings, Outbox *outbox)
{
    Uploader *uploader = g_new0(Uploader, 1);
    uploader->settings = settings;
    uploader->outbox = outbox;
    uploader->loop = loop_start("uploader", step, uploader);
    return uploader;
}

void uploader_set_credential(Uploader *uploader, const char *credential)
{
    g_free(atomic_exchange(&uploader->offered, g_strdup(credential)));
    loop_wake(uploader->loop);
}

void uploader_wake(Uploader *uploader)
{
    loop_wake(uploader->loop);
}

void uploader_stop(Uploader *uploader)
{
    atomic_store(&uploader->stopping, true);
    loop_stop(uploader->loop);
    g_free(atomic_load(&uploader->offered));
    g_free(uploader->credential);
    g_free(uploader);
}
