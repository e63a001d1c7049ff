#include "profiler_native/format/trace_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cstddef>

namespace mxt {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the headers are written as they lie in memory");
static_assert(sizeof(off_t) == 8);

struct FileHeader {
    char magic[8] = {'\x89', 'M', 'X', 'T', '\r', '\n', '\x1a', '\n'};
    uint32_t version = 2;
    uint32_t error = 0;
    uint64_t committed_length = sizeof(FileHeader);
};

struct BlockHeader {
    uint32_t checksum;
    uint16_t table;
    uint16_t compression;
    uint32_t length;
};

// Below this, the codes cost about as much as they save.
constexpr size_t smallest_compressed = 512;
constexpr unsigned most_siblings = 1000000;

// Where the writer shares the program's descriptors, the lowest free one may be a closed standard stream.
// A higher number than this would make the kernel grow its table, which is slow.
int open_out_of_the_way(const char* path, int flags) {
    constexpr int high_descriptor = 60;
    int descriptor = open(path, flags | O_WRONLY | O_CLOEXEC, 0600);
    int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, high_descriptor);
    if (moved < 0) return descriptor;
    close(descriptor);
    return moved;
}

// Creates the first free sibling of `path`, which no other process can then take.
int claim(const char* path, StringId& claimed) {
    size_t length = strlen(path);
    size_t stem = length > 4 && strcmp(path + length - 4, ".mxt") == 0 ? length - 4 : length;
    for (unsigned number = 0; number < most_siblings; number++) {
        Text name;
        name.add(path, stem);
        if (number) name.add(".").add_number(number);
        if (name.add(path + stem).is_full()) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int descriptor = open_out_of_the_way(name.c_str(), O_CREAT | O_EXCL);
        if (descriptor >= 0) claimed = name.intern();
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
    return -1;
}

}  // namespace

int TraceFile::create(const char* path, Existing existing) {
    if (existing == Existing::replace) unlink(path);
    StringId claimed{};
    struct stat status;
    if ((descriptor_ = claim(path, claimed)) < 0 || fstat(descriptor_, &status) != 0) return errno;
    path_.store(claimed);
    device_ = status.st_dev;
    inode_ = status.st_ino;
    error_ = 0;
    definitions_ = 0;
    FileHeader header;
    committed_ = length_ = sizeof header;
    int error = write_at(0, &header, sizeof header);
    if (error) unlink(text_of(claimed));
    return error;
}

int TraceFile::move_to(const char* path) {
    StringId claimed{};
    int placeholder = claim(path, claimed);
    if (placeholder < 0) return errno;
    ::close(placeholder);
    if (rename(text_of(path_.load()), text_of(claimed)) != 0) return errno;
    path_.store(claimed);
    return 0;
}

// Where the writer could not get descriptors of its own, the program may have closed or reused this one.
int TraceFile::ensure_open() {
    auto is_ours = [&] {
        struct stat status;
        return fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
    };
    if (is_ours()) return 0;
    if ((descriptor_ = open_out_of_the_way(text_of(path_.load()), O_NONBLOCK)) < 0) return errno;
    if (is_ours()) return 0;
    ::close(descriptor_);
    descriptor_ = -1;
    return ESTALE;
}

int TraceFile::write_at(uint64_t offset, const void* bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(descriptor_, static_cast<const char*>(bytes) + done, length - done,
                                 static_cast<off_t>(offset + done));
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += static_cast<size_t>(written);
    }
    return 0;
}

bool TraceFile::frame(const Blocks& blocks) {
    bool whole = blocks.is_whole();
    blocks.for_each([&](uint16_t table, const uint8_t* payload, size_t length) {
        size_t start = framed_.size();
        size_t body = start + sizeof(BlockHeader);
        bool compressed = framed_.resize(body) && length >= smallest_compressed &&
                          deflater_.compress(payload, length, framed_) && framed_.size() - body < length;
        if (!compressed && !(framed_.resize(body) && framed_.append(payload, length))) {
            whole = false;
            return;
        }
        BlockHeader header{0, table, compressed, static_cast<uint32_t>(framed_.size() - body)};
        memcpy(&framed_[start], &header, sizeof header);
        size_t checked = start + sizeof header.checksum;
        header.checksum = crc32(&framed_[checked], framed_.size() - checked);
        memcpy(&framed_[start], &header, sizeof header);
    });
    return whole;
}

int TraceFile::append(const Output& output, bool commits_changes, uint64_t size_cap) {
    if (framed_.size() > 1 << 20) framed_.free();
    framed_.clear();
    if (!frame(output.definitions)) return ENOMEM;
    definitions_ += framed_.size();
    uint64_t committed = committed_ + framed_.size();
    if (!frame(output.changes)) return ENOMEM;
    uint64_t length = committed_ + framed_.size();
    if (commits_changes) committed = length;
    if (length > size_cap) return EFBIG;
    if (int error = ensure_open()) return error;
    // Growing first means that a full disk leaves the previous moment, which is about to be overwritten,
    // intact.
    size_t overwritten = static_cast<size_t>((length < length_ ? length : length_) - committed_);
    if (int error = write_at(length_, framed_.begin() + overwritten, framed_.size() - overwritten))
        return error;
    if (int error = write_at(committed_, framed_.begin(), overwritten)) return error;
    if (length < length_ && ftruncate(descriptor_, static_cast<off_t>(length)) != 0) return errno;
    length_ = length;
    if (committed == committed_) return 0;
    committed_ = committed;
    return write_at(offsetof(FileHeader, committed_length), &committed_, sizeof committed_);
}

int TraceFile::write(const Output& output, bool commits_changes, uint64_t size_cap) {
    if (!error_ && (error_ = append(output, commits_changes, size_cap)) && ensure_open() == 0) {
        // The header needs no new space.
        write_at(offsetof(FileHeader, error), &error_, sizeof error_);
    }
    return error_;
}

int TraceFile::add_draft(const Blocks& blocks, uint64_t end) {
    framed_.clear();
    if (!frame(blocks)) return ENOMEM;
    if (length_ + framed_.size() > end) return EFBIG;
    if (int error = ensure_open()) return error;
    length_ += framed_.size();
    return write_at(length_ - framed_.size(), framed_.begin(), framed_.size());
}

int TraceFile::commit_draft() {
    if (int error = ensure_open()) return error;
    definitions_ += length_ - committed_;  // Like them, it must not cost the timeline its ticks.
    committed_ = length_;
    return write_at(offsetof(FileHeader, committed_length), &committed_, sizeof committed_);
}

void TraceFile::drop_draft() {
    if (ensure_open() == 0 && ftruncate(descriptor_, static_cast<off_t>(committed_)) == 0)
        length_ = committed_;
}

void TraceFile::close() {
    if (descriptor_ >= 0 && ensure_open() == 0) ::close(descriptor_);
    descriptor_ = -1;
}

}  // namespace mxt
