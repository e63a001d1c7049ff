// One recording, from the first counted allocation to the end of its trace.
//
// A launched process has one for good. An attached process gets a new one for each attach, and all that
// belongs to it goes with it.
#pragma once

#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/coreclr/profiler.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/session/writer.h"

namespace mxt {

// Functions that return an `int` give an errno value, or 0.
class Recording final : Writer::Source {
public:
    // Makes the current recording, and has the program's threads count for it. There must be no other. It is
    // safe inside malloc, and returns null if memory is refused.
    static Recording* start(const Options& options);

    // Destroys the current recording, which must have ended. Returns false, and leaves it, while one of its
    // threads is still waiting for the disk or the runtime.
    static bool retire();

    // For a forked child, which has none of the recording's threads, and whose locks may be held for ever.
    static void abandon();

    const Options& options() const { return options_; }

    // If this fails, the recording has ended.
    int open_file(const char* path, Existing existing);
    int move_file(const char* path) { return writer_.move_file(path); }

    // False before the file is open, after the end, and in a child after fork or vfork.
    bool is_writing() const;

    // A runtime has started in this process. Its end is then a normal one only if it shuts down.
    void note_dotnet() { is_dotnet_.store(true); }
    bool is_dotnet() const { return is_dotnet_.load(); }

    // Returns false if the runtime refuses.
    bool start_profiler();
    Profiler* profiler() const { return profiler_.load(acquire); }

    // Commands. They run one at a time.
    int take_snapshot(MomentKind kind, const char* name);
    int flush(bool collects, Text& path);
    int reset();
    void note_native_frames();

    // For --snapshot-rss. It is true once for each further growth.
    bool has_outgrown_rss_limit();

    // Brings the trace up to date. Recording goes on, as the exec may fail.
    void prepare_for_exec();

    // Ends with a full GC, so that managed "live" means reachable. `name` is that of the last moment.
    void close(const char* name);

    // Ends without a GC. It is safe to call again, in a child after fork or vfork, and in signal handlers.
    void end();

private:
    friend class CurrentRecording;

    enum class State {
        counting,  // Allocations are counted, but there is no file yet.
        writing,
        closing,  // Counting has stopped, and the last GC is under way.
        ended,
    };

    explicit Recording(const Options& options);

    void catch_up() override;
    void report(Changes& changes) override;

    template <class Command>
    int run_command(Command command);
    bool collect(const char* code, const char* when, GcOccasion occasion);
    void finish(MomentKind kind, const char* name);

    static inline std::atomic<Recording*> current_{nullptr};
    static inline std::atomic<int> users_{0};

    const Options options_;
    const pid_t process_ = getpid();
    std::atomic<State> state_{State::counting};
    std::atomic<bool> is_dotnet_{false};
    std::atomic<bool> has_native_frames_{false};
    uint64_t next_rss_limit_;
    SpinLock command_lock_;  // Keeps epochs and their moments in step.

    const LossReport losses_;
    const NativeHeap native_heap_{options_};
    Writer writer_{options_, *this};
    std::optional<Profiler> profiler_storage_;
    std::atomic<Profiler*> profiler_{nullptr};
};

// The way to the current recording from any thread. While this exists, the recording is not destroyed.
class CurrentRecording {
public:
    CurrentRecording() {
        Recording::users_.fetch_add(1);
        recording_ = Recording::current_.load();
    }
    CurrentRecording(const CurrentRecording&) = delete;
    ~CurrentRecording() { Recording::users_.fetch_sub(1); }

    explicit operator bool() const { return recording_; }
    Recording* operator->() const { return recording_; }

private:
    Recording* recording_;
};

inline bool is_writing() {
    CurrentRecording recording;
    return recording && recording->is_writing();
}

// Ends the recording, if there is one, and the threads that take commands for it. Safe wherever `end` is.
void end_recording();

}  // namespace mxt
