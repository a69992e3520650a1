#include "agent/capture/conditions/mailbox.h"

struct Mailbox {
    GMutex lock;
    Firing firings[MAX_WAITING_FIRINGS]; /* a ring */
    size_t first, count;
    GPtrArray *warnings;
    size_t warnings_taken;
};

Mailbox *mailbox_new(void)
{
    Mailbox *mailbox = g_new0(Mailbox, 1);
    g_mutex_init(&mailbox->lock);
    mailbox->warnings = g_ptr_array_new_with_free_func(g_free);
    return mailbox;
}

void mailbox_free(Mailbox *mailbox)
{
    if (!mailbox)
        return;
    g_mutex_clear(&mailbox->lock);
    g_ptr_array_unref(mailbox->warnings);
    g_free(mailbox);
}

void mailbox_post(Mailbox *mailbox, const Firing *firing)
{
    g_mutex_lock(&mailbox->lock);
    mailbox->count += mailbox->count < MAX_WAITING_FIRINGS;
    mailbox->firings[(mailbox->first + mailbox->count - 1) % MAX_WAITING_FIRINGS] = *firing;
    g_mutex_unlock(&mailbox->lock);
}

bool mailbox_take(Mailbox *mailbox, Firing *ret)
{
    g_mutex_lock(&mailbox->lock);
    bool found = mailbox->count > 0;
    if (found) {
        *ret = mailbox->firings[mailbox->first];
        mailbox->first = (mailbox->first + 1) % MAX_WAITING_FIRINGS;
        mailbox->count--;
    }
    g_mutex_unlock(&mailbox->lock);
    return found;
}

void mailbox_warn(Mailbox *mailbox, const char *text)
{
    g_mutex_lock(&mailbox->lock);
    if (mailbox->warnings->len < MAX_LOOKOUT_WARNINGS &&
        !g_ptr_array_find_with_equal_func(mailbox->warnings, text, g_str_equal, NULL))
        g_ptr_array_add(mailbox->warnings, g_strdup(text));
    g_mutex_unlock(&mailbox->lock);
}

char *mailbox_take_warning(Mailbox *mailbox)
{
    g_mutex_lock(&mailbox->lock);
    char *text = mailbox->warnings_taken < mailbox->warnings->len
                     ? g_strdup(mailbox->warnings->pdata[mailbox->warnings_taken++])
                     : NULL;
    g_mutex_unlock(&mailbox->lock);
    return text;
}
