#include "shadowstack/base/strings.h"

#include <algorithm>

namespace mxt {

InternTable<StringId, String, 12, Use::essential> strings;

namespace {

SpinLock arena_lock;
char* arena_next;
size_t arena_left;

String copy(const char* text, size_t length) {
    Locked locked(arena_lock);
    if (length >= arena_left) {
        size_t bytes = length + 65536;
        arena_next = static_cast<char*>(map_pages(bytes, Use::essential));
        arena_left = arena_next ? bytes : 0;
        if (!arena_next) return {"", 0};
    }
    String copied{static_cast<char*>(memcpy(arena_next, text, length)), static_cast<uint32_t>(length)};
    arena_next += length + 1;
    arena_left -= length + 1;
    return copied;
}

auto has_text(const char* text, size_t length) {
    return
        [=](const String& known) { return known.length == length && memcmp(known.text, text, length) == 0; };
}

std::atomic<size_t> limited_bytes{0};

}  // namespace

uint64_t hash_of(const char* text, size_t length) {
    uint64_t hash = length;
    for (size_t offset = 0; offset < length; offset += 8) {
        uint64_t word = 0;
        memcpy(&word, text + offset, length - offset < 8 ? length - offset : 8);
        hash = mix(hash ^ hash >> 32, word);
    }
    return hash;
}

StringId intern_string(const char* text, size_t length) {
    if (length == 0) return {};
    return strings.intern(hash_of(text, length), has_text(text, length),
                          [=](String& fresh) { fresh = copy(text, length); });
}

bool intern_within_limit(const char* text, StringId& id) {
    constexpr uint64_t most_bytes = 8 << 20, share_of_cap = 32;
    size_t length = strlen(text);
    id = strings.find(hash_of(text, length), has_text(text, length));
    if (id != StringId{} || length == 0) return true;
    size_t cost = length + 1 + sizeof(String) + 2 * sizeof(TrieRoot);
    if (limited_bytes.load(relaxed) + cost > std::min(memory_cap() / share_of_cap, most_bytes)) return false;
    limited_bytes.fetch_add(cost, relaxed);
    id = intern_string(text, length);
    return true;
}

Text& Text::add(const char* text, size_t length) {
    if (full_) return *this;
    if (length >= capacity - size_) {
        full_ = true;
        length = capacity - size_ - 1;
        while (length && (text[length] & 0xC0) == 0x80) length--;
    }
    memcpy(characters_ + size_, text, length);
    characters_[size_ += length] = 0;
    return *this;
}

Text& Text::add_utf16(const char16_t* text, size_t length) {
    for (size_t index = 0; index < length && text[index]; index++) {
        uint32_t code = text[index];
        if ((code & 0xFC00) == 0xD800 && index + 1 < length && (text[index + 1] & 0xFC00) == 0xDC00) {
            code = 0x10000 + ((code & 0x3FF) << 10) + (text[++index] & 0x3FF);
        } else if ((code & 0xF800) == 0xD800) {
            code = 0xFFFD;
        }
        size_t count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
        char bytes[4];
        for (size_t at = count - 1; at > 0; at--, code >>= 6)
            bytes[at] = static_cast<char>(0x80 | (code & 0x3F));
        bytes[0] = static_cast<char>(count == 1 ? code : 0xFF00 >> count | code);
        add(bytes, count);
    }
    return *this;
}

Text& Text::add_number(uint64_t number) {
    if (number >= 10) add_number(number / 10);
    return add(&"0123456789"[number % 10], 1);
}

Text& Text::add_hex(const void* bytes, size_t count) {
    constexpr char digits[] = "0123456789abcdef";
    for (size_t index = 0; index < count; index++) {
        uint8_t byte = static_cast<const uint8_t*>(bytes)[index];
        add(digits + (byte >> 4), 1).add(digits + (byte & 15), 1);
    }
    return *this;
}

}  // namespace mxt
