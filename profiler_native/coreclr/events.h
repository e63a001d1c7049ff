// The profiler's EventPipe session. Events are delivered at once, on the thread that sends them.
#pragma once

#include <cstring>

#include "profiler_native/coreclr/com.h"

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

bool start_events();
void stop_events();  // Only in an attached profiler.
void note_provider_created(uintptr_t provider);
void handle_event(uintptr_t provider, uint32_t id, Payload payload);

}  // namespace mxt
