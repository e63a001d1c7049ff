// Attaches to a busy program again and again.
#include "profiler_native/tests/session/program.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

FakeRuntime& dotnet = FakeRuntime::get();

int start(const TraceOnDisk& trace) {
    std::string output = "MIXEDTRACE_OUTPUT=" + trace.path;
    const char* settings[] = {output.c_str(), "MIXEDTRACE_SAMPLE=1", "MIXEDTRACE_SAMPLE_INTERVAL=512",
                              nullptr};
    return mixedtrace_start(settings);
}

}  // namespace

TEST(nothing_is_recorded_until_it_is_asked_for) {
    CHECK_EQ(dotnet.attach(), ok);
    CHECK_EQ(mixedtrace_snapshot("early"), ESRCH);
    CHECK_EQ(mixedtrace_stop(), ESRCH);
    CHECK_EQ(send_command("ready"), 0);
}

TEST(each_recording_takes_all_that_it_had_with_it) {
    BusyProgram program;
    for (int round = 0; round < 12; round++) {
        TraceOnDisk trace;
        CHECK_EQ(start(trace), 0);
        CHECK_EQ(start(trace), EBUSY);
        dotnet.allocate(true);
        CHECK(dotnet.handle_count() > 0);
        CHECK_EQ(send_command(round % 2 ? "reset" : "flush"), 0);
        CHECK_EQ(round % 3 ? mixedtrace_stop() : send_command("stop"), 0);
        CHECK(trace.is_whole());
        CHECK(poll_until([] { return send_command("ready") == 0; }, test_patience));
        CHECK_EQ(dotnet.handle_count(), 0);
    }
}

TEST(a_file_that_cannot_be_made_leaves_the_process_ready) {
    const char* settings[] = {"MIXEDTRACE_OUTPUT=/nonexistent/trace.mxt", nullptr};
    CHECK_EQ(mixedtrace_start(settings), ENOENT);
    CHECK_EQ(send_command("ready"), 0);
    CHECK_EQ(dotnet.session_count(), 0);
}

TEST(no_gc_is_forced_in_a_no_gc_region) {
    TraceOnDisk trace;
    CHECK_EQ(start(trace), 0);
    int before = dotnet.forced_gcs;
    FakeRuntime::latency_mode = 4;
    CHECK_EQ(mixedtrace_snapshot("inside"), 0);
    CHECK_EQ(mixedtrace_stop(), 0);
    FakeRuntime::latency_mode = 0;
    CHECK_EQ(dotnet.forced_gcs.load(), before);
}

TEST(the_process_can_exit_while_it_is_recorded) {
    TraceOnDisk trace;
    BusyProgram program;
    CHECK_EQ(start(trace), 0);
    dotnet.shut_down([] { dotnet.collect(1); });
    CHECK(trace.is_whole());
    CHECK_EQ(mixedtrace_stop(), ESRCH);
}
