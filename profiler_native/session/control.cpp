#include "profiler_native/session/control.h"

#include <iterator>

#include "profiler_native/capture/interposer/imports.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/session/channel.h"
#include "profiler_native/session/commands.h"
#include "profiler_native/session/signals.h"
#include "shadowstack/base/proc.h"

namespace mxt {
namespace {

constexpr uint64_t an_hour = 3600 * one_second;

struct Order {
    const char* const* words;
    Text* reply;
    int error;
};

std::atomic<bool> is_stopping{false};
std::atomic<bool> is_acting{false};
FutexCounter wake_ups;
SpinLock order_lock;
Order order;
FutexCounter ordered;
FutexCounter done;
FutexCounter listening;

void act() {
    for (uint32_t seen = 0;;) {
        wake_ups.wait_for(seen + 1, is_redirecting_imports() ? one_second / 20 : an_hour);
        seen = wake_ups.get();
        bool is_last = is_stopping.load();
        handle_pending_signals();
        redirect_new_imports();
        if (done.get() != ordered.get()) {
            order.error = carry_out(order.words, *order.reply);
            done.advance();
        }
        if (is_last) return is_acting.store(false);
    }
}

int submit_words(const char* verb, const char* argument = nullptr) {
    const char* words[] = {verb, argument, nullptr};
    Text reply;
    return submit(words, reply);
}

// Returns whether the request has started a recording.
bool serve(Channel& channel, const ControlRequest& request) {
    const char* words[32] = {};
    size_t count = 0;
    for (const char* word = request.words; *word && count + 1 < std::size(words); word += strlen(word) + 1) {
        words[count++] = word;
    }
    Text reply;
    int error = count ? submit(words, reply) : EINVAL;
    channel.reply(request.ticket, error, reply);
    return !error && strcmp(words[0], "start") == 0;
}

// The collection may bring the size down again, so the next snapshot waits for further growth.
class SizeWatch {
public:
    void check() {
        if (!switches.active.load(acquire) || !options.snapshot_rss) return;
        auto size = static_cast<uint64_t>(process_size().resident_bytes);
        if (size <= options.snapshot_rss || size <= next_) return;
        next_ = size + size / 4;
        submit_words("snapshot", "rss");
    }

private:
    uint64_t next_ = 0;
};

void listen() {
    use_private_descriptors();
    Channel channel;
    channel.open();
    listening.advance();
    SizeWatch size_watch;
    ControlRequest request;
    bool has_client = false;
    while (!is_stopping.load()) {
        if (channel.receive(request, 250) && serve(channel, request)) {
            has_client = true;
            size_watch = {};
        }
        size_watch.check();
        has_client &= switches.active.load(acquire);
        // `attach` was killed, and nobody else would end its recording.
        if (has_client && !channel.has_waiting_client()) submit_words("stop");
    }
    channel.close();
}

constexpr OwnThread acting_thread{"mixedtrace act", act};
constexpr OwnThread listening_thread{"mixedtrace ctl", listen};

}  // namespace

int start_control() {
    if (int error = acting_thread.start()) return error;
    is_acting.store(true);
    watch_snapshot_signal();
    if (int error = listening_thread.start()) return error;
    // The program must not close or take a descriptor that the channel is in the middle of moving.
    if (shares_descriptors()) listening.wait_for(1, 10 * one_second);
    return 0;
}

void stop_control() {
    is_stopping.store(true);
    wake_control();
}

void wake_control() { wake_ups.advance(); }

int submit(const char* const* words, Text& reply) {
    if (!lock_within(order_lock, snapshot_patience)) return ETIMEDOUT;
    order = {words, &reply, ESRCH};
    uint32_t number = ordered.advance();
    wake_control();
    // The order is on this stack, so this waits for as long as it can be in use. Each verb has its own limit.
    while (!done.wait_for(number, one_second / 4) && is_acting.load()) {
    }
    int error = order.error;
    order_lock.unlock();
    return error;
}

}  // namespace mxt
