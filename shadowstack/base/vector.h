// A growable array of plain values in the tracer's own memory, for one thread at a time.
#pragma once

#include <cstring>
#include <utility>

#include "shadowstack/base/memory.h"
#include "shadowstack/base/system.h"

namespace mxt {

// It has no destructor, because the program's threads can still reach globals during exit.
template <class T, Use use = Use::essential>
class Vector {
public:
    T* begin() const { return items_; }
    T* end() const { return items_ + size_; }
    T& back() const { return items_[size_ - 1]; }
    T& operator[](size_t index) const { return items_[index]; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    void clear() { size_ = 0; }
    void pop() { size_--; }
    void shorten(size_t count) { size_ = count; }
    void push_reserved(const T& item) { items_[size_++] = item; }

    // These return false, and change nothing, when memory is refused.
    bool reserve(size_t count) { return count <= capacity_ || grow(count); }
    bool push(const T& item) {
        if (MXT_UNLIKELY(size_ == capacity_) && !reserve(size_ + 1)) return false;
        push_reserved(item);
        return true;
    }
    bool append(const T* items, size_t count) {
        if (!reserve(size_ + count)) return false;
        if (count) memcpy(static_cast<void*>(end()), items, count * sizeof(T));
        size_ += count;
        return true;
    }
    // New items hold zeros or whatever was last stored there.
    bool resize(size_t count) {
        if (!reserve(count)) return false;
        size_ = count;
        return true;
    }

    void free() {
        unmap_pages(items_, capacity_ * sizeof(T), use);
        *this = {};
    }

private:
    MXT_NOINLINE bool grow(size_t count) {
        size_t capacity = count + count / 2 + 4096 / sizeof(T);
        void* items = resize_pages(items_, capacity_ * sizeof(T), capacity * sizeof(T), use);
        if (!items) return false;
        items_ = static_cast<T*>(items);
        capacity_ = capacity;
        return true;
    }

    T* items_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

// For what belongs to one thread's stack, or to one recording.
template <class T, Use use = Use::essential>
struct OwnedVector : Vector<T, use> {
    OwnedVector() = default;
    OwnedVector(const OwnedVector&) = delete;
    ~OwnedVector() { this->free(); }

    void swap(OwnedVector& other) { std::swap<Vector<T, use>>(*this, other); }
};

}  // namespace mxt
