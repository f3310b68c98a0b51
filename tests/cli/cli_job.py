"""A program on the simulated runtime that does what its arguments say, in order."""

import harness

STEPS = r"""
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

KERNEL_NAMED(relax, "_Z5relaxPfi")

static void work(void) {
    static char host[1 << 20];
    void *grid;
    OK(cudaMalloc(&grid, 8 * MIB)); // mark grid
    OK(cudaMemcpy(grid, host, sizeof host, cudaMemcpyHostToDevice));
    OK(cudaMemset(grid, 0, MIB));
    for (int i = 0; i < 5; i++)
        OK(LAUNCH(relax, 0));
    cudaDeviceSynchronize();
    cudaFree(grid);
}

static void leak(void) {
    void *scratch;
    OK(cudaMalloc(&scratch, MIB)); // mark leak
}

static void misuse(void) {
    void *block;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaMalloc(&block, MIB));
    OK(cudaFree(block));
    cudaFree(block); // mark error
    cudaMalloc(&block, MIB << 20);
}

static void say_signal(int number) {
    dprintf(1, "signal %d\n", number);
}

static void wait_for_line(void) {
    char letter = 0;
    dprintf(1, "waiting\n");
    while (read(0, &letter, 1) != 0 && letter != '\n')
        ;
}
"""

MAIN = r"""
for (char **word = argv + 1; *word; word++) {
    if (!strcmp(*word, "work"))
        work();
    else if (!strcmp(*word, "leak"))
        leak();
    else if (!strcmp(*word, "misuse"))
        misuse();
    else if (!strcmp(*word, "wait"))
        wait_for_line();
    else if (!strcmp(*word, "drain"))
        for (dprintf(1, "waiting\n"); getchar() != EOF;)
            ;
    else if (!strcmp(*word, "vanish"))
        syscall(SYS_exit_group, 0);
    else if (!strcmp(*word, "catch"))
        signal(atoi(*++word), say_signal);
    else if (!strcmp(*word, "raise"))
        raise(atoi(*++word));
    else
        return atoi(*word);
}
"""


def job():
    return harness.build_main(MAIN, before=STEPS)
