// How `mixedtrace ctl` and `attach` reach the process: a pipe for requests and a memory file for replies,
// both opened through /proc/PID/task/TID/fd. The kernel lets only the process's owner do that, from any
// namespace that can see the process, and nothing is left on disk. mixedtrace/control/channel.py is the
// client.
#pragma once

#include <sys/stat.h>

#include "shadowstack/base/strings.h"

namespace mxt {

// As long as a pipe's largest atomic write, so that requests cannot mix.
struct ControlRequest {
    uint64_t ticket;
    char words[4088];  // Each ends with a zero, and an empty one ends the list.
};

// The start of the memory file. The reply's text follows.
struct ControlBoard {
    uint32_t version;
    int32_t pipe;
    uint64_t ticket;  // Written last.
    int32_t error;
    uint32_t length;
};

// For one thread, which should have descriptors of its own.
class Channel {
public:
    // Returns false if none came in time. Opens the channel if need be.
    bool receive(ControlRequest& request, int milliseconds);
    void reply(uint64_t ticket, int error, const Text& text);

    // A client that must outlive its request holds a lock on the pipe.
    bool has_waiting_client() const;

    void open();
    void close();

private:
    // Where descriptors cannot be private, the program may have closed or reused any of these.
    class Descriptor {
    public:
        void take(int opened);
        bool is_ours() const;
        void close();
        int number = -1;

    private:
        dev_t device_ = 0;
        ino_t inode_ = 0;
    };

    bool is_open() const { return reading_.is_ours() && writing_.is_ours() && replies_.is_ours(); }

    Descriptor reading_, writing_, replies_;
};

}  // namespace mxt
