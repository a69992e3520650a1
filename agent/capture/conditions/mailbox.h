/* Carries firings and warnings from a lookout's thread, in bounded memory. Thread-safe. */
#pragma once

#include "agent/capture/conditions/firing.h"

enum { MAX_WAITING_FIRINGS = 8, MAX_LOOKOUT_WARNINGS = 64 };

typedef struct Mailbox Mailbox;

Mailbox *mailbox_new(void);
void mailbox_free(Mailbox *mailbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mailbox, mailbox_free)

/** When it is full, this replaces the newest. */
void mailbox_post(Mailbox *mailbox, const Firing *firing);
bool mailbox_take(Mailbox *mailbox, Firing *ret);

/** Drops a text that it has had before. */
void mailbox_warn(Mailbox *mailbox, const char *text);
char *mailbox_take_warning(Mailbox *mailbox);
