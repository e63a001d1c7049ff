// Records a busy program exactly, from its start to its exit.
#include <signal.h>

#include "profiler_native/capture/native_blocks.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/session/signals.h"
#include "profiler_native/tests/session/program.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

FakeRuntime& dotnet = FakeRuntime::get();
const TraceOnDisk trace;
std::atomic<int> stop_requests{0};

}  // namespace

TEST(commands_work_while_the_program_is_busy) {
    setenv("MIXEDTRACE_OUTPUT", trace.path.c_str(), true);
    setenv("MIXEDTRACE_STACKS", "unwind", true);
    CHECK_EQ(dotnet.load_at_launch(), ok);
    BusyProgram program;
    for (int round = 0; round < 5; round++) {
        for (const char* verb : {"snapshot", "pause", "resume", "reset", "flush"})
            CHECK_EQ(send_command(verb), 0);
        dotnet.allocate(true);
    }
    CHECK(dotnet.forced_gcs >= 5);
    CHECK_EQ(send_command("start"), EBUSY);
    CHECK_EQ(send_command("nonsense"), ENOSYS);
}

TEST(a_free_counts_while_the_recorder_calls_the_runtime) {
    alignas(16) static char block[64];
    Registers from = caller_registers();
    count_allocation(block, sizeof block, from.pc, from);
    Block followed;
    CHECK(begin_free(block, followed));
    end_free(followed, false);
    {
        ReentryGuard guard;
        Untracked untracked;
        count_free(block);
    }
    CHECK(!begin_free(block, followed));
    CHECK_EQ(losses[static_cast<int>(Loss::calls_in_signal_handlers)].load(), 0);
}

TEST(a_request_to_stop_does_not_wait_for_a_snapshot_that_never_ends) {
    struct sigaction action = {};
    action.sa_handler = [](int) { stop_requests++; };
    sigaction(SIGTERM, &action, nullptr);
    watch_stop_requests({});
    int before = dotnet.forced_gcs;
    dotnet.are_forced_gcs_stuck = true;
    std::thread snapshot([] { send_command("snapshot"); });
    CHECK(poll_until([=] { return dotnet.forced_gcs > before; }, test_patience));
    raise(SIGTERM);
    CHECK_EQ(stop_requests.load(), 0);
    CHECK(poll_until([] { return stop_requests > 0; }, test_patience / 2));
    dotnet.are_forced_gcs_stuck = false;
    snapshot.join();
    CHECK_EQ(send_command("flush"), 0);
    CHECK_EQ(stop_requests.load(), 1);
}

TEST(gcs_are_followed_to_the_very_end) {
    BusyProgram program;
    dotnet.shut_down([] {
        for (uint32_t depth = 0; depth <= 2; depth++) dotnet.collect(depth);
    });
    CHECK(trace.is_whole());
    CHECK_EQ(losses[static_cast<int>(Loss::collections_not_followed)].load(), 0);
    CHECK_EQ(mixedtrace_snapshot("late"), ESRCH);
}
