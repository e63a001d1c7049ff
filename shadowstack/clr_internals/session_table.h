// Keeps one EventPipe session running when the runtime shuts EventPipe down.
//
// At exit the runtime goes through its table of sessions and stops each, in order, before the ProcessExit
// handlers run. A GC after those handlers could then not be followed. So three idle sessions are started
// around ours, and each stop is announced to us by an event. When the first idle session is gone, this is an
// exit, and not a dotnet-counters client leaving. Ours is then taken out of the table until the runtime has
// passed it.
//
// Tested on .NET 6 and 8 to 11. Nothing is written unless the four sessions' IDs lie in that order in one
// table in the runtime's data. Otherwise our session stops like any other, and the last GC counts as not
// followed.
#pragma once

#include "shadowstack/base/elf_image.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {

// Only the thread that announces a stop may search it, since that holds EventPipe's lock.
class SessionTable {
public:
    // In the order in which they must be started.
    enum Role { first_idle, second_idle, kept, last_idle, roles };
    using Sessions = uint64_t[roles];

    // Whether the runtime is on its way through the table, and has yet to pass the kept session.
    bool is_shutdown_approaching(const Sessions& sessions) {
        if (!kept_ && !find(sessions)) return false;
        if (load(first_)) return false;
        for (uintptr_t* slot = first_; slot != kept_; slot++) {
            if (load(slot)) return true;
        }
        return false;
    }

    // While the session is out, its events are lost.
    void take_out() { __atomic_store_n(kept_, 0, __ATOMIC_SEQ_CST); }
    void put_back(const Sessions& sessions) {
        __atomic_store_n(kept_, static_cast<uintptr_t>(sessions[kept]), __ATOMIC_SEQ_CST);
    }

private:
    static constexpr size_t most_sessions = 64;

    MXT_UNCHECKED static uintptr_t load(const uintptr_t* slot) {
        return __atomic_load_n(slot, __ATOMIC_RELAXED);
    }

    bool find(const Sessions& sessions) {
        first_ = image_.find_word([&](uintptr_t* word, size_t words_after) {
            uintptr_t* found[roles] = {};
            size_t count = 0;
            for (size_t index = 0; index <= words_after && index < most_sessions && count < roles; index++) {
                if (sessions[count] && load(word + index) == sessions[count]) found[count++] = word + index;
                if (!count) break;
            }
            if (count == roles) kept_ = found[kept];
            return count == roles;
        });
        return first_;
    }

    const ElfImage image_ = ElfImage::holding(runtime_address());
    uintptr_t* first_ = nullptr;
    uintptr_t* kept_ = nullptr;
};

}  // namespace mxt
