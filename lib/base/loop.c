#include "lib/base/loop.h"

struct Loop {
    GThread *thread;
    LoopStep step;
    void *context;
    GMutex lock;
    GCond changed;
    bool woken, stopping;
};

static void *run(void *data)
{
    Loop *loop = data;
    for (bool stopping = false; !stopping;) {
        int64_t sleep_ms = loop->step(loop->context);
        int64_t until_us = g_get_monotonic_time() + sleep_ms * 1000;
        g_mutex_lock(&loop->lock);
        while (!loop->woken && !loop->stopping &&
               g_cond_wait_until(&loop->changed, &loop->lock, until_us))
            continue;
        loop->woken = false;
        stopping = loop->stopping;
        g_mutex_unlock(&loop->lock);
    }
    return NULL;
}

Loop *loop_start(const char *name, LoopStep step, void *context)
{
    Loop *loop = g_new0(Loop, 1);
    loop->step = step;
    loop->context = context;
    g_mutex_init(&loop->lock);
    g_cond_init(&loop->changed);
    loop->thread = g_thread_new(name, run, loop);
    return loop;
}

static void raise_flag(Loop *loop, bool *flag)
{
    g_mutex_lock(&loop->lock);
    *flag = true;
    g_cond_signal(&loop->changed);
    g_mutex_unlock(&loop->lock);
}

void loop_wake(Loop *loop)
{
    raise_flag(loop, &loop->woken);
}

void loop_stop(Loop *loop)
{
    if (!loop)
        return;
    raise_flag(loop, &loop->stopping);
    g_thread_join(loop->thread);
    g_mutex_clear(&loop->lock);
    g_cond_clear(&loop->changed);
    g_free(loop);
}

int64_t backoff_ms(unsigned failures, int64_t max_ms)
{
    int64_t full_ms = MIN(INT64_C(125) << MIN(failures, 20), max_ms);
    return (int64_t)(full_ms * g_random_double_range(0.5, 1));
}
