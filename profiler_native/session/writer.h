// The thread that brings the trace up to date. It alone touches the file's contents.
#pragma once

#include "profiler_native/format/graph_draft.h"
#include "profiler_native/model/measures.h"
#include "profiler_native/model/moments.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/own_thread.h"

namespace mxt {

// Functions that return an `int` give an errno value, or 0. They wait for the thread, but not for ever: a
// disk that hangs must not hang the program.
class Writer final : public GraphSink {
public:
    // Where the figures come from. Both functions are called on the writer's thread.
    class Source {
    public:
        // Work that was put off so that the program could run on. It is done whenever `wakings` advances.
        virtual void catch_up() = 0;
        virtual void report(Changes& changes) = 0;

    protected:
        ~Source() = default;
    };

    Writer(const Options& options, Source& source) : options_(options), source_(source) {}

    int start(const char* path, Existing existing);
    int move_file(const char* path) { return file_.move_to(path); }
    const char* path() const { return file_.path(); }
    FutexCounter& wakings() { return wakings_; }

    // Commits a moment, and waits until it is in the file.
    int write_moment(MomentKind kind, const char* name = "");
    int write_graph(GraphStep step, const Blocks* blocks = nullptr) override;

    // Commits the last moment, after which the thread ends.
    int stop(MomentKind kind, const char* name);
    bool is_idle() const { return !is_running_.load(); }

private:
    class Trace;

    struct Request {
        bool has_moment;
        MomentKind kind;
        const char* name;  // Interned, as the request can outlast its caller's patience.
        GraphStep graph_step;
        const Blocks* graph_blocks;
    };

    void run();
    void serve_requests(SparePages& spare_pages);
    int ask(const Request& request);
    int wait_until_served();

    const Options& options_;
    Source& source_;
    TraceFile file_;
    const char* wanted_path_ = nullptr;
    Existing existing_ = Existing::keep;

    SpinLock request_lock_;
    Request request_{};
    FutexCounter requested_;
    FutexCounter served_;
    FutexCounter wakings_;
    Request last_request_{};
    std::atomic<bool> is_stopping_{false};
    std::atomic<bool> is_running_{false};
    FutexCounter stopped_;
    std::atomic<int> error_{0};
    std::atomic<int> graph_error_{0};
    const OwnThread thread_ = OwnThread::running<&Writer::run>("mixedtrace", this);
};

}  // namespace mxt
