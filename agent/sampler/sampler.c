#include "agent/sampler/sampler.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/sampler/access.h"
#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/profile/idmap.h"

enum {
    MIN_RING_BYTES = 128 * KIB,
    SHARES_OF_REST = 4, /* a sampler takes one, so that later ones find room too */
    MAX_HOST_RING_BYTES = 512 * MIB,
    DRAIN_NICENESS = -10,
    MAX_EVENTS = 100000,
    SAMPLE_EXTRA_BYTES = 2 * KIB, /* beside its copy of the stack */
    SPARE_DESCRIPTORS = 512,      /* for the rest of the agent */
};

typedef struct {
    int cpu, fd;
    struct perf_event_mmap_page *page;
    size_t size;
    uint64_t full_at; /* its head when it last had no room for a sample, or 0 */
} Ring;

typedef struct {
    Feed *feed;
    uint8_t channel;
} Subscriber;

struct Watch {
    uint32_t count;
    int fds[];
};

struct Sampler {
    GMutex lock;
    GArray *rings, *subscribers;
    GHashTable *watches;
    GArray *held; /* descriptors of events that are yet to start, or NULL */
    IdMap tags;   /* by the id of an event */
    uint32_t most_stack_bytes;
    int stop_fd;
    GThread *thread;
    _Atomic int64_t cpu_ns;
    uint8_t joined[UINT16_MAX]; /* a record that wraps around its ring */
};

/* Over all samplers. */
static atomic_size_t host_ring_bytes, open_events;

static void deliver(Sampler *sampler, Cursor bytes)
{
    pid_t pid = record_peek_pid(bytes);
    for (uint32_t i = 0; i < sampler->subscribers->len; i++) {
        const Subscriber *subscriber = &g_array_index(sampler->subscribers, Subscriber, i);
        Record *record = feed_wants(subscriber->feed, pid) ? record_decode(bytes) : NULL;
        if (!record)
            continue;
        record->channel = subscriber->channel;
        record->tag = idmap_get(&sampler->tags, record->tag);
        feed_put(subscriber->feed, record);
    }
}

static void drain_ring(Sampler *sampler, Ring *ring)
{
    const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->page->data_tail; tail < head;) {
        size_t offset = tail & (ring->size - 1), before_wrap = ring->size - offset;
        struct perf_event_header header;
        memcpy(&header, data + offset, sizeof(header));
        const uint8_t *bytes = data + offset;
        if (header.size > before_wrap) {
            memcpy(mempcpy(sampler->joined, bytes, before_wrap), data, header.size - before_wrap);
            bytes = sampler->joined;
        }
        deliver(sampler, cursor_over(bytes, header.size, 0));
        uint64_t newest = __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED);
        if (newest - tail + sampler->most_stack_bytes + SAMPLE_EXTRA_BYTES > ring->size)
            ring->full_at = newest;
        tail = header.size ? tail + header.size : head;
        __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    }
}

void sampler_drain(Sampler *sampler)
{
    g_mutex_lock(&sampler->lock);
    for (uint32_t i = 0; i < sampler->rings->len; i++)
        drain_ring(sampler, &g_array_index(sampler->rings, Ring, i));
    g_mutex_unlock(&sampler->lock);
}

bool sampler_hides_losses(Sampler *sampler)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    for (uint32_t i = 0; i < sampler->rings->len; i++) {
        const Ring *ring = &g_array_index(sampler->rings, Ring, i);
        if (ring->full_at && ring->page->data_tail <= ring->full_at)
            return true;
    }
    return false;
}

static void *drain_until_stopped(void *context)
{
    Sampler *sampler = context;
    /* Where permitted. It does no more work for it, but gets its turn before a ring is full. */
    setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
    uint32_t count = sampler->rings->len;
    g_autofree struct pollfd *watched = g_new(struct pollfd, count + 1);
    for (uint32_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){g_array_index(sampler->rings, Ring, i).fd, POLLIN};
    watched[count] = (struct pollfd){sampler->stop_fd, POLLIN};

    for (int64_t spent_ns = 0; !watched[count].revents;) {
        poll(watched, count + 1, -1);
        sampler_drain(sampler);
        int64_t total_ns = thread_cpu_ns();
        g_mutex_lock(&sampler->lock);
        sampler->cpu_ns += (total_ns - spent_ns) / MAX(sampler->subscribers->len, 1);
        g_mutex_unlock(&sampler->lock);
        spent_ns = total_ns;
    }
    return NULL;
}

int64_t sampler_cost_ns(Sampler *sampler)
{
    return sampler->cpu_ns;
}

