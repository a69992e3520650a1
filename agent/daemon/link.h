/* The agent's end of one control channel. After any failure, free it and open another. */
#pragma once

#include "lib/wire/http.h"
#include "proto/control.pb-c.h"

typedef struct Link Link;

/** Asks for keys over HTTP, with the host's credential, and dials the control socket. */
Error *link_open(HttpClient *client, const json_t *labels, Link **ret);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

/** Sends a poll, which replaces one that is still unanswered. */
Error *link_send(Link *link, const Pb__Poll *poll);

/** Waits a moment for the answer; *ret stays NULL if none came. Fails once it is overdue. */
Error *link_receive(Link *link, Pb__Orders **ret);

/* For one thread with many links: the descriptor is readable when an answer has come. */
int link_descriptor(const Link *link);

/** While none has, call this every few seconds. It fails as link_receive would, without waiting. */
Error *link_check(Link *link);

static inline void orders_free(Pb__Orders *orders)
{
    pb__orders__free_unpacked(orders, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pb__Orders, orders_free)
