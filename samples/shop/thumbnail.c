// The native library that Shop.cs calls. It has no leak of its own.
#include <stdlib.h>
#include <string.h>

static unsigned char* allocate_pixels(size_t size) {
    unsigned char* pixels = malloc(size);
    return pixels ? memset(pixels, 0xff, size) : NULL;
}

unsigned char* thumbnail_create(int width, int height) { return allocate_pixels((size_t)width * height * 4); }

void thumbnail_destroy(unsigned char* thumbnail) { free(thumbnail); }
