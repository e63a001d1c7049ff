// The recorder's own threads.
#pragma once

#include "shadowstack/base/futex.h"

namespace mxt {

// The thread is detached, has all signals blocked and is not charged to the program.
struct OwnThread {
    const char* name;
    void (*run)(void* owner);
    void* owner;

    // Describes a thread that runs `owner->method()`.
    template <auto method, class Owner>
    static constexpr OwnThread running(const char* name, Owner* owner) {
        return {name, [](void* self) { (static_cast<Owner*>(self)->*method)(); }, owner};
    }

    // Returns an errno value. This object must last until the thread is running.
    int start() const;
};

// Never more than the kernel counts: a thread joins this late and leaves it early.
int own_thread_count();

// Gives the calling thread an empty descriptor table of its own, where the kernel allows. The program then
// cannot close its files, and sees the same descriptor numbers as it would untraced.
void use_private_descriptors();

// Whether that has been refused.
bool shares_descriptors();

}  // namespace mxt
