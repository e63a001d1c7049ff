#include "call_hooks.h"
#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

ShadowStack& shadow() { return mxt_shadow_stack; }

// Runs `body` as if it were a hooked method. One that throws gets no leave hook.
template <class Body>
MXT_NOINLINE void method(uintptr_t function, Body body, bool throws = false) {
    auto caller_sp = caller_registers().sp;
    call_enter_hook(method_frame(function), caller_sp);
    body();
    if (!throws) call_leave_hook(caller_sp);
}

using Names = std::vector<uintptr_t>;
constexpr uintptr_t plugin_code = 100, cut = 101;

// Methods by number, and of the native frames only those in a plugin.
Names names_of(NodeId node) {
    Names names;
    for (FrameId id : frames_of(node)) {
        const Frame& frame = frames[id];
        if (frame.kind == FrameKind::method) names.push_back(frame.value);
        if (id == marker_frame(Marker::cut)) names.push_back(cut);
        if (frame.kind == FrameKind::code && strstr(native_module(frame.module).path, "_plugin"))
            names.push_back(plugin_code);
    }
    return names;
}

MXT_NOINLINE NodeId take_interleaved() { return this_walker().interleaved(caller_registers(), shadow()); }

void recurse(int depth, NodeId& deepest) {
    method(1 + depth % 3, [&] { depth > 1 ? recurse(depth - 1, deepest) : void(deepest = shadow().node()); });
}

}  // namespace

TEST(follows_calls_and_returns) {
    CHECK_EQ(shadow().node(), 0);
    method(1, [] {
        method(2, [] { CHECK(names_of(shadow().node()) == Names{1, 2}); });
        method(3, [] { CHECK(names_of(shadow().node()) == Names{1, 3}); });
        CHECK(names_of(shadow().node()) == Names{1});
    });
    CHECK(shadow().empty());
}

TEST(the_next_hook_drops_frames_that_left_without_one) {
    method(1, [] {
        method(2, [] { method(3, [] {}, true); }, true);
        method(4, [] { CHECK(names_of(shadow().node()) == Names{1, 4}); });
        method(5, [] {}, true);
    });
    CHECK(shadow().empty());
}

TEST(a_filter_runs_on_top_of_the_frames_that_threw) {
    method(1, [] {
        method(2, [] {
            shadow().enter_filter(method_frame(1));
            method(3, [] { CHECK(names_of(shadow().node()) == Names{1, 2, 1, 3}); }, true);
            shadow().leave_filter();
            CHECK(names_of(shadow().node()) == Names{1, 2});
        });
    });
}

TEST(grows_to_the_depth_limit_and_then_cuts) {
    NodeId deepest;
    recurse(max_stack_depth, deepest);
    CHECK(!is_cut(deepest));
    CHECK_EQ(frames_of(deepest).size(), max_stack_depth);
    recurse(5000, deepest);
    CHECK(is_cut(deepest));
    CHECK_EQ(names_of(deepest).back(), 2);
    CHECK(shadow().empty());
}

TEST(native_frames_go_between_the_methods_in_call_order) {
    static Plugin plugin(small_plugin_path);
    static NodeId first;
    method(1, [] {
        plugin.call_back([] {
            method(2, [] {
                for (int round = 0; round < 3; round++) {
                    plugin.call_back([] { first = take_interleaved(); });
                    CHECK(names_of(first) == Names{1, plugin_code, 2, plugin_code});
                }
                CHECK(names_of(take_interleaved()) == Names{1, plugin_code, 2});
            });
            CHECK(names_of(take_interleaved()) == Names{1, plugin_code});
        });
        method(3, [] { CHECK(names_of(take_interleaved()) == Names{1, 3}); });
    });
    CHECK_EQ(frames_of(take_interleaved()).size(), frames_of(take_stack()).size());
}

TEST(methods_outlast_native_code_that_cannot_be_unwound) {
    static Plugin plugin(untabled_plugin_path);
    method(1, [] {
        plugin.call_back([] {
            method(2, [] {
                plugin.call_back([] {
                    Names names = names_of(take_interleaved());
                    // The walk resumes above method 1 without a frame pointer, which may stop it again.
                    if (names.front() == cut) names.erase(names.begin());
                    CHECK(names == Names{1, cut, plugin_code, 2, cut, plugin_code});
                });
            });
        });
    });
}

// Last, because the cap stays.
TEST(calls_that_find_no_memory_are_counted) {
    run_on_thread(
        [] {
            NodeId deepest;
            recurse(1, deepest);
            set_memory_cap(0);
            auto room = static_cast<int>(shadow().limit - shadow().bottom);
            recurse(room + 10, deepest);
            CHECK_EQ(lost_shadow_entries.load(), 10);
            CHECK(shadow().empty());
        },
        32 << 20);
}
