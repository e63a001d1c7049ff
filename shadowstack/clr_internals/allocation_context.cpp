#include "shadowstack/clr_internals/allocation_context.h"

#include <initializer_list>

#include "shadowstack/base/peek.h"

namespace mxt {
namespace {

constexpr uintptr_t bytes_searched = 64 * sizeof(void*);

bool starts_with(const AllocationContext& context, uintptr_t object, uint64_t size) {
    constexpr int64_t most_spare_room = 1 << 20;
    int64_t spare_room = context.room() - static_cast<int64_t>(size);
    return context.next == object && spare_room >= 0 && spare_room <= most_spare_room &&
           context.bytes_allocated() >= 0;
}

}  // namespace

bool AllocationContexts::read_refilled(uintptr_t thread, uintptr_t object, uint64_t size,
                                       AllocationContext& context) {
    if (place_ == Place::unsought) find(thread, object, size);
    return read(thread, context) && starts_with(context, object, size);
}

bool AllocationContexts::read(uintptr_t thread, AllocationContext& context) const {
    uintptr_t address = thread + offset_;
    return are_found() && (place_ == Place::in_thread || peek(thread + offset_, address)) &&
           peek(address, context);
}

void AllocationContexts::find(uintptr_t thread, uintptr_t object, uint64_t size) {
    AllocationContext context;
    for (Place place : {Place::in_thread, Place::behind_pointer}) {
        place_ = place;
        for (offset_ = 0; offset_ < bytes_searched; offset_ += sizeof(void*)) {
            if (read(thread, context) && starts_with(context, object, size)) return;
        }
    }
    place_ = Place::missing;
}

}  // namespace mxt
