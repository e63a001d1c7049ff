// Text that the trace refers to by number.
#pragma once

#include <cstring>

#include "shadowstack/base/interner.h"
#include "shadowstack/base/vector.h"

namespace mxt {

// 0 is the empty string.
enum class StringId : uint32_t {};

struct String {
    const char* text;  // Ends with a zero.
    uint32_t length;
};

extern InternTable<StringId, String, 12, Use::essential> strings;

uint64_t hash_of(const char* text, size_t length);
StringId intern_string(const char* text, size_t length);
inline StringId intern_string(const char* text) {
    return text ? intern_string(text, strlen(text)) : StringId{};
}

// Strings are kept for good, so the names that a program can make up without end share a limit: those of
// mapped files, threads and snapshots. Returns false for a new name past it.
bool intern_within_limit(const char* text, StringId& id);

inline const char* text_of(StringId id) { return id == StringId{} ? "" : strings[id].text; }

// Builds a string on the stack. What does not fit is left out, a whole character at a time.
class Text {
public:
    static constexpr size_t capacity = 4096;

    Text() { characters_[0] = 0; }
    Text& add(const char* text, size_t length);
    Text& add(const char* text) { return add(text, strlen(text)); }
    Text& add_utf16(const char16_t* text, size_t length = SIZE_MAX);  // Stops at a zero.
    Text& add_number(uint64_t number);
    Text& add_hex(const void* bytes, size_t count);

    const char* c_str() const { return characters_; }
    size_t size() const { return size_; }
    bool is_full() const { return full_; }
    StringId intern() const { return intern_string(characters_, size_); }

private:
    size_t size_ = 0;
    bool full_ = false;
    char characters_[capacity];
};

}  // namespace mxt
