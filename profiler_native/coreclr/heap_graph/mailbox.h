// Carries one message at a time from whoever walks the heap to the thread that writes the graph. The walker
// is the thread that runs the GC or a copy of the process, so the mailbox lies in memory that a copy shares.
#pragma once

#include "profiler_native/format/graph_tables.h"

namespace mxt {

class Mailbox final : public BlockReceiver {
public:
    enum class Kind : uint32_t { block, types, totals };

    static constexpr size_t capacity = 1 << 20;

    struct Message {
        Kind kind;
        uint32_t table;
        uint32_t length;
        alignas(8) uint8_t bytes[capacity];
    };

    Mailbox();
    Mailbox(const Mailbox&) = delete;
    ~Mailbox() { free(); }

    bool exists() const { return shared_; }

    // For the walker. `send` waits for the reader, and then copies the reader's changes back to `bytes`.
    // These return false once the reader has closed the mailbox, or has gone.
    bool take(const Blocks& blocks) override;
    bool send(Kind kind, void* bytes, size_t length);

    // The GC goes on sending after a copy has been made, so the copy waits here until it is let in.
    bool wait_to_be_let_in();

    // For the reader. `receive` returns null if no message comes within a short wait. Each must be given
    // back.
    Message* receive(bool waits);
    void give_back();
    void let_copy_in();
    void close();
    void free();  // Once nobody can send any more.

private:
    struct Shared;

    bool post(Kind kind, uint32_t table, const void* bytes, size_t length);
    template <class Condition>
    bool wait_for_reader(Condition holds);

    Shared* shared_;
    const pid_t reader_process_ = getpid();
};

}  // namespace mxt
