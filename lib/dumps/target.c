#include "lib/dumps/target.h"

#include <string.h>

#if defined(__x86_64__)
enum { PE_MACHINE = 0x8664, CONTEXT_FLAGS = 48 };

/* Where a CONTEXT has each of the kernel's registers, from r15 to rsp; 0 for those it lacks. */
static const uint16_t register_places[] = {240, 232, 224, 216, 160, 144, 208, 200, 192, 184,
                                           120, 128, 136, 168, 176, 0,   248, 0,   0,   152};

static void put_registers(const CoreThread *thread, uint8_t *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(register_places); i++)
        if (register_places[i])
            memcpy(context + register_places[i], &thread->registers[i], sizeof(uint64_t));
}
#elif defined(__aarch64__)
enum { PE_MACHINE = 0xaa64, CONTEXT_FLAGS = 0 };

/* Both have x0 to x30, sp and pc in a row. */
static void put_registers(const CoreThread *thread, uint8_t *context)
{
    memcpy(context + 8, thread->registers, 33 * sizeof(uint64_t));
}
#endif

static int32_t query(DacTarget *target, const ComId *id, void **ret)
{
    static const ComId unknown = {0, 0, 0, {0xc0, 0, 0, 0, 0, 0, 0, 0x46}};
    static const ComId own = {
        0x3e11ccee, 0xd08b, 0x43e5, {0xaf, 0x01, 0x32, 0x71, 0x7a, 0x64, 0xda, 0x03}};
    bool has = memcmp(id, &own, sizeof(own)) == 0 || memcmp(id, &unknown, sizeof(unknown)) == 0;
    *ret = has ? target : NULL;
    return has ? COM_OK : COM_NO_INTERFACE;
}

static int32_t count_references(DacTarget *target)
{
    return 1;
}

static int32_t refuse(DacTarget *target)
{
    return COM_FAILED;
}

static int32_t get_machine(DacTarget *target, uint32_t *ret)
{
    *ret = PE_MACHINE;
    return COM_OK;
}

static int32_t get_pointer_size(DacTarget *target, uint32_t *ret)
{
    *ret = sizeof(uint64_t);
    return COM_OK;
}

/* The library only ever asks for the runtime. */
static int32_t get_image_base(DacTarget *target, const uint16_t *name, uint64_t *ret)
{
    *ret = target->runtime_address;
    return COM_OK;
}

static int32_t read_memory(DacTarget *target, uint64_t address, void *buffer, uint32_t size,
                           uint32_t *ret_size)
{
    uint32_t done = core_read(target->core, address, buffer, size);
    if (done == sizeof(uint32_t) && target->numbers_read)
        g_array_append_val(target->numbers_read, address);
    if (done == sizeof(uint32_t) && address == target->feigned_at)
        memcpy(buffer, &target->feigned, done);
    if (ret_size)
        *ret_size = done;
    return done > 0 || size == 0 ? COM_OK : COM_FAILED;
}

static int32_t get_context(DacTarget *target, uint32_t tid, uint32_t wanted, uint32_t size,
                           uint8_t *context)
{
    const CoreThread *thread = core_find_thread(target->core, tid);
    if (!thread || size < CONTEXT_INSTRUCTION + sizeof(uint64_t))
        return COM_FAILED;
    memset(context, 0, size);
    memcpy(context + CONTEXT_FLAGS, &(uint32_t){CONTEXT_CONTENT}, sizeof(uint32_t));
    put_registers(thread, context);
    return COM_OK;
}

#define METHOD(function) ((ComMethod)(void (*)(void))(function))

void dac_target_init(DacTarget *target, const Core *core, uint64_t runtime_address)
{
    static const ComMethod methods[] = {
        METHOD(query),       METHOD(count_references), METHOD(count_references),
        METHOD(get_machine), METHOD(get_pointer_size), METHOD(get_image_base),
        METHOD(read_memory), METHOD(refuse), /* to write memory, */
        METHOD(refuse),                      /* to get and */
        METHOD(refuse),                      /* to set a thread's variable, */
        METHOD(refuse),                      /* and to name the current thread */
        METHOD(get_context), METHOD(refuse), /* to set a context, */
        METHOD(refuse),                      /* and any other request */
    };
    *target = (DacTarget){{methods}, core, runtime_address};
}
