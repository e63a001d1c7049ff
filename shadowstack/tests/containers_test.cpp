#include <random>
#include <set>
#include <thread>

#include "shadowstack/base/thread_slots.h"
#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

template <class Body>
void on_four_threads(Body body) {
    std::vector<std::thread> threads;
    for (unsigned number = 0; number < 4; number++) threads.emplace_back(body, number);
    for (auto& thread : threads) thread.join();
}

}  // namespace

TEST(racing_threads_get_one_number_for_each_value) {
    enum class Id : uint32_t {};
    constexpr uint32_t count = 20000;
    static InternTable<Id, uint32_t, 4> table;
    static Id ids[4][count];
    on_four_threads([](unsigned thread) {
        for (uint32_t value = 0; value < count; value++) {
            // Every hash is shared by eight values.
            ids[thread][value] = table.intern(
                mix(value / 8), [=](uint32_t known) { return known == value; },
                [=](uint32_t& fresh) { fresh = value; });
        }
    });
    for (uint32_t value = 0; value < count; value++) {
        CHECK_EQ(table[ids[0][value]], value);
        for (auto& seen : ids) CHECK_EQ(seen[value], ids[0][value]);
    }
}

TEST(threads_share_one_call_tree) {
    static std::vector<NodeId> leaves[4];
    on_four_threads([](unsigned thread) {
        std::minstd_rand random(1);
        for (int stack = 0; stack < 2000; stack++) {
            std::vector<FrameId> path(1 + random() % 12);
            NodeId node{};
            for (FrameId& frame : path) node = child_node(node, frame = method_frame(1 + random() % 5));
            CHECK(frames_of(node) == path);
            leaves[thread].push_back(node);
        }
    });
    for (auto& seen : leaves) CHECK(seen == leaves[0]);
}

TEST(a_retired_frame_is_never_given_out_again) {
    FrameId first = method_frame(0x1000);
    CHECK_EQ(method_frame(0x1000), first);
    CHECK(code_frame(0x1000) != first);
    uint32_t generation = code_generation;
    retire_frame(first);
    CHECK(method_frame(0x1000) != first);
    CHECK(code_generation != generation);
}

TEST(a_vector_keeps_its_items_as_it_grows_and_gives_its_memory_back) {
    size_t before = mapped_bytes();
    Vector<uint32_t> numbers;
    for (uint32_t number = 0; number < 100000; number++) CHECK(numbers.push(number));
    for (uint32_t number = 0; number < 100000; number++) CHECK_EQ(numbers[number], number);
    CHECK(mapped_bytes() >= before + 400000);
    numbers.free();
    CHECK_EQ(mapped_bytes(), before);
}

TEST(ended_threads_hand_on_their_slots_and_running_ones_do_not) {
    static ThreadSlots<int> slots;
    int* own = slots.claim();
    std::set<int*> seen;
    for (int thread = 0; thread < 200; thread++) run_on_thread([&] { seen.insert(slots.claim()); });
    CHECK(!seen.count(own) && !seen.count(nullptr));
    CHECK(seen.size() < 50);
}

// Last, because the cap stays.
TEST(stacks_past_their_share_of_the_cap_overflow) {
    NodeId known = child_node(NodeId{}, method_frame(1));
    size_t cap = 4 * mapped_bytes() + (1 << 20);
    set_memory_cap(cap);
    uintptr_t function = 0x2000;
    while (nodes[child_node(known, method_frame(function))].frame != marker_frame(Marker::overflow))
        function++;
    CHECK(mapped_bytes() <= cap / 2);
    CHECK_EQ(child_node(NodeId{}, method_frame(1)), known);
    CHECK_EQ(child_node(overflow_node(), method_frame(1)), overflow_node());
    CHECK(map_pages(4096, Use::tables));
    CHECK(!map_pages(cap, Use::tables));
    CHECK(map_pages(cap, Use::essential));
}
