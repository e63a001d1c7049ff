#include "profiler_native/session/writer.h"

#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/coreclr/runtime_walk.h"
#include "profiler_native/format/moment_tables.h"
#include "profiler_native/format/pace.h"
#include "profiler_native/heaps/managed/managed_heap.h"
#include "profiler_native/heaps/managed/sampled_objects.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/resident/resident.h"
#include "profiler_native/session/definitions.h"
#include "profiler_native/session/session.h"
#include "shadowstack/shadow_stack.h"

namespace mxt {
namespace {

constexpr uint64_t tick = one_second / 4;
constexpr uint64_t patience = 10 * one_second;

struct Request {
    const char* kind;
    const char* name;
    bool is_last;
    GraphStep graph_step = GraphStep::none;
    const Blocks* graph_blocks = nullptr;
};

TraceFile file;
SpinLock request_lock;
Request request;
FutexCounter requested;
FutexCounter served;
FutexCounter wakings;
std::atomic<int> last_error{0};
std::atomic<int> graph_error{0};

void report_process(Changes& changes) {
    changes.gauge("tracer.bytes", static_cast<int64_t>(mapped_bytes()));
    changes.gauge("paused", switches.paused.load(relaxed));
    for (int kind = 0; kind < static_cast<int>(Loss::kinds); kind++) {
        changes.gauge(loss_gauge_names[kind], static_cast<int64_t>(losses[kind].load(relaxed)));
    }
    changes.gauge("lost.calls_past_memory_cap", static_cast<int64_t>(lost_shadow_entries.load(relaxed)));
}

class Trace {
public:
    void write(const char* kind, const char* name, bool commits) {
        graph_.drop();
        moment_.commits = commits;
        options.samples_objects() ? sampled_objects.report(moment_) : managed_heap.report(moment_);
        report_native_changes(moment_);
        resident_.report(moment_, kind);
        report_mapped_changes(moment_);
        report_collections(moment_);
        report_stack_checks(moment_);
        report_process(moment_);
        bool is_complete = definitions_.add_new();
        moment_.close(intern_string(kind), intern_string(name));
        // Committed changes are gone from the heaps, so those of a moment that cannot be written yet must
        // wait here.
        if (!definitions_.add_new_strings() || !is_complete) {
            if (!commits && !holds_committed_changes_) output_.changes.clear();
            holds_committed_changes_ |= commits;
            return;
        }
        last_error.store(file.write(output_, commits, options.max_file));
        output_.definitions.clear();
        output_.changes.clear();
        holds_committed_changes_ = false;
    }

    void write_tick() {
        if (graph_.is_open()) return;
        write("tick", "",
              holds_committed_changes_ ||
                  pace_.commits(elapsed(), file.committed_length(), file.definitions_length()));
    }

    void serve(const Request& asked) {
        // A graph takes the place of the uncommitted moment.
        if (*asked.kind) write(asked.kind, asked.name, true);
        if (asked.graph_step != GraphStep::none && !last_error.load())
            graph_error.store(graph_.take(asked.graph_step, asked.graph_blocks));
    }

private:
    Output output_;
    Definitions definitions_{output_};
    MomentTables moment_{output_};
    ResidentMemory resident_{output_};
    GraphDraft graph_{file};
    Pace pace_{options.max_file};
    bool holds_committed_changes_ = false;
};

// The first request is to create the file, so that this thread's private descriptor is the only one.
Existing existing_file;

void run() {
    use_private_descriptors();
    last_error.store(file.create(request.name, existing_file));
    bool is_last = last_error.load() != 0;
    if (is_last) file.close();
    uint32_t done = served.advance();
    Trace trace;
    // The first tick comes early, so that even a brief run that is killed leaves something.
    for (uint64_t next_tick = clock_microseconds() + tick / 5; !is_last;) {
        uint32_t waking = wakings.get();
        managed_heap.catch_up();
        uint64_t now = clock_microseconds();
        if (requested.get() != done) {
            is_last = request.is_last;
            if (!last_error.load()) trace.serve(request);
            if (is_last) file.close();
            done = served.advance();
        } else if (now < next_tick) {
            wakings.wait_for(waking + 1, next_tick - now);
        } else {
            next_tick = clock_microseconds() + tick;
            Birth::now.store(Birth::encode(static_cast<uint64_t>(elapsed()) / 1000), relaxed);
            if (!last_error.load()) trace.write_tick();
        }
    }
}

constexpr OwnThread writer_thread{"mixedtrace", run};

int wait_until_served() { return served.wait_for(requested.get(), patience) ? last_error.load() : ETIMEDOUT; }

int ask(Request next) {
    if (!lock_within(request_lock, patience)) return ETIMEDOUT;
    // An earlier request may have outlasted its caller's patience.
    int error = wait_until_served();
    if (error != ETIMEDOUT) {
        request = next;
        requested.advance();
        wake_writer();
        error = wait_until_served();
    }
    request_lock.unlock();
    return error;
}

}  // namespace

int start_writer(const char* path, Existing existing) {
    request = {"", text_of(intern_string(path)), false};
    existing_file = existing;
    requested.advance();
    int error = writer_thread.start();
    return error ? error : wait_until_served();
}

void wake_writer() { wakings.advance(); }

const char* trace_path() { return file.path(); }

int move_trace(const char* path) { return file.move_to(path); }

int write_moment(const char* kind, const char* name) {
    return ask({kind, text_of(intern_string(name)), false});
}

int write_graph(GraphStep step, const Blocks* blocks) {
    if (!is_writing()) return ESRCH;
    int error = ask({step == GraphStep::open ? "tick" : "", "", false, step, blocks});
    return error ? error : graph_error.load();
}

int stop_writer(const char* kind) { return ask({kind, "", true}); }

}  // namespace mxt
