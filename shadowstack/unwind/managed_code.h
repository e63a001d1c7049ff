// Finds a managed method's unwind data without asking the runtime, which may be holding any lock.
#pragma once

#include "shadowstack/base/cursor.h"
#include "shadowstack/unwind/cpu.h"

namespace mxt {

// Each takes a return address as it is: the compiler never ends a method with a call, and after a
// hardware fault the address is that of the faulting instruction.
bool find_compiled_code(uintptr_t address, ManagedCode& found);
bool find_ready_to_run_code(uintptr_t address, ManagedCode& found);

// Returns false unless a ReadyToRun image is laid out for running at `base`.
bool add_ready_to_run_image(uintptr_t base);

// How both kinds of code describe a try block. Offsets count from the start of the method.
template <class Word>
struct Clause {
    uint32_t flags;
    uint32_t try_start;
    uint32_t try_end;
    uint32_t handler_start;
    uint32_t handler_end;
    alignas(Word) uint32_t filter_start;

    MethodPart part_at(uint32_t offset) const {
        constexpr uint32_t has_filter = 1;
        // An empty try block marks the body's own call of a finally block.
        if (try_start == try_end) return MethodPart::body;
        if (offset >= handler_start && offset < handler_end) return MethodPart::handler;
        return (flags & has_filter) && offset >= filter_start && offset < handler_start ? MethodPart::filter
                                                                                        : MethodPart::body;
    }
};

template <class Word>
MethodPart find_part(uintptr_t clauses, uintptr_t count, uint32_t offset) {
    Cursor cursor(clauses);
    MethodPart part = MethodPart::body;
    for (count &= 0xFFFF; count && part == MethodPart::body; count--)
        part = cursor.next<Clause<Word>>().part_at(offset);
    return part;
}

// The last of a sorted table's functions that starts at or before `offset`, if it also holds it.
bool find_function(uintptr_t base, uintptr_t table, uint32_t count, uint32_t offset, RuntimeFunction& found,
                   AddressRange readable = {});

}  // namespace mxt
