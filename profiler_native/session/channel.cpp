#include "profiler_native/session/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include <cstddef>

namespace mxt {
namespace {

constexpr uint32_t protocol_version = 1;
constexpr int out_of_the_way = 240;

bool write_at(int descriptor, size_t offset, const void* bytes, size_t length) {
    return pwrite(descriptor, bytes, length, static_cast<off_t>(offset)) == static_cast<ssize_t>(length);
}

}  // namespace

void Channel::Descriptor::take(int opened) {
    number = fcntl(opened, F_DUPFD_CLOEXEC, out_of_the_way);
    if (number < 0) {
        number = opened;
    } else {
        ::close(opened);
    }
    struct stat status = {};
    fstat(number, &status);
    device_ = status.st_dev;
    inode_ = status.st_ino;
}

bool Channel::Descriptor::is_ours() const {
    struct stat status;
    return number >= 0 && fstat(number, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void Channel::Descriptor::close() {
    if (is_ours()) ::close(number);
    number = -1;
}

void Channel::close() {
    reading_.close();
    writing_.close();
    replies_.close();
}

void Channel::open() {
    constexpr long close_on_exec = 1;
    close();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return;
    reading_.take(ends[0]);
    writing_.take(ends[1]);
    replies_.take(static_cast<int>(syscall(SYS_memfd_create, "mixedtrace-control", close_on_exec)));
    ControlBoard board{protocol_version, writing_.number, 0, 0, 0};
    if (fchmod(replies_.number, 0600) != 0 || !write_at(replies_.number, 0, &board, sizeof board)) close();
}

bool Channel::receive(ControlRequest& request, int milliseconds) {
    if (!is_open()) open();
    pollfd waiting{reading_.number, POLLIN, 0};
    if (poll(&waiting, 1, milliseconds) != 1 || !is_open() ||
        read(reading_.number, &request, sizeof request) != sizeof request) {
        return false;
    }
    memset(request.words + sizeof request.words - 2, 0, 2);
    return true;
}

void Channel::reply(uint64_t ticket, int error, const Text& text) {
    ControlBoard board{protocol_version, writing_.number, 0, error, static_cast<uint32_t>(text.size())};
    if (is_open() && write_at(replies_.number, sizeof board, text.c_str(), text.size()) &&
        write_at(replies_.number, 0, &board, sizeof board)) {
        write_at(replies_.number, offsetof(ControlBoard, ticket), &ticket, sizeof ticket);
    }
}

bool Channel::has_waiting_client() const {
    if (!is_open()) return false;
    if (flock(reading_.number, LOCK_EX | LOCK_NB) != 0) return true;
    flock(reading_.number, LOCK_UN);
    return false;
}

}  // namespace mxt
