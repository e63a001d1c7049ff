#include <thread>
#include <unordered_map>
#include <vector>

#include "profiler_native/heaps/native/block_table.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/tests/ledger.h"

using namespace mxt;

namespace {

// Grows, churns and empties. Each `lane` has addresses of its own, in the same shards as the others'.
void compare_with_a_map(BlockTable& table, uint64_t seed, uint64_t addresses, uint64_t stride,
                        uint64_t lane) {
    Dice dice(seed);
    std::unordered_map<uint64_t, uint64_t> sizes;
    Block found{};
    for (uint64_t step = 0; step < 3 * addresses; step++) {
        uint64_t address = 0x7F0000000000 + dice.below(addresses) * stride + lane * 16;
        auto known = sizes.find(address);
        bool is_known = known != sizes.end();
        if (dice.below(3 * addresses) < step) {
            CHECK_EQ(table.take(address, found), is_known);
            if (is_known) CHECK_EQ(found.size(), known->second);
            sizes.erase(address);
        } else {
            uint64_t size = dice.below(Block::max_size + 1);
            CHECK_EQ(table.put({address, size, CounterId{1}}, found),
                     is_known ? BlockTable::Put::replaced : BlockTable::Put::added);
            if (is_known) CHECK_EQ(found.size(), known->second);
            sizes[address] = size;
        }
    }
    for (auto [address, size] : sizes) {
        CHECK(table.take(address, found) && found.address() == address && found.size() == size);
        CHECK(!table.take(address, found));
    }
}

constexpr uint32_t counter_count = 300, thread_count = 4;
ThreadTallies thread_tallies[thread_count];
Ledger ledger;

void read_moment(bool commits) {
    ledger.start_moment(commits);
    report_native_changes(ledger);
}

}  // namespace

TEST(blocks_match_a_map) {
    static BlockTable table;
    uint64_t seed = 0;
    for (uint64_t stride : {1, 16, 48, 4096, 1 << 18}) {
        for (uint64_t addresses : {300, 100000}) compare_with_a_map(table, seed++, addresses, stride, 0);
    }
}

TEST(threads_share_shards) {
    static BlockTable table;
    std::vector<std::thread> threads;
    for (uint64_t lane = 0; lane < 4; lane++)
        threads.emplace_back(compare_with_a_map, std::ref(table), lane, 20000, 64, lane);
    for (auto& thread : threads) thread.join();
}

TEST(a_full_table_keeps_what_it_has) {
    static BlockTable table;
    set_memory_cap(mapped_bytes() * 5 / 4 + (1 << 20));
    Block block;
    uint64_t count = 0;
    while (table.put({16 * (count + 1), count, CounterId{1}}, block) == BlockTable::Put::added) count++;
    CHECK(count > 10000);
    while (count--) CHECK(table.take(16 * (count + 1), block) && block.size() == count);
    set_memory_cap(default_memory_cap);
}

// Any thread may free any block. The peak must be a state that the heap was really in, and nearly its
// largest.
TEST(tallies_and_their_peak_match_a_model) {
    struct Model {
        Amount allocated, temporary, live;
    };
    Dice dice(1);
    std::vector<Model> model(counter_count);
    std::vector<std::pair<uint32_t, Amount>> blocks;
    std::vector<Model> at_noted_peak = model;
    int64_t live = 0, largest = 0;
    uint32_t peak_number = native_peak_number.load();
    auto follow_peak = [&] {
        if (peak_number != native_peak_number.load()) at_noted_peak = model;
        peak_number = native_peak_number.load();
    };
    for (int step = 0; step < 200000; step++) {
        ThreadTallies& thread = thread_tallies[dice.below(thread_count)];
        bool is_rising = step % 30000 < 17000;
        if (blocks.empty() || dice.below(10) < (is_rising ? 6 : 4)) {
            auto number = static_cast<uint32_t>(dice.below(counter_count));
            Amount amount{1, static_cast<int64_t>(dice.below(uint64_t{1} << dice.below(17)))};
            thread.count_allocation(*thread.of(numbered_counter(Heap::native, number)), amount, 0);
            blocks.emplace_back(number, amount);
            model[number].allocated += amount;
            model[number].live += amount;
            largest = std::max(largest, live += amount.bytes);
        } else {
            std::swap(blocks[dice.below(blocks.size())], blocks.back());
            auto [number, amount] = blocks.back();
            blocks.pop_back();
            bool temporary = dice.one_in(3);
            thread.count_free(*thread.of(numbered_counter(Heap::native, number)), amount, 0, temporary);
            if (temporary) model[number].temporary += amount;
            model[number].live -= amount;
            live -= amount.bytes;
        }
        follow_peak();
        if (!dice.one_in(2000)) continue;
        read_moment(dice.one_in(2));
        follow_peak();
        int64_t peak = 0;
        for (uint32_t number = 0; number < counter_count; number++) {
            CounterId counter = numbered_counter(Heap::native, number);
            CHECK_AMOUNT(ledger.of(Measure::allocated, counter), model[number].allocated);
            CHECK_AMOUNT(ledger.of(Measure::temporary, counter), model[number].temporary);
            CHECK_AMOUNT(ledger.live(counter), model[number].live);
            CHECK_AMOUNT(ledger.of(Measure::peak, counter), at_noted_peak[number].live);
            peak += at_noted_peak[number].live.bytes;
        }
        CHECK(largest - peak <= std::max<int64_t>(largest / 256, 256 << 10));
    }
}

TEST(tallies_are_read_while_threads_count) {
    CounterId counter = numbered_counter(Heap::native, counter_count);
    std::atomic<uint32_t> running{thread_count};
    std::vector<std::thread> threads;
    for (ThreadTallies& tallies : thread_tallies) {
        threads.emplace_back([&] {
            for (int round = 0; round < 50000; round++) {
                tallies.count_allocation(*tallies.of(counter), {1, 100}, 0);
                if (round % 2) tallies.count_free(*tallies.of(counter), {1, 100}, 0, false);
            }
            running--;
        });
    }
    for (bool commits = false; running; commits = !commits) read_moment(commits);
    for (auto& thread : threads) thread.join();
    read_moment(true);
    CHECK_EQ(ledger.live(counter).bytes, thread_count * 25000 * 100);
}
