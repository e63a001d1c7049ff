// The fields of an EventPipe event.
#pragma once

#include <cstdint>
#include <cstring>

namespace mxt {

// An event's packed fields. Reading past the end gives zeros.
class Payload {
public:
    Payload(const uint8_t* bytes, size_t length) : next_(bytes), left_(length) {}

    template <class T>
    T read() {
        T value{};
        if (left_ >= sizeof value) memcpy(&value, next_, sizeof value);
        skip(sizeof value);
        return value;
    }
    void skip(size_t length) {
        if (length > left_) length = left_;
        next_ += length;
        left_ -= length;
    }
    bool at_end() const { return left_ == 0; }

private:
    const uint8_t* next_;
    size_t left_;
};

}  // namespace mxt
