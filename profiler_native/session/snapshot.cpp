#include "profiler_native/session/snapshot.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include "profiler_native/coreclr/gc_handles.h"
#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/coreclr/load_contexts.h"
#include "profiler_native/coreclr/loaded_assemblies.h"
#include "profiler_native/coreclr/snapshot_gc.h"
#include "profiler_native/format/moment_tables.h"
#include "profiler_native/resident/resident.h"
#include "profiler_native/session/attachment.h"
#include "profiler_native/session/definitions.h"
#include "profiler_native/session/properties.h"
#include "profiler_native/session/recording.h"
#include "shadowstack/clr_internals/internal_calls.h"

namespace mxt {
namespace {

// While the heap is walked in place, the program stands still for as long as the command keeps it waiting.
constexpr int patience_milliseconds = 10'000;

class Pipe {
public:
    // Returns once the command has opened the other end.
    bool open() {
        constexpr int size = 1 << 20;
        use_private_descriptors();
        int ends[2];
        if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
        ::close(ends[0]);
        descriptor_ = ends[1];
        fcntl(descriptor_, F_SETPIPE_SZ, size);
        Text name;
        name.add("mixedtrace >").add_number(static_cast<uint64_t>(descriptor_));
        syscall(SYS_prctl, PR_SET_NAME, name.c_str(), 0L, 0L, 0L);
        return poll_until([this] { return has_room(0); }, patience_milliseconds * uint64_t{1000});
    }

    bool write(const void* bytes, size_t length) {
        for (auto* next = static_cast<const char*>(bytes); length;) {
            ssize_t written = ::write(descriptor_, next, length);
            if (written < 0 && (errno != EAGAIN || !has_room(patience_milliseconds))) return false;
            if (written > 0) next += written, length -= static_cast<size_t>(written);
        }
        return true;
    }

    // The thread outlives the reply by a moment, and the next snapshot must not take it for its own.
    void close() {
        syscall(SYS_prctl, PR_SET_NAME, "mixedtrace heap", 0L, 0L, 0L);
        if (descriptor_ >= 0) ::close(descriptor_);
    }

private:
    // False too while it has no reader.
    bool has_room(int milliseconds) const {
        pollfd waiting{descriptor_, POLLOUT, 0};
        return poll(&waiting, 1, milliseconds) == 1 && waiting.revents == POLLOUT;
    }

    int descriptor_ = -1;
};

class Snapshot final : public GraphReceiver {
public:
    bool open(const Blocks& declarations) override { return pipe_.open() && take(declarations); }

    bool take(const Blocks& blocks) override {
        bool is_sent = blocks.is_whole();
        blocks.for_each([&](uint16_t table, const uint8_t* payload, size_t length) {
            Blocks::Header header{static_cast<uint32_t>(length), table};
            is_sent = is_sent && pipe_.write(&header, sizeof header) && pipe_.write(payload, length);
        });
        return is_sent;
    }

    void add_notice(const char* code, const char* text) override { definitions_.add_fact(true, code, text); }

    // A counter for each type lets every view of live memory read the snapshot.
    void count(const WalkedType& type) override {
        Amount live{};
        for (int generation = 0; generation <= Census::frozen; generation++) {
            Amount amount = type.by_generation[generation];
            if (!amount.is_zero()) moment_.census(static_cast<uint32_t>(type.id), generation, amount);
            live += amount;
        }
        counters_.add(Heap::managed, type.id, size_class_of(static_cast<uint64_t>(live.bytes / live.count)));
        CounterId counter{++counter_count_};
        for (Measure measure : {Measure::allocated, Measure::confirmed}) moment_.add(measure, counter, live);
    }

    bool close(bool is_whole) override {
        bool is_sent = is_whole && send_moment();
        pipe_.close();
        return is_sent;
    }

private:
    bool send_moment() {
        moment_.commits = true;
        moment_.gauge("time.confirmed", elapsed());
        moment_.gauge("heap.limit", hard_limit_.bytes());
        ResidentMemory resident(output_, false);
        // As at a recording's closing: for a snapshot it would also take that recording's native blocks.
        resident.report(moment_, MomentKind::closing);
        GcHandles().report(moment_);
        report_assembly_counts(moment_);
        report_load_contexts(moment_);
        if (!definitions_.add_new_names()) return false;
        // These replace what a running recording says of itself.
        for (const char* key : {"snapshot", "heap_graph"}) definitions_.add_fact(false, key, "1");
        for (const char* key : {"native", "sample"}) definitions_.add_fact(false, key, "0");
        moment_.close(MomentKind::snapshot, "");
        return definitions_.add_new_strings() && take(output_.definitions) && take(output_.changes);
    }

    const GcHardLimit hard_limit_;
    Pipe pipe_;
    Output output_;
    Definitions definitions_{output_, switches.first_epoch.load()};
    MomentTables moment_{output_, 0};
    Table counters_{output_, Table::Holds::definitions, "counters heap detail size_class"};
    uint32_t counter_count_ = 0;
};

GraphOutcome take_without_recording(Snapshot& snapshot) {
    meet_running_program();
    start_clock.store(clock_microseconds(), relaxed);
    Options options;
    options.attached = true;
    options.hooks = false;
    add_process_properties(options);
    GraphOutcome outcome = take_heap_graph(snapshot, SnapshotGc::start());
    SnapshotGc::stop();
    return outcome;
}

}  // namespace

int send_snapshot(Text& problem) {
    CurrentRecording recording;
    Profiler* profiler = recording ? recording->profiler() : nullptr;
    Snapshot snapshot;
    GraphOutcome outcome =
        profiler ? take_heap_graph(snapshot, profiler->forced_gc()) : take_without_recording(snapshot);
    if (outcome.is_kept) return 0;
    problem.add(outcome.problem ? outcome.problem : "it gave up waiting for this command");
    return ECANCELED;
}

}  // namespace mxt
