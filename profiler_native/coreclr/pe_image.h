// Finds the metadata and the PDB's identity in an assembly as the runtime has loaded it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxt {

class PeImage {
public:
    struct Bytes {
        const uint8_t* start = nullptr;
        uint32_t length = 0;
    };

    struct Pdb {
        uint8_t id[20];
        Bytes path;
    };

    // A flat image is a copy of the file; in any other the sections lie at their virtual addresses.
    PeImage(uintptr_t base, bool is_flat);

    Bytes metadata() const;
    bool has_strong_name() const;
    bool find_portable_pdb(Pdb& pdb) const;

private:
    Bytes directory(unsigned index) const;
    Bytes bytes_at(uint32_t virtual_address, uint32_t length) const;

    const uint8_t* base_;
    const uint8_t* header_;
    bool is_flat_;
};

}  // namespace mxt
