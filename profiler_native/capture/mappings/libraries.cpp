#include "profiler_native/capture/mappings/libraries.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>

#include "profiler_native/capture/mappings/callers.h"
#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/model/block.h"
#include "shadowstack/base/peek.h"

// dlopen looks at its return address, so a wrapper cannot wait for the result. Requests are therefore matched
// with libraries afterwards, by file name. The loader's list is read without its lock, which a thread could
// hold while it waits for the writer, or leave held in a forked child.

namespace mxt {
namespace {

// The name's hash above the counter. The newest requests overwrite the oldest.
constexpr uint32_t request_capacity = 1024;
std::atomic<uint64_t> requests[request_capacity];
std::atomic<uint32_t> request_count{0};
uint32_t requests_before_last_update;

struct Library {
    uintptr_t dynamic;
    uint32_t name;
    bool is_present;
    Range range;
};
Vector<Library> libraries;

uint32_t hash_file_name(const char* path) {
    uint64_t hash = 0;
    for (; *path; path++) hash = *path == '/' ? 0 : mix(hash + static_cast<uint8_t>(*path));
    return static_cast<uint32_t>(hash >> 32);
}

uint32_t hash_file_name_at(uintptr_t address) {
    char path[1024];
    size_t head = std::min<size_t>(sizeof path - 1, smallest_page - address % smallest_page);
    if (!peek_bytes(address, path, head)) return 0;
    if (!memchr(path, 0, head) && !peek_bytes(address + head, path + head, sizeof path - 1 - head)) return 0;
    path[sizeof path - 1] = 0;
    return hash_file_name(path);
}

// The first request for that name among those from number `first` on. Later ones found it loaded.
bool find_request(uint32_t name, uint32_t first, CounterId& counter) {
    uint32_t count = request_count.load(acquire);
    for (uint32_t number = count - std::min(count - first, request_capacity); number != count; number++) {
        uint64_t request = requests[number % request_capacity].load(acquire);
        if (request >> 32 != name) continue;
        counter = CounterId{static_cast<uint32_t>(request)};
        return true;
    }
    return false;
}

Range charge(uintptr_t dynamic, CounterId request) {
    NativeModuleId id = request == CounterId{} ? NativeModuleId{} : native_module_by_kernel(dynamic);
    if (id == NativeModuleId{}) return {};
    const NativeModule& module = native_module(id);
    Pages pages(reinterpret_cast<void*>(module.start), module.end - module.start);
    CounterKey key = counters[request].key;
    key.detail = static_cast<uint32_t>(id);
    key.size_class = size_class_of(pages.end - pages.start);
    Range range{pages.start, pages.end, 0, {}, id, Birth::now.load(relaxed), Part::files, true};
    charge_library(range, counter_of(key));
    return range;
}

// The executable's entry. The loader leaves its address for debuggers.
uintptr_t first_link() {
    uintptr_t first = 0;
    auto* segments = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
    uintptr_t bias = 0;
    for (auto* segment = segments; segment != segments + getauxval(AT_PHNUM); segment++) {
        if (segment->p_type == PT_PHDR) bias = reinterpret_cast<uintptr_t>(segments) - segment->p_vaddr;
        if (segment->p_type != PT_DYNAMIC) continue;
        ElfW(Dyn) entry;
        r_debug debug;
        for (uintptr_t at = bias + segment->p_vaddr; peek(at, entry) && entry.d_tag; at += sizeof entry) {
            if (entry.d_tag == DT_DEBUG && peek(entry.d_un.d_ptr, debug))
                first = reinterpret_cast<uintptr_t>(debug.r_map);
        }
    }
    return first;
}

// What was there before the first request is nobody's, even if a request names it.
std::atomic<unsigned> links_before_requests{0};
constexpr unsigned longest_list = 1 << 16;

unsigned count_links() {
    unsigned count = 0;
    link_map link;
    for (uintptr_t at = first_link(); peek(at, link) && count < longest_list; count++)
        at = reinterpret_cast<uintptr_t>(link.l_next);
    return count;
}

}  // namespace

void note_dlopen(const char* path, const Registers& from) {
    if (!request_count.load(relaxed)) links_before_requests.store(count_links(), relaxed);
    uint64_t request =
        uint64_t{hash_file_name(path)} << 32 | static_cast<uint32_t>(mapping_counter({}, 0, from));
    requests[request_count.fetch_add(1, release) % request_capacity].store(request, release);
}

void update_libraries() {
    uint32_t count = request_count.load(acquire);
    if (!count) return;
    for (Library& library : libraries) library.is_present = false;
    CounterId request{};
    link_map link;
    static uintptr_t first = 0;
    uintptr_t at = first ? first : first = first_link();
    for (unsigned seen = 0; at; at = reinterpret_cast<uintptr_t>(link.l_next)) {
        if (!peek(at, link) || ++seen > longest_list) return;
        if (seen <= links_before_requests.load(relaxed)) continue;
        auto dynamic = reinterpret_cast<uintptr_t>(link.l_ld);
        uint32_t name = hash_file_name_at(reinterpret_cast<uintptr_t>(link.l_name));
        Library* known = std::find_if(libraries.begin(), libraries.end(), [&](const Library& library) {
            return library.dynamic == dynamic && library.name == name;
        });
        if (known != libraries.end()) {
            known->is_present = true;
            request = {};
        } else if (dynamic) {
            // One that nobody asked for follows the library that needs it. A request can precede the
            // last update by the time that loading took.
            if (!find_request(name, requests_before_last_update, request)) find_request(name, 0, request);
            if (libraries.reserve(libraries.size() + 1))
                libraries.push_reserved({dynamic, name, true, charge(dynamic, request)});
        }
    }
    requests_before_last_update = count;
    size_t kept = 0;
    for (const Library& library : libraries) {
        if (library.is_present) libraries[kept++] = library;
        if (!library.is_present) release_library(library.range);
    }
    libraries.shorten(kept);
}

AccountId library_account_at(uintptr_t address) {
    for (const Library& library : libraries) {
        if (address >= library.range.start && address < library.range.end) return library.range.account;
    }
    return {};
}

}  // namespace mxt
