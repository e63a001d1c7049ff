#include "profiler_native/coreclr/heap_graph/mailbox.h"

#include <limits.h>

#include <utility>

namespace mxt {

struct Mailbox::Shared {
    std::atomic<uint32_t> changes;  // Rises after any of the flags has changed.
    std::atomic<bool> is_full, is_closed, is_copy_let_in;
    Message message;

    // Unlike FutexCounter's, these futexes work between processes.
    void set(std::atomic<bool>& flag, bool value) {
        constexpr long wake = 1;
        flag.store(value);
        changes.fetch_add(1);
        syscall(SYS_futex, &changes, wake, static_cast<long>(INT_MAX));
    }
    void wait_briefly(uint32_t seen) {
        constexpr long wait = 0;
        long timeout[2] = {0, 20'000'000};
        syscall(SYS_futex, &changes, wait, static_cast<long>(seen), timeout);
    }
};

Mailbox::Mailbox() : shared_(static_cast<Shared*>(map_shared_pages(sizeof(Shared)))) {}

void Mailbox::free() { unmap_pages(std::exchange(shared_, nullptr), sizeof(Shared), Use::essential); }

template <class Condition>
bool Mailbox::wait_for_reader(Condition holds) {
    // A program that has called exec is still the copy's parent, but has no reader any more.
    constexpr uint64_t copys_patience = 120'000'000;
    uint64_t start = clock_microseconds();
    for (;;) {
        uint32_t seen = shared_->changes.load();
        if (shared_->is_closed.load()) return false;
        if (holds()) return true;
        bool is_copy = getpid() != reader_process_;
        if (is_copy && (getppid() != reader_process_ || clock_microseconds() - start > copys_patience))
            return false;
        shared_->wait_briefly(seen);
    }
}

bool Mailbox::post(Kind kind, uint32_t table, const void* bytes, size_t length) {
    KeepErrno keep;
    if (length > capacity || !wait_for_reader([&] { return !shared_->is_full.load(); })) return false;
    Message& message = shared_->message;
    message.kind = kind;
    message.table = table;
    message.length = static_cast<uint32_t>(length);
    memcpy(message.bytes, bytes, length);
    shared_->set(shared_->is_full, true);
    return true;
}

bool Mailbox::take(const Blocks& blocks) {
    bool is_open = true;
    blocks.for_each([&](uint16_t table, const uint8_t* payload, size_t length) {
        is_open = is_open && post(Kind::block, table, payload, length);
    });
    return is_open;
}

bool Mailbox::send(Kind kind, void* bytes, size_t length) {
    if (!post(kind, 0, bytes, length) || !wait_for_reader([&] { return !shared_->is_full.load(); }))
        return false;
    memcpy(bytes, shared_->message.bytes, length);
    return true;
}

bool Mailbox::wait_to_be_let_in() {
    return wait_for_reader([&] { return shared_->is_copy_let_in.load(); });
}

Mailbox::Message* Mailbox::receive(bool waits) {
    uint32_t seen = shared_->changes.load();
    if (waits && !shared_->is_full.load()) shared_->wait_briefly(seen);
    return shared_->is_full.load() ? &shared_->message : nullptr;
}

void Mailbox::give_back() { shared_->set(shared_->is_full, false); }
void Mailbox::let_copy_in() { shared_->set(shared_->is_copy_let_in, true); }
void Mailbox::close() { shared_->set(shared_->is_closed, true); }

}  // namespace mxt
