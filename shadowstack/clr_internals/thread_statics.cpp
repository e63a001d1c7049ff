#include "shadowstack/clr_internals/thread_statics.h"

namespace mxt {
namespace {

constexpr size_t thread_slots = 192;
constexpr uintptr_t most_modules = 1 << 16;

// ThreadLocalData, from .NET 9. The numbers of classes count the array's two words of header.
struct ThreadData {
    uint32_t class_count, collectible_count;
    uintptr_t array, collectible_arrays, thread;
};
constexpr uintptr_t first_class_number = 2;

// A ThreadLocalModule starts with its table of generic classes and that table's size. A handle follows.
uintptr_t array_of_module(uintptr_t storage) { return storage ? peek_word(peek_word(storage, 2)) : 0; }

}  // namespace

bool ThreadStatics::read_outer_array(uintptr_t thread, size_t slot) {
    ThreadData data;
    if (!peek(peek_word(thread, slot), data) || data.thread != thread || !is_array_at(data.array) ||
        element_count(data.array) + first_class_number != data.class_count) {
        return false;
    }
    outer_array_ = data.array;
    return parts_.append(reinterpret_cast<const uintptr_t*>(data.array + first_element_offset),
                         element_count(data.array));
}

// A ThreadLocalBlock lies inside the Thread, and starts with its table of modules and that table's size.
bool ThreadStatics::read_modules(uintptr_t thread, size_t slot) {
    uintptr_t table[2];
    if (!peek(thread + slot * sizeof(void*), table) || table[1] - 1 >= most_modules) return false;
    // Only the core library's array proves that this is the right word.
    if (!slot_ && !is_array_at(array_of_module(peek_word(table[0])))) return false;
    if (parts_.resize(table[1]) && peek_bytes(table[0], parts_.begin(), table[1] * sizeof(void*)))
        return true;
    parts_.clear();
    return false;
}

void ThreadStatics::enter(uintptr_t thread) {
    auto read = [&](size_t slot) {
        return has_one_array_ ? read_outer_array(thread, slot) : read_modules(thread, slot);
    };
    outer_array_ = 0;
    parts_.clear();
    if (slot_) read(slot_);
    for (size_t slot = 1; !slot_ && slot < thread_slots; slot++) {
        if (read(slot)) slot_ = slot;
    }
}

void ThreadStatics::add_arrays(Vector<uintptr_t>& arrays) const {
    for (uintptr_t part : parts_) {
        if (uintptr_t array = has_one_array_ ? part : array_of_module(part)) arrays.push(array);
    }
}

uintptr_t ThreadStatics::base(const GenericStatics& statics) const {
    uintptr_t index = has_one_array_ ? statics.class_number() - first_class_number : statics.module_number();
    if (index >= parts_.size() || !parts_[index]) return 0;
    if (has_one_array_) return parts_[index];
    uintptr_t handle = generic_class_entry(parts_[index], statics.class_number());
    uintptr_t array = handle ? peek_word(handle) : 0;
    return array ? array + first_element_offset : 0;
}

}  // namespace mxt
