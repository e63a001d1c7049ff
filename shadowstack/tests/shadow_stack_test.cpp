#include "shadowstack/clr_internals/hook_flag.h"
#include "shadowstack/deep_frames.h"
#include "shadowstack/tests/hooked_method.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

using Functions = std::vector<uintptr_t>;

Functions on_shadow_stack() {
    Functions functions;
    for (const ShadowEntry* entry = mxt_shadow_stack.bottom; entry != mxt_shadow_stack.top;)
        functions.push_back(frames[(++entry)->method].value);
    return functions;
}

template <class Body>
MXT_NOINLINE void without_hooks(int depth, Body body) {
    depth ? without_hooks(depth - 1, body) : body();
}

template <class Body>
void with_hooks(int depth, Body body) {
    hooked_method<1>([&] { depth > 1 ? with_hooks(depth - 1, body) : body(); });
}

// Whether a walk notices that the return address of this call has changed.
template <class Between>
MXT_NOINLINE bool is_tested_again(Between between) {
    static auto* volatile slot = static_cast<uintptr_t*>(nullptr);
    slot = static_cast<uintptr_t*>(__builtin_frame_address(0));
    while (code_address(*slot) != caller_registers().pc) slot = slot + 1;
    NodeId taken[2];
    between([&] {
        uintptr_t original = *slot;
        for (volatile int round = 0; round < 2; round = round + 1) {
            taken[round] = take_stack();
            *slot = 0;
        }
        *slot = original;
    });
    return taken[0] != taken[1];
}

int count_deep_frames() {
    int count = 0;
    deep_frames.take([&](uintptr_t) { count++; });
    return count;
}

}  // namespace

TEST(follows_calls_and_returns) {
    hooked_method<1>([] {
        hooked_method<2>([] { CHECK(on_shadow_stack() == Functions{1, 2}); });
        hooked_method<3>([] { CHECK(on_shadow_stack() == Functions{1, 3}); });
        CHECK(on_shadow_stack() == Functions{1});
    });
    CHECK_EQ(mxt_shadow_stack.depth(), 0);
}

TEST(the_next_hook_drops_frames_that_left_without_one) {
    hooked_method<1>([] {
        hooked_method<2>([] { hooked_method<3>([] {}, Exit::by_exception); }, Exit::by_exception);
        hooked_method<4>([] { CHECK(on_shadow_stack() == Functions{1, 4}); });
        hooked_method<5>([] {}, Exit::by_exception);
    });
    CHECK_EQ(mxt_shadow_stack.depth(), 0);
}

TEST(grows_with_the_stack) {
    with_hooks(5000, [] { CHECK_EQ(mxt_shadow_stack.depth(), 5000); });
    CHECK_EQ(mxt_shadow_stack.depth(), 0);
}

#ifndef MXT_SANITIZED
TEST(the_callers_of_an_entry_are_not_tested_again) {
    CHECK(is_tested_again([](auto body) { without_hooks(100, body); }));
    CHECK(!is_tested_again([](auto body) { without_hooks(100, [&] { hooked_method<1>(body); }); }));
}
#endif

TEST(deep_stacks_ask_for_hooks_until_they_have_one) {
    auto allocate = [] {
        for (int round = 0; round < 3000; round++) take_stack();
    };
    without_hooks(100, allocate);
    CHECK_EQ(count_deep_frames(), 0);
    without_hooks(1000, allocate);
    CHECK(count_deep_frames() > 0);
    without_hooks(1000, [&] { hooked_method<1>(allocate); });
    CHECK_EQ(count_deep_frames(), 0);
}

TEST(the_hook_flag_is_set_only_while_compiling_and_never_while_loading) {
    static bool is_set;
    HookFlag flag([](bool wanted) { return is_set = wanted, true; });
    flag.begin_compilation();
    flag.begin_compilation();
    flag.end_compilation();
    CHECK(is_set);
    flag.begin_module_load(1);
    CHECK(!is_set);
    flag.begin_compilation();
    flag.end_module_load(2);
    CHECK(!is_set);
    flag.end_module_load(1);
    CHECK(is_set);
    flag.end_compilation();
    flag.end_compilation();
    CHECK(!is_set);
}

// Last, because the cap stays.
TEST(calls_that_find_no_memory_have_no_entry) {
    run_on_thread(
        [] {
            hooked_method<1>([] {});
            set_memory_cap(0);
            static auto room = static_cast<size_t>(mxt_shadow_stack.limit - mxt_shadow_stack.bottom);
            with_hooks(static_cast<int>(room) + 10, [] { CHECK_EQ(mxt_shadow_stack.depth(), room); });
            CHECK_EQ(mxt_shadow_stack.depth(), 0);
        },
        32 << 20);
}
