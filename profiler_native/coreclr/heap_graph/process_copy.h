// A copy of the process as it stands in a GC, which walks the heap while the program runs on.
//
// The program never notices it: there is no SIGCHLD, and a plain `wait` does not see it. It has one thread,
// so it must take no lock that another thread may have held. That rules out malloc and the runtime's
// metadata.
#pragma once

#include <sys/types.h>

namespace mxt {

class ProcessCopy {
public:
    enum class Side { failed, original, copy };

    ProcessCopy() = default;
    ProcessCopy(const ProcessCopy&) = delete;
    ~ProcessCopy() { end(); }

    // Whether a copy could neither run the program out of memory, nor make it lose what a device writes.
    static bool is_harmless();

    // Returns twice, unless it fails. The copy must end with `leave`.
    Side make();
    [[noreturn]] static void leave();

    bool is_running();
    void end();

private:
    pid_t pid_ = 0;
};

}  // namespace mxt
