// One record per running thread, handed on to a later thread once its owner has ended.
#pragma once

#include "shadowstack/base/slab.h"

namespace mxt {

// The kernel is asked whether an owner has ended. A thread-exit destructor would not do: other
// destructors, and libc itself, still allocate and free after it.
template <class T>
class ThreadSlots {
public:
    // A zeroed record, or one as an ended thread left it. Null when memory is refused.
    T* claim() {
        KeepErrno keep;
        pid_t self = current_thread_id();
        if (T* inherited = inherit(self)) return inherited;
        void* pages = map_pages(sizeof(T), Use::tables);
        uint32_t index = pages ? slots_.add() : 0;
        if (!index) {
            unmap_pages(pages, sizeof(T), Use::tables);
            return nullptr;
        }
        slots_[index].owner.store(self, relaxed);
        slots_[index].record.store(static_cast<T*>(pages), release);
        return static_cast<T*>(pages);
    }

    template <class Visit>
    void for_each(Visit visit) {
        for (uint32_t index = 1, last = slots_.last(); index <= last; index++) {
            if (T* record = slots_[index].record.load(acquire)) visit(*record);
        }
    }

private:
    struct Slot {
        std::atomic<T*> record;
        std::atomic<pid_t> owner;
    };

    // A few probes per new thread keep the idle records to a fraction of the busy ones. They are spread out,
    // because the threads that never end have their records side by side.
    T* inherit(pid_t self) {
        constexpr uint32_t probes = 8;
        uint32_t count = slots_.last();
        pid_t process = static_cast<pid_t>(syscall(SYS_getpid));
        for (uint32_t probe = 0; probe < count && probe < probes; probe++) {
            auto spread = static_cast<uint32_t>((mix(cursor_.fetch_add(1, relaxed)) >> 32) * count >> 32);
            Slot& slot = slots_[1 + (count <= probes ? probe : spread)];
            T* record = slot.record.load(acquire);
            pid_t owner = slot.owner.load(relaxed);
            if (!record || syscall(SYS_tgkill, process, owner, 0) == 0 || errno != ESRCH) continue;
            if (slot.owner.compare_exchange_strong(owner, self)) return record;
        }
        return nullptr;
    }

    Slab<Slot, Use::essential, 8, 18> slots_;
    std::atomic<uint32_t> cursor_{0};
};

}  // namespace mxt
