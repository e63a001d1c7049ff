// The tables that say what changed by one moment.
#pragma once

#include "profiler_native/format/table.h"
#include "profiler_native/model/measures.h"
#include "profiler_native/model/moments.h"

namespace mxt {

class MomentTables final : public Changes {
public:
    // Counters from before `first_epoch` belong to earlier traces of this process, and are left out.
    MomentTables(Output& output, uint32_t first_epoch) : output_(output), first_epoch_(first_epoch) {}

    void add(Measure measure, CounterId counter, Amount change) override {
        if (is_earlier(counter)) return;
        measures_[static_cast<int>(measure)].add(counter, change.count, change.bytes);
    }

    void census(uint32_t type, int generation, Amount survivors) override {
        census_.add(type, generation, survivors.count, survivors.bytes);
    }

    void failure(const Failure& failure) override {
        if (is_earlier(failure.counter)) return;
        failures_.add(failure.counter, failure.time, failure.count, failure.size, failure.heap_limit,
                      failure.address_limit);
    }

    void gc(const GcRecord& gc) override {
        const GcKind& kind = gc.kind;
        const int64_t* after = gc.sizes.after;
        gcs_.add(kind.caller, kind.generation, kind.reason, kind.escalation, kind.flags, gc.number, gc.time,
                 gc.pause, gc.sizes.before, gc.sizes.survived, after[0], after[1], after[2], after[3],
                 after[4]);
    }

    void gc_total(const GcTotal& total) override {
        const GcKind& kind = total.kind;
        gc_totals_.add(kind.caller, kind.generation, kind.reason, kind.escalation, kind.flags, total.count,
                       total.pause, total.longest);
    }

    void gc_pauses(int generation, int64_t at_least, int64_t count) override {
        gc_pauses_.add(generation, at_least, count);
    }

    void gauge(const char* name, int64_t value) override {
        StringId id = intern_string(name);
        Gauge* gauge = committed_gauges_.begin();
        while (gauge != committed_gauges_.end() && gauge->name != id) gauge++;
        if (gauge == committed_gauges_.end())
            gauge = committed_gauges_.push({id, 0}) ? &committed_gauges_.back() : nullptr;
        if (gauge && gauge->value == value) return;
        gauges_.add(id, value);
        if (gauge && commits) gauge->value = value;
    }

    // The moment's row must follow the blocks of all its changes.
    void close(MomentKind kind, const char* name) {
        output_.flush();
        moments_.add(elapsed(), intern_string(moment_kind_names[static_cast<int>(kind)]),
                     intern_string(name));
        moments_.flush();
    }

private:
    bool is_earlier(CounterId counter) const {
        return first_epoch_ && contexts[counters[counter].key.context].epoch < first_epoch_;
    }

    struct Gauge {
        StringId name;
        int64_t value;
    };

    static constexpr auto changes = Table::Holds::changes;

    Output& output_;
    const uint32_t first_epoch_;
    Table measures_[static_cast<int>(Measure::kinds)] = {
        {output_, changes, "allocated counter~ count bytes"},
        {output_, changes, "temporary counter~ count bytes"},
        {output_, changes, "freed counter~ count bytes"},
        {output_, changes, "finalized counter~ count bytes"},
        {output_, changes, "peak counter~ count bytes"},
        {output_, changes, "confirmed counter~ count bytes"},
        {output_, changes, "largest_confirmed counter~ count bytes"},
        {output_, changes, "own_peak counter~ count bytes"},
        {output_, changes, "births counter~ count bytes"},
        {output_, changes, "resident counter~ count bytes"},
        {output_, changes, "promoted counter~ count bytes"},
        {output_, changes, "tenured counter~ count bytes"},
        {output_, changes, "freed_gen1 counter~ count bytes"},
        {output_, changes, "freed_gen2 counter~ count bytes"},
        {output_, changes, "weak_handles counter~ count bytes"},
        {output_, changes, "strong_handles counter~ count bytes"},
        {output_, changes, "pinned_handles counter~ count bytes"},
        {output_, changes, "dependent_handles counter~ count bytes"},
        {output_, changes, "fixed_assemblies counter~ count bytes"},
        {output_, changes, "collectible_assemblies counter~ count bytes"},
    };
    Table gcs_{
        output_, changes,
        "gcs counter generation reason escalation flags number~ time~ pause before~ survived gen0 gen1~ "
        "gen2~ loh~ poh~"};
    Table gc_totals_{output_, changes,
                     "gc_totals counter generation reason escalation flags count pause longest"};
    Table gc_pauses_{output_, changes, "gc_pauses generation at_least~ count"};
    Table failures_{output_, changes, "failures counter time count size heap_limit address_limit"};
    Table census_{output_, changes, "census type~ generation count bytes"};
    Table gauges_{output_, changes, "gauges name value"};
    Table moments_{output_, changes, "moments time kind name"};
    OwnedVector<Gauge> committed_gauges_;
};

}  // namespace mxt
