// A busy program on the fake runtime, and the two tools that these tests look at it with.
#pragma once

#include <fcntl.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/mixedtrace.h"
#include "profiler_native/session/channel.h"
#include "profiler_native/tests/session/fake_runtime.h"
#include "shadowstack/base/futex.h"
#include "shadowstack/tests/check.h"

namespace mxt::testing {

inline constexpr uint64_t test_patience = 120 * one_second;

// Threads that do all that a program can do to a recording, for as long as this exists.
class BusyProgram {
public:
    BusyProgram() {
        FakeRuntime& runtime = FakeRuntime::get();
        for (int thread = 0; thread < 2; thread++) {
            repeat(100, [&] {
                char block[2];
                runtime.allocate(false);
                if (is_due(1000)) count_allocation(block, 1000, caller_registers().pc, caller_registers());
                note_free(block);
            });
        }
        repeat(2000, [&] { runtime.collect(0); });
        repeat(3000, [&] { runtime.run_other_session(), runtime.unload_dynamic_method(); });
        repeat(5000, [] { mixedtrace_snapshot("busy"), mixedtrace_set_label("label"); });
        repeat(7000, [] { mixedtrace_set_native_frames(1), mixedtrace_resume(); });
    }

    ~BusyProgram() {
        is_running_ = false;
        for (std::thread& thread : threads_) thread.join();
    }

private:
    void repeat(int rest_in_microseconds, std::function<void()> step) {
        threads_.emplace_back([=] {
            for (; is_running_; std::this_thread::sleep_for(std::chrono::microseconds(rest_in_microseconds)))
                step();
        });
    }

    std::atomic<bool> is_running_{true};
    std::vector<std::thread> threads_;
};

// Sends a verb as `mixedtrace ctl` does, and returns the reply's errno value.
inline int send_command(const char* verb) {
    namespace fs = std::filesystem;
    fs::path board_path;
    CHECK(poll_until(
        [&] {
            std::error_code error;
            for (const auto& task : fs::directory_iterator("/proc/self/task")) {
                for (const auto& file : fs::directory_iterator(task.path() / "fd", error)) {
                    if (fs::read_symlink(file, error).string().find("mixedtrace-control") !=
                        std::string::npos)
                        board_path = file;
                }
            }
            return !board_path.empty() && fs::file_size(board_path, error) > 0;
        },
        test_patience));
    ControlBoard board;
    auto read_board = [&] { std::ifstream(board_path).read(reinterpret_cast<char*>(&board), sizeof board); };
    read_board();
    ControlRequest request{board.ticket + 1, {}};
    strcpy(request.words, verb);
    int pipe = open((board_path.parent_path() / std::to_string(board.pipe)).c_str(), O_WRONLY);
    CHECK(write(pipe, &request, sizeof request) == sizeof request && close(pipe) == 0);
    CHECK(poll_until([&] { return read_board(), board.ticket == request.ticket; }, test_patience));
    return board.error;
}

// A path for a trace, which is removed afterwards.
class TraceOnDisk {
public:
    ~TraceOnDisk() { std::filesystem::remove(path); }

    // Whether all of it is committed, without an error. See docs/format.md.
    bool is_whole() const {
        struct {
            char magic[8];
            uint32_t version, error;
            uint64_t committed_length;
        } header{};
        std::ifstream(path).read(reinterpret_cast<char*>(&header), sizeof header);
        return !header.error && header.committed_length > sizeof header &&
               header.committed_length == std::filesystem::file_size(path);
    }

    const std::string path =
        std::filesystem::temp_directory_path() / ("mixedtrace-test-" + std::to_string(getpid()) + ".mxt");
};

}  // namespace mxt::testing
