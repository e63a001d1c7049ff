#include "shadowstack/clr_internals/runtime_image.h"

#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {

RuntimeImage::RuntimeImage() {
    dl_iterate_phdr(
        [](dl_phdr_info* file, size_t, void* data) -> int {
            auto& image = *static_cast<RuntimeImage*>(data);
            image.bias_ = file->dlpi_addr;
            image.segments_ = file->dlpi_phdr;
            image.count_ = file->dlpi_phnum;
            if (!image.holds(runtime_address(), 1, PF_X)) image.count_ = 0;
            return image.count_ != 0;
        },
        this);
}

bool RuntimeImage::holds(uintptr_t address, size_t length, uint32_t flags) const {
    for (auto* segment = segments_; segment != segments_ + count_; segment++) {
        uintptr_t offset = address - bias_ - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz)
            return (segment->p_flags & flags) == flags && length <= segment->p_memsz - offset;
    }
    return false;
}

}  // namespace mxt
