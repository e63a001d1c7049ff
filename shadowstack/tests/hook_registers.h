// The test that each CPU's hook_registers_test.cpp runs with its own registers.
#pragma once

#include "shadowstack/tests/stacks.h"

// Loads the registers, calls the hook for frame 1, and stores them.
extern "C" void call_with(void* registers, void (*hook)());

namespace mxt::testing {

// A thread's first call takes the slow way, through compiled code.
template <size_t bytes>
void check_that_hooks_keep() {
    run_on_thread([] {
        uint64_t before[bytes / 8], after[bytes / 8], value = 1;
        for (uint64_t& word : before) word = mix(value++);
        for (auto hook : {mxt_enter_hook, mxt_enter_hook, mxt_leave_hook}) {
            memcpy(after, before, bytes);
            call_with(after, hook);
            CHECK(memcmp(before, after, bytes) == 0);
            CHECK_EQ(mxt_shadow_stack.depth(), hook == mxt_enter_hook);
            CHECK_EQ(mxt_shadow_stack.top->method, hook == mxt_enter_hook);
        }
    });
}

}  // namespace mxt::testing
