#include "profiler_native/session/writer.h"

#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/format/moment_tables.h"
#include "profiler_native/format/pace.h"
#include "profiler_native/model/block.h"
#include "profiler_native/model/failures.h"
#include "profiler_native/model/given_names.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/resident/resident.h"
#include "profiler_native/session/definitions.h"

namespace mxt {
namespace {

constexpr uint64_t tick = one_second / 4;
constexpr uint64_t patience = 10 * one_second;

}  // namespace

// What the thread has written so far, and what it is about to write.
class Writer::Trace {
public:
    Trace(Writer& writer, SparePages& spare_pages) : spare_pages_(spare_pages), writer_(writer) {}

    void write_tick() {
        // In a full address space, the last spare pages are kept for the exit.
        if (writer_.error_.load() || graph_.is_open() || !spare_pages_.refill()) return;
        const TraceFile& file = writer_.file_;
        write(MomentKind::tick, "",
              holds_committed_changes_ ||
                  pace_.commits(elapsed(), file.committed_length(), file.definitions_length()));
    }

    void serve(const Request& asked) {
        // A graph takes the place of the uncommitted moment.
        if (asked.has_moment && !writer_.error_.load()) write(asked.kind, asked.name, true);
        if (asked.graph_step != GraphStep::none && !writer_.error_.load())
            writer_.graph_error_.store(graph_.take(asked.graph_step, asked.graph_blocks));
    }

private:
    void write(MomentKind kind, const char* name, bool commits) {
        graph_.drop();
        moment_.commits = commits;
        writer_.source_.report(moment_);
        report_failures(moment_);
        resident_.report(moment_, kind);
        report_mapped_changes(moment_);  // It needs the resident shares that were just read.
        bool is_complete = definitions_.add_new();
        moment_.close(kind, name);
        // Committed changes are gone from the heaps, so those of a moment that cannot be written yet must
        // wait here.
        if (!definitions_.add_new_strings() || !is_complete) {
            if (!commits && !holds_committed_changes_) output_.changes.clear();
            holds_committed_changes_ |= commits;
            return;
        }
        writer_.error_.store(writer_.file_.write(output_, commits, options_.max_file));
        note_failures_written();
        output_.definitions.clear();
        output_.changes.clear();
        holds_committed_changes_ = false;
    }

    SparePages& spare_pages_;
    Writer& writer_;
    const Options& options_ = writer_.options_;
    const uint32_t first_epoch_ = switches.first_epoch.load();
    Output output_;
    Definitions definitions_{output_, first_epoch_};
    MomentTables moment_{output_, first_epoch_};
    ResidentMemory resident_{output_, options_.samples_objects()};
    GraphDraft graph_{writer_.file_, options_.max_file};
    Pace pace_{options_.max_file};
    bool holds_committed_changes_ = false;
};

void Writer::serve_requests(SparePages& spare_pages) {
    Trace trace(*this, spare_pages);
    // The first tick comes early, so that even a brief run that is killed leaves something.
    for (uint64_t next_tick = clock_microseconds() + tick / 5;;) {
        uint32_t waking = wakings_.get();
        source_.catch_up();
        uint64_t now = clock_microseconds();
        if (requested_.get() != served_.get()) {
            trace.serve(request_);
            served_.advance();
        } else if (is_stopping_.load()) {
            return trace.serve(last_request_);
        } else if (now < next_tick) {
            wakings_.wait_for(waking + 1, next_tick - now);
        } else {
            next_tick = now + tick;
            Birth::now.store(Birth::encode(static_cast<uint64_t>(elapsed()) / 1000), relaxed);
            trace.write_tick();
        }
    }
}

// The file is created here, so that this thread's private descriptor is the only one.
void Writer::run() {
    use_private_descriptors();
    {
        SparePages spare_pages;  // Before the program goes on, since it may take the address space at once.
        error_.store(file_.create(wanted_path_, existing_));
        note_failures_can_be_written(!error_.load());
        served_.advance();
        if (!error_.load()) serve_requests(spare_pages);
    }
    note_failures_can_be_written(false);
    file_.close();
    stopped_.advance();
    is_running_.store(false);
}

int Writer::wait_until_served() {
    return served_.wait_for(requested_.get(), patience) ? error_.load() : ETIMEDOUT;
}

int Writer::ask(const Request& request) {
    WaitingForWriter waiting;
    if (!lock_within(request_lock_, patience)) return ETIMEDOUT;
    // An earlier request may have outlasted its caller's patience.
    int error = is_stopping_.load() ? ESRCH : wait_until_served();
    if (!error) {
        request_ = request;
        requested_.advance();
        wakings_.advance();
        error = wait_until_served();
    }
    request_lock_.unlock();
    return error;
}

int Writer::start(const char* path, Existing existing) {
    wanted_path_ = text_of(intern_string(path));
    existing_ = existing;
    requested_.advance();
    is_running_.store(true);
    int error = thread_.start();
    if (error) is_running_.store(false);
    if (!error) error = wait_until_served();
    if (error) is_stopping_.store(true);
    return error;
}

int Writer::write_moment(MomentKind kind, const char* name) {
    return ask({true, kind, text_of(intern_given_name(name, "")), GraphStep::none, nullptr});
}

int Writer::write_graph(GraphStep step, const Blocks* blocks) {
    int error = ask({step == GraphStep::open, MomentKind::tick, "", step, blocks});
    return error ? error : graph_error_.load();
}

// It takes no lock, since it can come from a signal handler that has interrupted another request.
int Writer::stop(MomentKind kind, const char* name) {
    WaitingForWriter waiting;
    last_request_ = {true, kind, name, GraphStep::none, nullptr};
    is_stopping_.store(true);
    wakings_.advance();
    return stopped_.wait_for(1, patience) ? error_.load() : ETIMEDOUT;
}

}  // namespace mxt
