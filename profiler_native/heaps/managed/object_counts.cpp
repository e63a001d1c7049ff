#include "profiler_native/heaps/managed/object_counts.h"

namespace mxt {

bool ObjectCounts::prepare() {
    size_t groups = (counters.last() >> group_bits) + 1;
    return flows_.resize(groups << group_bits) && holding_of_counter_.resize(groups << group_bits) &&
           touched_groups_.resize(groups);
}

ObjectCounts::Holding* ObjectCounts::start_change(CounterId counter) {
    if (counter == CounterId{}) return nullptr;
    uint32_t& index = holding_of_counter_[static_cast<uint32_t>(counter)];
    if (!index && !(index = holdings_.add())) return nullptr;
    Holding& holding = holdings_[index];
    for (int mark = 0; mark < marks; mark++) {
        if (!(holding.stale_marks >> mark & 1)) stale_[mark].push(index);
    }
    holding.stale_marks = (1 << marks) - 1;
    holding.is_changing = true;
    holding.counter = counter;
    flow(counter);
    return &holding;
}

void ObjectCounts::die(const Block& object, Amount amount) {
    Holding* holding = change_kept(object, Amount{} - amount);
    if (holding && !object.is_fresh()) {
        if (object.stage() == Block::gen1) holding->freed_gen1 += amount;
        if (object.stage() == Block::gen2) holding->freed_gen2 += amount;
        return holding->freed += amount;
    }
    allocate(object.counter(), Amount{} - amount);
    allocate_temporary(object.counter(), amount);
}

void ObjectCounts::take_mark(Mark mark) {
    for (uint32_t index : stale_[mark]) {
        Holding& holding = holdings_[index];
        if (mark != last_collection || holding.kept.bytes > holding.at[mark].bytes)
            holding.at[mark] = holding.kept;
        holding.stale_marks &= static_cast<uint8_t>(~(1 << mark));
        holding.is_changing = false;
        flow(holding.counter);
    }
    stale_[mark].clear();
    bytes_at_[mark] = kept_bytes_;
    time_of_[mark] = elapsed();
}

void ObjectCounts::note_frozen(const Block& object) {
    frozen_bytes_ += static_cast<int64_t>(object.size());
    if (object.counter() != CounterId{}) kept_frozen_bytes_ += static_cast<int64_t>(object.size());
}

int64_t ObjectCounts::skipped_bytes() const {
    return flows_.empty() ? 0 : flows_[0].lasting.bytes + flows_[0].temporary.bytes;
}

void ObjectCounts::finish_collection(bool full, const HeapFigures& figures) {
    audit_.compare(figures,
                   {allocated_bytes_ - frozen_bytes_, skipped_bytes(), kept_bytes_ - kept_frozen_bytes_});
    take_mark(last_collection);
    if (kept_bytes_ > bytes_at_[peak]) take_mark(peak);
    if (full) take_mark(confirmed);
    if (full && kept_bytes_ > bytes_at_[largest_confirmed]) take_mark(largest_confirmed);
}

void ObjectCounts::restart_peaks() { bytes_at_[peak] = bytes_at_[largest_confirmed] = 0; }

void ObjectCounts::report(Changes& changes) {
    constexpr Measure measure_of[marks] = {Measure::own_peak, Measure::peak, Measure::confirmed,
                                           Measure::largest_confirmed};
    for (uint32_t group = 0; group < touched_groups_.size(); group++) {
        if (touched_groups_[group] == Touched::no) continue;
        if (changes.commits) touched_groups_[group] = Touched::no;
        for (uint32_t index = group ? group << group_bits : 1; index < (group + 1) << group_bits; index++) {
            CounterId counter{index};
            flows_[index].lasting += flows_[index].temporary;
            changes.flow(Measure::allocated, counter, flows_[index].lasting);
            changes.flow(Measure::temporary, counter, flows_[index].temporary);
            flows_[index].lasting -= flows_[index].temporary;
            if (!holding_of_counter_[index]) continue;
            Holding& holding = holdings_[holding_of_counter_[index]];
            holding.is_changing = false;
            changes.flow(Measure::freed, counter, holding.freed);
            changes.flow(Measure::promoted, counter, holding.promoted);
            changes.flow(Measure::tenured, counter, holding.tenured);
            changes.flow(Measure::freed_gen1, counter, holding.freed_gen1);
            changes.flow(Measure::freed_gen2, counter, holding.freed_gen2);
            changes.level(Measure::births, counter, {holding.kept.count, holding.birth_sum},
                          holding.committed_births);
            for (int mark = 0; mark < marks; mark++) {
                changes.level(measure_of[mark], counter, holding.at[mark], holding.committed[mark]);
            }
        }
    }
    audit_.report(changes, skipped_bytes());
    changes.gauge("time.managed_peak", time_of_[peak]);
    changes.gauge("time.confirmed", time_of_[confirmed]);
    changes.gauge("time.largest_confirmed", time_of_[largest_confirmed]);
}

}  // namespace mxt