/*
 * A ring belongs to an event that never counts, on our own main thread: one on a target's thread
 * would report a hang-up for ever once that thread had gone.
 */
static int map_ring(Ring *ring)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .watermark = true,
        .wakeup_watermark = ring->size / 4,
    };
    record_prepare_event(&attr, 0);
    AUTO_FD fd = perf_open(&attr, getpid(), ring->cpu);
    if (fd < 0)
        return errno;
    ring->page = mmap(NULL, ring->size + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring->page == MAP_FAILED)
        return errno;
    ring->fd = g_steal_fd(&fd);
    host_ring_bytes += ring->size;
    return 0;
}

static void unmap_rings(Sampler *sampler)
{
    for (uint32_t i = 0; i < sampler->rings->len; i++) {
        Ring *ring = &g_array_index(sampler->rings, Ring, i);
        munmap(ring->page, ring->size + getpagesize());
        close(ring->fd);
        host_ring_bytes -= ring->size;
    }
    g_array_set_size(sampler->rings, 0);
}

/* 0 or an errno. */
static int map_rings(Sampler *sampler, int cpus, size_t size)
{
    if (host_ring_bytes + cpus * size > MAX_HOST_RING_BYTES)
        return ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        Ring ring = {cpu, .size = size};
        int failure = map_ring(&ring);
        if (failure == 0) {
            g_array_append_val(sampler->rings, ring);
        } else if (failure != ENODEV) { /* the CPU is offline */
            unmap_rings(sampler);
            return failure;
        }
    }
    return 0;
}

static Error *open_rings(Sampler *sampler, size_t wanted_bytes)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF), failure;
    size_t size = MIN_RING_BYTES;
    size_t used_bytes = host_ring_bytes;
    size_t share = (MAX_HOST_RING_BYTES - MIN(used_bytes, MAX_HOST_RING_BYTES)) / SHARES_OF_REST;
    while (size < wanted_bytes && size * 2 * cpus <= share)
        size *= 2;
    while ((failure = map_rings(sampler, cpus, size)) && size > MIN_RING_BYTES)
        size /= 2;
    if (failure == EPERM || failure == ENOMEM)
        return error_hint(error_new(ERROR_LIMIT, "no memory may be locked for more perf rings"),
                          "run fewer captures at once, or raise the limit of 'ulimit -l'");
    errno = failure;
    return failure ? error_errno("opening a perf ring") : NULL;
}

static void watch_free(void *data)
{
    Watch *watch = data;
    for (uint32_t i = 0; i < watch->count; i++)
        close(watch->fds[i]);
    open_events -= watch->count;
    g_free(watch);
}

Error *sampler_new(size_t ring_bytes, Sampler **ret)
{
    Sampler *sampler = g_new0(Sampler, 1);
    sampler->rings = g_array_new(false, false, sizeof(Ring));
    sampler->subscribers = g_array_new(false, false, sizeof(Subscriber));
    sampler->watches = g_hash_table_new_full(NULL, NULL, watch_free, NULL);
    sampler->stop_fd = eventfd(0, EFD_CLOEXEC);
    Error *error =
        sampler->stop_fd < 0 ? error_errno("starting a sampler") : open_rings(sampler, ring_bytes);
    if (error) {
        sampler_free(sampler);
        return error;
    }
    sampler->thread = g_thread_new("sampler", drain_until_stopped, sampler);
    *ret = sampler;
    return NULL;
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    g_hash_table_unref(sampler->watches);
    if (sampler->thread) {
        eventfd_write(sampler->stop_fd, 1);
        g_thread_join(sampler->thread);
    }
    fd_close(&sampler->stop_fd);
    unmap_rings(sampler);
    g_clear_pointer(&sampler->held, g_array_unref);
    g_array_unref(sampler->rings);
    g_array_unref(sampler->subscribers);
    idmap_clear(&sampler->tags);
    g_mutex_clear(&sampler->lock);
    g_free(sampler);
}

void sampler_subscribe(Sampler *sampler, Feed *feed, uint8_t channel)
{
    g_mutex_lock(&sampler->lock);
    g_array_append_vals(sampler->subscribers, &(Subscriber){feed, channel}, 1);
    g_mutex_unlock(&sampler->lock);
}

void sampler_unsubscribe(Sampler *sampler, const Feed *feed)
{
    g_mutex_lock(&sampler->lock);
    for (uint32_t i = sampler->subscribers->len; i-- > 0;)
        if (g_array_index(sampler->subscribers, Subscriber, i).feed == feed)
            g_array_remove_index(sampler->subscribers, i);
    g_mutex_unlock(&sampler->lock);
}

