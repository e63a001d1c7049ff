#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <unwind.h>

#include <random>
#include <thread>

#include "shadowstack/clr_internals/runtime_thread.h"
#include "shadowstack/tests/hooked_method.h"

using namespace mxt;
using namespace mxt::testing;

// The handlers here allocate, which is safe because they run inside raise().
MXT_EXPORT const char* __tsan_default_options() { return "report_signal_unsafe=0"; }

namespace {

// Compares the callers of its caller with what the compiler's own unwinder finds.
MXT_NOINLINE void check_against_compiler() {
    std::vector<FrameId> actual = frames_of(take_stack());
    std::vector<FrameId> expected;
    _Unwind_Backtrace(
        [](_Unwind_Context* context, void* list) {
            int interrupted = 0;
            if (uintptr_t address = _Unwind_GetIPInfo(context, &interrupted)) {
                static_cast<std::vector<FrameId>*>(list)->push_back(code_frame(address + (interrupted != 0)));
            }
            return _URC_NO_REASON;
        },
        &expected);
    // It leaves out an outermost frame that has no table.
    CHECK(actual.size() - expected.size() <= 1 && actual.front() != marker_frame(Marker::cut));
    // On 32-bit ARM it does not tell an interrupted instruction, which differs in the bit that marks Thumb.
    CHECK(
        std::equal(expected.begin() + 1, expected.end(), actual.rbegin() + 1, [](FrameId one, FrameId other) {
            return one == other || one == code_frame(code_address(frames[other].value));
        }));
}

void keep(void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

void descend(std::minstd_rand& random, int depth);

template <int size>
MXT_NOINLINE void fixed_frame(std::minstd_rand& random, int depth) {
    char frame[size];
    keep(frame);
    descend(random, depth);
}

// Its unwritten space keeps the return addresses of earlier calls.
MXT_NOINLINE void variable_frame(std::minstd_rand& random, int depth) {
    keep(alloca(16 * (random() % 12)));
    descend(random, depth);
}

MXT_NOINLINE void realigned_frame(std::minstd_rand& random, int depth) {
    alignas(64) char frame[64];
    keep(frame);
    keep(alloca(16 * (random() % 4)));
    descend(random, depth);
}

// Thumb code has a frame pointer of its own.
#ifdef __arm__
__attribute__((target("thumb")))
#endif
MXT_NOINLINE void
other_variable_frame(std::minstd_rand& random, int depth) {
    void* frame = __builtin_alloca(16 * static_cast<size_t>(depth));
    asm volatile("" : : "r"(frame) : "memory");
    descend(random, depth);
}

// Entries that an exception leaves behind soon have other frames in their place.
template <uintptr_t function>
MXT_NOINLINE void hooked_frame(std::minstd_rand& random, int depth) {
    hooked_method<function>([&] { descend(random, depth); },
                            random() % 2 ? Exit::by_return : Exit::by_exception);
}

MXT_NOINLINE void descend(std::minstd_rand& random, int depth) {
    static constexpr void (*shapes[])(std::minstd_rand&, int) = {
        fixed_frame<16>, fixed_frame<17>,      fixed_frame<5000>, variable_frame,
        realigned_frame, other_variable_frame, hooked_frame<1>,   hooked_frame<2>};
    if (random() % 4 == 0) check_against_compiler();
    for (auto calls = depth ? 1 + random() % 2 : 0; calls; calls--)
        shapes[random() % std::size(shapes)](random, depth - 1);
}

void run_random_calls(unsigned seed) {
    std::minstd_rand random(seed);
    for (int round = 0; round < 30; round++) descend(random, 9);
    // These repeat often enough to be found without a walk.
    for (int round = 0; round < 1000; round++) descend(random, 2);
}

MXT_NOINLINE NodeId recurse(int depth) {
    volatile NodeId node = depth ? recurse(depth - 1) : take_stack();
    return node;
}

NodeId taken;
void take() { taken = take_stack(); }

void raise_with(int flags) {
    static int handled;
    struct sigaction action = {};
    action.sa_handler = [](int) {
        check_against_compiler();
        check_against_compiler();
        handled++;
    };
    action.sa_flags = flags;
    sigaction(SIGUSR1, &action, nullptr);
    int before = handled;
    raise(SIGUSR1);
    CHECK_EQ(handled, before + 1);
    check_against_compiler();
}

}  // namespace

TEST(agrees_with_the_compiler_over_random_calls) { run_random_calls(1); }

// The first test has marked the hooked code, so these threads only read the marks.
TEST(threads_walk_at_once) {
    std::vector<std::thread> threads;
    for (unsigned seed = 2; seed < 6; seed++) threads.emplace_back(run_random_calls, seed);
    for (auto& thread : threads) thread.join();
}

TEST(a_whole_stack_is_not_cut) {
    CHECK(!is_cut(take_stack()));
    run_on_thread([] { CHECK(!is_cut(take_stack())); });
}

TEST(two_callers_far_above_one_allocation_are_two_stacks) {
    NodeId first = recurse(100);
    NodeId second = recurse(100);
    CHECK(first != second);
    CHECK_EQ(frames_of(first).size(), frames_of(second).size());
}

TEST(a_stack_without_managed_frames_is_empty_unless_native_ones_are_wanted) {
    CHECK_EQ(this_walker(false).stack_of_call(caller_registers()), 0);
    CHECK_EQ(this_walker().stack_of_object(caller_registers(), 0), 0);
    CHECK(this_walker().stack_of_call(caller_registers()) != NodeId{});
}

TEST(deep_recursion_is_whole_up_to_the_limit_and_then_cut) {
    int room = static_cast<int>(max_stack_depth - frames_of(recurse(0)).size());
    CHECK_EQ(frames_of(recurse(room)).size(), max_stack_depth);
    CHECK(!is_cut(recurse(room)));
    for (int depth : {room + 1, 5000, 20000}) {
        NodeId node = recurse(depth);
        CHECK(is_cut(node));
        CHECK(frames_of(node).size() > 256 && frames_of(node).size() <= max_stack_depth);
        CHECK(nodes[node].frame == nodes[recurse(0)].frame);
    }
}

TEST(crosses_a_signal_frame) { raise_with(0); }

TEST(crosses_from_an_alternate_signal_stack) {
    run_on_thread([] {
        size_t size = 256 << 10;
        stack_t alternate{mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
                          size};
        stack_t before;
        CHECK_EQ(sigaltstack(&alternate, &before), 0);
        raise_with(SA_ONSTACK);
        sigaltstack(&before, nullptr);
        munmap(alternate.ss_sp, size);
        check_against_compiler();
    });
}

#ifndef MXT_SANITIZED
TEST(needs_under_four_kilobytes_of_stack) {
    run_on_thread(
        [] {
            Plugin plugin(small_plugin_path);
            this_walker();
            auto* below = static_cast<volatile char*>(__builtin_frame_address(0)) - 32768;
            for (int index = 0; index < 32768 - 4096; index++) below[index] = 0x5A;
            plugin.call_back(take);
            for (int index = 0; index < 32768 - 4096; index++) CHECK_EQ(below[index], 0x5A);
            CHECK(!is_cut(taken));
            plugin.unload();
        },
        128 << 10);
}
#endif

TEST(code_without_tables_gives_a_cut_stack) {
    Plugin plugin(untabled_plugin_path);
    plugin.call_back(take);
    std::vector<FrameId> stack = frames_of(taken);
    CHECK_EQ(stack.size(), 3);
    CHECK(is_cut(taken));
    CHECK_EQ(frames[stack[1]].module, native_module_at(plugin.address()));
    plugin.unload();
}

TEST(a_pinvoke_leads_past_code_without_tables) {
    static Plugin plugin(untabled_plugin_path);
    static uintptr_t thread[8];
    static Registers caller;
    runtime_thread_getter = [] { return reinterpret_cast<uintptr_t>(thread); };
    uintptr_t record[8] = {1, UINTPTR_MAX};
    thread[2] = reinterpret_cast<uintptr_t>(record);
    void (*volatile pinvoke)(uintptr_t*) = [](uintptr_t* transition) {
        caller = caller_registers();
        const_cast<Site&>(site_at(caller.pc, settled_generation())).kind = managed_code;
        transition[3] = caller.sp, transition[4] = caller.pc, transition[5] = caller.fp;
        plugin.call_back(take);
    };
    pinvoke(record);
    runtime_thread_getter = nullptr;
    std::vector<FrameId> stack = frames_of(taken);
    CHECK(!is_cut(taken));
    CHECK_EQ(stack.end()[-4], code_frame(caller.pc));
    CHECK_EQ(stack.end()[-3], marker_frame(Marker::cut));
    CHECK_EQ(frames[stack.end()[-2]].module, native_module_at(plugin.address()));
    plugin.unload();
}

TEST(a_library_at_a_reused_address_gets_its_own_frames_and_rules) {
    for (int round = 0; round < 20; round++) {
        const char* path = round % 2 ? small_plugin_path : large_plugin_path;
        Plugin plugin(path);
        plugin.call_back(check_against_compiler);
        plugin.call_back(take);
        CHECK(strcmp(native_module(frames[nodes[nodes[taken].parent].frame].module).path, path) == 0);
        plugin.unload();
    }
}

TEST(junk_registers_never_crash) {
    std::minstd_rand random(7);
    std::vector<uintptr_t> known;
    for (int round = 0; round < 20; round++) descend(random, 4);
    for (uint32_t index = 1; index <= frames.last() && index < 200; index++)
        known.push_back(frames[FrameId{index}].value);
    uintptr_t junk[256];
    std::vector<uintptr_t> elsewhere(256);
    auto pick = [&]() -> uintptr_t {
        switch (random() % 8) {
            case 0:
                return static_cast<uintptr_t>(mix(random()));
            case 1:
                return UINTPTR_MAX - random() % 64;
            case 2:
                return reinterpret_cast<uintptr_t>(&junk[random() % 256]);
            case 3:
                return reinterpret_cast<uintptr_t>(&elsewhere[random() % 256]);
            case 4:
                return known[random() % known.size()] + random() % 64;
            default:
                return known[random() % known.size()];
        }
    };
    int cut = 0;
    for (int round = 0; round < 900; round++) {
        for (int changed = 0; changed < 32; changed++)
            junk[random() % 256] = elsewhere[random() % 256] = pick();
        NodeId node = this_walker().stack_of_call({pick(), pick(), pick()});
        cut += node != NodeId{} && is_cut(node);
    }
    CHECK(cut > 600);
    check_against_compiler();
}

// Last, because the cap stays.
TEST(refused_memory_gives_the_overflow_stack) {
    set_memory_cap(0);
    run_on_thread([] { CHECK_EQ(take_stack(), overflow_node()); });
}
