/* Calls into COM objects, as far as the data access library needs it. */
#pragma once

#include "lib/base/error.h"

typedef struct Com Com;
typedef int32_t (*ComMethod)(Com *, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
struct Com {
    const ComMethod *methods;
};

typedef struct {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
} ComId;

/* Negative results are failures. */
enum { COM_OK, COM_FAILED = (int32_t)0x80004005, COM_NO_INTERFACE = (int32_t)0x80004002 };
enum { COM_QUERY, COM_ADD_REFERENCE, COM_RELEASE };

/* Every argument is an integer or a pointer, and so travels in a register of its own. */
static inline int32_t com_call(Com *object, int method, const uint64_t arguments[6])
{
    return object ? object->methods[method](object, arguments[0], arguments[1], arguments[2],
                                            arguments[3], arguments[4], arguments[5])
                  : COM_NO_INTERFACE;
}

#define COM_CALL(object, method, ...) com_call(object, method, (const uint64_t[6]){__VA_ARGS__})
#define COM_WORKS(...) (COM_CALL(__VA_ARGS__) >= 0)
#define AT(variable) ((uintptr_t) & (variable))

/** NULL when the object has no such interface. */
static inline Com *com_query(Com *object, const ComId *id)
{
    Com *found = NULL;
    return COM_WORKS(object, COM_QUERY, AT(*id), AT(found)) ? found : NULL;
}

static inline void com_release(Com *object)
{
    COM_CALL(object, COM_RELEASE, 0);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Com, com_release)
