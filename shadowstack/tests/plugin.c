#ifdef LARGE
#define FRAME_SIZE 96
#else
#define FRAME_SIZE 16
#endif

int call_back(void (*callback)(void)) {
    volatile char frame[FRAME_SIZE];
    frame[0] = 1;
    callback();
#if defined(UNTABLED) && defined(__arm__)
    __asm__ volatile("push {r0, r1}; pop {r0, r1}");  // Otherwise its epilogue would take the tables' place.
#endif
    return frame[0];
}
