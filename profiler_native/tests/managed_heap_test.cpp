// Drives ManagedHeap with a toy collector that has regions, generations, compaction and background sweeps.
#include "profiler_native/heaps/managed/managed_heap.h"

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "profiler_native/tests/ledger.h"

using namespace mxt;

namespace {

constexpr uint32_t counter_count = 40;

struct Object {
    uint64_t address, size;
    uint32_t counter;
    bool is_fresh = true;

    Amount amount() const { return {1, static_cast<int64_t>(size)}; }
};

struct Region {
    uint64_t start;
    int generation;
    std::vector<Object> objects;  // In address order.

    uint64_t used_up_to() const {
        return objects.empty() ? start : objects.back().address + objects.back().size;
    }
};

struct Totals {
    Amount allocated, temporary, freed, confirmed, peak;

    Amount live() const { return allocated - temporary - freed; }
};

class ToyRuntime {
public:
    ToyRuntime(uint64_t seed, uint64_t region_size) : dice_(seed), region_size_(region_size) {
        for (uint64_t index = 0; index < 24; index++)
            regions_.push_back({0x7F0000000000 + index * region_size, 0, {}});
        for (ObjectLog*& log : logs_) log = heap_->add_log();
    }

    void step() {
        lethality_ = 1 + dice_.below(uint64_t{1} << dice_.below(8));
        for (uint64_t bursts = dice_.below(8); bursts--;) allocate_burst();
        if (dice_.one_in(5)) {
            collect_in_background();
        } else {
            collect(static_cast<int>(dice_.below(3)), dice_.one_in(2));
        }
        if (dice_.one_in(2)) allocate_burst();
        if (dice_.one_in(2)) compare();
    }

    void compare() {
        read_moment(dice_.one_in(2));
        for (uint32_t number = 0; number < counter_count; number++) {
            CounterId counter = numbered_counter(Heap::managed, number);
            CHECK_AMOUNT(ledger_.of(Measure::allocated, counter), model_[number].allocated);
            CHECK_AMOUNT(ledger_.of(Measure::temporary, counter), model_[number].temporary);
            CHECK_AMOUNT(ledger_.of(Measure::freed, counter), model_[number].freed);
            CHECK_AMOUNT(ledger_.of(Measure::confirmed, counter), model_[number].confirmed);
            CHECK_AMOUNT(ledger_.of(Measure::peak, counter), model_[number].peak);
        }
    }

    void read_moment(bool commits) {
        ledger_.start_moment(commits);
        heap_->report(ledger_);
    }

    void allocate_burst() {
        Region& region = regions_[dice_.below(regions_.size())];
        ObjectLog* log = logs_[dice_.below(3)];
        for (uint64_t left = dice_.below(region_size_ / 32); left--;) {
            uint64_t size = 24 + 8 * dice_.below(dice_.one_in(100) ? 100 : 4);
            if (region.used_up_to() + size > region.start + region_size_) break;
            region.objects.push_back(allocate(log, region.used_up_to(), size));
        }
        if (dice_.one_in(10)) allocate(log, frozen_address, 40);
    }

    // Compaction fills each condemned region from another, so destinations are other ranges' sources.
    void collect(int depth, bool compacts) {
        start_collection();
        std::vector<Region*> condemned;
        for (Region& region : regions_) {
            if (region.generation <= depth) condemned.push_back(&region);
        }
        std::vector<std::vector<Object>> sources;
        for (Region* region : condemned) sources.push_back(std::exchange(region->objects, {}));
        uint64_t rotation = compacts ? dice_.below(5) : 0;
        for (size_t index = 0; index < condemned.size(); index++) {
            Region& target = *condemned[(index + rotation) % condemned.size()];
            for (Object& object : sources[index]) {
                if (dice_.one_in(lethality_)) {
                    bury(object);
                } else {
                    survive(object, compacts ? target.used_up_to() : object.address);
                    target.objects.push_back(object);
                }
            }
            target.generation = static_cast<int>(dice_.below(3));
        }
        finish_collection(depth);
    }

private:
    Object allocate(ObjectLog* log, uint64_t address, uint64_t size) {
        Object object{address, size, static_cast<uint32_t>(dice_.below(counter_count))};
        CHECK(log->append({address, size, numbered_counter(Heap::managed, object.counter)}));
        model_[object.counter].allocated += object.amount();
        return object;
    }

