// Times the parts of finding a stack, each beside a baseline, and prints a Markdown table.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "call_hooks.h"
#include "shadowstack/walker.h"

using namespace mxt;

namespace {

template <class Body>
double nanoseconds(int calls, Body body) {
    auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; call++) body(call);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
}

template <class Measure>
double median(Measure measure) {
    double results[9];
    for (double& result : results) result = measure();
    std::sort(std::begin(results), std::end(results));
    return results[4];
}

void print_row(const std::string& part, double ours, const char* baseline, double theirs) {
    printf("| %s | %.1f | %s | %.1f |\n", part.c_str(), ours, baseline, theirs);
}

MXT_NOINLINE void empty_function() { asm volatile(""); }

void time_hooks() {
    FrameId frame = method_frame(1);
    auto hooks = [=](int) {
        call_enter_hook(frame, 0x1000);
        call_leave_hook(0x1000);
    };
    auto calls = [](int) {
        empty_function();
        empty_function();
    };
    print_row("Hook pair", median([=] { return nanoseconds(5000000, hooks); }), "two empty calls",
              median([=] { return nanoseconds(5000000, calls); }));
}

Walker walker;
int (*unw_backtrace)(void**, int);

MXT_NOINLINE void walk() { walker.stack_of_call(caller_registers()); }

MXT_NOINLINE void backtrace() {
    void* addresses[256];
    unw_backtrace(addresses, 256);
}

// Each bit of `shape` picks the size of one frame, so that two stacks seldom have a frame in common.
template <int frame_size>
MXT_NOINLINE void descend(int depth, uint64_t shape, void (*leaf)()) {
    volatile char frame[frame_size];
    depth > 1 ? (shape & 1 ? descend<40> : descend<8>)(depth - 1, shape >> 1, leaf) : leaf();
    frame[0] = frame[1] = 0;
}

// The time to go down and up again is taken off.
double time_unwind(int depth, bool alternate, void (*leaf)()) {
    auto time = [=](void (*function)()) {
        return nanoseconds(1000000 / depth,
                           [=](int call) { descend<8>(depth, alternate ? call % 512 : 0, function); });
    };
    return median([=] { return time(leaf) - time(empty_function); });
}

// Each measurement is a fresh process, because a module is recorded only once.
template <class Body>
double time_once(Body body) {
    auto* result = static_cast<double*>(
        mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    return median([=] {
        if (fork() == 0) {
            *result = nanoseconds(1, body);
            _exit(0);
        }
        wait(nullptr);
        return *result;
    });
}

std::vector<uintptr_t> read_code_mappings() {
    std::vector<uintptr_t> starts;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; getline(maps, line);) {
        if (line.find(" r-xp ") != std::string::npos) starts.push_back(strtoull(line.c_str(), nullptr, 16));
    }
    return starts;
}

void time_module_map() {
    constexpr size_t count = 2000;
    auto page = static_cast<size_t>(getpagesize());
    auto* pages =
        static_cast<char*>(mmap(nullptr, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (size_t index = 0; index < count; index += 2) mprotect(pages + index * page, page, PROT_READ);
    std::vector<uintptr_t> code = read_code_mappings();
    double baseline = time_once([](int) { read_code_mappings(); });
    auto map_with = [&](NativeModuleId (*lookup)(uintptr_t)) {
        return time_once([&](int) { std::for_each(code.begin(), code.end(), lookup); });
    };
    std::string part = "Map of " + std::to_string(code.size()) + " modules among 2,000 mappings";
    print_row(part, map_with(native_module_at), "reading `/proc/self/maps`", baseline);
    print_row(part + ", before glibc 2.35", map_with(native_module_by_kernel), "the same", baseline);
}

}  // namespace

int main() {
    void* libunwind = dlopen("libunwind.so.8", RTLD_NOW);
    if (!libunwind) {
        fprintf(stderr, "The baseline needs libunwind: install libunwind8.\n");
        return 1;
    }
    unw_backtrace = reinterpret_cast<decltype(unw_backtrace)>(dlsym(libunwind, "unw_backtrace"));
    start_call_tree();
    walker.adopt();
    walker.show_native_frames(true);
    printf("| Part | ns | Baseline | ns |\n|---|--:|---|--:|\n");
    time_module_map();
    time_hooks();
    for (int depth : {10, 100}) {
        for (bool alternate : {false, true}) {
            print_row(
                "Unwind " + std::to_string(depth) + (alternate ? " frames, all new" : " frames, as before"),
                time_unwind(depth, alternate, walk), "`unw_backtrace`",
                time_unwind(depth, alternate, backtrace));
        }
    }
}
