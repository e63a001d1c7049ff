#include <limits.h>
#include <link.h>
#include <sys/mman.h>

#include <set>
#include <string>
#include <thread>

#include "shadowstack/base/peek.h"
#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

constexpr NativeModuleId (*lookups[])(uintptr_t) = {native_module_at, native_module_by_kernel};

bool same_file(const char* left, const char* right) {
    char left_path[PATH_MAX], right_path[PATH_MAX];
    return left[0] == '/' && realpath(left, left_path) && realpath(right, right_path) &&
           strcmp(left_path, right_path) == 0;
}

}  // namespace

TEST(the_executable_has_its_path) {
    for (auto lookup : lookups) {
        NativeModuleId id = lookup(reinterpret_cast<uintptr_t>(&same_file));
        CHECK(id != NativeModuleId{} && static_cast<uint32_t>(id) <= last_native_module());
        CHECK(same_file(native_module(id).path, "/proc/self/exe"));
    }
}

TEST(other_memory_is_in_no_module) {
    void* code = mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (auto lookup : lookups) {
        for (uintptr_t address : {reinterpret_cast<uintptr_t>(code), uintptr_t{0}, UINTPTR_MAX}) {
            CHECK_EQ(lookup(address), 0);
            CHECK_EQ(lookup(address), 0);
        }
    }
}

TEST(code_between_the_segments_of_a_module_is_not_part_of_it) {
    auto page = static_cast<size_t>(getpagesize());
    struct {
        ElfW(Ehdr) header;
        ElfW(Phdr) segments[2];
    } file{};
    memcpy(file.header.e_ident, ELFMAG, SELFMAG);
    file.header.e_phoff = sizeof file.header;
    file.header.e_phnum = 2;
    for (auto& segment : file.segments) segment.p_type = PT_LOAD, segment.p_memsz = page;
    file.segments[0].p_flags = PF_X;
    file.segments[1].p_vaddr = 2 * page;
    FILE* stream = tmpfile();
    CHECK_EQ(write(fileno(stream), &file, sizeof file), sizeof file);
    void* pages = mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mmap(pages, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, fileno(stream), 0) == pages);
    fclose(stream);
    auto start = reinterpret_cast<uintptr_t>(pages);
    CHECK(native_module_by_kernel(start + 8) != NativeModuleId{});
    CHECK_EQ(native_module_by_kernel(start + page + 8), 0);
}

TEST(a_relative_path_survives_a_change_of_directory) {
    std::string path = untabled_plugin_path;
    size_t slash = path.rfind('/');
    CHECK_EQ(chdir(path.substr(0, slash).c_str()), 0);
    Plugin plugin(("." + path.substr(slash)).c_str());
    CHECK_EQ(chdir("/"), 0);
    CHECK(same_file(native_module(native_module_at(plugin.address())).path, untabled_plugin_path));
    plugin.unload();
}

TEST(a_library_is_described_and_outlives_its_unload) {
    for (auto lookup : lookups) {
        Plugin plugin(small_plugin_path);
        const NativeModule& module = native_module(lookup(plugin.address()));
        Dl_info info;
        CHECK(dladdr(reinterpret_cast<void*>(plugin.address()), &info));
        CHECK_EQ(module.start, reinterpret_cast<uintptr_t>(info.dli_fbase));
        CHECK_EQ(module.bias, module.start);
        CHECK(module.unwind_index > module.start && module.unwind_index < module.end);
        CHECK_EQ(module.unloaded_at.load(), 0);
        uint32_t generation = code_generation;
        plugin.unload();
        CHECK(code_generation != generation);
        CHECK(same_file(module.path, small_plugin_path));
        // musl never unloads.
        CHECK(module.unloaded_at != 0 || is_readable(module.start));
    }
}

TEST(an_unload_that_nobody_reported_leaves_no_old_name) {
    for (auto lookup : lookups) {
        for (int round = 0; round < 6; round++) {
            const char* path = round % 2 ? small_plugin_path : large_plugin_path;
            Plugin plugin(path);
            CHECK(same_file(native_module(lookup(plugin.address())).path, path));
            dlclose(plugin.handle);
        }
    }
}

TEST(loads_racing_with_unloads_get_their_own_names) {
    static thread_local NodeId taken;
    static std::atomic<size_t> place_count;
    auto churn = [](const char* path) {
        std::set<uintptr_t> places;
        for (int round = 0; round < 500; round++) {
            Plugin plugin(path);
            places.insert(plugin.address());
            plugin.call_back([] { taken = take_stack(); });
            std::vector<FrameId> stack = frames_of(taken);
            CHECK(!is_cut(taken));
            CHECK(std::any_of(stack.begin(), stack.end(), [=](FrameId frame) {
                return same_file(native_module(frames[frame].module).path, path);
            }));
            plugin.unload();
        }
        place_count += places.size();
    };
    std::thread other(churn, small_plugin_path);
    churn(large_plugin_path);
    other.join();
    // A library that returns to its place is the same module. An emulator may never reuse a place.
    CHECK(last_native_module() < place_count + 50);
}

TEST(peeking_stops_at_unreadable_memory_and_keeps_errno) {
    auto page = static_cast<size_t>(getpagesize());
    auto* pages = static_cast<char*>(
        mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages + page, page, PROT_NONE);
    pages[page - 1] = 42;
    uintptr_t edge = reinterpret_cast<uintptr_t>(pages + page);
    char byte;
    uint16_t pair;
    errno = EXDEV;
    CHECK(is_readable(edge - 1) && !is_readable(edge) && !is_readable(0));
    CHECK(peek(edge - 1, byte) && byte == 42);
    CHECK(!peek(edge - 1, pair));
    CHECK_EQ(errno, EXDEV);
}
