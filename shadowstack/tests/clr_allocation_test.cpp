// Stand-ins for the runtime's tables, to see what happens when they are not as expected.
#include <initializer_list>

#include "shadowstack/clr_internals/allocation_context.h"
#include "shadowstack/clr_internals/runtime_library.h"
#include "shadowstack/clr_internals/unreported_objects.h"
#include "shadowstack/tests/check.h"

using namespace mxt;

namespace {

void* allocate(void* type) { return type; }

struct FCall {
    uintptr_t flags;
    void* (*function)(void*);
    const char* name;
};

const FCall fcalls[] = {{0xFF0000, allocate, "InternalAllocNoChecks_FastPath2"},
                        {0xFF0000, allocate, "InternalAllocNoChecks_FastPath"}};

bool allocates(const volatile FCall& fcall) {
    int type;
    return fcall.function(&type);
}

template <class T>
uintptr_t address_of(T* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
}

constexpr uintptr_t object = 0x50000;
constexpr AllocationContext refilled{object, object + 8192, 20000};

struct Thread {
    uintptr_t state[4];
    AllocationContext context;
    const AllocationContext* context_pointer;
    uintptr_t rest[64];
};

}  // namespace

TEST(only_the_fast_path_is_made_to_decline) {
    runtime_code_address = address_of(stderr);
    CHECK(!disable_unreported_allocation());
    runtime_code_address = address_of(&allocate);
    const FCall* volatile table = fcalls;
    CHECK(allocates(table[1]));
    CHECK(disable_unreported_allocation());
    CHECK(allocates(table[0]) && !allocates(table[1]));
}

TEST(contexts_are_found_in_a_thread_or_behind_its_pointer) {
    Thread holding{{object, 1}, refilled, nullptr, {}}, pointing{{object, 1}, {}, &refilled, {}};
    for (Thread* thread : {&holding, &pointing}) {
        AllocationContexts contexts;
        AllocationContext context;
        CHECK(!contexts.read(address_of(thread), context));
        CHECK(contexts.read_refilled(address_of(thread), object, 24, context));
        CHECK_EQ(context.bytes_allocated(), 20000 - 8192);
        CHECK(!contexts.read_refilled(address_of(thread), object + 8, 24, context));
        CHECK(!contexts.read(0, context));
    }
}

TEST(a_thread_without_a_context_is_refused) {
    Thread thread{};
    AllocationContexts contexts;
    AllocationContext context;
    CHECK(!contexts.read_refilled(address_of(&thread), object, 24, context));
    CHECK(!contexts.are_found());
}
