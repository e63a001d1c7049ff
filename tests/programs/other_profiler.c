// The least profiler that CoreCLR accepts. It stands for a monitoring agent, and says when it starts and
// ends.
#include <stdint.h>
#include <stdio.h>

static int succeed(void) { return 0; }
static int initialize(void) { return puts("other profiler started"), fflush(stdout); }
static int shut_down(void) { return puts("other profiler ended"), fflush(stdout); }

// IUnknown, IClassFactory, and ICorProfilerCallback 1 and 2, by the first field of their IDs.
static int query_interface(void* self, const uint32_t* id, void** found) {
    *found = *id <= 1 || *id == 0x176FBED1 || *id == 0x8A8CC829 ? self : NULL;
    return *found ? 0 : (int)0x80004002;
}

static void* profiler_methods[80] = {query_interface, succeed,   succeed,
                                     initialize,      shut_down, [5 ... 79] = succeed};
static void* profiler = profiler_methods;

static int create(void* self, void* outer, const void* id, void** created) { return *created = &profiler, 0; }

static void* factory_methods[] = {query_interface, succeed, succeed, create, succeed};
static void* factory = factory_methods;

int DllGetClassObject(const void* class_id, const void* id, void** found) { return *found = &factory, 0; }
