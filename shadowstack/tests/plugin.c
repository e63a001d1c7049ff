#ifdef LARGE
#define FRAME_SIZE 96
#else
#define FRAME_SIZE 16
#endif

int call_back(void (*callback)(void)) {
    volatile char frame[FRAME_SIZE];
    frame[0] = 1;
    callback();
    return frame[0];
}
