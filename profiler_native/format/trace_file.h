// The file: its name, its header, and the framing of its blocks.
#pragma once

#include "profiler_native/format/deflate.h"
#include "profiler_native/format/table.h"
#include "shadowstack/base/strings.h"

namespace mxt {

enum class Existing { keep, replace };

// Functions that can fail return an errno value, or 0.
class TraceFile {
public:
    // With Existing::keep, takes the first free one of NAME.mxt, NAME.1.mxt, NAME.2.mxt and so on.
    int create(const char* path, Existing existing);

    // Renames it in the same way. Any thread may call this.
    int move_to(const char* path);

    // Puts the definitions, then the changes, after the committed part. After a failure nothing more is
    // written.
    int write(const Output& output, bool commits_changes, uint64_t size_cap);

    // A draft grows after the committed part, up to `end`. Its failures do not stop the trace.
    int add_draft(const Blocks& blocks, uint64_t end);
    int commit_draft();
    void drop_draft();

    const char* path() const { return text_of(path_.load()); }
    uint64_t committed_length() const { return committed_; }
    uint64_t definitions_length() const { return definitions_; }
    void close();

private:
    int append(const Output& output, bool commits_changes, uint64_t size_cap);
    int ensure_open();
    bool frame(const Blocks& blocks);
    int write_at(uint64_t offset, const void* bytes, size_t length);

    std::atomic<StringId> path_{};
    int descriptor_ = -1;
    uint64_t device_ = 0;
    uint64_t inode_ = 0;
    uint64_t committed_ = 0;
    uint64_t definitions_ = 0;
    uint64_t length_ = 0;
    int error_ = 0;
    Deflater deflater_;
    OwnedVector<uint8_t> framed_;
};

}  // namespace mxt
