// What the unwinder reads from the runtime's Thread object, whose address is the ThreadID.
//
// Tested on .NET 6 and 8 to 11. No field's offset is assumed: each is recognised by what it points to.
// If none is found, the stack is cut there.
#pragma once

#include <initializer_list>

#include "shadowstack/arch/registers.h"
#include "shadowstack/base/cursor.h"

namespace mxt {

// Returns the ThreadID of the current thread, or 0, without locking or allocating.
inline std::atomic<uintptr_t (*)()> runtime_thread_getter{nullptr};

inline uintptr_t runtime_thread() {
    auto getter = runtime_thread_getter.load(acquire);
    return getter ? getter() : 0;
}

// To stop a thread for a GC, the runtime hijacks a return address. It keeps the true one beside the address
// of its slot. Returns 0 if there is none that `is_code`.
template <class IsCode>
uintptr_t find_hijacked_return(uintptr_t slot, IsCode is_code) {
    constexpr uintptr_t word = sizeof(uintptr_t), searched_words = 512;
    uintptr_t thread = runtime_thread();
    Cursor cursor;
    for (uintptr_t field = thread + word; thread && field < thread + searched_words * word; field += word) {
        if (cursor.at<uintptr_t>(field) != slot) continue;
        for (uintptr_t neighbour : {field - word, field + word}) {
            if (auto address = cursor.at<uintptr_t>(neighbour); is_code(address)) return address;
        }
    }
    return 0;
}

struct PInvokeCaller {
    Registers registers;
    bool is_innermost;  // The runtime has recorded no later transition, so no managed frame lies in between.
};

// One of the thread's first fields starts a list of transition records on its stack, each with the next in
// its second word. During a P/Invoke, the InlinedCallFrame among them holds the caller's stack pointer,
// return address and frame pointer in a row. `is_above(address)` tells whether a word lies in the part of the
// stack that has not been unwound yet.
template <class IsAbove, class IsManaged>
bool find_pinvoke_caller(IsAbove is_above, IsManaged is_managed, PInvokeCaller& found) {
    constexpr uintptr_t word = sizeof(uintptr_t), searched_words = 6, record_words = 7;
    uintptr_t thread = runtime_thread(), record = 0;
    auto is_record = [&](uintptr_t address) {
        return is_above(address) && is_above(address + record_words * word);
    };
    for (uintptr_t index = 0; thread && index < searched_words && !record; index++) {
        auto field = load<uintptr_t>(thread + index * word);
        if (is_record(field)) record = field;
    }
    for (found.is_innermost = true; record; found.is_innermost = false) {
        // Some versions have a stub's hidden argument before the three.
        for (uintptr_t row : {record + 3 * word, record + 4 * word}) {
            found.registers = {code_address(load<uintptr_t>(row + word)), load<uintptr_t>(row),
                               load<uintptr_t>(row + 2 * word)};
            if (is_above(found.registers.sp) && found.registers.sp <= record &&
                is_managed(found.registers.pc))
                return true;
        }
        auto next = load<uintptr_t>(record + word);
        record = next > record && is_record(next) ? next : 0;
    }
    return false;
}

}  // namespace mxt
