#include "standin.h"

#include <gnu/libc-version.h>
#include <pthread.h>

KERNEL(step)

static void *work(void *unused) {
    void *block;
    OK(cudaMalloc(&block, MIB)); // mark leak
    OK(LAUNCH(step, 0));
    OK(cudaDeviceSynchronize());
    return unused;
}

int main(void) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, work, NULL));
    OK(pthread_join(thread, NULL));
    EXPECT(cudaErrorInvalidDevice, cudaSetDevice(99)); // mark error
    printf("glibc %s\n", gnu_get_libc_version());
}