static Error *make_room_for_events(size_t count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t needed = open_events + count + SPARE_DESCRIPTORS;
    size_t most = MIN(limit.rlim_max, MAX_EVENTS);
    if (needed > most)
        return error_hint(error_new(ERROR_LIMIT,
                                    "watching each thread on each CPU needs more than %zu "
                                    "descriptors",
                                    most),
                          "raise the limit of 'ulimit -Hn', or use --engine runtime");
    if (needed > limit.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, limit.rlim_max});
    return NULL;
}

Error *sampler_make_room(size_t watches)
{
    return make_room_for_events(watches * sysconf(_SC_NPROCESSORS_CONF));
}

static Error *start_event(int fd)
{
    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? error_errno("starting a perf event") : NULL;
}

void sampler_hold(Sampler *sampler)
{
    sampler->held = g_array_new(false, false, sizeof(int));
}

Error *sampler_start(Sampler *sampler)
{
    g_autoptr(GArray) held = g_steal_pointer(&sampler->held);
    for (uint32_t i = 0; i < held->len; i++)
        TRY(start_event(g_array_index(held, int, i)));
    return NULL;
}

static Error *open_event(Sampler *sampler, const EventRequest *request, pid_t thread,
                         const Ring *ring, Watch *watch)
{
    struct perf_event_attr attr = request->attr;
    record_prepare_event(&attr, request->stack_bytes);
    attr.disabled = true;
    int fd = perf_open(&attr, thread, ring->cpu);
    if (fd < 0 && errno == EINVAL && attr.inherit_thread) { /* before Linux 5.13 */
        attr.inherit_thread = false;
        fd = perf_open(&attr, thread, ring->cpu);
    }
    if (fd < 0 && errno == ENODEV)
        return NULL;
    if (fd < 0 && errno == ESRCH)
        return error_new(ERROR_NOT_FOUND, "the thread has exited");
    if (fd < 0)
        return error_errno("perf_event_open");
    watch->fds[watch->count++] = fd;
    open_events++;

    uint64_t id = 0;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return error_errno("connecting a perf event to its ring");
    g_mutex_lock(&sampler->lock);
    sampler->most_stack_bytes = MAX(sampler->most_stack_bytes, request->stack_bytes);
    if (request->tag)
        idmap_intern(&sampler->tags, id, request->tag);
    g_mutex_unlock(&sampler->lock);
    return sampler->held ? NULL : start_event(fd);
}

Error *sampler_watch(Sampler *sampler, const EventRequest *request, pid_t thread, Watch **ret)
{
    TRY(make_room_for_events(sampler->rings->len));
    Watch *watch = g_malloc0(sizeof(Watch) + sampler->rings->len * sizeof(int));
    for (uint32_t i = 0; i < sampler->rings->len; i++) {
        Error *error =
            open_event(sampler, request, thread, &g_array_index(sampler->rings, Ring, i), watch);
        if (error) {
            watch_free(watch);
            return error;
        }
    }
    g_mutex_lock(&sampler->lock);
    g_hash_table_add(sampler->watches, watch);
    if (sampler->held)
        g_array_append_vals(sampler->held, watch->fds, watch->count);
    g_mutex_unlock(&sampler->lock);
    if (ret)
        *ret = watch;
    return NULL;
}

Error *sampler_watch_process(Sampler *sampler, const EventRequest *request, const Proc *proc)
{
    EventRequest inherited = *request;
    inherited.attr.inherit = true;
    inherited.attr.inherit_thread = !request->with_children;
    /* Listed once: a thread that starts later inherits the event, and would count twice. */
    g_autoptr(GArray) threads = proc_list_ids(proc->fd, "task");
    for (uint32_t i = 0; i < threads->len; i++) {
        g_autoptr(Error) error =
            sampler_watch(sampler, &inherited, g_array_index(threads, pid_t, i), NULL);
        if (error && error->code != ERROR_NOT_FOUND)
            return g_steal_pointer(&error);
    }
    return NULL;
}

void watch_set_period(Watch *watch, uint64_t period)
{
    for (uint32_t i = 0; i < watch->count; i++)
        ioctl(watch->fds[i], PERF_EVENT_IOC_PERIOD, &period);
}

void sampler_unwatch(Sampler *sampler, Watch *watch)
{
    g_mutex_lock(&sampler->lock);
    g_hash_table_steal(sampler->watches, watch);
    g_mutex_unlock(&sampler->lock);
    watch_free(watch);
}
