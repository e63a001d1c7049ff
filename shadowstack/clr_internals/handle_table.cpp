#include "shadowstack/clr_internals/handle_table.h"

#include <algorithm>
#include <iterator>

#include "shadowstack/base/elf_image.h"
#include "shadowstack/base/vector.h"
#include "shadowstack/clr_internals/method_table.h"
#include "shadowstack/clr_internals/runtime_library.h"

// The layouts are those of handletablepriv.h, objecthandle.h and gchandletableimpl.h in the runtime.

namespace mxt {
namespace {

struct __attribute__((packed)) SegmentHeader {
    uint32_t generations[HandleSegment::blocks];
    uint8_t chains[HandleSegment::blocks];
    uint64_t free_slots[HandleSegment::blocks];
    HandleType types[HandleSegment::blocks];
    uint8_t user_data_and_locks[2 * HandleSegment::blocks];
    uint8_t rest[128];  // Six bytes for each type of handle, and then the links.
};

struct Links {
    uintptr_t next_segment;
    uintptr_t table;
};

struct Table {
    uintptr_t address;
    uintptr_t first_segment_slot;
};

std::atomic<bool> is_found{false};  // From then on, the next three do not change.
Vector<Table> tables;
size_t links_offset;  // In a segment.
uintptr_t store_methods;

Links links_of(uintptr_t segment) {
    Links links;
    return segment % HandleSegment::size == 0 && peek(segment + links_offset, links) ? links : Links{};
}

// The place of a table's list of segments, and the number of handle types, depend on the version.
bool add_table(uintptr_t address) {
    uintptr_t words[32];
    if (!peek(address, words)) return false;
    if (std::any_of(tables.begin(), tables.end(), [=](Table& known) { return known.address == address; }))
        return false;
    size_t known_offset = links_offset;
    for (size_t types = 12; types <= 16; types++) {
        links_offset = offsetof(SegmentHeader, rest) + 6 * types;
        if (known_offset && links_offset != known_offset) continue;
        for (size_t index = 0; index < std::size(words); index++) {
            if (words[index] && links_of(words[index]).table == address)
                return tables.push({address, address + index * sizeof(void*)});
        }
    }
    links_offset = known_offset;
    return false;
}

// A table starts with caches of free handles, of 128 words for each type. An unused word of them is 0.
bool read_cached_handles(const Table& table, Vector<uintptr_t>& cached) {
    constexpr size_t words = 9 * 128;
    if (!cached.resize(words) || !peek_bytes(table.address, cached.begin(), words * sizeof(void*)))
        return false;
    cached.shorten(static_cast<size_t>(std::remove(cached.begin(), cached.end(), 0) - cached.begin()));
    // Without a comparison, libc++ would call its compiled sort, which the recorder does not link.
    std::sort(cached.begin(), cached.end(), [](auto left, auto right) { return left < right; });
    return true;
}

void describe(HandleSegment& segment, const SegmentHeader& header, const Vector<uintptr_t>& cached) {
    for (size_t block = 0; block < HandleSegment::blocks; block++) {
        segment.types[block] = header.types[block];
        // The higher types mark free blocks, and those with the second halves of dependent handles.
        segment.used[block] =
            header.types[block] <= HandleType::weak_interior ? ~header.free_slots[block] : 0;
    }
    for (uintptr_t* handle = std::lower_bound(cached.begin(), cached.end(), segment.block_address(0));
         handle != cached.end() && *handle - segment.start < HandleSegment::size; handle++) {
        size_t slot = segment.slot_of(*handle);
        segment.used[slot / HandleSegment::block_handles] &=
            ~(uint64_t{1} << slot % HandleSegment::block_handles);
    }
}

enum StoreMethod { create_of_type = 2, create_dependent = 5, store_method_count = 8 };

uintptr_t original_methods[store_method_count];
std::atomic<HandleObserver*> current_observer{nullptr};

template <StoreMethod method, class Argument>
uintptr_t create_and_tell(void* store, uintptr_t object, Argument argument) {
    uintptr_t handle = reinterpret_cast<uintptr_t (*)(void*, uintptr_t, Argument)>(original_methods[method])(
        store, object, argument);
    if (HandleObserver* observer = current_observer.load(acquire); observer && handle)
        observer(handle, method == create_dependent ? HandleType::dependent : HandleType(argument), object);
    return handle;
}

}  // namespace

// The map of tables is a list of buckets, with a link to the next list and its length. The first bucket is
// the only one, and lies just after the pointer to the store's methods.
void find_handle_table() {
    constexpr uint32_t buckets_in_list = 10;
    if (has_handle_table()) return;
    ElfImage image = ElfImage::holding(runtime_address());
    image.find_word([&](const uintptr_t* word, size_t words_after) MXT_UNCHECKED {
        if (words_after < 2 || !word[0] || word[1] || static_cast<uint32_t>(word[2]) != buckets_in_list)
            return false;
        uintptr_t bucket = peek_word(word[0]), list = peek_word(bucket);
        for (size_t index = 0; add_table(peek_word(list, index));) index++;
        if (!tables.empty()) store_methods = peek_word(bucket - sizeof(void*));
        return !tables.empty();
    });
    bool are_methods = image.holds(store_methods, PF_R, sizeof original_methods) &&
                       peek(store_methods, original_methods) &&
                       std::all_of(original_methods, std::end(original_methods),
                                   [&](uintptr_t method) { return image.holds(method, PF_X); });
    if (!are_methods) store_methods = 0;
    is_found.store(!tables.empty(), release);
}

bool has_handle_table() { return is_found.load(acquire); }

bool is_handle_segment(uintptr_t address) {
    if (!has_handle_table()) return false;
    uintptr_t owner = links_of(address).table;
    return std::any_of(tables.begin(), tables.end(), [=](Table& table) { return table.address == owner; });
}

bool for_each_handle_segment(void (*visit)(const HandleSegment&, void*), void* data) {
    constexpr size_t most_segments = 1 << 20;  // A list that changes meanwhile could lead in a circle.
    if (!has_handle_table()) return false;
    OwnedVector<uintptr_t> cached;
    SegmentHeader header;
    HandleSegment segment;
    size_t count = 0;
    for (const Table& table : tables) {
        if (!read_cached_handles(table, cached)) return false;
        for (segment.start = peek_word(table.first_segment_slot); segment.start;) {
            if (++count > most_segments || !peek(segment.start, header)) return false;
            Links links;
            memcpy(&links, reinterpret_cast<const char*>(&header) + links_offset, sizeof links);
            if (links.table != table.address) return false;
            describe(segment, header, cached);
            visit(segment, data);
            segment.start = links.next_segment;
        }
    }
    return true;
}

bool watch_new_handles(HandleObserver* observer) {
    if (!store_methods) return false;
    current_observer.store(observer, release);
    ElfImage image = ElfImage::holding(store_methods);
    auto change = [&](StoreMethod method, auto* replacement) {
        auto& place = reinterpret_cast<std::atomic<uintptr_t>*>(store_methods)[method];
        uintptr_t ours = reinterpret_cast<uintptr_t>(replacement), original = original_methods[method];
        return observer ? image.replace(place, original, ours) : image.replace(place, ours, original);
    };
    return change(create_of_type, create_and_tell<create_of_type, int32_t>) &&
           change(create_dependent, create_and_tell<create_dependent, uintptr_t>);
}

}  // namespace mxt
