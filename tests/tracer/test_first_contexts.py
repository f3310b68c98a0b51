"""Who made each device's first context."""

from harness import build_main, one


def test_a_thread_that_forgot_its_device_is_named(build_with_lines):
    program = build_main(
        """
        pthread_t thread;
        OK(cudaSetDevice(1)); // mark chosen
        pthread_create(&thread, NULL, load, NULL);
        pthread_join(thread, NULL);
        OK(cudaSetDevice(0));
        OK(cudaDeviceReset());
        OK(cudaFree(NULL));
        """,
        build_with_lines,
        """
        #include <pthread.h>
        #include <unistd.h>
        static void *load(void *block) {
            printf("%d", gettid());
            OK(cudaMallocHost(&block, 1)); // mark stray
            OK(cudaFreeHost(block));
            return NULL;
        }
        """,
    )
    run = program.trace(compare=False)
    stray, chosen = (one(run.report["devices"], index=i)["first_context"] for i in (0, 1))
    one([stray], call="cudaMallocHost", thread=int(run.stdout), line=program.line("stray"))
    one([chosen], call="cudaSetDevice", thread=run.pid, line=program.line("chosen"))
    assert f"program.c:{program.line('stray')}" in run.text


def test_a_context_made_through_the_driver():
    program = build_main(
        "CUcontext own; OK(cuInit(0)); OK(cuCtxCreate(&own, NULL, 0, 1)); // mark made", "none"
    )
    context = one(program.trace().report["devices"], index=1)["first_context"]
    one([context], call="cuCtxCreate", line=program.line("made"))


def test_the_shim_makes_no_context_of_its_own():
    program = build_main("""
        int count, active;
        unsigned flags;
        OK(cudaGetDeviceCount(&count));
        EXPECT(101, cudaSetDevice(count));
        for (int i = 0; i < count; i++) {
            OK(cuDevicePrimaryCtxGetState(i, &flags, &active));
            EXPECT(0, active);
        }
    """)
    assert program.trace().report["devices"] == []
