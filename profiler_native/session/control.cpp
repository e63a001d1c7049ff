#include "profiler_native/session/control.h"

#include <iterator>

#include "profiler_native/capture/interposer/imports.h"
#include "profiler_native/session/channel.h"
#include "profiler_native/session/commands.h"
#include "profiler_native/session/recording.h"
#include "profiler_native/session/signals.h"

namespace mxt {
namespace {

bool has_outgrown_rss_limit() {
    CurrentRecording recording;
    return recording && recording->has_outgrown_rss_limit();
}

// An attached process keeps these threads between its recordings.
class Control {
public:
    int start() {
        if (int error = running_thread_.start()) return error;
        is_running_.store(true);
        if (int error = listening_thread_.start()) return error;
        // The program must not close or take a descriptor that the channel is in the middle of moving.
        if (shares_descriptors()) listening_.wait_for(1, 10 * one_second);
        return 0;
    }

    void stop() {
        is_stopping_.store(true);
        wake();
    }

    void wake() { wakings_.advance(); }
    bool is_running() const { return is_running_.load() && !is_stopping_.load(); }

    int submit(const char* const* words, Text& reply) {
        Locked locked(submit_lock_);
        command_ = {words, &reply, ESRCH};
        uint32_t number = submitted_.advance();
        wake();
        // The command is on this stack, so this waits for as long as it can be in use.
        while (!done_.wait_for(number, one_second / 4) && is_running_.load()) {
        }
        return command_.error;
    }

private:
    struct Command {
        const char* const* words;
        Text* reply;
        int error;
    };

    void run_commands() {
        constexpr uint64_t an_hour = 3600 * one_second;
        for (uint32_t seen = 0;;) {
            wakings_.wait_for(seen + 1, is_redirecting_imports() ? one_second / 20 : an_hour);
            seen = wakings_.get();
            bool is_last = is_stopping_.load();
            handle_pending_signals();
            redirect_new_imports();
            if (done_.get() != submitted_.get()) {
                command_.error = run_command(command_.words, *command_.reply);
                done_.advance();
            }
            if (is_last) return is_running_.store(false);
        }
    }

    void submit_words(const char* verb, const char* argument = nullptr) {
        const char* words[] = {verb, argument, nullptr};
        Text reply;
        submit(words, reply);
    }

    // Returns whether the request has started a recording.
    bool serve(Channel& channel, const ControlRequest& request) {
        const char* words[32] = {};
        size_t count = 0;
        for (const char* word = request.words; *word && count + 1 < std::size(words);
             word += strlen(word) + 1) {
            words[count++] = word;
        }
        Text reply;
        int error = count ? submit(words, reply) : EINVAL;
        channel.reply(request.ticket, error, reply);
        return !error && strcmp(words[0], "start") == 0;
    }

    void listen() {
        use_private_descriptors();
        Channel channel;
        channel.open();
        listening_.advance();
        ControlRequest request;
        bool has_client = false;
        while (!is_stopping_.load()) {
            if (channel.receive(request, 250)) has_client |= serve(channel, request);
            if (has_outgrown_rss_limit()) submit_words("snapshot", "rss");
            has_client &= switches.active.load(acquire);
            // `attach` was killed, and nobody else would end its recording.
            if (has_client && !channel.has_waiting_client()) submit_words("stop");
        }
        channel.close();
    }

    std::atomic<bool> is_stopping_{false};
    std::atomic<bool> is_running_{false};
    FutexCounter wakings_;
    FutexCounter listening_;
    SpinLock submit_lock_;
    Command command_{};
    FutexCounter submitted_;
    FutexCounter done_;
    const OwnThread running_thread_ = OwnThread::running<&Control::run_commands>("mixedtrace act", this);
    const OwnThread listening_thread_ = OwnThread::running<&Control::listen>("mixedtrace ctl", this);
};

Control control;

}  // namespace

int start_control() { return control.start(); }
void stop_control() { control.stop(); }
void wake_control() { control.wake(); }
bool can_run_commands() { return control.is_running(); }
int submit(const char* const* words, Text& reply) { return control.submit(words, reply); }

}  // namespace mxt