    void bury(const Object& object) {
        (object.is_fresh ? model_[object.counter].temporary : model_[object.counter].freed) +=
            object.amount();
    }

    void start_collection() {
        collection_.generations.clear();
        for (const Region& region : regions_) {
            collection_.generations.add({region.start, region.start + region_size_, region.generation});
        }
        collection_.generations.sort();
    }

    // Neighbours that move together are reported as one range, and ranges come in no particular order.
    void survive(Object& object, uint64_t destination) {
        Range* last = ranges_.empty() ? nullptr : &ranges_.back();
        if (last && last->start + last->length == object.address &&
            last->destination + last->length == destination) {
            last->length += object.size;
        } else {
            ranges_.push_back({object.address, object.size, destination});
        }
        object.address = destination;
        object.is_fresh = false;
    }

    void finish_collection(int depth) {
        if (dice_.one_in(2)) std::shuffle(ranges_.begin(), ranges_.end(), std::mt19937_64(dice_.below(1000)));
        for (const Range& range : ranges_)
            collection_.add_survivors(range.start, range.length, range.destination);
        ranges_.clear();
        CHECK(collection_.close(depth));
        heap_->accept(collection_, generations_after_);
        collection_.clear();
        // Otherwise it is applied after more has been logged, perhaps at the addresses that it has freed.
        if (dice_.one_in(3)) heap_->catch_up();
        if (dice_.one_in(3)) logs_[dice_.below(3)] = heap_->add_log();
        int64_t live = 0;
        for (const Totals& totals : model_) live += totals.live().bytes;
        for (Totals& totals : model_) {
            if (depth == Collection::full) totals.confirmed = totals.live();
            if (live > peak_) totals.peak = totals.live();
        }
        peak_ = std::max(peak_, live);
    }

    // The sweep gives dead objects' places to new ones before any range is reported.
    void collect_in_background() {
        start_collection();
        heap_->settle_logs();
        for (Region& region : regions_) {
            std::vector<Object> kept;
            for (Object object : region.objects) {
                if (dice_.one_in(lethality_)) {
                    bury(object);
                    if (dice_.one_in(2)) continue;
                    uint64_t offset = 8 * dice_.below(object.size / 8 - 2);
                    object = allocate(logs_[dice_.below(3)], object.address + offset, object.size - offset);
                }
                survive(object, object.address);
                kept.push_back(object);
            }
            region.objects = kept;
            if (dice_.one_in(8)) heap_->settle_logs();
        }
        heap_->settle_logs();
        finish_collection(Collection::full);
    }

    struct Range {
        uint64_t start, length, destination;
    };

    Dice dice_;
    uint64_t region_size_;
    uint64_t lethality_ = 1;  // One object in this many dies.
    std::vector<Region> regions_;
    std::vector<Range> ranges_;
    std::unique_ptr<ManagedHeap> heap_ = std::make_unique<ManagedHeap>();
    ObjectLog* logs_[3];
    Collection collection_;
    GenerationMap generations_after_;
    Totals model_[counter_count] = {};
    int64_t peak_ = 0;
    Ledger ledger_;
};

}  // namespace

TEST(small_heaps_match_the_model) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        ToyRuntime runtime(seed, uint64_t{256} << seed % 8);
        for (int step = 0; step < 40; step++) runtime.step();
        runtime.compare();
    }
}

// Large enough that survivors return to the table in several batches.
TEST(a_large_heap_matches_the_model) {
    ToyRuntime runtime(1, 1 << 19);
    for (int burst = 0; burst < 30; burst++) runtime.allocate_burst();
    for (int step = 0; step < 12; step++) runtime.step();
    runtime.compare();
}

TEST(logs_are_read_while_a_thread_allocates_and_collects) {
    ToyRuntime runtime(2, 1 << 18);
    std::atomic<bool> is_done{false};
    std::thread program([&] {
        for (int burst = 0; burst < 40; burst++) {
            runtime.allocate_burst();
            if (burst % 8 == 0) runtime.collect(burst % 3, burst % 16);
        }
        is_done = true;
    });
    for (bool commits = false; !is_done; commits = !commits) runtime.read_moment(commits);
    program.join();
    runtime.step();
    runtime.compare();
}
