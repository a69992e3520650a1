/* A .NET profiler that does nothing but take the runtime's one place for a profiler. */
typedef void (*Method)(void);

enum { METHOD_COUNT = 128 };

static int succeed(void)
{
    return 0;
}

static int query(void *self, const void *wanted, void **ret)
{
    *ret = self;
    return 0;
}

static int create(void *factory, void *outer, const void *wanted, void **ret)
{
    static Method methods[METHOD_COUNT] = {(Method)query}, *profiler = methods;
    for (int i = 1; i < METHOD_COUNT; i++)
        methods[i] = (Method)succeed;
    *ret = (void *)&profiler;
    return 0;
}

int DllGetClassObject(const void *class, const void *wanted, void **ret);

int DllGetClassObject(const void *class, const void *wanted, void **ret)
{
    static Method methods[] = {(Method)query, (Method)succeed, (Method)succeed, (Method)create};
    static Method *factory = methods;
    *ret = (void *)&factory;
    return 0;
}
