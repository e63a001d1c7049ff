// A profiler that asks the runtime for what exact tracing needs and then does nothing: the floor under any
// such tracer. With -DHOOKS=1 it also installs empty enter, leave and tail-call hooks.
#include <stdint.h>

enum { kSlotCount = 128, kNoInterface = (int32_t)0x80004002 };
enum { kQueryInterface = 0, kInitialize = 3, kCreateInstance = 3, kSetEventMask = 16, kSetHooks = 61 };
enum { kMonitorAllocations = 0x100, kMonitorEnterLeave = 0x1000, kEnableAllocations = 0x800000 };

typedef struct {
    uint32_t a;
    uint16_t b, c;
    uint8_t d[8];
} Guid;
typedef struct {
    void** slots;
} Object;

static const Guid kProfilerInfo3 = {
    0xB555ED4F, 0x452A, 0x4E54, {0x8B, 0x39, 0xB5, 0x36, 0x0B, 0xAD, 0x32, 0xA0}};
static const uint32_t kProfilerCallback2 = 0x8A8CC829, kProfilerCallback3 = 0x4FD2ED52;

static void* profiler_slots[kSlotCount];
static void* factory_slots[kSlotCount];
static Object profiler = {profiler_slots};
static Object factory = {factory_slots};

static int32_t succeed(void) { return 0; }

// A bare return, which leaves every register as the runtime requires.
static void hook(void) {}

static int32_t query_interface(Object* self, const Guid* id, Object** result) {
    *result = id->a == kProfilerCallback2 || id->a == kProfilerCallback3 ? self : 0;
    return *result ? 0 : kNoInterface;
}

static int32_t initialize(Object* self, Object* runtime) {
    Object* info;
    int32_t (*query)(Object*, const Guid*, Object**) = runtime->slots[kQueryInterface];
    if (query(runtime, &kProfilerInfo3, &info) != 0) __builtin_trap();
    int32_t (*set_event_mask)(Object*, uint32_t) = info->slots[kSetEventMask];
    int32_t (*set_hooks)(Object*, void*, void*, void*) = info->slots[kSetHooks];

    uint32_t events = kMonitorAllocations | kEnableAllocations | (HOOKS ? kMonitorEnterLeave : 0);
    // A refusal must not pass for a fast run.
    if (set_event_mask(info, events) != 0 || (HOOKS && set_hooks(info, hook, hook, hook) != 0))
        __builtin_trap();
    return 0;
}

static int32_t create_instance(Object* self, void* outer, const Guid* id, Object** result) {
    *result = &profiler;
    return 0;
}

int32_t DllGetClassObject(const Guid* class_id, const Guid* id, Object** result) {
    for (int slot = 0; slot < kSlotCount; slot++) profiler_slots[slot] = factory_slots[slot] = succeed;
    profiler_slots[kQueryInterface] = query_interface;
    profiler_slots[kInitialize] = initialize;
    factory_slots[kCreateInstance] = create_instance;
    *result = &factory;
    return 0;
}
