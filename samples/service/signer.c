// The native library of the sample service.
#include <stdint.h>
#include <stdlib.h>

struct signer {
    uint32_t key[64];
};

struct signer* signer_open(void) {
    struct signer* signer = malloc(sizeof *signer);
    for (uint32_t index = 0; index < 64; index++) signer->key[index] = index * 2654435761u;
    return signer;
}

uint32_t signer_sign(const struct signer* signer, int64_t value) {
    return signer->key[value % 64] ^ (uint32_t)value;
}

void signer_close(struct signer* signer) { free(signer); }
