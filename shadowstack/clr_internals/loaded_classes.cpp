#include "shadowstack/clr_internals/loaded_classes.h"

#include "shadowstack/base/futex.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {
namespace {

constexpr size_t module_slots = 256;
constexpr uint32_t most_rows = 1 << 24;
constexpr unsigned longest_chain = 1024;

// LookupMap: class IDs by row, with flags in their low bits. A module made by Reflection.Emit adds parts.
struct RowMap {
    uintptr_t next, rows;
    uint32_t count;
};

// DacEnumerableHashTable. From .NET 7 the number of buckets is in front of the buckets instead.
struct HashTable {
    uintptr_t module, heap, buckets;
    uint32_t bucket_count;
};

struct HashEntry {
    uintptr_t type, next;
};

bool peek_words(uintptr_t address, size_t count, Vector<uintptr_t>& words) {
    return count < most_rows && words.resize(count) &&
           peek_bytes(address, words.begin(), count * sizeof(uintptr_t));
}

}  // namespace

// Stops when `visit` returns false.
template <class Visit>
void LoadedClasses::for_each_entry(uintptr_t module, size_t slot, Visit visit) const {
    HashTable table;
    if (!peek(peek_word(module, slot), table) || table.module != module) return;
    uintptr_t count = table.bucket_count;
    if (has_bucket_header_) {
        count = peek_word(table.buckets);
        // Where chains end with odd numbers, the header has a third word, which is one of them.
        table.buckets += (peek_word(table.buckets, 2) & 1 ? 3 : 2) * sizeof(void*);
    }
    OwnedVector<uintptr_t> buckets;
    if (!peek_words(table.buckets, count, buckets)) return;
    for (uintptr_t next : buckets) {
        HashEntry entry;
        for (unsigned length = 0; next && !(next & 1) && length < longest_chain && peek(next, entry);
             length++) {
            if (!visit(entry.type)) return;
            next = entry.next;
        }
    }
}

LoadedClasses::LoadedClasses(unsigned runtime_version, uintptr_t core_library, uint32_t object_row)
    : has_bucket_header_(runtime_version >= 7) {
    // A hash table looks empty for an instant, while another thread moves its entries to more buckets.
    poll_until([&] { return find_layout(core_library, object_row); }, one_second / 4);
}

bool LoadedClasses::find_layout(uintptr_t core_library, uint32_t object_row) {
    // An empty map, a few words earlier, can point at whatever was allocated next. So the later match wins.
    constexpr size_t nearby = 16;
    for (size_t slot = 1; slot < (instantiations_slot_ ? instantiations_slot_ + nearby : module_slots);
         slot++) {
        RowMap map;
        if (!definitions_slot_ && peek(core_library + slot * sizeof(void*), map) && map.count > object_row &&
            is_system_object(peek_word(map.rows, object_row) & ~uintptr_t{3}, core_library)) {
            definitions_slot_ = slot;
        }
        // A module has other hash tables, for definitions and for methods.
        unsigned tries = 256;
        for_each_entry(core_library, slot, [&](uintptr_t type) {
            if (MethodTable table;
                derives_from_object(type, core_library) && table.read(type) && table.is_instantiation())
                instantiations_slot_ = slot;
            return instantiations_slot_ != slot && --tries;
        });
    }
    return is_layout_known();
}

// Interfaces have static fields too, but no base class. So the tables that were found get the looser check.
void LoadedClasses::add_definitions(uintptr_t module, Vector<uintptr_t>& classes) const {
    OwnedVector<uintptr_t> rows;
    RowMap map{definitions_slot_ ? module + definitions_slot_ * sizeof(void*) : 0, 0, 0};
    for (unsigned parts = 0; parts < longest_chain && map.next && peek(map.next, map); parts++) {
        if (!peek_words(map.rows, map.count, rows)) return;
        for (uintptr_t row : rows) {
            uintptr_t type = row & ~uintptr_t{3};
            if (MethodTable table; type && table.read(type)) classes.push(type);
        }
    }
}

void LoadedClasses::add_instantiations(uintptr_t module, Vector<uintptr_t>& classes) const {
    if (!instantiations_slot_) return;
    for_each_entry(module, instantiations_slot_, [&](uintptr_t type) {
        if (MethodTable table; table.read(type) && table.is_instantiation()) classes.push(type);
        return true;
    });
}

}  // namespace mxt
