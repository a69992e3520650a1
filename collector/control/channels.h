/*
 * The nanomsg end: one raw REP socket, and the keys of the channels that agents have opened. Its
 * thread authenticates each frame and hands the poll on; it never waits on SQL.
 */
#pragma once

#include "lib/wire/address.h"
#include "lib/wire/envelope.h"
#include "proto/control.pb-c.h"

typedef struct Channels Channels;

/** One authenticated poll, which stays open until it is answered or the agent sends the next. */
typedef struct {
    FrameHeader header;
    int64_t host_id;
    char *credential_hash;
    Pb__Poll *poll;
    int64_t due_ms;       /* when it is answered even without news */
    int64_t abandoned_ms; /* from when its agent waits for it no more */
    int64_t queued_ms;
    bool recorded; /* an answer tells the agent that it is */
    bool settled;  /* it needs no answer any more */
} Inquiry;

void inquiry_free(Inquiry *inquiry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inquiry, inquiry_free)

/** Takes the inquiry; called on the socket's thread, and must not block. */
typedef void (*InquiryHandler)(Inquiry *inquiry, void *context);

/** Port 0 takes a free one, and sets it in `address`. */
Error *channels_listen(Address *address, InquiryHandler handler, void *context, Channels **ret);

/** No inquiry comes after this; answering still works. Both accept NULL. */
void channels_stop_receiving(Channels *channels);
void channels_free(Channels *channels);

/** Makes keys for a new channel, which replaces the host's earlier one. */
void channels_open(Channels *channels, int64_t host_id, const char *credential_hash,
                   ChannelKeys *ret);

/** Does nothing when the inquiry has been answered or overtaken. */
void channels_answer(Channels *channels, const Inquiry *inquiry, const Pb__Orders *orders);

/** Forgets the inquiry's channel, so that its agent has to authenticate again. */
void channels_close(Channels *channels, const Inquiry *inquiry);
