#include "agent/tracer/clr.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

ClrObject *clr_info;

/* The caller removes the arguments, so a method that takes fewer ignores the rest. */
Result clr_call(ClrObject *object, unsigned method, const uintptr_t arguments[10])
{
    typedef uintptr_t Word;
    typedef Result Widest(ClrObject *, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
    const Word *a = arguments;
    return ((Widest *)object->methods[method])(object, a[0], a[1], a[2], a[3], a[4], a[5], a[6],
                                               a[7], a[8], a[9]);
}

void clr_release(ClrObject **object)
{
    if (*object)
        CLR_CALL(*object, OBJECT_RELEASE, 0);
}

uint32_t clr_module_flags(ModuleId module)
{
    uint32_t flags = 0;
    Result result = CLR_CALL(clr_info, INFO_MODULE, module, NULL, 0, NULL, NULL, NULL, &flags);
    return result < 0 ? MODULE_DYNAMIC : flags;
}

void name_add(Name *name, const char *text)
{
    size_t length = strlen(text);
    if (length >= sizeof(name->bytes) - name->length)
        return;
    memcpy(name->bytes + name->length, text, length + 1);
    name->length += length;
}

void name_add_utf16(Name *name, const uint16_t *units)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    for (size_t i = 0; i < MAX_NAME_UNITS && units[i]; i++) {
        uint32_t point = units[i];
        if (point >> 10 == 0x36 && i + 1 < MAX_NAME_UNITS && units[i + 1] >> 10 == 0x37)
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++i] & 0x3ff);
        int followers = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        char encoded[5] = {0};
        for (int k = followers; k > 0; k--, point >>= 6)
            encoded[k] = (char)(0x80 | (point & 0x3f));
        encoded[0] = (char)(leads[followers] | point);
        name_add(name, encoded);
    }
}

int64_t clock_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

bool thread_start(void *(*run)(void *unused))
{
    enum { STACK_BYTES = 1024 * 1024 }; /* musl's default is too small for the runtime */
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}
